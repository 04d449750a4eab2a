//! The rows of the transition table for a key whose responses prove nothing, and which may so have several requests.

use super::claim::Claim;
use super::decision::{BodyChange, Decision};
use super::edit::Edit;
use super::event::{FollowUp, SetAside};
use super::handled::{Handled, Invitation};
use super::history::StepKind;
use super::record::Record;
use super::request::{Fields, Request};
use crate::outcome::state::State::{self, Answered, Done, NotDone, Rejected, Unknown};

impl Edit<'_> {
    pub(super) fn changed_attempt(mut self, claim: &Claim) -> Decision {
        let Record { request, details, started_at, status, .. } = &mut self.record;
        // A request that follows a redirect is still the same order, to be found, compared and reported as such.
        let Request { fingerprint, owner, .. } = claim.request.clone();
        let is_redirected = details.handled.last().is_some_and(Handled::is_redirect);
        let is_described = !claim.request.fields.is_empty() || claim.request.report_to.is_some();
        let next = match is_redirected && !is_described {
            true => Request { fingerprint, owner, ..request.clone() },
            false => claim.request.clone(),
        };
        let earlier = std::mem::replace(request, next);
        let status = status.map(|status| format!(", with {status}")).unwrap_or_default();
        let detail = format!(
            "claimed for a changed request; the app had replied to the one before it{status}, and may have acted on it"
        );
        details.displaced = Some(earlier.into());
        details.handled.iter_mut().for_each(|earlier| earlier.is_set_aside = true);
        *started_at = self.now;
        self.begin(claim.token, claim.timeout, claim.settle_after);
        self.note(StepKind::Retry, &detail);
        self.write()
    }

    /// Takes in the outcome of the key's latest request. The key's state is the strongest of all its requests'.
    pub(super) fn end_request(
        &mut self,
        outcome: State,
        status: Option<u16>,
        fields: &Fields,
        follow_up: Option<FollowUp>,
    ) {
        let Record { request, attempt, details, .. } = &mut self.record;
        if outcome == Unknown {
            return self.conclude(outcome, status, fields);
        }
        if let (NotDone, Some(earlier)) = (outcome, &mut details.displaced) {
            // Enough is kept of the request to know it again, should its success still come.
            let Request { fingerprint, owner, .. } = request.clone();
            *request =
                std::mem::replace(earlier, Request { fingerprint, owner, ..Request::default() });
            self.record.status = details.handled.last().and_then(|it| it.status);
            return self.enter(self.record.strongest().unwrap_or(NotDone));
        }
        details.displaced = None;
        let is_remembered = follow_up.is_some() || !details.handled.is_empty();
        if !matches!(outcome, Answered | Rejected) || !is_remembered {
            return self.conclude(outcome, status, fields);
        }
        details.handled.push(Handled {
            token: attempt.token,
            fingerprint: request.fingerprint.clone(),
            owner: request.owner,
            state: outcome,
            status,
            invitation: follow_up.map_or(Invitation::Final, |it| it.invitation),
            proofs: follow_up.map(|it| it.proofs).unwrap_or_default(),
            is_set_aside: false,
        });
        self.conclude(self.record.strongest().unwrap_or(outcome), status, fields);
        if self.record.state == Answered && follow_up.is_some_and(|it| it.has_lookup) {
            self.record.due_at = Some(self.now);
        }
    }

    /// Records an outcome that a person or a lookup found and the app's responses did not prove.
    /// Repeats still get those responses.
    pub(super) fn prove(&mut self, outcome: State, fields: &Fields) {
        match outcome {
            NotDone => {
                self.record.details.handled.clear();
                self.bodies = BodyChange::Retimed(self.now);
            }
            Rejected => self.record.details.handled.iter_mut().for_each(|it| it.state = Rejected),
            Done => self.record.request.fields.extend(fields.clone()),
            _ => return,
        }
        self.record.details.displaced = None;
        self.enter(outcome);
    }

    /// A correction may still be in transit, and its client is about to use a new key.
    pub(super) fn withdraw_invitation(mut self) -> Decision {
        if let Some(latest) = self.record.details.handled.last_mut() {
            latest.invitation = Invitation::None;
        }
        self.note(
            StepKind::Abandoned,
            "the client gave the key up, so no changed request runs under it",
        );
        self.write()
    }

    pub(super) fn set_aside(mut self, response: &SetAside) -> Decision {
        self.conclude(Done, response.status, &Fields::new());
        self.record.expires_at = Some(self.now + response.keep);
        self.record.details.asked_by = response.asked_by;
        self.write()
    }
}
