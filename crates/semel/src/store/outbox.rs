//! The part of the store seam that relays and cases need.

use std::collections::HashMap;
use std::time::Duration;

use semel_core::Id;
use semel_core::ledger::{Case, CaseStep, Cause, Record, State};
use semel_core::time::Moment;

use super::{Kept, Payload, Result};

/// How long a destination counts as named after a relay last announced it.
pub(crate) const NAMED_FOR: Duration = Duration::from_secs(60);

/// A destination is *stopped* while it is held, or has an open case that says it is paused.
#[async_trait::async_trait]
pub(crate) trait Outbox {
    /// Those of `destinations` that are not stopped and have a message that is due.
    async fn ready(&self, destinations: Vec<String>) -> Result<Vec<String>>;

    /// Nothing if the destination is stopped. Queued messages come last, the longest due first.
    async fn due_messages(&self, due: Due) -> Result<Vec<Pending>>;

    /// It may take as long as the payload is large, and holds up no other kind of call for long.
    async fn payload(&self, id: Id) -> Result<Option<Payload>>;

    /// Stops a destination for at least this long, or with `None`, ends its hold.
    async fn hold(&self, destination: String, duration: Option<Duration>) -> Result<()>;

    /// Notes that a relay serves `destinations`. Gives the others that have messages still to be seen to, and that
    /// no relay has announced within [`NAMED_FOR`].
    async fn announce(&self, destinations: Vec<String>) -> Result<Vec<String>>;

    /// Sets each named value, and leaves the others.
    async fn put_settings(&self, settings: Vec<(String, String)>) -> Result<()>;

    async fn settings(&self) -> Result<HashMap<String, String>>;

    /// Counts every message that is not settled, so it takes as long as they are many.
    async fn backlogs(&self) -> Result<(Vec<Backlog>, Moment)>;

    /// The destinations that relays have announced, each with the end of its hold if it is held.
    async fn destinations(&self) -> Result<Vec<(String, Option<Moment>)>>;

    /// Newest first, with the time at which they were read.
    async fn cases(&self, filter: CaseFilter) -> Result<(Vec<Case>, Moment)>;

    async fn count_open_cases(&self) -> Result<Vec<(Cause, u64)>>;

    /// Opens or closes a case about a whole destination, with its report. Gives `false` if one with
    /// that cause is open already, or if this one is not.
    async fn write_case(&self, destination: String, step: CaseStep) -> Result<bool>;
}

/// Which of a destination's due messages to give.
#[derive(Debug, Clone)]
pub(crate) struct Due {
    pub(crate) destination: String,
    /// Only those that are queued and have been due since this moment or less. It spares a store
    /// the walk over what it has just deleted, and misses a message that committed late, so a relay
    /// asks without it often.
    pub(crate) queued_from: Option<Moment>,
    pub(crate) skip: Vec<Id>,
    pub(crate) limit: u32,
}

#[derive(Debug, Clone)]
pub(crate) struct Pending {
    pub(crate) record: Record,
    pub(crate) payload: Kept,
}

/// A destination's messages in one state, as it was last written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Backlog {
    pub destination: String,
    pub state: State,
    pub count: u64,
    /// The earliest of their `queued_at`.
    pub oldest: Moment,
}

impl Backlog {
    pub const STATES: [State; 5] =
        [State::Queued, State::Running, State::Accepted, State::Unknown, State::Failed];

    /// How many messages these have in each state that is not settled.
    pub(crate) fn counts(all: &[Self]) -> [(State, u64); 5] {
        Self::STATES.map(|state| {
            (state, all.iter().filter(|it| it.state == state).map(|it| it.count).sum())
        })
    }

    /// When the oldest of their messages without an outcome was first due.
    pub(crate) fn oldest(all: &[Self]) -> Option<Moment> {
        all.iter().filter(|it| it.state.is_open()).map(|it| it.oldest).min()
    }
}

/// Which cases to list. Every part that is set must hold.
#[derive(Debug, Clone, Default)]
pub struct CaseFilter {
    pub id: Option<Id>,
    pub record: Option<Id>,
    /// Only those that are older than this case.
    pub after: Option<Id>,
    pub closed_too: bool,
    pub cause: Option<Cause>,
    pub destination: Option<String>,
    pub limit: u32,
}
