//! Finding each destination's due messages, and starting on them as fast as its limiter allows.
//!
//! A message is claimed only when it can be sent at once, so a crash leaves no more of them unknown
//! than were under way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use semel_core::ledger::State;
use semel_core::time::Moment;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;

use super::attempt;
use super::context::DestinationContext;
use super::next_step::NextStep;
use super::probes::Probes;
use crate::ledger::{Due, Ledger, Pending};

/// How often the store is asked for work. One query asks about every idle destination.
const POLL_EVERY: Duration = Duration::from_millis(50);
const MAX_FETCH: u32 = 256;
/// How long messages that were read may be acted on. It bounds how late this relay notices that
/// another relay has stopped the destination.
const FRESH_FOR: Duration = Duration::from_millis(100);
/// How long a busy worker may go without a look at everything that is due.
const FULL_LOOK_EVERY: Duration = Duration::from_secs(1);
/// How many messages may be waiting for their outcome to be written, besides those with a slot.
const MAX_FINISHING: usize = 256;

/// The loop that starts one destination's due messages, each in a task of its own.
struct DestinationWorker {
    context: Arc<DestinationContext>,
    is_idle: AtomicBool,
    wake: Notify,
    /// This says that the destination has unread messages or changed groups.
    wake_for_groups: Notify,
    /// The bound on how many messages are in flight.
    capacity: Arc<Semaphore>,
}

/// Runs a worker for each destination, until this future is dropped.
pub(super) async fn run_all(
    ledger: Ledger,
    contexts: Vec<Arc<DestinationContext>>,
    tasks: TaskTracker,
) {
    let workers: Vec<_> = contexts.into_iter().map(DestinationWorker::new).collect();
    let running: FuturesUnordered<_> = workers.iter().map(|worker| worker.run(&tasks)).collect();
    let grouping: FuturesUnordered<_> = workers.iter().map(DestinationWorker::run_groups).collect();
    if !workers.is_empty() {
        tokio::join!(
            running.count(),
            grouping.count(),
            keep_waking(&ledger, &workers),
            keep_waking_for_groups(&ledger, &workers)
        );
    }
}

async fn keep_waking(ledger: &Ledger, workers: &[DestinationWorker]) {
    loop {
        let idle = || workers.iter().filter(|worker| worker.is_idle.load(Ordering::Relaxed));
        let names: Vec<_> = idle().map(|worker| worker.name().to_owned()).collect();
        if !names.is_empty() {
            let ready = ledger.ready(names).await.unwrap_or_default();
            for worker in idle().filter(|worker| ready.iter().any(|name| name == worker.name())) {
                worker.wake();
            }
        }
        sleep(POLL_EVERY).await;
    }
}

/// A busy worker is asked about too, so that its groups' next messages are due before it runs out.
async fn keep_waking_for_groups(ledger: &Ledger, workers: &[DestinationWorker]) {
    let name = |worker: &DestinationWorker| worker.name().to_owned();
    let all: Vec<_> = workers.iter().map(name).collect();
    let ordered = workers.iter().filter(|worker| worker.context.order_by.is_some());
    let ordered: Vec<_> = ordered.map(name).collect();
    loop {
        let mut ready = ledger.with_changed_groups(all.clone()).await.unwrap_or_default();
        if !ordered.is_empty() {
            ready.extend(ledger.with_unread(ordered.clone()).await.unwrap_or_default());
        }
        for worker in workers.iter().filter(|it| ready.iter().any(|name| name == it.name())) {
            worker.wake_for_groups.notify_one();
        }
        sleep(POLL_EVERY).await;
    }
}

impl DestinationWorker {
    fn new(context: Arc<DestinationContext>) -> Self {
        let capacity =
            Semaphore::new(context.limiter.concurrency() as usize + MAX_FINISHING).into();
        let (wake, wake_for_groups) = Default::default();
        Self { context, is_idle: true.into(), wake, wake_for_groups, capacity }
    }

    fn name(&self) -> &str {
        &self.context.policy.name
    }

    fn wake(&self) {
        self.is_idle.store(false, Ordering::Relaxed);
        self.wake.notify_one();
    }

    async fn run_groups(&self) {
        loop {
            self.wake_for_groups.notified().await;
            // A message that cannot be read or written must not stop the groups that are ahead of it.
            let has_unread = self.context.apply_order_by().await.unwrap_or(false);
            let has_changed = self.context.release().await.unwrap_or(false);
            self.wake();
            if has_unread || has_changed {
                self.wake_for_groups.notify_one();
            }
        }
    }

    async fn run(&self, tasks: &TaskTracker) {
        loop {
            tokio::select! {
                biased;
                // A group's next message need not wait for the poll.
                () = self.context.head_settled.notified() => {
                    self.is_idle.store(false, Ordering::Relaxed);
                    _ = self.context.release().await;
                }
                () = self.wake.notified() => {}
            }
            self.start_due_messages(tasks).await;
            self.is_idle.store(true, Ordering::Relaxed);
        }
    }

    /// Starts due messages until none is left, the destination is stopped, or the store fails.
    async fn start_due_messages(&self, tasks: &TaskTracker) {
        let DestinationContext { policy, limiter, ledger, in_flight, .. } = &*self.context;
        let (mut limit, mut slot) = (limiter.concurrency().min(MAX_FETCH), None);
        let (mut queued_from, mut looked_fully_at) = (None::<Moment>, Instant::now());
        let mut probes = Probes::default();
        loop {
            let read_at = Instant::now();
            if read_at >= looked_fully_at + FULL_LOOK_EVERY {
                (queued_from, looked_fully_at) = (None, read_at);
            }
            let skip = in_flight.ids();
            let is_probing = limiter.is_probing();
            let due = Due {
                destination: self.name().into(),
                queued_from,
                newest_first: false,
                skip,
                limit,
            };
            let probe = if is_probing { probes.next(ledger, &due).await } else { None };
            let (is_all, mut found) = match probe {
                Some(probe) => (false, vec![probe]),
                None => {
                    let found = ledger.due_messages(due).await.unwrap_or_default();
                    (found.len() < limit as usize, found)
                }
            };
            found.retain(|it| !self.context.must_group(&it.record));
            if found.is_empty() {
                return;
            }
            let count = found.len() as u32;
            let fresh_until = Instant::now() + FRESH_FOR;

            let mut started = 0;
            for pending in found {
                let Ok(capacity) = self.capacity.clone().acquire_owned().await else { return };
                let makes_request = NextStep::of(policy, &pending.record).makes_request();
                if makes_request && slot.is_none() {
                    slot = timeout(FULL_LOOK_EVERY, limiter.slot()).await.ok();
                }
                // If the read is stale, the store is read again, and the slot is kept for that
                // read.
                let is_stale = Instant::now() > fresh_until
                    || limiter.has_stopped_since(read_at)
                    || (limiter.is_probing() && (started > 0 || !is_probing));
                if makes_request && (is_stale || slot.is_none()) {
                    slot.take_if(|_| limiter.has_stopped_since(Instant::now()));
                    break;
                }
                let Pending { record, .. } = &pending;
                if is_probing && makes_request {
                    probes.note(record);
                }
                if record.state == State::Queued && !is_probing {
                    queued_from = record.due_at;
                }
                let slot = slot.take_if(|_| makes_request);
                let permit = in_flight.admit(record.name.id(), read_at, slot, capacity);
                tasks.spawn(attempt::process(self.context.clone(), pending, permit));
                started += 1;
            }
            if is_all && started == count {
                return;
            }
            limit = (2 * started).clamp(1, MAX_FETCH);
        }
    }
}
