//! Looking for this node's last writes on a server that has taken another's place, or in a ledger that has come back.
//!
//! No replication of MySQL's is taken for lossless. Semi-synchronous replication stops waiting after a timeout, and a
//! replica can be promoted before it has applied all that it has received.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::rows::{self, RECORD_COLUMNS};
use super::server::Identity;
use super::session::Session;
use super::statement::{NOW, Statement};
use crate::store::acknowledged::{Acknowledged, Lineage, Receipt};
use crate::store::error::{Result, StoreError};
use crate::store::kv::RESTORE_PENDING;
use crate::store::loss::{Found, Lag, judge};

/// All the links of a node share one, and each passes it before it uses a new session.
#[derive(Default)]
pub(super) struct LossCheck {
    pub(super) acknowledged: Arc<Acknowledged>,
    turn: tokio::sync::Mutex<()>,
    /// This counts the times that a part of the ledger was missing, as it is while a backup is loaded.
    misses: AtomicU64,
    /// The node last looked on this server, after so many misses.
    last_checked: parking_lot::Mutex<Option<(Identity, u64)>>,
}

impl LossCheck {
    /// Whether the session's server is the one on which the node last looked, and the ledger has been there since.
    pub(super) fn is_current(&self, session: &Session) -> bool {
        self.last_checked.lock().as_ref().is_some_and(|(server, misses)| {
            server == session.identity() && *misses == self.misses.load(Ordering::Relaxed)
        })
    }

    pub(super) fn note_misses(&self, session: &Session) {
        if session.has_missed_ledger {
            self.misses.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(super) async fn run(&self, session: &mut Session) -> Result<()> {
        let _turn = self.turn.lock().await;
        if self.is_current(session) {
            return Ok(());
        }
        let (old, new) = (self.last_checked.lock().clone(), session.identity().clone());
        let misses = self.misses.load(Ordering::Relaxed);
        let was_missing = misses != old.as_ref().map_or(0, |(_, misses)| *misses);
        if was_missing {
            // A load that has not ended would overwrite the mark. Procedures come after all the tables.
            let whole = "CALL semel__refuse_partial_dump(); CALL semel__require_durable()";
            session.run(&Statement::script(whole)).await?;
            self.acknowledged.doubt();
            report(session, vec![(RESTORE_PENDING.into(), String::new())]).await?;
        }
        if let Some((old, _)) = old {
            // A replica that is still read-only may yet apply what it lacks.
            session.run(&Statement::script("CALL semel__require_durable()")).await?;
            let lag = if old.name == new.name { Lag::None } else { Lag::Possible };
            let receipts = self.acknowledged.receipts();
            let found = find(session, &receipts).await?;
            let entries = judge(&self.acknowledged, &receipts, &found, lag)?;
            if !entries.is_empty() {
                report(session, entries).await?;
                self.acknowledged.clear();
            }
        }
        if was_missing {
            tracing::warn!("the ledger was missing and is back, so it is taken for a restored one");
        }
        self.acknowledged.set_lineage(Some(Lineage { timeline: new.name.clone(), may_lose: true }));
        *self.last_checked.lock() = Some((new, misses));
        Ok(())
    }
}

async fn find(session: &mut Session, receipts: &[Receipt]) -> Result<Found> {
    let clock = Statement::script(format!(
        "CALL semel__clock({NOW}, @stamp, @lag, @latest, @expired_by);
         SELECT CAST(COALESCE(@latest, @stamp) AS SIGNED) AS swept_by"
    ));
    let clock = session.run(&clock).await?;
    let clock = clock.first().ok_or_else(|| StoreError::damaged("a row is missing"))?;
    let mut found = Found::new(rows::moment(clock, "swept_by")?);
    let select =
        format!("SELECT {RECORD_COLUMNS} FROM {} WHERE r.id IN ", rows::records("PRIMARY"));
    for ids in Vec::from_iter(receipts.iter().map(|it| it.id)).chunks(256) {
        for row in session.run(&Statement::new(&select).list(ids)).await? {
            found.add(rows::id(&row)?, rows::number(&row, "revision")?, rows::record(&row));
        }
    }
    Ok(found)
}

async fn report(session: &mut Session, entries: Vec<(String, String)>) -> Result<()> {
    let rows = vec!["(?, ?)"; entries.len()].join(", ");
    let put = Statement::new(format!("REPLACE INTO semel_kv VALUES {rows}"));
    let put = entries.iter().fold(put, |put, (key, value)| put.bind(&**key).bind(&**value));
    session.run(&put).await.map(drop)
}
