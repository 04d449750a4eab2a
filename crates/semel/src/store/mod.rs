//! The databases that hold a ledger, and the one engine that drives them.
//!
//! [`Engine`] loads records, has [`semel_core::ledger::decide`] say what an event does, and commits the
//! changes of many requests together. A [`Store`] is the SQL for one kind of database, and holds no rule.
//! SQL lives only in a store's own folder, and every store passes `testing::conformance`.

mod acknowledged;
#[cfg(feature = "_once")]
pub(crate) mod app;
#[cfg(feature = "_once")]
pub(crate) mod app_error;
mod body;
pub(crate) mod clock;
mod engine;
mod error;
pub(crate) mod kv;
mod location;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod loss;
mod migration;
#[cfg(feature = "mysql")]
pub(crate) mod mysql;
mod pool;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
mod query;
mod row;
mod seam;
mod search;
mod shift;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
mod term;
mod token;
mod unsynced;
mod write;

pub(crate) use self::acknowledged::Lineage;
pub use self::body::SMALL_BODY;
pub(crate) use self::body::{LazyBody, StoredBody};
pub(crate) use self::engine::{Applied, CALL_TIMEOUT, Engine, LONG_TIMEOUT, Rules, Snapshot};
pub(crate) use self::error::Result;
pub use self::error::{StoreError, StoreErrorKind};
pub use self::location::Location;
pub use self::migration::{MIGRATION_LOG, Missing};
#[cfg(test)]
pub(crate) use self::pool::Pool;
pub(crate) use self::pool::Purpose;
pub use self::query::CaseFilter;
pub(crate) use self::query::{Count, Counted, DueQuery, Wanted};
#[cfg(feature = "relay")]
pub(crate) use self::query::{Release, UnreadQuery};
pub(crate) use self::row::stored_state;
#[cfg(test)]
pub(crate) use self::row::{RowVersion, StoredRecord};
#[cfg(test)]
pub(crate) use self::seam::Store;
pub use self::search::{Cursor, Filter};
#[cfg(test)]
pub(crate) use self::shift::Shift;
pub(crate) use self::token::{new_token, unique_text};
#[cfg(test)]
pub(crate) use self::write::{Committed, Write, WriteAction};
pub(crate) use self::write::{Effect, Transaction};
