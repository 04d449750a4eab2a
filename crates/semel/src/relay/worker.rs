//! Finding each destination's due messages, and starting on them as fast as its gate allows.
//!
//! A message is claimed only when it can be sent at once, so a crash leaves no more of them unknown
//! than were under way.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use semel_core::Id;
use semel_core::ledger::State;
use semel_core::time::Moment;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;

use super::attempt;
use super::courier::Courier;
use super::gate::Slot;
use crate::Ledger;
use crate::store::{Due, Pending};

/// One query asks about every idle destination.
const POLL_EVERY: Duration = Duration::from_millis(50);
const MAX_FETCH: u32 = 256;
/// How long a reading may be acted on. It bounds how late another relay's stop is noticed.
const FRESH_FOR: Duration = Duration::from_millis(100);
/// How long a busy worker may go without a look at everything that is due.
const FULL_LOOK_EVERY: Duration = Duration::from_secs(1);
/// Messages, besides those with a slot, whose outcome is being written.
const MAX_FINISHING: usize = 256;

struct Worker {
    courier: Arc<Courier>,
    is_idle: AtomicBool,
    wake: Notify,
    underway: Arc<Mutex<HashSet<Id>>>,
    room: Arc<Semaphore>,
}

/// The worker's leave to see to one message. Until it is dropped, the worker passes that one over.
pub(super) struct Turn {
    /// `None` if the message calls for no request.
    pub(super) slot: Option<Slot>,
    pub(super) read_at: Instant,
    id: Id,
    underway: Arc<Mutex<HashSet<Id>>>,
    _room: OwnedSemaphorePermit,
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.underway.lock().remove(&self.id);
    }
}

pub(super) async fn serve_all(ledger: Ledger, couriers: Vec<Arc<Courier>>, tasks: TaskTracker) {
    let workers: Vec<_> = couriers.into_iter().map(Worker::new).collect();
    let serving: FuturesUnordered<_> = workers.iter().map(|worker| worker.serve(&tasks)).collect();
    if !workers.is_empty() {
        tokio::join!(serving.count(), keep_waking(&ledger, &workers));
    }
}

async fn keep_waking(ledger: &Ledger, workers: &[Worker]) {
    loop {
        let idle = || workers.iter().filter(|worker| worker.is_idle.load(Ordering::Relaxed));
        let names: Vec<_> = idle().map(|worker| worker.name().to_owned()).collect();
        if !names.is_empty() {
            let ready = ledger.bounded(ledger.store().ready(names)).await.unwrap_or_default();
            for worker in idle().filter(|worker| ready.iter().any(|name| name == worker.name())) {
                worker.is_idle.store(false, Ordering::Relaxed);
                worker.wake.notify_one();
            }
        }
        sleep(POLL_EVERY).await;
    }
}

impl Worker {
    fn new(courier: Arc<Courier>) -> Self {
        let room = Semaphore::new(courier.plan.gate.concurrency as usize + MAX_FINISHING).into();
        Self { courier, is_idle: true.into(), wake: Notify::new(), underway: Arc::default(), room }
    }

    fn name(&self) -> &str {
        &self.courier.plan.name
    }

    async fn serve(&self, tasks: &TaskTracker) {
        loop {
            self.wake.notified().await;
            self.work_off(tasks).await;
            self.is_idle.store(true, Ordering::Relaxed);
        }
    }

    /// Returns when nothing more is due, or the destination is stopped, or the store fails.
    async fn work_off(&self, tasks: &TaskTracker) {
        let Courier { plan, ledger, .. } = &*self.courier;
        let (mut limit, mut slot) = (plan.gate.concurrency.min(MAX_FETCH), None);
        let (mut queued_from, mut looked_fully_at) = (None::<Moment>, Instant::now());
        loop {
            let read_at = Instant::now();
            if read_at >= looked_fully_at + FULL_LOOK_EVERY {
                (queued_from, looked_fully_at) = (None, read_at);
            }
            let skip = self.underway.lock().iter().copied().collect();
            let due = Due { destination: self.name().into(), queued_from, skip, limit };
            let found = ledger.bounded(ledger.store().due_messages(due)).await.unwrap_or_default();
            let (is_all, count) = (found.len() < limit as usize, found.len() as u32);
            let fresh_until = Instant::now() + FRESH_FOR;

            let mut started = 0;
            for pending in found {
                let Ok(room) = self.room.clone().acquire_owned().await else { return };
                let makes_request = self.may_make_request(&pending);
                if makes_request && slot.is_none() {
                    slot = timeout(FULL_LOOK_EVERY, plan.gate.slot()).await.ok();
                }
                // The slot is kept for the next reading.
                let is_stale = Instant::now() > fresh_until || plan.gate.has_shut_since(read_at);
                if makes_request && (is_stale || slot.is_none()) {
                    slot.take_if(|_| plan.gate.has_shut_since(Instant::now()));
                    break;
                }
                let Pending { record, .. } = &pending;
                if record.state == State::Queued {
                    queued_from = record.due_at;
                }
                let (id, underway) = (record.name.id(), self.underway.clone());
                underway.lock().insert(id);
                let turn = Turn {
                    slot: slot.take_if(|_| makes_request),
                    read_at,
                    id,
                    underway,
                    _room: room,
                };
                tasks.spawn(attempt::see_to(self.courier.clone(), pending, turn));
                started += 1;
            }
            if is_all && started == count {
                return;
            }
            limit = (2 * started).clamp(1, MAX_FETCH);
        }
    }

    /// Calling for a person must not wait for a destination that hangs.
    fn may_make_request(&self, Pending { record, .. }: &Pending) -> bool {
        let plan = &self.courier.plan;
        attempt::may_send(plan, record) || plan.patience(record).is_some()
    }
}
