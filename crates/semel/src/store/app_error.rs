//! Why `once`, `bind` or `send` failed, and whether to try again.

use semel_core::Invalid;

/// Whatever the error, running the same work again under the same key is safe.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, caller, key, binding or payload is not valid. Nothing ran.
    #[error("{0}")]
    Invalid(Invalid),
    /// The key was first used for another request or payload. Nothing ran.
    #[error("this key was used for a different request; a new request needs a new key")]
    KeyReused,
    /// The key was committed before its work was finished, which DDL in the work does on MySQL. That work may be done
    /// in part, so it does not run again until a person has settled the key. Nothing ran.
    #[error("this key was committed before its work was finished; a person must settle it")]
    Unfinished,
    /// The request or the value does not survive as JSON, or the stored value is of another type.
    /// This call committed nothing.
    #[error("the request or the value cannot be stored or read as JSON: {0}")]
    Json(#[from] serde_json::Error),
    /// If this came from the commit, the work may have been kept; running it again tells.
    #[error("the database failed; try again with the same key: {0}")]
    Database(#[from] sqlx::Error),
}

impl Error {
    /// Says whether running the whole transaction again may well succeed: after a serialization failure,
    /// a deadlock, a lock wait that timed out on MySQL, a busy SQLite file, or a connection that broke.
    pub fn is_retryable(&self) -> bool {
        match self {
            // A row that is newer than the snapshot and a lock timeout have no SQLSTATE of their own.
            #[cfg(feature = "once-mysql")]
            Self::Database(sqlx::Error::Database(error))
                if error
                    .try_downcast_ref::<sqlx::mysql::MySqlDatabaseError>()
                    .is_some_and(|it| matches!(it.number(), 1020 | 1205)) =>
            {
                true
            }
            Self::Database(sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut) => true,
            Self::Database(sqlx::Error::Database(error)) => {
                let postgres = ["40001", "40P01", "57P01", "57P03"];
                // These are SQLITE_BUSY and its extended codes.
                let sqlite = ["5", "261", "517", "773"];
                error.code().is_some_and(|code| [postgres, sqlite].as_flattened().contains(&&*code))
            }
            _ => false,
        }
    }

    /// Reads what Semel's own SQL raises.
    #[cfg(any(feature = "once-mysql", feature = "once-postgres"))]
    pub(super) fn raised(error: sqlx::Error) -> Self {
        let Some(raised) = error.as_database_error() else { return Self::Database(error) };
        match raised.code().as_deref() {
            Some("SE001" | "SE004") => Self::Invalid(Invalid::new(raised.message())),
            Some("SE002") => Self::KeyReused,
            Some("SE005") => Self::Unfinished,
            _ => Self::Database(error),
        }
    }
}
