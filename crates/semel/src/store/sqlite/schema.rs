//! Bringing a file's schema up to date. The host app's `user_version` is never touched.

use rusqlite::{Connection, TransactionBehavior};

use crate::store::{Result, SchemaVersion, StoreError};

/// Entry `n` takes schema `n` to `n + 1`, and says so in `semel_schema`.
pub(crate) const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];

pub(super) fn migrate(connection: &mut Connection) -> Result<()> {
    if pending(connection)?.is_empty() {
        return Ok(());
    }
    // Ask again under the write lock: another process may be starting at the same moment.
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in pending(&transaction)? {
        transaction.execute_batch(migration)?;
    }
    Ok(transaction.commit()?)
}

pub(super) fn is_installed(connection: &Connection) -> Result<bool> {
    // A query, since `table_exists` answers from a cache that another process's migration outdates.
    let installed = "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'semel_schema')";
    Ok(connection.query_row(installed, [], |row| row.get(0))?)
}

fn pending(connection: &Connection) -> Result<&'static [&'static str]> {
    let sql = "SELECT version, usable_from, oldest_release FROM semel_schema";
    let installed = is_installed(connection)?.then(|| {
        let (version, usable_from, oldest_release) =
            connection.query_row(sql, [], |row| row.try_into())?;
        Ok::<_, StoreError>(SchemaVersion { version, usable_from, oldest_release })
    });
    SchemaVersion::pending(installed.transpose()?, &MIGRATIONS)
}
