//! Bringing a database's `semel` schema up to date.

use super::link::Link;
use crate::location::Missing;
use crate::store::{Result, SchemaVersion, StoreError};

/// Entry `n` takes schema `n` to `n + 1`, and says so in `semel.schema_version`.
pub(crate) const MIGRATIONS: [&str; 1] = [concat!(
    include_str!("tables.sql"),
    include_str!("ledger.sql"),
    include_str!("once.sql"),
    include_str!("outbox.sql"),
    include_str!("support.sql")
)];

/// The lock ends with the transaction, so it holds behind PgBouncer. Its number spells "semel".
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT pg_advisory_xact_lock(495622907244)";

pub(super) async fn migrate(link: &mut Link, missing: Missing) -> Result<()> {
    let installed = installed(link).await?;
    if installed.is_none() && missing == Missing::Refuse {
        return Err(StoreError::new("it holds no ledger"));
    }
    if SchemaVersion::pending(installed, &MIGRATIONS)?.is_empty() {
        return Ok(());
    }
    // Ask again under the lock: other nodes may be starting at the same moment. An error drops the
    // connection, and the transaction with it.
    link.execute(BEGIN).await?;
    let pending = SchemaVersion::pending(self::installed(link).await?, &MIGRATIONS)?;
    link.execute(&format!("{}\nCOMMIT", pending.concat())).await
}

async fn installed(link: &mut Link) -> Result<Option<SchemaVersion>> {
    let table =
        "SELECT 1 FROM pg_tables WHERE schemaname = 'semel' AND tablename = 'schema_version'";
    if link.query(table, &[]).await?.is_empty() {
        return Ok(None);
    }
    let sql = "SELECT version, usable_from, oldest_release FROM semel.schema_version";
    let row = link.query_one(sql, &[]).await?;
    let (version, usable_from) = (row.try_get(0)?, row.try_get(1)?);
    Ok(Some(SchemaVersion { version, usable_from, oldest_release: row.try_get(2)? }))
}
