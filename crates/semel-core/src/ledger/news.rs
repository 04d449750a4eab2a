//! The rows of the transition table for a provider's webhook about a message.
//!
//! | From | The webhook says | To |
//! |---|---|---|
//! | running, accepted, unknown | it happened, or was refused | done or rejected |
//! | running, accepted, unknown | its job came to nothing, and there can have been no other job | failed |
//! | unknown | a job is under way | accepted |
//! | queued, failed | it happened, or was refused | done or rejected, with a case |
//! | done, rejected | the contrary | the same, with a case |
//!
//! A webhook names a key and no attempt, and may come at any time, even before the answer.

use super::State::{Accepted, Done, Failed, NotDone, Queued, Rejected, Running, Unknown};
use super::edit::Edit;
use super::{Cause, Decision, Fields, News, State, StepKind};
use crate::Verdict;

/// An event has no status of its own.
const STATUS: Option<u16> = Some(200);

impl Edit<'_> {
    pub(super) fn hear(mut self, news: &News) -> Decision {
        let said = if news.verdict == Verdict::Pause { Unknown } else { State::from(news.verdict) };
        // Otherwise a person may have had it sent again, and this be the end of the earlier job.
        let has_one_job = self.record.attempt.number == self.tries();
        let take_in = |edit: &mut Self| {
            edit.arrive_at(said, Some(news.terms), edit.now);
            edit.keep_answer(STATUS, &news.fields);
        };
        match (self.record.state, said) {
            (Unknown, Accepted) if !self.record.was_accepted() => take_in(&mut self),
            (_, Accepted) | (Done, Done) | (Rejected, Rejected) | (Failed, NotDone) => {
                return Decision::Keep;
            }
            (Running | Accepted | Unknown, Done | Rejected) => take_in(&mut self),
            (Running | Accepted | Unknown, NotDone) if has_one_job => {
                // There was a job, so neither a retry nor the answer that names it may start another.
                self.with_delivery(|delivery| delivery.accepted = true);
                take_in(&mut self);
            }
            (Queued | Failed, Done | Rejected) => {
                take_in(&mut self);
                return self.dispute(news);
            }
            (Done | Rejected, Done | Rejected | NotDone) => return self.dispute(news),
            (Done | Rejected, _) => return Decision::Keep,
            _ => {
                self.note(StepKind::Webhook, &format!("{}; that settles nothing", news.detail));
                return self.write_if_noted();
            }
        }
        self.note(StepKind::Webhook, &news.detail);
        self.write()
    }

    fn dispute(mut self, news: &News) -> Decision {
        self.note(StepKind::Contradiction, &format!("against the ledger, {}", news.detail));
        self.raise(Cause::Contradiction);
        self.write()
    }

    /// Keeps an event that goes to no destination, so that a resend is known for one.
    pub(super) fn file(mut self, detail: &str) -> Decision {
        self.record.request.route = self.record.name.source().unwrap_or_default().into();
        self.conclude(Done, STATUS, &Fields::new());
        self.note(StepKind::Webhook, detail);
        self.write()
    }
}
