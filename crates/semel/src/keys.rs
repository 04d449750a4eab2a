//! What a person can do with the ledger: find a key, read its history, settle it, or requeue it.

use std::sync::Arc;

use semel_core::ledger::{
    Event, Fields, Finding, Record, Refusal, Requeue, State, Step, StepKind, Witness,
};
use semel_core::report::AnswerParts;
use semel_core::time::Moment;
use semel_core::{Id, Verdict};

use crate::store::{Answer, Filter, Kept, Result};
use crate::{Ledger, StoreError, published};

#[derive(Debug, Clone)]
pub struct Keys(pub Ledger);

/// A record as it read at one moment.
#[derive(Debug, Clone)]
pub struct Entry {
    pub record: Record,
    pub state: State,
    /// Filled in only by [`Keys::show`], as is `answer_len`.
    pub history: Vec<Step>,
    /// The length of the stored answer's body, if there is one.
    pub answer_len: Option<usize>,
}

impl Entry {
    pub(crate) fn new(record: Record, now: Moment) -> Self {
        Self { state: record.state_at(now), record, history: Vec::new(), answer_len: None }
    }
}

/// An answer or a payload.
#[derive(Debug)]
pub struct Stored(Answer);

impl Stored {
    pub fn parts(&self) -> AnswerParts<'_> {
        self.0.parts()
    }
}

/// A person's word on an unknown attempt.
#[derive(Debug, Clone)]
pub struct Settlement {
    pub verdict: Verdict,
    pub by: String,
    pub note: String,
    /// The number of the attempt that the person looked into, if they say.
    pub attempt: Option<u32>,
}

/// A person's wish that a message be sent again.
#[derive(Debug, Clone)]
pub struct Again {
    pub by: String,
    pub note: String,
    /// They have made sure that an unknown attempt did not happen.
    pub checked: bool,
    /// As in [`Settlement`].
    pub attempt: Option<u32>,
}

#[derive(Debug, thiserror::Error)]
pub enum SettleError {
    #[error("there is no such record, so the key is not-done")]
    NoRecord,
    #[error("the key is {0}, and cannot be settled in that way")]
    Settled(State),
    #[error("the message is {0}, and cannot be requeued")]
    NotRequeued(State),
    #[error(
        "the message is unknown or was given up by hand, so it may have had its effect; once you have \
         made sure that it did not, add --checked"
    )]
    Unchecked,
    #[error("the message's payload is no longer kept; hand it over again under a new key")]
    NoPayload,
    #[error("the key has been attempted again meanwhile; look at it again")]
    Changed,
    #[error(
        "the latest attempt is number {0}; once you have checked that one, name it with --attempt"
    )]
    OtherAttempt(u32),
    #[error(
        "the receiver could still be working on it until {0}; check after that, then try again"
    )]
    TooEarly(Moment),
    #[error("the store failed, so look at the key again to see whether it changed: {0}")]
    Store(#[from] StoreError),
}

impl Keys {
    pub async fn list(&self, filter: Filter) -> Result<Vec<Entry>> {
        let (records, now) = self.0.store().list(filter).await?;
        Ok(records.into_iter().map(|record| Entry::new(record, now)).collect())
    }

    pub async fn show(&self, id: Id) -> Result<Option<Entry>> {
        let (seen, history) = self.0.store().history(id).await?;
        let answer_len = match seen.answer {
            Kept::Nothing => None,
            Kept::Small(answer) => Some(answer.body.len()),
            Kept::Large(len) => Some(len),
        };
        Ok(seen.record.map(|record| Entry { history, answer_len, ..Entry::new(record, seen.now) }))
    }

    /// Nothing for a request: its answer is its client's. An event that went to no destination is
    /// its own answer.
    pub async fn message_answer(&self, entry: &Entry) -> Result<Option<Stored>> {
        let Entry { record, answer_len, .. } = entry;
        if (record.delivery.is_none() && record.name.source().is_none()) || answer_len.is_none() {
            return Ok(None);
        }
        Ok(self.0.store().answer(record.name.id(), record.attempt.token).await?.map(Stored))
    }

    pub async fn payload(&self, id: Id) -> Result<Option<Stored>> {
        Ok(self.0.store().payload(id).await?.map(Stored))
    }

    /// Gives `false` if the key was in that state already, so a settlement is safe to repeat.
    pub async fn settle(&self, id: Id, settlement: Settlement) -> Result<bool, SettleError> {
        let frees = settlement.verdict == Verdict::NotDone;
        let (record, now) = self.attempt_meant(id, settlement.attempt, frees).await?;
        let report_to = match &record.delivery {
            Some(delivery) => published::report_to(&self.0, &delivery.destination).await?,
            None => None,
        };
        let finding = Finding {
            token: record.attempt.token,
            witness: Witness::Person { name: settlement.by, report_to },
            verdict: settlement.verdict,
            looked_at: now,
            status: None,
            fields: Fields::new(),
            detail: settlement.note,
        };
        self.decide(id, Event::Settle(finding), SettleError::Settled).await
    }

    /// Has a message sent again. Gives `false` if it is due already.
    pub async fn requeue(&self, id: Id, again: Again) -> Result<bool, SettleError> {
        let token = self.attempt_meant(id, again.attempt, again.checked).await?.0.attempt.token;
        if self.0.store().payload(id).await?.is_none() {
            return Err(SettleError::NoPayload);
        }
        let Again { by, note, checked, .. } = again;
        let refused = |state| match state {
            State::Unknown | State::Rejected => SettleError::Unchecked,
            state => SettleError::NotRequeued(state),
        };
        self.decide(id, Event::Requeue(Requeue { token, by, note, checked }), refused).await
    }

    /// The record, if its attempt is the one that a person speaks of, and the time.
    async fn attempt_meant(
        &self,
        id: Id,
        named: Option<u32>,
        frees: bool,
    ) -> Result<(Record, Moment), SettleError> {
        let (seen, history) = self.0.store().history(id).await?;
        let state = seen.state();
        let record = seen.record.ok_or(SettleError::NoRecord)?;
        let Record { attempt, delivery, .. } = &record;
        // A command that is run again must not free a later attempt, which nobody has checked.
        let may_be_later = match delivery {
            Some(_) => {
                record.is_in_doubt(state) && history.iter().any(|it| it.kind == StepKind::Requeued)
            }
            None => attempt.number > 1,
        };
        if named.map_or(frees && may_be_later, |number| number != attempt.number) {
            return Err(SettleError::OtherAttempt(attempt.number));
        }
        Ok((record, seen.now))
    }

    async fn decide(
        &self,
        id: Id,
        event: Event,
        refused: fn(State) -> SettleError,
    ) -> Result<bool, SettleError> {
        let applied = self.0.apply(id, Arc::new(event), None).await?;
        match applied.refusal {
            None => Ok(!applied.steps.is_empty()),
            Some(Refusal::TooEarly(until)) => Err(SettleError::TooEarly(until)),
            Some(Refusal::Stale) => Err(SettleError::Changed),
            Some(_) => Err(refused(applied.after.state())),
        }
    }
}
