//! Where a ledger is kept, and opening it there.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use semel_core::Invalid;
use semel_core::ledger::Options;

#[cfg(feature = "postgres")]
use crate::store::postgres;
#[cfg(feature = "sqlite")]
use crate::store::sqlite;
use crate::{Ledger, StoreError};

/// Neither `Display`, `Debug` nor an error of parsing shows a password.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    #[cfg(feature = "sqlite")]
    Sqlite(PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(Box<postgres::Url>),
}

/// What to do if there is no ledger at a location.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    Create,
    Refuse,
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
        }
    }

    /// The SQL that makes the current schema in an empty database of this kind.
    pub fn schema(&self) -> String {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => sqlite::MIGRATIONS.concat(),
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => postgres::MIGRATIONS.concat(),
        }
    }

    pub async fn open(&self, missing: Missing, options: Options) -> Result<Ledger, StoreError> {
        options.check().map_err(StoreError::new)?;
        self.connect(missing, options).await
    }

    pub(crate) async fn connect(
        &self,
        missing: Missing,
        options: Options,
    ) -> Result<Ledger, StoreError> {
        let for_store = options.clone();
        let opened: Result<Ledger, StoreError> = match self.clone() {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(path) => {
                let open = move || sqlite::Sqlite::open(&path, missing, for_store);
                let store = tokio::task::spawn_blocking(open).await.map_err(StoreError::new)?;
                store.map(|store| Ledger::new(store, options))
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => {
                let store = postgres::Postgres::open(&url, missing, for_store).await;
                store.map(|store| Ledger::new(store, options))
            }
        };
        opened.map_err(|error| StoreError::new(format!("cannot open {self}: {error}")))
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
            scheme if scheme.is_some() || may_hold_password(path) => Err(Invalid::new(
                "the store must be the path of an SQLite file, or a postgres:// URL",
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
        }
    }
}

semel_core::deserialize_from_str!(Location);
