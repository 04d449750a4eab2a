//! The rows of the transition table for the arrival of a webhook's event.
//!
//! | From | Event | To |
//! |---|---|---|
//! | not-done | it arrives for a destination | queued |
//! | not-done | it arrives, and may be a repeat or may not | failed, with a case |
//! | not-done | it arrives for no destination | done |
//! | any other | another event arrives under its key | the same, kept as long as that event |
//!
//! An arrival never replaces an event. The inbox reads from the record whether it has met a repeat.

use std::time::Duration;

use super::case::Cause;
use super::decision::{Decision, RefusalReason};
use super::edit::{Edit, KEEP_EVENTS};
use super::event::{Arrival, Handling};
use super::history::StepKind;
use super::request::Fields;
use super::webhook_outcome;
use crate::outcome::state::State::{Done, Failed};

impl Edit<'_> {
    pub(super) fn arrive(mut self, arrival: &Arrival) -> Decision {
        self.record.request.fingerprint = Some(arrival.fingerprint.clone());
        self.record.details.event = Some(arrival.details.arriving_at(self.now).into());
        self.record.details.sent_key.clone_from(&arrival.sent_key);
        match &arrival.handling {
            Handling::Deliver { destination } => self.hand_over(destination, Duration::ZERO),
            Handling::Hold { destination, reason } => {
                self.hand_over(destination, Duration::ZERO);
                self.enter(Failed);
                self.step(StepKind::Webhook, None, reason);
                self.raise(Cause::Conflict);
            }
            Handling::RecordOnly { detail } => {
                self.record.request.route = self.record.name.source().unwrap_or_default().into();
                self.conclude(Done, webhook_outcome::STATUS, &Fields::new());
                self.note(StepKind::Webhook, detail);
            }
        }
        self.write()
    }

    /// Handles an arrival whose key is in use. If it is another event, it goes under a key of its own.
    /// If this record expired first, a resend of that event would find this key free, and be delivered
    /// a second time.
    pub(super) fn meet_known_key(mut self, arrival: &Arrival) -> Decision {
        let is_other = self.record.request.fingerprint.as_ref() != Some(&arrival.fingerprint);
        let until = self.now + KEEP_EVENTS;
        if self.record.attempt.token == arrival.token {
            Decision::Keep
        } else if is_other && self.record.expires_at.is_some_and(|expiry| expiry < until) {
            self.record.expires_at = Some(until);
            self.write()
        } else {
            Decision::Refuse(RefusalReason::WrongState)
        }
    }
}
