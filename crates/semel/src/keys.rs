//! What a person can do with the ledger: find a key, read its history, and settle an unknown.

use std::sync::Arc;

use semel_core::ledger::{Event, Fields, Finding, Record, Refusal, State, Step, Witness};
use semel_core::time::Moment;
use semel_core::{Id, Verdict};

use crate::store::{Filter, Kept, Result};
use crate::{Ledger, StoreError};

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
    fn new(record: Record, now: Moment) -> Self {
        Self { state: record.state_at(now), record, history: Vec::new(), answer_len: None }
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

#[derive(Debug, thiserror::Error)]
pub enum SettleError {
    #[error("there is no such record, so the key is not-done")]
    NoRecord,
    #[error("the key is {0}, and only an unknown key can be settled")]
    NotUnknown(State),
    #[error("the key has been attempted again meanwhile; look at it again")]
    Changed,
    #[error(
        "the latest attempt is number {0}; once you have checked that one, name it with --attempt"
    )]
    OtherAttempt(u32),
    #[error("the app could still be working on it until {0}; check after that, then settle it")]
    TooEarly(Moment),
    #[error("the store failed, so look at the key again to see whether it was settled: {0}")]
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

    /// Gives `false` if the key was in that state already, so a settlement is safe to repeat.
    pub async fn settle(&self, id: Id, settlement: Settlement) -> Result<bool, SettleError> {
        let seen = self.0.store().read(id).await?;
        let attempt = seen.record.ok_or(SettleError::NoRecord)?.attempt;
        // Unnamed, it is the first: a command that is run again must not free a later attempt.
        let frees = settlement.verdict == Verdict::NotDone;
        if settlement.attempt.or(frees.then_some(1)).is_some_and(|number| number != attempt.number)
        {
            return Err(SettleError::OtherAttempt(attempt.number));
        }
        let finding = Finding {
            token: attempt.token,
            witness: Witness::Person(settlement.by),
            verdict: settlement.verdict,
            looked_at: seen.now,
            status: None,
            fields: Fields::new(),
            detail: settlement.note,
        };
        let applied = self.0.apply(id, Arc::new(Event::Settle(finding)), None).await?;
        match applied.refusal {
            None => Ok(!applied.steps.is_empty()),
            Some(Refusal::TooEarly(until)) => Err(SettleError::TooEarly(until)),
            Some(Refusal::Stale) => Err(SettleError::Changed),
            Some(_) => Err(SettleError::NotUnknown(applied.after.state())),
        }
    }
}
