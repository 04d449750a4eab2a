//! The handle on a store that every part of Semel shares.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use semel_core::Id;
use semel_core::ledger::{Event, Options};
use semel_core::time::Moment;
use tokio::time::sleep;

use super::case_log::log_case;
use super::counters::Counters;
use super::gap::Gap;
use super::kv::Kv;
use super::roll::Roll;
use crate::store::{
    Applied, CALL_TIMEOUT, Count, Counted, Effect, Engine, LONG_TIMEOUT, Location, Missing,
    Purpose, Result, Rules, Snapshot, StoreError, StoredBody, Wanted, kv, unique_text,
};

/// The pauses between tries at a write that must not be lost double from the first of these to the second.
const RETRY_PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));

/// The durable record of what became of each key. Clones share one set of connections.
#[derive(Clone)]
pub struct Ledger {
    pub(super) engine: Engine,
    pub(super) measuring: Arc<tokio::sync::Mutex<()>>,
    pub(super) counters: Arc<Counters>,
    pub(super) gap: Arc<Gap>,
    pub(super) roll: Arc<tokio::sync::Mutex<Roll>>,
}

impl Location {
    pub async fn open(&self, missing: Missing, options: Options) -> Result<Ledger> {
        options.check().map_err(StoreError::misconfigured)?;
        let ledger = Ledger::new(Engine::start(self.connect(missing).await?, Rules::new(options))?);
        ledger.notice_gap(ledger.kv(Purpose::Background).patient()).await?;
        Ok(ledger)
    }
}

impl Ledger {
    /// Opens the ledger in an SQLite file or at a `postgres://` or `mysql://` URL, making or migrating it if need be.
    ///
    /// Either may be the app's own database: Semel's tables start with `semel_` in SQLite, and are in
    /// the schema `semel` in PostgreSQL.
    pub async fn open(store: &str) -> Result<Self> {
        Self::open_with(store, Options::default()).await
    }

    /// Opens the ledger as [`Ledger::open`] does. `options` applies to what is settled or opened from now on.
    pub async fn open_with(store: &str, options: Options) -> Result<Self> {
        store
            .parse::<Location>()
            .map_err(StoreError::misconfigured)?
            .open(Missing::Create, options)
            .await
    }

    /// Succeeds if the store takes a write, and every connection to it answers, in good time. Use it for a
    /// readiness probe.
    pub async fn check(&self) -> Result<()> {
        // A value that stayed the same might never reach the disk.
        let probe = Effect::Put { key: kv::PROBE.into(), value: unique_text()? };
        let kv = self.kv(Purpose::Background);
        tokio::try_join!(biased; kv.write(vec![probe]), self.engine.check_connections())?;
        self.require_no_doubt().await
    }

    /// Waits for the writes under way and closes the store, for every clone.
    ///
    /// Nothing acknowledged depends on this. It leaves an SQLite ledger as one file, with no log.
    pub async fn close(&self) {
        tokio::join!(biased; self.counters.write(), self.leave_roll());
        self.engine.close().await;
    }

    pub(crate) fn new(engine: Engine) -> Self {
        Self {
            counters: Counters::new(engine.clone()).into(),
            gap: Arc::default(),
            roll: Arc::default(),
            measuring: Arc::default(),
            engine,
        }
    }

    /// Whether the ledger was restored from a backup or has lost many writes, and takes no new key until a person
    /// reopens it.
    pub fn awaits_reopening(&self) -> bool {
        self.gap.is_open_ended()
    }

    /// Whether this key may have run although the ledger has no sign of it.
    #[doc(hidden)]
    pub fn may_have_forgotten(&self, id: Id) -> bool {
        self.gap.covers(id)
            || self.engine.acknowledged().is_some_and(|it| it.doubted_at().is_some())
    }

    /// Gives the time until which the ledger may lack what happened, if it was ever restored or has lost writes.
    pub(crate) fn forgotten_until(&self) -> Option<Moment> {
        self.gap.end()
    }

    pub(crate) fn options(&self) -> &Options {
        self.engine.options()
    }

    pub(crate) fn counters(&self) -> &Arc<Counters> {
        &self.counters
    }

    pub(super) fn kv(&self, purpose: Purpose) -> Kv<'_> {
        Kv::new(&self.engine, purpose)
    }

    pub(super) async fn count_rows(&self, count: Count) -> Result<(Vec<Counted>, Moment)> {
        self.engine
            .read((Purpose::Background, LONG_TIMEOUT), count, |store, count| store.count(count))
            .await
    }

    /// It need not find a key that an app claimed in its own transaction.
    pub(crate) async fn read(&self, id: Id) -> Result<Snapshot> {
        Ok(self
            .engine
            .call(CALL_TIMEOUT, Wanted { id, may_be_claim: false }, None, None)
            .await?
            .after)
    }

    /// It also finds a key that an app claimed in its own transaction, and may take longer.
    pub(crate) async fn read_any(&self, id: Id) -> Result<Snapshot> {
        Ok(self
            .engine
            .call(CALL_TIMEOUT, Wanted { id, may_be_claim: true }, None, None)
            .await?
            .after)
    }

    /// `body` becomes the response or the payload, if the decision keeps one. After an error, the event may or may
    /// not have been applied.
    pub(crate) async fn apply(
        &self,
        id: Id,
        event: Arc<Event>,
        body: Option<StoredBody>,
    ) -> Result<Box<Applied>> {
        self.apply_within(CALL_TIMEOUT, id, event, body).await
    }

    pub(crate) async fn apply_within(
        &self,
        limit: Duration,
        id: Id,
        event: Arc<Event>,
        body: Option<StoredBody>,
    ) -> Result<Box<Applied>> {
        if self.gap.concerns(id, &event)
            && let Some(applied) =
                Box::pin(self.gap.decide_unwritten(&self.engine, id, &event)).await?
        {
            return Ok(applied);
        }
        if matches!(*event, Event::Take(_)) && self.gap.is_lost(id) {
            Box::pin(self.mark_if_staged_again(id)).await?;
        }
        // Only these events can be about a claim, and the last three only if it was committed unfinished.
        let may_be_claim = matches!(
            *event,
            Event::Erase { .. }
                | Event::Retain(_)
                | Event::Review { .. }
                | Event::Settle(_)
                | Event::IfUnchanged(..)
        );
        let applied =
            self.engine.call(limit, Wanted { id, may_be_claim }, Some(event), body).await?;
        let destination = applied.after.record.as_ref().map_or("", |record| record.destination());
        applied.cases.iter().for_each(|step| log_case(step, Some(id), destination));
        Ok(applied)
    }

    /// Tries until the store takes the event, or fails in a way that no further try would mend.
    pub(crate) async fn apply_with_retry(
        &self,
        id: Id,
        event: Event,
        body: Option<StoredBody>,
    ) -> Result<Box<Applied>> {
        let (event, mut pause) = (Arc::new(event), RETRY_PAUSES.0);
        loop {
            match self.apply(id, event.clone(), body.clone()).await {
                Err(error) if error.is_retryable() => sleep(pause).await,
                result => return result,
            }
            pause = RETRY_PAUSES.1.min(pause * 2);
        }
    }

    /// Gives work that a request waits for the time limit of one call, where its own calls have longer or are many.
    pub(crate) fn with_timeout<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        // Few requests come here. The box keeps several copies of `work` out of the futures of all the others.
        Box::pin(self.engine.with_timeout(work))
    }
}

impl fmt::Debug for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ledger").finish_non_exhaustive()
    }
}
