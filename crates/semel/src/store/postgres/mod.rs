//! The ledger in PostgreSQL's schema `semel`, for any number of nodes.
//!
//! It keeps nothing in a session and holds no lock across a round trip. Time is the database's.

#[cfg(feature = "once-postgres")]
mod app;
mod blocked;
mod cancel;
mod cases;
mod connection;
mod error;
mod hosts;
mod link;
mod loss;
mod open;
mod parameters;
mod queries;
mod replication;
mod rows;
mod schema;
mod script;
mod seam;
mod search;
#[cfg(test)]
pub(crate) mod tests;
mod url;
mod write;

pub(super) use self::open::open;
pub(super) use self::script::script;
pub use self::url::Url;
