//! The rows of the transition table by which an app takes a message back, or moves it.
//!
//! | From | Event | To |
//! |---|---|---|
//! | queued, failed | the app cancels it, and it has never been rejected | void |
//! | queued | the app reschedules it | queued, due at another time |
//!
//! An app's own transaction writes only the state `void` and a due time. A relay then applies the same event, which
//! closes the message's case and starts its retention.

use strum::{EnumString, IntoStaticStr};

use super::decision::Decision;
use super::edit::Edit;
use super::history::StepKind;
use super::record::Record;
use super::request::Fields;
use crate::outcome::state::State::{Failed, Queued, Void};
use crate::time::Moment;

/// What came of cancelling a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, EnumString)]
#[strum(serialize_all = "snake_case")]
#[must_use = "the message may have been sent all the same"]
pub enum Cancellation {
    /// The message has had no effect and will never be sent. Cancelling it again gives this too.
    Cancelled,
    /// The message has had its effect, or may have. Nothing was changed.
    TooLate,
    /// The destination has no message with this key. Nothing was changed, so the key is still free.
    Missing,
}

/// What came of rescheduling a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, EnumString)]
#[strum(serialize_all = "snake_case")]
#[must_use = "the message may have been sent all the same"]
pub enum Rescheduling {
    /// The message's next attempt is no sooner than the new time.
    Rescheduled,
    /// The message is not queued. Nothing was changed.
    TooLate,
    /// The destination has no message with this key.
    Missing,
}

impl Record {
    /// Whether this is a message that cannot have had an effect. `semel.cancel` has the same condition, in SQL.
    pub(super) fn may_be_cancelled(&self) -> bool {
        matches!(self.state, Queued | Failed) && !self.details.was_rejected
    }
}

impl Edit<'_> {
    pub(super) fn cancel(mut self) -> Decision {
        self.enter(Void);
        self.keep_response(None, &Fields::new());
        self.note(StepKind::Abandoned, "the app cancelled the message");
        self.write()
    }

    pub(super) fn reschedule(mut self, at: Moment) -> Decision {
        let due = at.max(self.now);
        self.with_delivery(|delivery| delivery.queued_at = due);
        self.record.due_at = Some(due);
        self.write()
    }
}
