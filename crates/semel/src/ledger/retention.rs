//! Removing what has expired, and putting that off.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use semel_core::Id;
use semel_core::ledger::Event;
use tokio::time::sleep;

use super::handle::Ledger;
use crate::store::{CALL_TIMEOUT, Purpose, Result};

/// A batch is small, because requests wait behind a sweep for the write lock.
pub(crate) const SWEEP_BATCH: u32 = 256;
const SWEEP_PAUSE_BUSY: Duration = Duration::from_millis(2);
const SWEEP_PAUSE_IDLE: Duration = Duration::from_secs(1);

impl Ledger {
    /// Removes all that has expired, in small batches. A gateway or a relay does this by itself; an
    /// app that runs neither calls it now and then. On MySQL it also opens a case for each claim that was committed unfinished.
    pub async fn sweep(&self) -> Result<()> {
        while self.sweep_some(SWEEP_BATCH).await? == SWEEP_BATCH as usize {
            sleep(SWEEP_PAUSE_BUSY).await;
        }
        self.review_unfinished(SWEEP_BATCH).await
    }

    /// Removes up to `limit` of each kind of thing that has expired, and gives the largest count.
    pub(crate) async fn sweep_some(&self, limit: u32) -> Result<usize> {
        self.engine
            .write((Purpose::Background, CALL_TIMEOUT), limit, |store, limit| store.sweep(*limit))
            .await
    }

    /// Removes what has expired or does not fit, and keeps the ledger's time, for as long as it is polled.
    pub(crate) async fn keep_sweeping(&self) {
        self.engine.timekeeper().watch();
        let sweep = async {
            loop {
                _ = self.sweep().await;
                sleep(SWEEP_PAUSE_IDLE).await;
            }
        };
        tokio::join!(biased; sweep, self.keep_within_size());
    }

    /// Keeps these records and their responses for at least this long, if they have not expired.
    pub(crate) async fn retain(&self, ids: Vec<Id>, duration: Duration) -> Result<()> {
        let event = Arc::new(Event::Retain(duration));
        try_join_all(ids.into_iter().map(|id| self.apply(id, event.clone(), None))).await.map(drop)
    }
}
