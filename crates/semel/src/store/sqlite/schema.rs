//! Bringing a file's schema up to date. The host app's `user_version` is never touched.

use rusqlite::{Connection, TransactionBehavior};

use crate::store::{Result, StoreError};

/// Entry `n` takes schema `n` to `n + 1`, and says so in `semel_schema`.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];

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
    if !is_installed(connection)? {
        return Ok(&MIGRATIONS);
    }
    let (version, usable_from, oldest_release): (u16, u16, String) = connection.query_row(
        "SELECT version, usable_from, oldest_release FROM semel_schema",
        [],
        |row| row.try_into(),
    )?;
    if usize::from(usable_from) > MIGRATIONS.len() {
        return Err(StoreError::new(format!(
            "its schema needs Semel {oldest_release} or later, and this is {}",
            env!("CARGO_PKG_VERSION")
        )));
    }
    Ok(MIGRATIONS.get(version.into()..).unwrap_or_default())
}
