//! Looking for this node's last writes on a server that has taken another's place.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use semel_core::Id;
use semel_core::time::Moment;
use tokio::sync::Mutex;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::connection::Connection;
use super::hosts::ServerId;
use super::replication::{self, Lag, Replication};
use super::rows::id_array;
use crate::store::acknowledged::{Acknowledged, Receipt};
use crate::store::error::Result;
use crate::store::kv::{LOSS_PENDING, LOST, RESTORE_UNTIL};
use crate::store::token::new_token;

/// A long sweep has many batches, and not each needs a look at the replication.
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

/// All the links of a node share one, and each passes it before it uses a new connection.
#[derive(Default)]
pub(super) struct LossCheck {
    pub(super) acknowledged: Arc<Acknowledged>,
    last_checked: Mutex<Option<(ServerId, Option<Replication>)>>,
    looked_at: parking_lot::Mutex<Option<Instant>>,
}

impl LossCheck {
    pub(super) async fn run(&self, connection: &Connection, server: ServerId) -> Result<()> {
        let mut last_checked = self.last_checked.lock().await;
        if last_checked.as_ref().is_some_and(|(checked, _)| *checked == server) {
            return Ok(());
        }
        let new = match connection.query(replication::QUERY, &[]).await {
            // The host has no write-ahead log of the usual kind, or hides it.
            Err(error) if error.as_db_error().is_some() => None,
            rows => rows?.first().map(Replication::of).transpose()?,
        };
        let old = last_checked.as_ref().and_then(|(_, old)| old.as_ref());
        let lag = old.zip(new.as_ref()).map_or(Lag::None, |(old, new)| old.lag_of(new));
        // Another node may find a loss where this one finds none.
        if lag != Lag::None {
            tracing::warn!("a standby that may have lagged has been promoted");
            self.acknowledged.doubt();
        }
        let receipts = self.acknowledged.receipts();
        let lost = find_lost(connection, &receipts).await?;
        if lag >= Lag::Certain || !lost.is_empty() {
            let ids: BTreeSet<Id> = lost.iter().map(|place| receipts[*place].id).collect();
            let records = ids.len();
            tracing::error!(records, "the database has lost writes that it had acknowledged");
            self.acknowledged.doubt();
            let may_be_more = lag == Lag::BeforeStart
                || lost.first().is_some_and(|it| Acknowledged::may_have_forgotten(&receipts, *it));
            report(connection, ids, may_be_more).await?;
            self.acknowledged.clear();
        }
        self.acknowledged.set_lineage(new.as_ref().map(Replication::lineage));
        *last_checked = Some((server, new));
        Ok(())
    }

    /// Whether it is time for another look at the server's replication. It says no while another link is checking a
    /// new server.
    pub(super) fn begin_look(&self) -> bool {
        let is_shown =
            self.last_checked.try_lock().is_ok_and(|it| matches!(*it, Some((_, Some(_)))));
        let mut looked_at = self.looked_at.lock();
        let is_due = is_shown && looked_at.is_none_or(|it| it.elapsed() >= BETWEEN_LOOKS);
        if is_due {
            *looked_at = Some(Instant::now());
        }
        is_due
    }

    /// Takes in a row of [`replication::QUERY`].
    pub(super) fn note_replication(&self, row: &Row) -> Result<()> {
        let (server, later) = (ServerId(row.try_get("server")?), Replication::of(row)?);
        if let Ok(Some((checked, Some(known)))) = self.last_checked.try_lock().as_deref_mut()
            && *checked == server
        {
            known.update(&later);
            self.acknowledged.set_lineage(Some(known.lineage()));
        }
        Ok(())
    }
}

/// Gives the places of the receipts whose writes are lost, in order. It goes by the latest time that a sweep can have
/// gone by, since this server's own clock may be far off.
async fn find_lost(connection: &Connection, receipts: &[Receipt]) -> Result<Vec<usize>> {
    if receipts.is_empty() {
        return Ok(Vec::new());
    }
    let sql = "SELECT place - 1 FROM unnest($1, $2, $3) WITH ORDINALITY receipt (id, replaced, kept_until, place)
               LEFT JOIN LATERAL (
                   SELECT revision FROM semel.records
                   WHERE seq = (SELECT record FROM semel.ids WHERE id = receipt.id) LIMIT 1) r ON true
               WHERE revision = replaced OR revision IS NULL
                 AND kept_until > (SELECT coalesce(latest, stamp) FROM semel._clock(clock_timestamp()))
               ORDER BY place";
    let ids = id_array(receipts.iter().map(|it| &it.id));
    let (replaced, kept_until): (Vec<_>, Vec<_>) =
        receipts.iter().map(|it| (it.replaced, SystemTime::from(it.kept_until))).unzip();
    let parameters = [
        (&ids as _, Type::BYTEA_ARRAY),
        (&replaced as _, Type::INT8_ARRAY),
        (&kept_until as _, Type::TIMESTAMPTZ_ARRAY),
    ];
    let rows = connection.query(sql, &parameters).await?;
    rows.iter().map(|row| Ok(row.try_get::<_, i64>(0)? as usize)).collect()
}

/// Writes the loss down at once, so that every node acts on it even if this one is about to end.
async fn report(connection: &Connection, ids: BTreeSet<Id>, may_be_more: bool) -> Result<()> {
    let list = Vec::from_iter(ids.iter().map(Id::to_string)).join(" ");
    let mut entries =
        vec![(format!("{LOST}{}", Id(new_token()?.0)), list), (LOSS_PENDING.into(), String::new())];
    if may_be_more {
        entries.push((RESTORE_UNTIL.into(), Moment::NEVER.unix_millis().to_string()));
    }
    let (keys, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    let sql = "INSERT INTO semel.kv (key, value) SELECT * FROM unnest($1, $2)
               ON CONFLICT (key) DO UPDATE SET value = excluded.value";
    connection.query(sql, &[(&keys, Type::TEXT_ARRAY), (&values, Type::TEXT_ARRAY)]).await?;
    Ok(())
}
