//! Checking the database, and making the connections of a node.

use super::link::Link;
use super::replication;
use super::schema::SCHEMA;
use super::url::Url;
use crate::store::error::{Result, StoreError};
use crate::store::migration::Missing;
use crate::store::pool::{Access, Pool, Purpose};

const MAX_BATCH: usize = 256;

pub(in crate::store) async fn open(url: &Url, missing: Missing) -> Result<Pool> {
    let mut link = Link::new(url)?;
    if link.query_one("SHOW server_encoding", &[]).await?.try_get::<_, &str>(0)? != "UTF8" {
        return Err(StoreError::misconfigured("the database's encoding must be UTF8"));
    }
    SCHEMA.migrate(&mut link, missing).await?;
    link.query("SELECT semel._require_durable()::text", &[]).await?;
    // A host may hide its replication from its customers, and the ledger works all the same.
    if let Err(error) =
        link.query_one(replication::QUERY, &[]).await.and_then(|it| replication::log(&it))
    {
        tracing::warn!(%error, "cannot tell whether the database's replication is synchronous");
    }
    // Each link connects when it is first used, which the one for searches may never be.
    let links = (0..=url.pool_size).map(|_| Ok(Box::new(link.another()?) as _));
    let connections = links.collect::<Result<_>>()?;
    Ok(Pool { connections, route, max_commit: MAX_BATCH, max_load: MAX_BATCH })
}

/// A record's calls always take the same connection, so a node's calls about it arrive in order.
fn route(purpose: Purpose, _: Access, connections: usize) -> usize {
    match purpose {
        Purpose::Background => 0,
        Purpose::Queue => 1,
        Purpose::Bulk => 2,
        Purpose::Search => 3,
        Purpose::Record(id) => 4 + usize::from(id.0[0]) % (connections - 4),
    }
}
