//! The databases that an app's transaction can be on.

use crate::ledger::AppStore;

/// A database that [`once()`](crate::once()), [`bind`](crate::bind) and [`send`](crate::send) work on: `sqlx::Postgres`,
/// `sqlx::MySql` or `sqlx::Sqlite`.
pub trait Database: AppStore {}

#[cfg(feature = "once-postgres")]
impl Database for sqlx::Postgres {}

#[cfg(feature = "once-mysql")]
impl Database for sqlx::MySql {}

#[cfg(feature = "once-sqlite")]
impl Database for sqlx::Sqlite {}
