//! What can happen to a record.

use std::time::Duration;

use super::{Fields, Request, Suspicion, Token, Version};
use crate::time::Moment;
use crate::{Fingerprint, Judgement, Name, Retry, Verdict};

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
        /// How long past `settles_at` to keep looking. `None` where there is no lookup.
        patience: Option<Duration>,
    },
    Enqueue(Enqueue),
    Take(Take),
    Requeue(Requeue),
    Mark(Mark),
    Suspect(Suspicion),
    Hear(News),
    /// The event, unless the record has changed since a person saw it.
    IfUnchanged(Version, Box<Event>),
    /// Keeps a webhook's event that goes to no destination. Its body comes with this.
    File {
        name: Name,
        token: Token,
        /// What came of it.
        detail: String,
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
    /// For a message. With none, one that is not done has failed.
    pub terms: Option<Terms>,
    /// How long the receiver asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl Finish {
    /// For an attempt that ended with no answer to judge.
    pub fn unanswered(token: Token, verdict: Verdict, detail: String) -> Self {
        Self {
            token,
            started_at: None,
            judgement: Judgement::by_default(verdict),
            status: None,
            fields: Fields::new(),
            detail,
            terms: None,
            retry_after: None,
        }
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
    Lookup {
        /// A look this long past `settles_at` is the last before a person is asked.
        patience: Duration,
        /// For a message.
        terms: Option<Terms>,
    },
    Person {
        name: String,
        /// For a message that no relay has taken yet, and so given its `report_to`.
        report_to: Option<String>,
    },
}

/// Hands over a message. Its payload comes with the event.
#[derive(Debug, Clone)]
pub struct Enqueue {
    pub name: Name,
    pub destination: String,
    pub fingerprint: Option<Fingerprint>,
    /// Tells the owner of a lost acknowledgement that the message is its own.
    pub token: Token,
    pub delay: Duration,
}

/// A relay takes a due message, to do what is due: an attempt, a lookup or a call for a person.
#[derive(Debug, Clone)]
pub struct Take {
    pub token: Token,
    /// The attempt that the record had when the relay read it. A later one may have stopped the destination.
    pub seen: Token,
    /// Of the payload that the relay holds. The key may have expired and been used again since.
    pub fingerprint: Option<Fingerprint>,
    /// What is recorded from that payload.
    pub fields: Fields,
    pub report_to: Option<String>,
    pub terms: Terms,
    /// As in [`Event::Review`].
    pub patience: Option<Duration>,
}

/// How a destination's messages are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Terms {
    pub timeout: Duration,
    pub settle_after: Duration,
    /// As in [`Claim`].
    pub idempotent_for: Option<Duration>,
    pub job_timeout: Duration,
    pub retry: Retry,
}

/// A person has a message sent again.
#[derive(Debug, Clone)]
pub struct Requeue {
    /// The attempt that the person saw.
    pub token: Token,
    pub by: String,
    pub note: String,
    /// Whether they have made sure that an unknown attempt did not happen.
    pub checked: bool,
}

/// A provider's webhook says what became of a message. Its body comes with this, as the answer.
#[derive(Debug, Clone)]
pub struct News {
    pub verdict: Verdict,
    pub fields: Fields,
    pub detail: String,
    pub terms: Terms,
}

/// Replaces the list of orders that are alike, if that is still as it was read.
#[derive(Debug, Clone)]
pub struct Mark {
    pub name: Name,
    pub token: Token,
    /// The token of the list that was read. `None` if there was none.
    pub seen: Option<Token>,
    /// Each order's id, with its scope.
    pub orders: Fields,
    pub keep: Duration,
}
