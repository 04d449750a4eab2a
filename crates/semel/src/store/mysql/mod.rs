//! The ledger in the `semel_*` tables of a MySQL or MariaDB database, for any number of nodes.
//!
//! Each commit is one statement or one script, so no lock is held across a round trip. Time is the database's.

#[cfg(feature = "once-mysql")]
mod app;
mod cases;
mod durability;
mod error;
mod link;
mod literal;
mod loss;
mod open;
mod plain;
mod queries;
mod rows;
mod schema;
mod seam;
mod search;
mod server;
mod session;
mod statement;
#[cfg(test)]
pub(crate) mod tests;
mod upsert;
mod url;
mod write;

pub(super) use self::open::open;
pub(super) use self::schema::script;
pub use self::url::Url;
