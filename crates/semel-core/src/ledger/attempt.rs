//! What each row of the transition table does to a record: claiming it, ending an attempt, and settling it.

use std::time::Duration;

use super::State::{Accepted, Done, NotDone, Rejected, Running, Unknown, Void};
use super::edit::Edit;
use super::{
    Cause, Claim, Decision, Finding, Finish, Mark, Record, Refusal, State, StepKind, Witness,
};
use crate::{Basis, Verdict};

/// The gaps between background looks double from the first of these to the second.
const REVIEW_GAPS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(300));

impl Edit<'_> {
    pub(super) fn first_attempt(mut self, claim: &Claim) -> Decision {
        self.record.request = claim.request.clone();
        self.begin(claim.token, claim.timeout, claim.settle_after);
        if self.record.steps > 0 {
            self.note(StepKind::Retry, "claimed again while it was free");
        }
        self.write()
    }

    pub(super) fn further_attempt(mut self, claim: &Claim) -> Decision {
        self.begin(claim.token, claim.timeout, claim.settle_after);
        self.note(StepKind::Retry, "tried again, since a repeat was declared safe");
        self.write()
    }

    pub(super) fn finish(mut self, finish: &Finish) -> Decision {
        let Record { state: before, attempt, steps, .. } = self.record;
        let outcome = match (finish.judgement.verdict, finish.judgement.basis) {
            (verdict, _) if !attempt.is_repeat => verdict.into(),
            // An earlier attempt is unknown, and a refusal speaks only for its own attempt. Even a
            // rule's not-done does: that a retry met a rate limit says nothing of the first try.
            (verdict @ (Verdict::Done | Verdict::Accepted), _) => verdict.into(),
            (Verdict::Rejected, Basis::Rule) => Rejected,
            _ => Unknown,
        };
        let plain = before == Running && outcome != Unknown && steps == 0 && !self.is_message();
        if plain && outcome == NotDone {
            return Decision::Remove;
        }
        self.record.status = finish.status;
        self.end_attempt(outcome, finish);
        if !plain {
            let on_time =
                (before == Running && attempt.token == finish.token) || finish.status.is_none();
            let kind = if on_time { StepKind::Answer } else { StepKind::LateAnswer };
            self.note(kind, &finish.detail);
        }
        self.write()
    }

    fn end_attempt(&mut self, outcome: State, finish: &Finish) {
        if self.is_message() {
            self.end_delivery(outcome, finish);
        } else {
            self.conclude(outcome, finish.status, &finish.fields);
        }
    }

    pub(super) fn revive(mut self, finish: &Finish) -> Decision {
        self.end_attempt(finish.judgement.verdict.into(), finish);
        self.contradict(finish)
    }

    /// The ledger has moved on, so the attempt's word goes into the history, and to a person.
    pub(super) fn contradict(mut self, finish: &Finish) -> Decision {
        let detail = format!("too late, an attempt ended as {}", finish.judgement.verdict.as_str());
        self.note(StepKind::Contradiction, &format!("{detail}: {}", finish.detail));
        self.raise(Cause::Contradiction);
        self.write()
    }

    pub(super) fn settle(mut self, finding: &Finding) -> Decision {
        let Record { state: before, attempt, .. } = self.record;
        let too_early = finding.verdict == Verdict::NotDone
            && match before {
                Unknown => finding.looked_at < attempt.settles_at,
                // The lookup set out before the answer that named the job.
                Accepted => finding.looked_at <= self.record.changed_at,
                _ => false,
            };
        // A lookup that is refused says nothing of the attempt.
        let outcome =
            if finding.verdict == Verdict::Pause { Unknown } else { finding.verdict.into() };
        match &finding.witness {
            Witness::Person { .. } if too_early => {
                return Decision::Refuse(Refusal::TooEarly(attempt.settles_at));
            }
            Witness::Person { name, report_to } => {
                if self.is_message() && attempt.number == 0 {
                    self.report_to(report_to);
                }
                self.learn(outcome, finding);
                self.decided(StepKind::Person, name, &finding.detail);
            }
            Witness::Lookup { .. } if too_early => {
                let doubt = "not believed yet, since the receiver could still be working";
                self.note(StepKind::Lookup, &format!("{}; {doubt}", finding.detail));
            }
            Witness::Lookup { .. } if (before, outcome) == (Accepted, Accepted) => {}
            Witness::Lookup { patience, .. } => {
                self.learn(outcome, finding);
                self.note(StepKind::Lookup, &finding.detail);
                let was_last = finding.looked_at >= attempt.settles_at + *patience
                    && finding.verdict != Verdict::Pause;
                if was_last && self.record.state == Unknown && self.record.due_at.is_some() {
                    self.leave_to_a_person();
                }
            }
        }
        self.write_if_noted()
    }

    fn learn(&mut self, outcome: State, finding: &Finding) {
        if self.is_message() {
            self.learn_of_delivery(outcome, finding);
        } else {
            self.conclude(outcome, finding.status, &finding.fields);
        }
    }

    /// A person has looked into the record's case, and leaves the outcome as it is.
    pub(super) fn confirm(mut self, finding: &Finding) -> Decision {
        if let Witness::Person { name, .. } = &finding.witness {
            self.decided(StepKind::Person, name, &finding.detail);
        }
        self.write()
    }

    pub(super) fn abandon(mut self) -> Decision {
        self.enter(Void);
        self.note(StepKind::Abandoned, "the client gave the key up");
        self.write()
    }

    pub(super) fn mark(mut self, mark: &Mark) -> Decision {
        self.record.request.fields = mark.orders.clone();
        self.enter(Done);
        self.record.expires_at = Some(self.now + mark.keep);
        self.write()
    }

    pub(super) fn review(mut self, patience: Option<Duration>) -> Decision {
        let (now, settles_at) = (self.now, self.record.attempt.settles_at);
        let next = now + now.since(self.record.changed_at).clamp(REVIEW_GAPS.0, REVIEW_GAPS.1);
        match patience {
            // One look falls on `settles_at`, the first moment at which "not found" is believed. The
            // last one books another all the same, in case its result is never written.
            Some(patience) => {
                let stop = [settles_at, settles_at + patience].into_iter().find(|stop| *stop > now);
                self.record.due_at = Some(stop.map_or(next, |stop| next.min(stop)));
            }
            // The client may yet get a late answer. Nobody waits like that for a message.
            None if now < settles_at && !self.is_message() => self.record.due_at = Some(settles_at),
            None => self.leave_to_a_person(),
        }
        self.write()
    }

    fn leave_to_a_person(&mut self) {
        self.record.due_at = None;
        self.step(StepKind::Waiting, None, "still unknown, and waiting for a person");
        self.raise(Cause::Unknown);
    }
}
