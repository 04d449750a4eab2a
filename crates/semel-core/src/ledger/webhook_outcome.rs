//! The rows of the transition table for a provider's webhook about a message.
//!
//! | From | The webhook says | To |
//! |---|---|---|
//! | running, accepted, unknown | it happened, or was refused | done or rejected |
//! | running, accepted, unknown | its job came to nothing, and there can have been no other job | failed |
//! | unknown | a job is under way | accepted |
//! | queued, failed, void | it happened, or was refused | done or rejected, with a case |
//! | done, rejected | the contrary | the same, with a case |
//!
//! A webhook names a key and no attempt, and may come at any time, even before the response.

use super::case::Cause;
use super::decision::Decision;
use super::edit::Edit;
use super::event::WebhookOutcome;
use super::history::StepKind;
use crate::outcome::state::State::{
    self, Accepted, Done, Failed, NotDone, Queued, Rejected, Running, Unknown, Void,
};
use crate::outcome::verdict::Verdict;

/// The status that is recorded for a webhook's event, which has none of its own.
pub(super) const STATUS: Option<u16> = Some(200);

impl Edit<'_> {
    pub(super) fn apply_webhook(mut self, outcome: &WebhookOutcome) -> Decision {
        let said =
            if outcome.verdict == Verdict::Pause { Unknown } else { State::from(outcome.verdict) };
        // If a person has had the message sent again, this webhook may be about an earlier job.
        let has_one_job = self.record.attempt.number == self.tries();
        let accept = |edit: &mut Self| {
            edit.move_delivery_to(said, Some(outcome.limits), edit.now);
            edit.keep_response(STATUS, &outcome.fields);
        };
        match (self.record.state, said) {
            (Unknown, Accepted) if !self.record.was_accepted() => accept(&mut self),
            (_, Accepted) | (Done, Done) | (Rejected, Rejected) | (Failed | Void, NotDone) => {
                return Decision::Keep;
            }
            (Running | Accepted | Unknown, Done | Rejected) => accept(&mut self),
            (Running | Accepted | Unknown, NotDone) if has_one_job => {
                // There was a job, so neither a retry nor the response that names it may start another.
                self.with_delivery(|delivery| delivery.accepted = true);
                accept(&mut self);
            }
            (Queued | Failed | Void, Done | Rejected) => {
                accept(&mut self);
                return self.dispute(outcome);
            }
            (Done | Rejected, Done | Rejected | NotDone) => return self.dispute(outcome),
            (Done | Rejected, _) => return Decision::Keep,
            _ => {
                self.note(StepKind::Webhook, &format!("{}; that settles nothing", outcome.detail));
                return self.write_if_noted();
            }
        }
        self.note(StepKind::Webhook, &outcome.detail);
        self.write()
    }

    fn dispute(mut self, outcome: &WebhookOutcome) -> Decision {
        self.note(StepKind::Contradiction, &format!("against the ledger, {}", outcome.detail));
        self.raise(Cause::Contradiction);
        self.write()
    }
}
