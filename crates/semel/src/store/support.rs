//! The part of the store seam that serves the people who settle cases.

use std::time::Duration;

use semel_core::Id;
use semel_core::ledger::Note;
use semel_core::report::Report;
use semel_core::time::Moment;

use super::Result;

/// The one field that an erased record has.
pub const ERASED_BY: &str = "erased_by";
/// Counts are kept by the quarter of an hour, which every time zone's day starts on.
pub(crate) const TALLY_SPAN: Duration = Duration::from_secs(15 * 60);
pub(crate) const KEEP_TALLIES: Duration = Duration::from_secs(35 * 24 * 60 * 60);

#[async_trait::async_trait]
pub(crate) trait Support {
    /// Does nothing if there is no such case, or it has this note. Notes go when their case does.
    async fn add_note(&self, case: Id, note: Note) -> Result<()>;

    /// Oldest first.
    async fn notes(&self, case: Id) -> Result<Vec<Note>>;

    /// The topics that are not quiet and have held reports, each with up to `shown` of those.
    async fn held_reports(&self, shown: u32) -> Result<Vec<Held>>;

    /// Replaces the held reports by this one, as a message, and keeps their topic quiet for a time. Does
    /// nothing if they are no longer those that were read.
    async fn release(&self, held: Held, report: Report, quiet_for: Duration) -> Result<()>;

    /// Adds to the counts of the present [`TALLY_SPAN`], and removes those older than [`KEEP_TALLIES`].
    async fn add_tallies(&self, counts: Vec<(&'static str, u32)>) -> Result<()>;

    /// With the time at which they were read.
    async fn tallies(&self) -> Result<(Vec<Tally>, Moment)>;

    /// Removes the fields, path, answer and words of these records and of their cases, and keeps their
    /// keys used. Leaves one that is not settled or has a case. Gives how many it did not leave.
    async fn erase(&self, ids: Vec<Id>, by: String) -> Result<u32>;
}

/// The reports of one topic that wait to be sent together.
#[derive(Debug, Clone)]
pub(crate) struct Held {
    pub(crate) topic: String,
    pub(crate) destination: String,
    pub(crate) count: u32,
    /// The place of the last that was counted.
    pub(crate) through: i64,
    /// As JSON.
    pub(crate) oldest: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tally {
    pub from: Moment,
    pub kind: String,
    pub count: u64,
}
