//! What a ledger has forgotten through a restore or a failover, and the events that it refuses for that reason.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use parking_lot::RwLock;
use semel_core::Id;
use semel_core::ledger::{Decision, Event, decide};
use semel_core::time::Moment;
use tokio::time::Instant;

use super::kv::{Entries, Kv, time};
use crate::store::kv::{KeyRange, LOST, RESTORE, RESTORE_UNTIL};
use crate::store::{
    Applied, CALL_TIMEOUT, Engine, Purpose, Result, Snapshot, StoreError, StoreErrorKind, Wanted,
};

/// The gap as this process last read it.
#[derive(Default)]
pub(super) struct Gap {
    /// This is zero for a ledger that has never forgotten anything.
    end: AtomicI64,
    /// These records are known to have lost writes.
    lost: RwLock<HashSet<Id>>,
    /// This spares every other request the lock.
    has_lost: AtomicBool,
    /// More keys have been refused since this time than before it.
    grew_at: RwLock<Option<Instant>>,
}

impl Gap {
    pub(super) fn end(&self) -> Option<Moment> {
        let millis = self.end.load(Ordering::Relaxed);
        (millis > 0).then(|| Moment::from_unix_millis(millis))
    }

    /// Whether the ledger still waits for a person to reopen it.
    pub(super) fn is_open_ended(&self) -> bool {
        self.end() == Some(Moment::NEVER)
    }

    pub(super) fn set_end(&self, end: Option<Moment>) {
        let before = self.end.swap(end.map_or(0, Moment::unix_millis), Ordering::Relaxed);
        if end == Some(Moment::NEVER) && before != Moment::NEVER.unix_millis() {
            tracing::error!(
                "the ledger was restored or has lost writes, and takes no new key until it is reopened"
            );
        }
    }

    /// Learns of a restore, a loss or a reopening that another process has written down. It gives those entries.
    pub(super) async fn reread(&self, kv: &Kv<'_>) -> Result<Entries> {
        let (entries, _) = kv.scan(KeyRange::under(RESTORE)).await?;
        let was_open_ended = self.is_open_ended();
        self.set_end(entries.get(RESTORE_UNTIL).map(|it| time(it)));
        let lost = lost_in(&entries);
        let mut known = self.lost.write();
        if !lost.is_subset(&known) || self.is_open_ended() && !was_open_ended {
            *self.grew_at.write() = Some(Instant::now());
        }
        self.has_lost.store(!lost.is_empty(), Ordering::Relaxed);
        *known = lost;
        drop(known);
        Ok(entries)
    }

    pub(super) fn grew_at(&self) -> Option<Instant> {
        *self.grew_at.read()
    }

    /// Whether this key may have run although the ledger has no sign of it.
    pub(super) fn covers(&self, id: Id) -> bool {
        self.is_open_ended() || self.is_lost(id)
    }

    pub(super) fn is_lost(&self, id: Id) -> bool {
        self.has_lost.load(Ordering::Relaxed) && self.lost.read().contains(&id)
    }

    /// Whether the event would take the ledger's word that a request has not run, when that is worth nothing.
    pub(super) fn concerns(&self, id: Id, event: &Event) -> bool {
        match event {
            Event::Claim(_) | Event::Abandon { .. } => self.covers(id),
            // Any other message is taken, and waits in its paused destination.
            Event::Enqueue(_) | Event::Arrive(_) => self.is_lost(id),
            _ => false,
        }
    }

    /// Decides such an event without writing: a repeat still gets its replay, and whatever would change the key
    /// fails. It gives `None` if the ledger has been reopened meanwhile.
    pub(super) async fn decide_unwritten(
        &self,
        engine: &Engine,
        id: Id,
        event: &Event,
    ) -> Result<Option<Box<Applied>>> {
        let mut read =
            engine.call(CALL_TIMEOUT, Wanted { id, may_be_claim: false }, None, None).await?;
        let Snapshot { record, now, .. } = &read.after;
        match decide(record.as_ref(), event, *now, engine.options()) {
            Decision::Refuse(refusal) => {
                read.refusal = Some(refusal);
                return Ok(Some(read));
            }
            Decision::Keep => return Ok(Some(read)),
            Decision::Write(_) | Decision::Remove => {
                _ = self.reread(&Kv::new(engine, Purpose::Background)).await?;
            }
        }
        let why = "the ledger was restored or has lost writes, so this key may have run; see `semel cases list`";
        match self.concerns(id, event) {
            true => Err(StoreError::new(StoreErrorKind::Restored, why)),
            false => Ok(None),
        }
    }
}

/// Gives the records that these entries report to have lost writes.
pub(super) fn lost_in(entries: &Entries) -> HashSet<Id> {
    let lists = entries.iter().filter(|(key, _)| key.starts_with(LOST));
    lists.flat_map(|(_, list)| list.split(' ')).filter_map(|id| id.parse().ok()).collect()
}
