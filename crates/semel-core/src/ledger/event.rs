//! What can happen to a record.

use std::time::Duration;

use super::{Fields, Request, Token};
use crate::time::Moment;
use crate::{Judgement, Name, Verdict};

/// Sending an event again, because the store's acknowledgement was lost, is always safe.
#[derive(Debug, Clone)]
pub enum Event {
    Claim(Claim),
    Finish(Finish),
    Settle(Finding),
    /// The client gives up a key that has not run.
    Abandon {
        name: Name,
        token: Token,
    },
    /// Background work takes a due record, and books the next look so that no other node takes it.
    Review {
        /// How long past `settles_at` to keep looking. Zero where there is no lookup.
        patience: Duration,
    },
}

/// Asks for the right to make an attempt.
#[derive(Debug, Clone)]
pub struct Claim {
    pub name: Name,
    pub request: Request,
    pub token: Token,
    pub timeout: Duration,
    pub settle_after: Duration,
    /// For how long after the first attempt the receiver drops repeats of a key, if it does.
    pub idempotent_for: Option<Duration>,
}

/// The holder of a claim says how its attempt ended, on time or late.
#[derive(Debug, Clone)]
pub struct Finish {
    pub token: Token,
    /// The record's `started_at` when the claim was granted, if the holder learned it. Attempts
    /// that repeat one another share it.
    pub started_at: Option<Moment>,
    pub judgement: Judgement,
    pub status: Option<u16>,
    pub fields: Fields,
    /// What was seen, in plain words for the history.
    pub detail: String,
}

impl Finish {
    /// For an attempt that ended with no answer to judge.
    pub fn unanswered(token: Token, verdict: Verdict, detail: String) -> Self {
        let judgement = Judgement::by_default(verdict);
        Self { token, started_at: None, judgement, status: None, fields: Fields::new(), detail }
    }

    /// Takes back a claim that may be on disk, and under which nothing was sent.
    pub fn withdrawal(token: Token) -> Self {
        let detail = "nothing was sent: the store did not confirm the claim";
        Self::unanswered(token, Verdict::NotDone, detail.into())
    }
}

/// Someone other than its holder says what became of an unknown attempt.
#[derive(Debug, Clone)]
pub struct Finding {
    /// The attempt that the witness looked into.
    pub token: Token,
    pub witness: Witness,
    pub verdict: Verdict,
    /// A time, on the store's clock, before the witness looked. A slow "not found" proves nothing
    /// about work that ended while it was on its way.
    pub looked_at: Moment,
    pub status: Option<u16>,
    pub fields: Fields,
    pub detail: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Witness {
    Lookup,
    Person(String),
}
