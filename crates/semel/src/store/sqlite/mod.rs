//! The ledger in one SQLite file, with a write-ahead log and a sync for every commit.
//!
//! One connection writes and another reads. A third takes the searches that may be long, so that they hold up
//! nothing but one another. Several processes on one machine may share the file.

#[cfg(feature = "once-sqlite")]
mod app;
mod backup;
mod cases;
mod checkpoints;
mod db;
mod disk_speed;
mod effects;
mod file;
mod groups;
mod ids;
mod open;
mod queries;
mod rewrite;
mod rows;
mod schema;
mod seam;
mod search;
mod sweep;
mod syncs;
mod terms;
#[cfg(test)]
pub(crate) mod tests;
mod write;

pub(super) use self::backup::back_up;
pub(super) use self::open::open;
pub(super) use self::schema::SCHEMA;
