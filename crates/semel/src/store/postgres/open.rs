//! Checking the database, and making the connections of a node.

use super::link::Link;
use super::replication;
use super::schema::SCHEMA;
use super::url::Url;
use crate::store::error::{Result, StoreError};
use crate::store::migration::Missing;
use crate::store::pool::Pool;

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
    Pool::of_server(url.pool_size, || Ok(Box::new(link.another()?)))
}
