//! The ledger in PostgreSQL's schema `semel`, for any number of nodes.
//!
//! It keeps nothing in a session and holds no lock across a round trip. Time is the database's.

mod claims;
mod lane;
mod link;
mod outbox;
mod rows;
mod schema;
mod search;
mod support;
#[cfg(test)]
pub(super) mod tests;
mod trust;
mod url;
mod write;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{FutureExt, join_all};
use semel_core::ledger::{Event, Options, Record, Step, Token};
use semel_core::time::Moment;
use semel_core::{Id, Scope};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::time::{sleep, timeout};
use tokio_postgres::types::Type;

use self::claims::Claims;
use self::lane::{Lane, Recent};
use self::link::Link;
use self::rows::Reading;
pub(crate) use self::schema::MIGRATIONS;
pub use self::url::Url;
use super::{Answer, Applied, Cursor, Filter, Result, SMALL_ANSWER, Snapshot, Store, StoreError};
use crate::ledger::CALL_TIMEOUT;
use crate::location::Missing;

pub(crate) struct Postgres {
    /// A record's calls always take one lane, so a node's calls about it arrive in order.
    lanes: Vec<Lane>,
    recent: Arc<Recent>,
    /// For finding due messages, which must not wait behind a search. `None` once the store is closed.
    queue: Mutex<Option<Link>>,
    /// For large payloads and answers, which must not hold those up, and for the one question that a
    /// lookup cannot batch. It connects only if there are any.
    bulk: Mutex<Option<Link>>,
    /// For everything else, one call at a time.
    side: Mutex<Option<Link>>,
    options: Arc<Options>,
}

impl Postgres {
    pub(crate) async fn open(url: &Url, missing: Missing, options: Options) -> Result<Self> {
        let mut link = Link::new(url)?;
        let encoding = link.query_one("SHOW server_encoding", &[]).await?;
        if encoding.try_get::<_, &str>(0)? != "UTF8" {
            return Err(StoreError::new("the database's encoding must be UTF8"));
        }
        schema::migrate(&mut link, missing).await?;
        link.query("SELECT semel._require_durable()::text", &[]).await?;
        let (options, recent) = (Arc::new(options), Arc::<Recent>::default());
        let lane = |_| Lane::start(link.another(), options.clone(), recent.clone());
        let lanes = (3..url.pool_size).map(lane).collect::<Result<_>>()?;
        let [queue, bulk, side] =
            [link.another(), link.another(), link].map(|it| Mutex::new(Some(it)));
        Ok(Self { lanes, recent, queue, bulk, side, options })
    }

    fn lane(&self, id: Id) -> &Lane {
        &self.lanes[usize::from(id.0[0]) % self.lanes.len()]
    }

    async fn side(&self) -> Result<MappedMutexGuard<'_, Link>> {
        borrow(&self.side).await
    }
}

/// `claim` is polled only if there is no record.
async fn record_or(
    seen: Snapshot,
    claim: impl Future<Output = Result<Snapshot>>,
) -> Result<Snapshot> {
    if seen.record.is_some() { Ok(seen) } else { claim.await }
}

async fn read_any_on(link: &mut Link, id: Id, max_body: usize) -> Result<Snapshot> {
    let seen = Reading::of(link, &[id], max_body).await?.snapshot(id)?;
    record_or(seen, async { Claims::of(link, &[id], max_body).await?.snapshot(id) }).await
}

/// A call that is given up takes its connection with it. If calls got the link just before their time
/// ran out, each would spend the rest on connecting again, and the queue would never recover. So one
/// that has waited for most of that time stands aside until only a caller without a limit can be left.
async fn borrow(link: &Mutex<Option<Link>>) -> Result<MappedMutexGuard<'_, Link>> {
    let link = match timeout(CALL_TIMEOUT * 3 / 4, link.lock()).await {
        Ok(link) => link,
        Err(_) => sleep(CALL_TIMEOUT).then(|()| link.lock()).await,
    };
    MutexGuard::try_map(link, Option::as_mut).map_err(|_| StoreError::closed())
}

#[async_trait::async_trait]
impl Store for Postgres {
    async fn apply(&self, id: Id, event: Arc<Event>, body: Option<Answer>) -> Result<Applied> {
        self.lane(id).call(id, Some(event), body).await
    }

    async fn read(&self, id: Id) -> Result<Snapshot> {
        Ok(self.lane(id).call(id, None, None).await?.after)
    }

    async fn read_any(&self, id: Id) -> Result<Snapshot> {
        record_or(self.read(id).await?, self.read_claim(id)).await
    }

    async fn read_claim(&self, id: Id) -> Result<Snapshot> {
        self.lane(id).read_claim(id).await
    }

    async fn answer(&self, id: Id, token: Token) -> Result<Option<Answer>> {
        let seen = read_any_on(&mut *borrow(&self.bulk).await?, id, usize::MAX).await?;
        Ok(seen.answer.small().filter(|_| seen.record.is_some_and(|it| it.attempt.token == token)))
    }

    async fn history(&self, id: Id) -> Result<(Snapshot, Vec<Step>)> {
        let seen = read_any_on(&mut *self.side().await?, id, SMALL_ANSWER).await?;
        // Steps that were added since that reading are left out, so that the two agree.
        let steps = i64::from(seen.record.as_ref().map_or(0, |record| record.steps));
        if steps == 0 {
            return Ok((seen, Vec::new()));
        }
        let sql = "SELECT * FROM semel.history
                   WHERE record = (SELECT record FROM semel.ids WHERE id = $1) AND step <= $2 ORDER BY step";
        let rows = self
            .side()
            .await?
            .query(sql, &[(&&id.0[..], Type::BYTEA), (&steps, Type::INT8)])
            .await?;
        Ok((seen, rows.iter().map(rows::step).collect::<Result<_>>()?))
    }

    async fn list(&self, filter: Filter) -> Result<(Vec<(Cursor, Record)>, Moment)> {
        search::list(&mut *self.side().await?, filter).await
    }

    async fn due(&self, scope: Scope, limit: u32) -> Result<Vec<Record>> {
        let sql = "SELECT * FROM semel.records
                   WHERE expires_at IS NULL AND destination = '' AND state IN ('running', 'unknown')
                     AND due_at <= now() AND scope = $1
                   ORDER BY due_at LIMIT $2";
        let (scope, limit) = (scope.as_str(), i64::from(limit));
        let found =
            self.side().await?.query(sql, &[(&scope, Type::TEXT), (&limit, Type::INT8)]).await?;
        found.iter().map(rows::record).collect()
    }

    async fn has_scope(&self, scope: Scope) -> Result<bool> {
        let sql =
            "SELECT EXISTS (SELECT FROM semel.claims WHERE name = substr($1, 6) AND caller = '')";
        let mut link = borrow(&self.bulk).await?;
        Ok(link.query_one(sql, &[(&scope.as_str(), Type::TEXT)]).await?.try_get(0)?)
    }

    async fn count_unknown(&self, scope: Scope) -> Result<u32> {
        let sql = "SELECT count(*) FROM semel.records
                   WHERE expires_at IS NULL AND destination = '' AND state IN ('running', 'unknown')
                     AND (state = 'unknown' OR due_at <= now()) AND scope = $1";
        let row = self.side().await?.query_one(sql, &[(&scope.as_str(), Type::TEXT)]).await?;
        Ok(row.try_get::<_, i64>(0)?.try_into().unwrap_or(u32::MAX))
    }

    async fn unseen(&self, limit: u32) -> Result<Vec<Record>> {
        let limit = i64::from(limit);
        let found = self.side().await?.query(claims::UNSEEN, &[(&limit, Type::INT8)]).await?;
        found.iter().map(claims::record).collect()
    }

    async fn mark_seen(&self, ids: Vec<Id>) -> Result<()> {
        let sql = "DELETE FROM semel.unseen WHERE ctid = ANY (ARRAY (
                       SELECT ctid FROM semel.unseen WHERE id = ANY ($1) FOR UPDATE SKIP LOCKED))";
        let ids: Vec<_> = ids.iter().map(|id| &id.0[..]).collect();
        self.side().await?.query(sql, &[(&ids, Type::BYTEA_ARRAY)]).await.map(drop)
    }

    async fn keep_longer(&self, ids: Vec<Id>, duration: Duration) -> Result<()> {
        let sql = "SELECT semel._keep_until($1, now() + make_interval(secs => $2))::text";
        let (ids, seconds) =
            (ids.iter().map(|id| &id.0[..]).collect::<Vec<_>>(), duration.as_secs_f64());
        let parameters = [(&ids as _, Type::BYTEA_ARRAY), (&seconds as _, Type::FLOAT8)];
        self.side().await?.query(sql, &parameters).await.map(drop)
    }

    async fn sweep(&self, limit: u32) -> Result<usize> {
        let (sql, limit) = ("SELECT semel.sweep($1)", i32::try_from(limit).unwrap_or(i32::MAX));
        let row = self.side().await?.query_one(sql, &[(&limit, Type::INT4)]).await?;
        Ok(row.try_get::<_, i32>(0)?.unsigned_abs() as usize)
    }

    async fn probe(&self) -> Result<()> {
        let sql = "UPDATE semel.schema_version SET probes = probes + 1
                   RETURNING semel._require_durable()::text";
        self.side().await?.query(sql, &[]).await.map(drop)
    }

    async fn close(&self) {
        join_all(self.lanes.iter().map(Lane::close)).await;
        for link in [&self.queue, &self.bulk, &self.side] {
            *link.lock().await = None;
        }
    }
}
