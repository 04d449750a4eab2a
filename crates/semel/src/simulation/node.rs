//! One node: a gateway and a relay on a runtime that is stepped by hand.

use std::future::poll_fn;
use std::sync::LazyLock;
use std::task::Poll;
use std::time::Duration;

use semel_core::ledger::Options;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;
use tokio::time::{Instant, advance, sleep};
use tower::{Layer, service_fn};

use super::HOST;
use super::store::Remote;
use super::world::{Fault, SETTLE_AFTER, TICK, TIMEOUT, strikes, with};
use crate::Ledger;
use crate::gateway::{self, Guard, Guarded};
use crate::relay::{self, Relay};
use crate::sender::Sender;

static SETTINGS: LazyLock<(gateway::Settings, relay::Settings)> = LazyLock::new(|| {
    let times = format!("timeout = '{TIMEOUT}ms'\nsettle_after = '{SETTLE_AFTER}ms'");
    let lookup = format!(
        "lookup = {{ url = 'http://{HOST}/{{id}}', timeout = '1s', give_up_after = '1s' }}"
    );
    let gateway = format!(
        "{times}\nwait = '500ms'\ncaller = {{ header = 'x-caller' }}
         [[route]]\nmatch = '/looked-up'\n{lookup}
         [[route]]\nmatch = '/idempotent'\nidempotent = true"
    );
    let destination = |name, more: &str| {
        format!(
            "[destination.{name}]\nurl = 'http://{HOST}/{name}'\n{times}\nconcurrency = 2\n{more}
             retry = {{ attempts = 3, first = '100ms', max = '400ms' }}
             rules = [{{ status = 401, then = 'pause' }}]\n"
        )
    };
    let relay = destination("plain-calls", "idempotent = false")
        + &destination("looked-up-calls", &format!("idempotent = false\n{lookup}"))
        + &destination("idempotent-calls", "idempotent = true");
    (toml::from_str(&gateway).unwrap(), toml::from_str(&relay).unwrap())
});

/// A runtime whose clock follows the world's.
pub(super) struct Stepper {
    runtime: Runtime,
    started: (u64, Instant),
}

impl Stepper {
    pub(super) fn new() -> Self {
        let (now, tasks_in_a_row) = with(|world| (world.now, world.random.u32(1..8)));
        let mut builder = Builder::new_current_thread();
        // By default the second interval is tuned by the real clock.
        builder
            .enable_time()
            .start_paused(true)
            .event_interval(tasks_in_a_row)
            .global_queue_interval(2);
        let runtime = builder.build().unwrap();
        let started = (now, runtime.block_on(async { Instant::now() }));
        Self { runtime, started }
    }

    pub(super) fn handle(&self) -> Handle {
        self.runtime.handle().clone()
    }

    /// Runs all that happens in one tick.
    pub(super) fn step(&self) {
        self.run(async { sleep(Duration::from_millis(TICK)).await });
    }

    /// Runs only the first few of the tasks that are ready.
    fn stumble(&self) {
        let mut turns = with(|world| world.random.u32(..4));
        self.run(poll_fn(|cx| {
            cx.waker().wake_by_ref();
            turns.checked_sub(1).map_or(Poll::Ready(()), |left| {
                turns = left;
                Poll::Pending
            })
        }));
    }

    fn run(&self, until: impl Future<Output = ()>) {
        let now = self.started.1 + Duration::from_millis(with(|world| world.now) - self.started.0);
        self.runtime.block_on(async {
            if Instant::now() < now {
                advance(now - Instant::now()).await;
            }
            until.await;
        });
    }

    /// Passes on the task's panic.
    pub(super) fn finish(&self, task: JoinHandle<()>) {
        self.runtime.block_on(task).unwrap();
    }
}

/// The way into a node that is up.
#[derive(Clone)]
pub(super) struct Door {
    pub(super) runtime: Handle,
    pub(super) gateway: Guarded,
    pub(super) ledger: Ledger,
}

pub(super) struct Node {
    number: usize,
    process: Option<(Stepper, Relay)>,
    /// Until then it is down or paused.
    wakes_at: u64,
}

impl Node {
    pub(super) fn new(number: usize) -> Self {
        Self { number, process: None, wakes_at: 0 }
    }

    pub(super) fn step(&mut self) {
        let (now, is_busy) = with(|world| (world.now, world.store.has_just_answered(self.number)));
        if now < self.wakes_at {
            return;
        }
        let (stepper, _) = self.process.get_or_insert_with(|| start(self.number));
        // Most of all just after a commit, which is when a node is about to act.
        let chance = if is_busy { 0.02 } else { 0.001 };
        if strikes(Fault::NodeCrashes, chance) {
            stepper.stumble();
            with(|world| world.announce_crash());
            drop(with(|world| world.doors[self.number].take()));
            self.process = None;
            self.wakes_at = now + with(|world| world.random.u64(..TIMEOUT));
        } else if strikes(Fault::NodePauses, chance) {
            stepper.stumble();
            self.wakes_at = now + with(|world| world.random.u64(..2 * (TIMEOUT + SETTLE_AFTER)));
            with(|world| world.stirred_at = world.stirred_at.max(self.wakes_at));
        } else {
            stepper.step();
        }
    }
}

fn start(number: usize) -> (Stepper, Relay) {
    let stepper = Stepper::new();
    let runtime = stepper.handle();
    let _inside = runtime.enter();
    let ledger = Ledger::new(Remote(number), Options::default());
    let sender = Sender::new(&format!("http://{HOST}").parse().unwrap(), None).unwrap();
    let app = service_fn(move |request| {
        let sender = sender.clone();
        async move { sender.send(request).await }
    });
    let gateway = Guard::new(ledger.clone(), &SETTINGS.0).unwrap().layer(app);
    let relay = Relay::start(ledger.clone(), &SETTINGS.1).unwrap();
    with(|world| world.doors[number] = Some(Door { runtime: runtime.clone(), gateway, ledger }));
    (stepper, relay)
}
