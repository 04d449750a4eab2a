//! Counting the duplicates that are stopped, for the console's chart. Counts gather in memory, so that
//! a replay needs no write, and a crash loses the last few.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use semel_core::time::Moment;

use crate::Ledger;
use crate::store::{Result, Tally};
use crate::support::Desk;

const WRITE_AFTER: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stopped {
    /// A request under a key that has run, or may have.
    Request,
    /// A request under a new key, whose client was asked to confirm it.
    Similar,
    Webhook,
    /// A message that was handed over again by HTTP.
    Message,
}

impl Stopped {
    pub const ALL: [Self; 4] = [Self::Request, Self::Similar, Self::Webhook, Self::Message];

    pub fn as_str(self) -> &'static str {
        ["request", "similar", "webhook", "message"][self as usize]
    }
}

#[derive(Default)]
pub(crate) struct Unwritten {
    counts: [AtomicU32; Stopped::ALL.len()],
    is_booked: AtomicBool,
}

impl Ledger {
    pub(crate) fn count(&self, kind: Stopped) {
        self.unwritten().counts[kind as usize].fetch_add(1, Ordering::SeqCst);
        if !self.unwritten().is_booked.swap(true, Ordering::SeqCst) {
            let ledger = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(WRITE_AFTER).await;
                ledger.write_counts().await;
            });
        }
    }

    /// It does not try again, since a write that failed may have been counted.
    pub(crate) async fn write_counts(&self) {
        let Unwritten { counts, is_booked } = self.unwritten();
        is_booked.store(false, Ordering::SeqCst);
        let taken = Stopped::ALL
            .map(|kind| (kind.as_str(), counts[kind as usize].swap(0, Ordering::SeqCst)));
        let taken: Vec<_> = taken.into_iter().filter(|(_, count)| *count > 0).collect();
        if !taken.is_empty() {
            _ = self.bounded(self.store().add_tallies(taken)).await;
        }
    }
}

impl Desk {
    /// Of all nodes, with the time at which they were read.
    pub async fn tallies(&self) -> Result<(Vec<Tally>, Moment)> {
        self.0.store().tallies().await
    }
}
