//! The inbox's pure step, which decides what to do with a verified event.
//!
//! It does no I/O and reads no clock, and `deduplicator.rs` carries out what it says.

use std::time::Duration;

use semel_core::ledger::Handling;
use semel_core::webhook::KnownKeyAction;

/// This limit is longer than that of other store calls. Some senders never try again, so a late
/// acknowledgement is better than an error.
pub(super) const STORE_TIMEOUT: Duration = Duration::from_secs(10);

/// What is known when an event finds its key taken by an earlier event.
#[derive(Debug, Clone, Copy)]
pub(super) struct Collision {
    /// What the source says of the two events, or `None` if the earlier content is no longer known.
    pub(super) treatment: Option<KnownKeyAction>,
    /// Whether the key is the provider's id, and not a digest of the event's bytes.
    pub(super) has_id: bool,
    /// Whether no attempt to deliver the earlier event has begun, to any destination.
    pub(super) known_is_unsent: bool,
    /// Whether a destination wants the event, which otherwise only settles a message.
    pub(super) has_destination: bool,
}

/// What to do with an event whose key is taken.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Acknowledge the event as a repeat, and store nothing.
    Drop,
    /// Store the event under a key that is made from its content, which its resends share.
    UseOwnKey(KnownKeyAction),
    /// Merge the event with the latest equal event if that is unsent, or else store it as the next.
    JoinOrFollow(KnownKeyAction),
}

impl Collision {
    pub(super) fn next_step(self) -> Step {
        match self.treatment {
            None | Some(KnownKeyAction::Drop) => Step::Drop,
            Some(treatment) if self.has_id => Step::UseOwnKey(treatment),
            // An unsent event will bring the app the same bytes. Without a destination, nothing
            // would deliver a held event, and equal bytes say nothing new about a message.
            Some(_) if self.known_is_unsent || !self.has_destination => Step::Drop,
            Some(treatment) => Step::JoinOrFollow(treatment),
        }
    }
}

/// Decides how an event is stored under a free key. `settled` says how it settled a message.
pub(super) fn handling(
    deliver_to: Option<&str>,
    treatment: KnownKeyAction,
    settled: Option<&str>,
    reason_to_hold: impl FnOnce() -> String,
) -> Handling {
    match (deliver_to.map(str::to_owned), treatment) {
        (None, _) => Handling::RecordOnly { detail: settled.unwrap_or_default().into() },
        (Some(destination), KnownKeyAction::Hold) => {
            Handling::Hold { destination, reason: reason_to_hold() }
        }
        (Some(destination), _) => Handling::Deliver { destination },
    }
}

/// What became of an event, as the metrics count it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum EventResult {
    New,
    /// The event waits for a person to say whether it is a repeat.
    Held,
    Repeat,
}

impl EventResult {
    /// Gives the result for an event that was stored with this handling.
    pub(super) fn of(handling: &Handling) -> Self {
        match handling {
            Handling::Hold { .. } => Self::Held,
            Handling::Deliver { .. } | Handling::RecordOnly { .. } => Self::New,
        }
    }
}

#[cfg(test)]
mod tests {
    use KnownKeyAction::{Deliver, Hold};

    use super::*;

    const SAME_ID: Collision = Collision {
        treatment: Some(Hold),
        has_id: true,
        known_is_unsent: false,
        has_destination: true,
    };
    const SAME_BYTES: Collision = Collision { has_id: false, ..SAME_ID };

    #[test]
    fn a_resend_is_dropped() {
        assert_eq!(
            Collision { treatment: Some(KnownKeyAction::Drop), ..SAME_ID }.next_step(),
            Step::Drop
        );
    }

    #[test]
    fn an_id_whose_content_is_forgotten_is_a_repeat() {
        assert_eq!(Collision { treatment: None, ..SAME_ID }.next_step(), Step::Drop);
    }

    #[test]
    fn other_content_under_a_known_id_is_never_dropped() {
        let unsent = Collision { known_is_unsent: true, ..SAME_ID };
        for collision in [SAME_ID, unsent, Collision { has_destination: false, ..SAME_ID }] {
            assert_eq!(collision.next_step(), Step::UseOwnKey(Hold), "{collision:?}");
        }
    }

    #[test]
    fn equal_bytes_follow_an_event_that_was_sent_and_join_an_unsent_event() {
        assert_eq!(SAME_BYTES.next_step(), Step::JoinOrFollow(Hold));
        assert_eq!(Collision { known_is_unsent: true, ..SAME_BYTES }.next_step(), Step::Drop);
    }

    #[test]
    fn equal_bytes_are_dropped_by_a_source_that_only_settles() {
        assert_eq!(Collision { has_destination: false, ..SAME_BYTES }.next_step(), Step::Drop);
    }

    #[test]
    fn an_event_is_held_only_if_it_could_be_delivered() {
        let result = |to, treatment| EventResult::of(&handling(to, treatment, None, String::new));
        assert_eq!(result(Some("app"), Hold), EventResult::Held);
        assert_eq!(result(Some("app"), Deliver), EventResult::New);
        assert_eq!(result(None, Hold), EventResult::New);
    }
}
