//! Cancelling and rescheduling a message without a transaction.

use std::sync::Arc;
use std::time::SystemTime;

use semel_core::Invalid;
use semel_core::ledger::{Cancellation, Event, Rescheduling, State};

use super::handover::{HandoverError, MAX_DELAY, Messages, message_name};

/// `semel.reschedule` has the same limit, in SQL.
pub(crate) fn check_time(at: SystemTime) -> Result<(), Invalid> {
    match at <= SystemTime::now() + MAX_DELAY {
        true => Ok(()),
        false => Err(Invalid::new("a time is at most 3650 days ahead")),
    }
}

impl Messages {
    /// Gives the result once it is on disk, with the message's state.
    pub async fn cancel(
        &self,
        destination: &str,
        key: &str,
    ) -> Result<(Cancellation, State), HandoverError> {
        let id = message_name(destination, key)?.id();
        // A ledger that has gone back in time cannot vouch that a message was never sent.
        let state = match self.0.may_have_forgotten(id) {
            true => match self.0.read(id).await?.state() {
                State::NotDone => State::Unknown,
                state => state,
            },
            false => self.0.apply(id, Arc::new(Event::Cancel), None).await?.after.state(),
        };
        let result = match state {
            State::Void => Cancellation::Cancelled,
            State::NotDone => Cancellation::Missing,
            _ => Cancellation::TooLate,
        };
        Ok((result, state))
    }

    /// Gives the result once it is on disk, with the message's state.
    pub async fn reschedule(
        &self,
        destination: &str,
        key: &str,
        at: SystemTime,
    ) -> Result<(Rescheduling, State), HandoverError> {
        check_time(at)?;
        let (id, event) = (message_name(destination, key)?.id(), Event::Reschedule(at.into()));
        let state = self.0.apply(id, Arc::new(event), None).await?.after.state();
        let result = match state {
            State::Queued => Rescheduling::Rescheduled,
            State::NotDone => Rescheduling::Missing,
            _ => Rescheduling::TooLate,
        };
        Ok((result, state))
    }
}
