//! A store in memory, whose calls take time and get lost on either side of their commit.

mod clock;
mod expiry;
mod flaws;
mod groups;
mod orders;
mod remote;
mod tables;

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::time::Duration;

use fastrand::Rng;
use semel_checker::{Ending, Finding, Intent};
use semel_core::ledger::{Cause, Options, Record, State, Step, StepKind};
use semel_core::time::Moment;
use semel_core::{Id, Scope};
use tokio::sync::oneshot;

use self::orders::Orders;
pub(super) use self::remote::open;
use self::tables::{Row, Tables};
use super::NODES;
use super::faults::{Fault, Flaw, Situation};
use super::settings::{COMPARED_ROUTES, name_of};
use super::world::{SETTLE_AFTER, TICK, TIMEOUT, World, with};
use crate::store::{Result, StoreError, StoredRecord, Wanted, Write, WriteAction};

/// The store's clock is its own.
const EPOCH: i64 = 1_800_000_000_000;
const LONGEST_DELAY: u64 = TIMEOUT + 2 * SETTLE_AFTER;
/// The app sweeps too, so sweeps go on while every node is down. It does so only while the clock has never stepped.
const SWEEP_EVERY: u64 = 500;

type Task = Box<dyn FnOnce(&mut World)>;

pub(super) struct Database {
    pub(super) flaw: Option<Flaw>,
    pub(super) options: Options,
    /// This is the `keep` of the app's own claims.
    pub(super) keep_claims: u64,
    /// This is set if the app has lasting claims under the same name, besides those of the simulated customers.
    has_other_claims: bool,
    pub(super) orders: Orders,
    pub(super) situations: Vec<Situation>,
    tables: Tables,
    /// This has the time at which each swept claim was made.
    swept: BTreeMap<Id, Moment>,
    /// Only [`Flaw::ReplyBeforeCommit`] lets this fall behind `tables`, and uses it.
    on_disk: Tables,
    /// These commits and replies are on their way. Each is filed under the time at which it arrives.
    tasks: BTreeMap<u64, Vec<Task>>,
    back_at: u64,
    /// The store's clock is this far ahead of the true time, once it has stepped.
    skew: Option<i64>,
    /// This says whether each node has had a write acknowledged in this tick.
    answered: [bool; NODES],
}

pub(super) fn step() {
    with(|world| {
        world.store.answered = [false; NODES];
        if world.strikes(Fault::StoreRestarts, 0.003) {
            world.store.back_at = world.now + world.random.u64(..2 * TIMEOUT);
            if world.store.flaw == Some(Flaw::ReplyBeforeCommit) {
                world.store.tables = world.store.on_disk.clone();
            }
        } else if world.store.flaw == Some(Flaw::ReplyBeforeCommit) && world.now % 500 == 0 {
            world.store.on_disk = world.store.tables.clone();
        }
        clock::step(world);
        if world.now % SWEEP_EVERY == 0 && world.store.skew.is_none() {
            world.store.sweep(world.store.app_times(world.now).proven);
        }
        while let Some(due) = world.store.tasks.first_entry().filter(|due| *due.key() <= world.now)
        {
            due.remove().into_iter().for_each(|task| task(world));
        }
    });
}

enum Delay {
    Long,
    LongIf(Fault),
}

fn later(world: &mut World, delay: Delay, task: Task) {
    let is_long = match delay {
        Delay::Long => true,
        Delay::LongIf(fault) => world.strikes(fault, 0.005),
    };
    let delay = if is_long { LONGEST_DELAY } else { TICK + TICK / 2 };
    let at = world.now + world.random.u64(..delay) / TICK * TICK;
    world.store.tasks.entry(at).or_default().push(task);
}

/// It runs even if its caller has given up or crashed meanwhile, as a real store's call may.
async fn call<T: Send + 'static>(
    writer: Option<usize>,
    work: impl FnOnce(&mut Database, Moment) -> T + 'static,
) -> Result<T> {
    let (reply, replied) = oneshot::channel();
    let commit = move |world: &mut World| {
        if world.store.is_down(world.now) || world.strikes(Fault::LostBeforeCommit, 0.015) {
            return;
        }
        let now = world.store.wall(world.now);
        let result = work(&mut world.store, now);
        if writer.is_some() {
            world.stirred_at = world.stirred_at.max(world.now);
        }
        if !world.strikes(Fault::LostAfterCommit, 0.015) {
            let acknowledge = move |world: &mut World| {
                writer.inspect(|node| world.store.answered[*node] = true);
                _ = reply.send(result);
            };
            later(world, Delay::LongIf(Fault::AcknowledgementIsLate), Box::new(acknowledge));
        }
    };
    let is_cut = with(|world| {
        // The connection breaks at once, and the call that it carried takes effect later, after its node's next calls.
        let is_cut = world.strikes(Fault::CommitOutlivesConnection, 0.005);
        let delay = if is_cut { Delay::Long } else { Delay::LongIf(Fault::CommitIsLate) };
        later(world, delay, Box::new(commit));
        is_cut
    });
    if is_cut {
        return Err(StoreError::unavailable("the connection broke"));
    }
    replied.await.map_err(|_| StoreError::unavailable("the connection broke"))
}

impl Database {
    pub(super) fn new(flaw: Option<Flaw>, random: &mut Rng) -> Self {
        let (tables, on_disk, tasks, swept, orders, situations) = Default::default();
        // Responses and claims may expire while their clients are still retrying. Keys outlast a round.
        let mut options = Options::default();
        options.keep_bodies = Duration::from_secs(random.choice([1, 3, 3_600]).unwrap());
        let keep_claims = random.choice([500, 2_000, 5_000]).unwrap();
        Self {
            flaw,
            options,
            keep_claims,
            has_other_claims: random.u8(..4) > 0,
            orders,
            situations,
            tables,
            swept,
            on_disk,
            tasks,
            back_at: 0,
            skew: None,
            answered: [false; NODES],
        }
    }

    pub(super) fn is_down(&self, now: u64) -> bool {
        now < self.back_at
    }

    /// Loses the calls that are still on their way.
    pub(super) fn disconnect(&mut self) {
        self.tasks.clear();
    }

    /// Gives the true time.
    pub(super) fn clock(&self, now: u64) -> Moment {
        Moment::from_unix_millis(EPOCH + now as i64)
    }

    pub(super) fn has_just_replied(&self, node: usize) -> bool {
        self.answered[node]
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        self.tables.rows.values().map(|row| &row.record)
    }

    pub(super) fn has_a_pause(&self) -> bool {
        !self.tables.cases.is_empty()
    }

    pub(super) fn is_at_rest(&self) -> bool {
        let is_idle = |it: &Record| {
            it.due_at.is_none() || self.is_paused(it.destination()) || self.waits_for_case(it)
        };
        // A case about duplicates is looked at again for as long as it is open.
        self.records().all(|it| is_idle(it) || self.has_standing_case(it))
    }

    /// Says whether this is a duplicate review with a case, both of whose orders may still have happened.
    fn has_standing_case(&self, review: &Record) -> bool {
        let stands = |id: &Id| {
            let order = self.tables.rows.get(id).map(|row| &row.record);
            order.is_some_and(|it| review.still_cites(it) && it.latest_may_happen(it.state))
        };
        review.name.scope == Scope::DuplicateReview
            && review.case.is_some()
            && review.cited().iter().all(stands)
    }

    pub(super) fn ending(&self, intent: &Intent, now: u64) -> Option<Ending> {
        let id = name_of(intent).id();
        let Row { record, .. } = self.tables.rows.get(&id)?;
        let state = record.state_at(self.clock(now));
        let cites = |it: &Record| self.has_standing_case(it) && it.cited().contains(&id);
        Some(Ending {
            state: state.to_string(),
            has_case: record.case.is_some()
                || self.waits_for_case(record)
                || (state.is_open() && self.is_paused(record.destination())),
            // Receivers give this status only when they state a rejection.
            is_stated: record.status == Some(402) && record.details.handled.len() <= 1,
            is_suspected: self.records().any(cites),
        })
    }

    /// Gives the histories of the keys in question, as they stand at the end. Where orders are compared, those of
    /// the others and of the duplicate reviews come too.
    pub(super) fn histories(&self, findings: &[Finding<'_>]) -> String {
        let is_in_question = |record: &Record, intent: &Intent| {
            let is_compared = record.request.route == intent.entry_point
                || record.name.scope == Scope::DuplicateReview;
            record.name == name_of(intent)
                || (record.destination() == intent.entry_point
                    && record.grouping().group().is_some())
                || (COMPARED_ROUTES.contains(&intent.entry_point) && is_compared)
        };
        let mut text = String::new();
        for row @ Row { record, .. } in self.tables.rows.values() {
            if !findings.iter().any(|it| is_in_question(record, it.intent)) {
                continue;
            }
            let (Record { name, state, request, .. }, id) = (record, record.name.id());
            _ = writeln!(text, "{} ({id}) is {state}, with {:?}", name.key, request.fields);
            for Step { at, kind, state, detail, .. } in &row.history {
                _ = writeln!(text, "{}: {kind:?}, {state}: {detail}", at.unix_millis() - EPOCH);
            }
        }
        text
    }

    fn is_paused(&self, destination: &str) -> bool {
        self.tables
            .cases
            .iter()
            .any(|it| it.destination == destination && it.opened.case.cause == Cause::Paused)
    }

    fn load(&mut self, Wanted { id, may_be_claim }: Wanted, now: Moment) -> Option<StoredRecord> {
        let row = self.tables.rows.get(&id);
        if may_be_claim && row.is_none() && self.swept.contains_key(&id) {
            self.situations.push(Situation::ClaimSweptBeforeLookup);
        }
        row.map(|row| {
            row.with_body(row.response.clone().filter(|_| row.bodies_expire_at > Some(now)))
        })
    }

    fn write(&mut self, write: Write, new_seq: i64, now: Moment) -> Option<i64> {
        let old = self.tables.rows.get(&write.id);
        if old.map(|row| row.version) != write.replaces {
            self.situations.push(Situation::WriteLostRace);
            if self.flaw != Some(Flaw::WriteIsUnconditional) {
                return None;
            }
        }
        let settles_answered = old.is_some_and(|row| row.record.state == State::Answered)
            && write.record.state != State::Answered;
        self.situations.extend(write.steps.iter().filter_map(|step| match step.kind {
            StepKind::Lookup if settles_answered => Some(Situation::LookupSettledAnswered),
            StepKind::Person if settles_answered => Some(Situation::PersonSettledAnswered),
            StepKind::Flagged => Some(Situation::DuplicateCaseOpened),
            _ => None,
        }));
        if !matches!(write.action, WriteAction::Remove) {
            self.orders.note(&write.record);
        }
        Some(self.tables.write(write, new_seq, now))
    }
}
