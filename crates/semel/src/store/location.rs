//! Where a ledger is kept, and connecting to it there.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use semel_core::Invalid;
use serde_with::DeserializeFromStr;

use super::error::{Result, StoreError};
use super::migration::Missing;
#[cfg(feature = "mysql")]
use super::mysql;
use super::pool::Pool;
#[cfg(feature = "postgres")]
use super::postgres;
#[cfg(feature = "sqlite")]
use super::sqlite;

/// Neither `Display`, `Debug` nor an error of parsing shows a password.
#[derive(Debug, Clone, PartialEq, Eq, DeserializeFromStr)]
pub enum Location {
    #[cfg(feature = "sqlite")]
    Sqlite(PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(Box<postgres::Url>),
    #[cfg(feature = "mysql")]
    MySql(Box<mysql::Url>),
}

impl Location {
    /// Reads relative paths as starting from `folder`.
    #[must_use]
    pub fn relative_to(self, folder: &Path) -> Self {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(path) => Self::Sqlite(folder.join(path)),
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => Self::Postgres(url.relative_to(folder).into()),
            #[cfg(feature = "mysql")]
            Self::MySql(url) => Self::MySql(url.relative_to(folder).into()),
        }
    }

    /// Gives the SQL that brings a database of this kind up to date from the schema of version `from`, or from any
    /// state if that is `None`. It is safe to repeat, except for SQLite's, which is only for an empty file.
    pub fn migration(&self, from: Option<i32>) -> Result<String> {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => match from {
                None => Ok(sqlite::SCHEMA.current.into()),
                Some(_) => Err(StoreError::misconfigured(
                    "an SQLite file's upgrades cannot be printed; run `semel migrate` on it",
                )),
            },
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => postgres::script(from),
            #[cfg(feature = "mysql")]
            Self::MySql(_) => mysql::script(from),
        }
    }

    /// Copies an SQLite ledger to a new file that only its owner can read, and gives that file's length. The ledger
    /// may be in use, and is not migrated. Whoever opens the copy finds a ledger that knows it was restored.
    ///
    /// This blocks its thread.
    pub fn back_up(&self, target: &Path) -> Result<u64> {
        let copied: Result<u64> = match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref path) => sqlite::back_up(path, target),
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Err(StoreError::misconfigured(
                "use pg_dump or your host's backups, and run `semel restore` after you restore one",
            )),
            #[cfg(feature = "mysql")]
            Self::MySql(_) => Err(StoreError::misconfigured(
                "use mysqldump --single-transaction or your host's backups, and run `semel migrate` and \
                 `semel restore` after you restore one",
            )),
        };
        copied.map_err(|error| {
            let target = target.display();
            StoreError::new(error.kind(), format!("cannot back up {self} to {target}: {error}"))
        })
    }

    /// Migrates the ledger if need be, and gives its connections.
    pub(crate) async fn connect(&self, missing: Missing) -> Result<Pool> {
        let pool: Result<Pool> = match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref path) => sqlite::open(path, missing).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(ref url) => postgres::open(url, missing).await,
            #[cfg(feature = "mysql")]
            Self::MySql(ref url) => mysql::open(url, missing).await,
        };
        pool.map_err(|error| StoreError::new(error.kind(), format!("cannot open {self}: {error}")))
    }
}

impl FromStr for Location {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let path = text.strip_prefix("sqlite://").or(text.strip_prefix("sqlite:")).unwrap_or(text);
        match path.split_once("://") {
            #[cfg(feature = "postgres")]
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(Box::new(text.parse()?))),
            #[cfg(not(feature = "postgres"))]
            Some(("postgres" | "postgresql", _)) => {
                Err(Invalid::new("the `postgres` feature is off"))
            }
            #[cfg(feature = "mysql")]
            Some(("mysql" | "mariadb", _)) => Ok(Self::MySql(Box::new(text.parse()?))),
            #[cfg(not(feature = "mysql"))]
            Some(("mysql" | "mariadb", _)) => Err(Invalid::new("the `mysql` feature is off")),
            scheme if scheme.is_some() || may_hold_password(path) => Err(Invalid::new(
                "the store must be the path of an SQLite file, or a postgres:// or mysql:// URL",
            )),
            _ if path.is_empty() || path == ":memory:" => {
                Err(Invalid::new("the store must be a file: a ledger in memory forgets its keys"))
            }
            #[cfg(feature = "sqlite")]
            _ => Ok(Self::Sqlite(path.into())),
            #[cfg(not(feature = "sqlite"))]
            _ => Err(Invalid::new("the `sqlite` feature is off")),
        }
    }
}

/// Taken for a file's name, a mistyped URL or libpq's `host=… password=…` would be shown in full.
fn may_hold_password(text: &str) -> bool {
    let has_login = text.split_once('@').is_some_and(|(before, _)| before.rfind(':') > Some(1));
    has_login || text.contains("host=") || text.contains("password=")
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref path) => {
                std::path::absolute(path).as_ref().unwrap_or(path).display().fmt(f)
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(ref url) => url.fmt(f),
            #[cfg(feature = "mysql")]
            Self::MySql(ref url) => url.fmt(f),
        }
    }
}
