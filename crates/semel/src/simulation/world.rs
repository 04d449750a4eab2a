//! All that one run shares: the time, the chance, the faults that have fired, and the evidence.

use std::cell::RefCell;
use std::future::poll_fn;
use std::ops::Range;
use std::task::{Poll, Waker};
use std::time::Duration;

use fastrand::Rng;
use semel_checker::Evidence;
use semel_core::ledger::Token;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::node::Door;
use super::receiver::Receivers;
use super::store::{Database, Flaw};
use super::{FAULTS_END, NODES};

pub(super) const TICK: u64 = 25;
pub(super) const TIMEOUT: u64 = 1_000;
pub(super) const SETTLE_AFTER: u64 = 1_500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Fault {
    NodeCrashes,
    NodePauses,
    StoreRestarts,
    LostBeforeCommit,
    LostAfterCommit,
    CommitIsLate,
    AcknowledgementIsLate,
    ConnectionRefused,
    CutBeforeEffect,
    CutAfterEffect,
    EffectIsLate,
    AnswerIsLate,
    ErrorBeforeEffect,
    ErrorAfterEffect,
    RateLimited,
    AccountRefused,
    Declined,
    LookupFails,
    ClientHangsUp,
}

impl Fault {
    pub(super) const ALL: [Self; 19] = {
        use Fault::*;
        [
            NodeCrashes,
            NodePauses,
            StoreRestarts,
            LostBeforeCommit,
            LostAfterCommit,
            CommitIsLate,
            AcknowledgementIsLate,
            ConnectionRefused,
            CutBeforeEffect,
            CutAfterEffect,
            EffectIsLate,
            AnswerIsLate,
            ErrorBeforeEffect,
            ErrorAfterEffect,
            RateLimited,
            AccountRefused,
            Declined,
            LookupFails,
            ClientHangsUp,
        ]
    };
}

pub(super) struct World {
    pub(super) now: u64,
    pub(super) random: Rng,
    pub(super) evidence: Evidence,
    pub(super) fired: Vec<Fault>,
    /// When a record was last written, or an effect made.
    pub(super) stirred_at: u64,
    pub(super) store: Database,
    pub(super) receivers: Receivers,
    /// The runtime of clients and receivers, which never fails.
    pub(super) outside: Option<Handle>,
    /// `None` while that node is down.
    pub(super) doors: [Option<Door>; NODES],
    /// Of the tasks outside that may wait for a node, in the order in which they began.
    watchers: Vec<Waker>,
    /// Each seed leaves some faults out and makes others common, so that none hides the rest.
    weights: [f32; Fault::ALL.len()],
}

thread_local! {
    static WORLD: RefCell<Option<World>> = const { RefCell::new(None) };
}

pub(super) fn begin(seed: u64, flaw: Option<Flaw>) {
    let mut random = Rng::with_seed(seed);
    let weights = Fault::ALL.map(|_| [0.0, 0.5, 1.0, 3.0][random.usize(..4)]);
    WORLD.set(Some(World {
        now: 0,
        random,
        evidence: Evidence::default(),
        fired: Vec::new(),
        stirred_at: 0,
        store: Database::new(flaw),
        receivers: Receivers::default(),
        outside: None,
        doors: Default::default(),
        watchers: Vec::new(),
        weights,
    }));
}

pub(super) fn end() -> World {
    let mut world = WORLD.take().unwrap();
    for (intent, story) in &mut world.evidence.0 {
        story.ending = world.store.ending(intent, world.now);
    }
    world
}

pub(super) fn with<T>(act: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| act(world.as_mut().expect("no simulation is running")))
}

/// `None` outside a simulation.
pub(crate) fn token() -> Option<Token> {
    WORLD.with_borrow_mut(|world| Some(Token(world.as_mut()?.random.u128(..).to_be_bytes())))
}

/// Whether `fault` strikes now. `chance` is its usual one.
pub(super) fn strikes(fault: Fault, chance: f32) -> bool {
    with(|world| world.strikes(fault, chance))
}

pub(super) async fn linger(millis: Range<u64>) {
    tokio::time::sleep(Duration::from_millis(with(|world| world.random.u64(millis)))).await;
}

/// Starts a task outside the nodes.
pub(super) fn spawn<F: Future<Output: Send> + Send + 'static>(task: F) -> JoinHandle<F::Output> {
    with(|world| world.outside.clone()).unwrap().spawn(async {
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        with(|world| world.watchers.push(waker));
        task.await
    })
}

impl World {
    /// A runtime drops its tasks in an order that no seed decides, so whatever that would wake is woken first.
    pub(super) fn announce_crash(&self) {
        self.watchers.iter().for_each(Waker::wake_by_ref);
    }
    pub(super) fn strikes(&mut self, fault: Fault, chance: f32) -> bool {
        let strikes =
            self.now < FAULTS_END && self.random.f32() < chance * self.weights[fault as usize];
        self.fired.extend(strikes.then_some(fault));
        strikes
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.now > self.stirred_at + SETTLE_AFTER && self.store.is_at_rest()
    }
}
