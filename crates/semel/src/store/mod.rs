//! The seam between the ledger's rules and a database.
//!
//! A store promises that each call is atomic, that what it acknowledges is on disk, and that it
//! shows nothing that is not. It holds no rule: [`semel_core::ledger::decide`] says what an event
//! does. SQL lives only in a store's own folder, and every store passes `conformance`.

mod answer;
#[cfg(test)]
mod conformance;
mod outbox;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
mod queue;
mod search;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
mod support;
mod version;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use semel_core::ledger::{CaseStep, Change, Event, Options, Record, Refusal, State, Step, Token};
use semel_core::report::{self, Report};
use semel_core::time::Moment;
use semel_core::{Id, Scope};

pub use answer::SMALL_ANSWER;
pub(crate) use answer::{Answer, JSON_HEADERS, Kept, Payload};
pub use outbox::{Backlog, CaseFilter};
pub(crate) use outbox::{Due, NAMED_FOR, Outbox, Pending};
use search::Lead;
pub use search::{Cursor, Filter};
pub use support::{ERASED_BY, Tally};
pub(crate) use support::{Held, KEEP_TALLIES, Support, TALLY_SPAN};
use version::SchemaVersion;

#[async_trait::async_trait]
pub(crate) trait Store: Outbox + Support + Send + Sync + 'static {
    /// Decides `event` and writes the result as one atomic step, with its cases and reports, and
    /// with `body` as the answer or the payload if the decision keeps one. After an error the write
    /// may or may not have happened.
    async fn apply(&self, id: Id, event: Arc<Event>, body: Option<Answer>) -> Result<Applied>;

    /// It need not find a key that an app claimed in its own transaction. `history` does.
    async fn read(&self, id: Id) -> Result<Snapshot>;

    /// A record, or else a key that an app claimed.
    async fn read_any(&self, id: Id) -> Result<Snapshot> {
        self.read(id).await
    }

    /// It need find only a key that an app claimed in its own transaction.
    async fn read_claim(&self, id: Id) -> Result<Snapshot> {
        self.read(id).await
    }

    /// The whole of a [`Kept::Large`] answer, if the record still belongs to that attempt.
    async fn answer(&self, id: Id, token: Token) -> Result<Option<Answer>>;

    /// A record with its history, oldest step first.
    async fn history(&self, id: Id) -> Result<(Snapshot, Vec<Step>)>;

    /// Newest first, with the time at which they were read. Marks are left out.
    async fn list(&self, filter: Filter) -> Result<(Vec<(Cursor, Record)>, Moment)>;

    /// Up to `limit` open records whose `due_at` has come, the longest overdue first.
    async fn due(&self, scope: Scope, limit: u32) -> Result<Vec<Record>>;

    /// Whether an app has any key without a caller under a `once` scope.
    async fn has_scope(&self, scope: Scope) -> Result<bool>;

    async fn count_unknown(&self, scope: Scope) -> Result<u32>;

    /// Up to `limit` keys that apps have claimed with recorded fields, and that are not marked as seen,
    /// the oldest first. One that waits for over a day is swept from this list.
    async fn unseen(&self, limit: u32) -> Result<Vec<Record>>;

    async fn mark_seen(&self, ids: Vec<Id>) -> Result<()>;

    /// Keeps these records and their answers for at least this long, if they have not expired.
    async fn keep_longer(&self, ids: Vec<Id>, duration: Duration) -> Result<()>;

    /// Removes up to `limit` of each kind of thing that has expired, and gives the largest count. A
    /// payload goes with its answer.
    async fn sweep(&self, limit: u32) -> Result<usize>;

    /// Succeeds if a write would.
    async fn probe(&self) -> Result<()>;

    /// Finishes the calls under way and lets go of the database.
    async fn close(&self);
}

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

/// A key as it stood at one moment of the store's clock.
#[derive(Debug, Clone)]
pub(crate) struct Snapshot {
    pub(crate) record: Option<Record>,
    pub(crate) answer: Kept,
    pub(crate) now: Moment,
}

impl Snapshot {
    pub(crate) fn state(&self) -> State {
        self.record.as_ref().map_or(State::NotDone, |record| record.state_at(self.now))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Applied {
    pub(crate) refusal: Option<Refusal>,
    /// The steps that the event added to the history.
    pub(crate) steps: Vec<Step>,
    /// The cases that it closed or opened.
    pub(crate) cases: Vec<CaseStep>,
    /// The key after the event. Only after a refusal is it sure to have the stored answer.
    pub(crate) after: Snapshot,
}

impl Applied {
    /// With no change, the record was removed.
    pub(crate) fn written(change: Option<Change>, now: Moment) -> Self {
        let (record, steps, cases) =
            change.map(|it| (Some(it.record), it.steps, it.cases)).unwrap_or_default();
        let after = Snapshot { record, answer: Kept::Nothing, now };
        Self { refusal: None, steps, cases, after }
    }

    pub(crate) fn unchanged(refusal: Option<Refusal>, after: Snapshot) -> Self {
        Self { refusal, steps: Vec::new(), cases: Vec::new(), after }
    }
}

/// The messages that are to be written with a change.
fn reports(change: &Change, answer: Option<&Answer>, options: &Options) -> Result<Vec<Report>> {
    let answer = answer.filter(|_| change.record.shows_answer(change.at));
    report::of_change(change, answer.map(Answer::parts), options).map_err(StoreError::new)
}

/// The store could not be opened, read or written.
#[derive(Debug, Clone)]
pub struct StoreError(Arc<str>);

impl StoreError {
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string().into())
    }

    fn closed() -> Self {
        Self::new("the ledger is closed")
    }

    fn damaged(cause: impl fmt::Display) -> Self {
        Self::new(format!("a stored record is damaged: {cause}"))
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for StoreError {}
