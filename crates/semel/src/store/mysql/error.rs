//! The driver's errors, each with its kind.

use sqlx::mysql::MySqlDatabaseError;

use crate::store::error::{StoreError, StoreErrorKind};

/// Gives the server's own error, if the server raised one.
pub(super) fn raised(error: &sqlx::Error) -> Option<&MySqlDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Whether the server lacks the database, a table or a procedure. A savepoint shares the procedure's number.
pub(super) fn is_missing_object(error: &sqlx::Error) -> bool {
    raised(error).is_some_and(|it| match it.number() {
        1046 | 1049 | 1146 => true,
        1305 => it.message().contains("PROCEDURE"),
        _ => false,
    })
}

pub(super) fn store_error(error: sqlx::Error) -> StoreError {
    let Some(raised) = raised(&error) else {
        return match error {
            sqlx::Error::Tls(cause) => StoreError::misconfigured(format!("TLS failed: {cause}")),
            // A URL has been checked by now, which leaves only a login that the driver cannot make in the clear.
            sqlx::Error::Configuration(_) => StoreError::misconfigured(
                "this user's password can be sent only over TLS; turn that on, in the server and with ssl-mode",
            ),
            sqlx::Error::ColumnDecode { .. } => StoreError::damaged(error),
            _ => StoreError::unavailable(error),
        };
    };
    let (number, sqlstate) = (raised.number(), raised.code().unwrap_or_default());
    let kind = match (number, sqlstate.get(..2).unwrap_or_default()) {
        // These are a row that is newer than the snapshot, a lock timeout and a deadlock.
        (1020 | 1205 | 1213, _) => StoreErrorKind::Busy,
        // These are bad data and a broken constraint. The server's message would quote the value.
        (_, "22" | "23") => {
            return StoreError::rejected(format!("the server refused a value with error {number}"));
        }
        // These are a damaged table, record and index.
        (1034 | 1194 | 1712 | 1877, _) => StoreErrorKind::Damaged,
        // These are too many connections for a user, which share a class with missing rights.
        (1203 | 1226, _) => StoreErrorKind::Unavailable,
        // These are a read-only server, a binary log of statements, and a server that requires TLS.
        (1290 | 1665 | 1836 | 3159, _) => StoreErrorKind::Misconfigured,
        // These are a failed login, a missing database, object or right, and what Semel's procedures raise.
        (_, "28" | "3D" | "42" | "SE") => StoreErrorKind::Misconfigured,
        _ => StoreErrorKind::Unavailable,
    };
    StoreError::new(kind, raised.message())
}
