//! The handle on a store that every part of Semel shares.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use semel_core::Id;
use semel_core::ledger::{Event, Options, Token};

use tokio::time::{Instant, sleep, timeout};

use crate::cases;
use crate::location::{Location, Missing};
use crate::store::{Answer, Applied, Result, Snapshot, Store, StoreError};
use crate::tally::Unwritten;

/// How long a request waits for one call to the store.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(2);

/// The pauses between tries at a write that must not be lost double from the first to the second.
const RETRY_PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));

/// Small, because requests wait behind a sweep for the write lock.
pub(crate) const SWEEP_BATCH: u32 = 256;
const SWEEP_PAUSE_BUSY: Duration = Duration::from_millis(2);
const SWEEP_PAUSE_IDLE: Duration = Duration::from_secs(1);

/// The durable record of what became of each key. Clones share one set of connections.
#[derive(Clone)]
pub struct Ledger(Arc<Shared>);

struct Shared {
    store: Box<dyn Store>,
    options: Options,
    opened: Instant,
    /// Seconds from `opened` until the next failure is worth a line in the log.
    quiet_until: AtomicU64,
    unwritten: Unwritten,
}

impl Ledger {
    /// Opens the ledger in an SQLite file or at a `postgres://` URL, making or migrating it if need be.
    ///
    /// Either may be the app's own database: Semel's tables start with `semel_` in SQLite, and are in
    /// the schema `semel` in PostgreSQL.
    pub async fn open(store: &str) -> Result<Self> {
        Self::open_with(store, Options::default()).await
    }

    /// Like [`Ledger::open`]. `options` applies to what is settled or opened from now on.
    pub async fn open_with(store: &str, options: Options) -> Result<Self> {
        store.parse::<Location>().map_err(StoreError::new)?.open(Missing::Create, options).await
    }

    /// Succeeds if the store takes a write in good time. Use it for a readiness probe.
    pub async fn check(&self) -> Result<()> {
        self.bounded(self.store().probe()).await
    }

    /// Removes all that has expired, in small batches. A gateway or a relay does this by itself; an
    /// app that runs neither calls it now and then.
    pub async fn sweep(&self) -> Result<()> {
        while self.bounded(self.store().sweep(SWEEP_BATCH)).await? == SWEEP_BATCH as usize {
            sleep(SWEEP_PAUSE_BUSY).await;
        }
        Ok(())
    }

    /// Waits for the writes under way and closes the store, for every clone.
    ///
    /// Nothing acknowledged depends on this. It leaves an SQLite ledger as one file, with no log.
    pub async fn close(&self) {
        self.write_counts().await;
        self.store().close().await;
    }

    pub(crate) fn new(store: impl Store, options: Options) -> Self {
        let (store, opened) = (Box::new(store), Instant::now());
        Self(Arc::new(Shared {
            store,
            options,
            opened,
            quiet_until: AtomicU64::new(0),
            unwritten: Unwritten::default(),
        }))
    }

    pub(crate) fn options(&self) -> &Options {
        &self.0.options
    }

    pub(crate) fn unwritten(&self) -> &Unwritten {
        &self.0.unwritten
    }

    /// The store itself, with no bound on how long a call takes.
    pub(crate) fn store(&self) -> &dyn Store {
        &*self.0.store
    }

    pub(crate) async fn read(&self, id: Id) -> Result<Snapshot> {
        self.bounded(self.store().read(id)).await
    }

    /// Also finds a key that an app claimed in its own transaction, and takes longer.
    pub(crate) async fn read_any(&self, id: Id) -> Result<Snapshot> {
        self.bounded(self.store().read_any(id)).await
    }

    pub(crate) async fn read_claim(&self, id: Id) -> Result<Snapshot> {
        self.bounded(self.store().read_claim(id)).await
    }

    /// After an error, the event may or may not have been applied.
    pub(crate) async fn apply(
        &self,
        id: Id,
        event: Arc<Event>,
        answer: Option<Answer>,
    ) -> Result<Applied> {
        self.apply_within(CALL_TIMEOUT, id, event, answer).await
    }

    pub(crate) async fn apply_within(
        &self,
        limit: Duration,
        id: Id,
        event: Arc<Event>,
        answer: Option<Answer>,
    ) -> Result<Applied> {
        let applied = self.within(limit, self.store().apply(id, event, answer)).await?;
        applied.cases.iter().for_each(|step| cases::log(step, Some(id)));
        Ok(applied)
    }

    /// Tries until the store takes the event.
    pub(crate) async fn insist(&self, id: Id, event: Event, answer: Option<Answer>) -> Applied {
        let event = Arc::new(event);
        let mut pause = RETRY_PAUSES.0;
        loop {
            if let Ok(applied) = self.apply(id, event.clone(), answer.clone()).await {
                return applied;
            }
            sleep(pause).await;
            pause = RETRY_PAUSES.1.min(pause * 2);
        }
    }

    /// Removes what has expired, for as long as it is polled.
    pub(crate) async fn keep_sweeping(&self) {
        loop {
            _ = self.sweep().await;
            sleep(SWEEP_PAUSE_IDLE).await;
        }
    }

    /// Bounds a call to the store in time, and counts its failure.
    pub(crate) async fn bounded<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        self.within(CALL_TIMEOUT, call).await
    }

    async fn within<T>(&self, limit: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
        let silent = |_| Err(StoreError::new(format!("no answer within {limit:?}")));
        timeout(limit, call).await.unwrap_or_else(silent).inspect_err(|error| {
            metrics::counter!("semel_store_errors_total").increment(1);
            // An outage fails every request. One line a second says as much.
            let second = self.0.opened.elapsed().as_secs();
            if self.0.quiet_until.fetch_max(second + 1, Ordering::Relaxed) <= second {
                tracing::error!(%error, "the store failed");
            }
        })
    }
}

impl fmt::Debug for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ledger").finish_non_exhaustive()
    }
}

pub(crate) fn new_token() -> Result<Token> {
    #[cfg(all(test, feature = "gateway", feature = "relay"))]
    if let Some(token) = crate::simulation::token() {
        return Ok(token);
    }
    let mut token = Token([0; 16]);
    let filled = getrandom::fill(&mut token.0);
    filled.map(|()| token).map_err(|error| StoreError::new(format!("no random bytes: {error}")))
}
