//! The real gateway, relay and HTTP sender on three nodes, in a world that one seed decides: its
//! store, its network, its clock and its faults.
//!
//! Each node has a runtime of its own, whose clock moves only when the node is stepped. So a crash
//! drops a runtime, and a pause leaves one where it stands, between any two of its tasks.
//!
//! `SEMEL_SEEDS=17..18` runs other seeds than the quick ones. This module is compiled into tests only,
//! so its flaws cannot reach a binary.

mod clients;
mod node;
mod receiver;
mod store;
mod world;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use semel_checker::Breach;

use self::node::Stepper;
pub(crate) use self::receiver::{HOST, connect};
use self::store::Flaw;
pub(crate) use self::world::token;
use self::world::{Fault, TICK, World, with};

const NODES: usize = 3;
const QUICK_SEEDS: Range<u64> = 0..200;
/// In milliseconds, as all the times here are.
const FAULTS_END: u64 = 8_000;
/// Whatever is still open then has been left in silence.
const LATEST_END: u64 = 90_000;

fn run(seed: u64, flaw: Option<Flaw>) -> World {
    world::begin(seed, flaw);
    let outside = Stepper::new();
    with(|world| world.outside = Some(outside.handle()));
    let mut nodes: Vec<_> = (0..NODES).map(node::Node::new).collect();
    let clients = world::spawn(clients::act());

    let is_over = |world: &mut World| {
        world.now >= LATEST_END
            || (world.now > FAULTS_END && clients.is_finished() && world.is_at_rest())
    };
    while !with(is_over) {
        with(|world| world.random.shuffle(&mut nodes));
        nodes.iter_mut().for_each(node::Node::step);
        outside.step();
        with(|world| world.now += TICK);
        store::step();
    }
    assert!(clients.is_finished(), "seed {seed}: a client was never answered");
    outside.finish(clients);
    drop((nodes, outside));
    world::end()
}

#[test]
fn every_promise_holds_under_every_kind_of_fault() {
    let seeds = std::env::var("SEMEL_SEEDS").map_or(QUICK_SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("SEMEL_SEEDS is a range, such as 0..1000");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (mut fired, mut endings, mut effects) = (BTreeMap::new(), BTreeMap::new(), 0);
    for seed in seeds.clone() {
        let world = run(seed, None);
        let findings = world.evidence.judge();
        assert!(
            findings.is_empty(),
            "seed {seed}: {findings:#?}\n{}",
            world.store.histories(&findings)
        );
        world.fired.iter().for_each(|fault| *fired.entry(*fault).or_insert(0_u64) += 1);
        for story in world.evidence.0.values() {
            let state = story.ending.as_ref().map_or("not-done", |it| &it.state);
            *endings.entry(state.to_owned()).or_insert(0_u64) += 1;
            effects += story.effects.len();
        }
    }
    println!("seeds {seeds:?}: {effects} effects\nendings: {endings:?}\nfaults: {fired:?}");
    if seeds.end - seeds.start >= QUICK_SEEDS.end {
        assert_eq!(fired.into_keys().collect::<Vec<_>>(), Fault::ALL);
        for state in ["done", "failed", "not-done", "rejected", "unknown", "void"] {
            assert!(endings.contains_key(state), "nothing ended as {state}");
        }
    }
}

#[test]
fn a_seed_replays_exactly() {
    let digest = |seed| {
        let (world, mut hasher) = (run(seed, None), DefaultHasher::new());
        (&world.evidence, &world.fired, world.now, world.random.get_seed()).hash(&mut hasher);
        hasher.finish()
    };
    let first: Vec<_> = (0..25).map(digest).collect();
    assert_eq!(first, (0..25).map(digest).collect::<Vec<_>>());
    assert!(first.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn the_checker_catches_each_flaw() {
    for (flaw, breach) in [
        (Flaw::NoAttemptToken, Breach::HappenedTwice),
        (Flaw::RerunAfterDeadline, Breach::HappenedTwice),
        (Flaw::AnswerBeforeCommit, Breach::HappenedTwice),
        (Flaw::AnswerBeforeCommit, Breach::Forgotten),
    ] {
        let shows =
            |seed| run(seed, Some(flaw)).evidence.judge().iter().any(|it| it.breach == breach);
        assert!(QUICK_SEEDS.into_iter().any(shows), "{flaw:?} never led to {breach:?}");
    }
}
