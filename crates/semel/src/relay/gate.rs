//! When this relay may start another request to one destination.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use semel_core::Verdict;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::Rate;

/// After this many attempts in a row have come to nothing, the destination is taken to be down: it
/// gets one request at a time until one has a result.
const DOWN_AFTER: u32 = 5;
/// The pauses between those requests double from the first of these to the second.
const PROBE_GAPS: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));
/// Timers fire late by about this much, which must not lower a high rate.
const TIMER_SLACK: Duration = Duration::from_millis(2);

pub(super) struct Gate {
    pub(super) concurrency: u32,
    gap: Duration,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    taken: u32,
    failures: u32,
    next_slot: Instant,
    next_request: Instant,
    next_probe: Instant,
    /// How many reasons to stop are still on their way to the store.
    shut: u32,
    /// When the latest got there.
    stopped_at: Option<Instant>,
}

/// A place among the destination's requests, given back when this is dropped.
pub(super) struct Slot(Arc<Gate>);

/// Keeps the gate shut until the store, which every relay reads, says the same.
pub(super) struct Shut<'a>(&'a Gate);

impl Gate {
    pub(super) fn new(concurrency: u32, rate: Option<Rate>) -> Self {
        let now = Instant::now();
        let state = State {
            taken: 0,
            failures: 0,
            next_slot: now,
            next_request: now,
            next_probe: now,
            shut: 0,
            stopped_at: None,
        };
        let gap = rate.map(|rate| rate.gap).unwrap_or_default();
        Self { concurrency, gap, state: state.into(), changed: Notify::new() }
    }

    /// For one waiter at a time. It takes nothing if it is dropped before it returns.
    pub(super) async fn slot(self: &Arc<Self>) -> Slot {
        loop {
            let now = Instant::now();
            let opens_at = {
                let mut state = self.state.lock();
                let (limit, opens_at) = match state.failures >= DOWN_AFTER {
                    true => (1, state.next_slot.max(state.next_probe)),
                    false => (self.concurrency, state.next_slot),
                };
                let has_room = state.taken < limit && state.shut == 0;
                if has_room && opens_at <= now {
                    state.taken += 1;
                    self.take_turn(&mut state.next_slot, now);
                    return Slot(self.clone());
                }
                has_room.then_some(opens_at)
            };
            match opens_at {
                Some(time) => _ = timeout_at(time, self.changed.notified()).await,
                None => self.changed.notified().await,
            }
        }
    }

    /// Slots are spaced already, but a store that stalls answers their claims all at once.
    pub(super) async fn keep_rate(&self) {
        let now = Instant::now();
        let turn = self.take_turn(&mut self.state.lock().next_request, now);
        if turn > now + TIMER_SLACK {
            sleep_until(turn).await;
        }
    }

    fn take_turn(&self, next: &mut Instant, now: Instant) -> Instant {
        let turn = if now > *next + TIMER_SLACK { now } else { *next };
        *next = turn + self.gap;
        turn
    }

    pub(super) fn note(&self, verdict: Verdict) {
        let mut state = self.state.lock();
        if matches!(verdict, Verdict::NotDone | Verdict::Unknown) {
            state.failures = state.failures.saturating_add(1);
            let factor = 2_u32.saturating_pow(state.failures.saturating_sub(DOWN_AFTER));
            state.next_probe =
                Instant::now() + PROBE_GAPS.0.saturating_mul(factor).min(PROBE_GAPS.1);
        } else {
            state.failures = 0;
        }
    }

    pub(super) fn shut(&self) -> Shut<'_> {
        self.state.lock().shut += 1;
        Shut(self)
    }

    /// Whether this relay has stopped the destination since the store was asked at `asked_at`.
    pub(super) fn has_shut_since(&self, asked_at: Instant) -> bool {
        let state = self.state.lock();
        state.shut > 0 || state.stopped_at.is_some_and(|stopped_at| stopped_at >= asked_at)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.state.lock().taken -= 1;
        self.0.changed.notify_one();
    }
}

impl Drop for Shut<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        (state.shut, state.stopped_at) = (state.shut - 1, Some(Instant::now()));
        self.0.changed.notify_one();
    }
}
