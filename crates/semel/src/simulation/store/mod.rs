//! A store in memory, whose calls take time and get lost on either side of their commit.

mod remote;

use std::collections::BTreeMap;
use std::fmt::Write;

use semel_checker::{Ending, Finding, Intent};
use semel_core::Id;
use semel_core::ledger::{
    Bodies, Case, Cause, Decision, Event, Options, Record, State, Step, decide,
};
use semel_core::time::Moment;
use tokio::sync::oneshot;

pub(super) use self::remote::Remote;
use super::NODES;
use super::clients::name_of;
use super::world::{Fault, SETTLE_AFTER, TICK, TIMEOUT, World, with};
use crate::store::{Answer, Applied, Kept, Payload, Result, Snapshot, StoreError};

/// The store's clock is its own.
const EPOCH: i64 = 1_800_000_000_000;
const LONGEST_DELAY: u64 = TIMEOUT + 2 * SETTLE_AFTER;

/// A way to break Semel, to show that the checker would notice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flaw {
    /// Any attempt's word counts for the latest.
    NoAttemptToken,
    /// An attempt past its deadline frees its key.
    RerunAfterDeadline,
    /// Writes are acknowledged at once, and reach the disk twice a second.
    AnswerBeforeCommit,
}

#[derive(Clone)]
struct Row {
    record: Record,
    history: Vec<Step>,
    answer: Option<Answer>,
    payload: Option<Payload>,
}

type Task = Box<dyn FnOnce(&mut World)>;

pub(super) struct Database {
    flaw: Option<Flaw>,
    rows: BTreeMap<Id, Row>,
    /// Only with [`Flaw::AnswerBeforeCommit`].
    on_disk: BTreeMap<Id, Row>,
    /// Open cases about a whole destination.
    cases: Vec<Case>,
    held_until: BTreeMap<String, Moment>,
    /// Commits and replies on their way, by their time.
    tasks: BTreeMap<u64, Vec<Task>>,
    back_at: u64,
    /// Whether each node has had a write acknowledged in this tick.
    answered: [bool; NODES],
}

pub(super) fn step() {
    with(|world| {
        world.store.answered = [false; NODES];
        if world.strikes(Fault::StoreRestarts, 0.003) {
            world.store.back_at = world.now + world.random.u64(..2 * TIMEOUT);
            if world.store.flaw == Some(Flaw::AnswerBeforeCommit) {
                world.store.rows = world.store.on_disk.clone();
            }
        } else if world.store.flaw == Some(Flaw::AnswerBeforeCommit) && world.now % 500 == 0 {
            world.store.on_disk = world.store.rows.clone();
        }
        while let Some(due) = world.store.tasks.first_entry().filter(|due| *due.key() <= world.now)
        {
            due.remove().into_iter().for_each(|task| task(world));
        }
    });
}

fn later(world: &mut World, late: Fault, task: Task) {
    let delay = if world.strikes(late, 0.02) { LONGEST_DELAY } else { TICK + TICK / 2 };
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
        if world.now < world.store.back_at || world.strikes(Fault::LostBeforeCommit, 0.03) {
            return;
        }
        let now = world.store.clock(world.now);
        let result = work(&mut world.store, now);
        if writer.is_some() {
            world.stirred_at = world.stirred_at.max(world.now);
        }
        if !world.strikes(Fault::LostAfterCommit, 0.03) {
            let acknowledge = move |world: &mut World| {
                writer.inspect(|node| world.store.answered[*node] = true);
                _ = reply.send(result);
            };
            later(world, Fault::AcknowledgementIsLate, Box::new(acknowledge));
        }
    };
    with(|world| later(world, Fault::CommitIsLate, Box::new(commit)));
    replied.await.map_err(|_| StoreError::new("the connection broke"))
}

impl Database {
    pub(super) fn new(flaw: Option<Flaw>) -> Self {
        let (rows, on_disk, cases, held_until, tasks) = Default::default();
        Self { flaw, rows, on_disk, cases, held_until, tasks, back_at: 0, answered: [false; NODES] }
    }

    pub(super) fn clock(&self, now: u64) -> Moment {
        Moment::from_unix_millis(EPOCH + now as i64)
    }

    pub(super) fn has_just_answered(&self, node: usize) -> bool {
        self.answered[node]
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        self.rows.values().map(|row| &row.record)
    }

    pub(super) fn has_a_pause(&self) -> bool {
        !self.cases.is_empty()
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.records().all(|record| record.due_at.is_none() || self.is_paused(record.destination()))
    }

    pub(super) fn ending(&self, intent: &Intent, now: u64) -> Option<Ending> {
        let Row { record, .. } = self.rows.get(&name_of(intent).id())?;
        let has_case = record.case.is_some() || self.is_paused(record.destination());
        Some(Ending { state: record.state_at(self.clock(now)).to_string(), has_case })
    }

    pub(super) fn histories(&self, findings: &[Finding<'_>]) -> String {
        let mut text = String::new();
        for row in findings.iter().filter_map(|it| self.rows.get(&name_of(it.intent).id())) {
            for Step { at, kind, state, detail, .. } in &row.history {
                _ = writeln!(text, "{}: {kind:?}, {state}: {detail}", at.unix_millis() - EPOCH);
            }
        }
        text
    }

    fn is_paused(&self, destination: &str) -> bool {
        self.cases
            .iter()
            .any(|it| it.destination == destination && it.opened.case.cause == Cause::Paused)
    }

    /// Nothing while the destination is stopped.
    fn due<'a>(&'a self, destination: &'a str, now: Moment) -> impl Iterator<Item = &'a Row> {
        let is_held = self.held_until.get(destination).is_some_and(|until| *until > now);
        let is_open = !is_held && !self.is_paused(destination);
        self.rows.values().filter(move |Row { record, .. }| {
            is_open
                && record.due_at.is_some_and(|due| due <= now)
                && record.destination() == destination
        })
    }

    fn snapshot(&self, id: Id, now: Moment) -> Snapshot {
        let row = self.rows.get(&id);
        let shown =
            row.filter(|row| row.record.shows_answer(now)).and_then(|row| row.answer.clone());
        Snapshot {
            record: row.map(|row| row.record.clone()),
            answer: shown.map_or(Kept::Nothing, Kept::Small),
            now,
        }
    }

    fn apply(&mut self, id: Id, mut event: Event, body: Option<Answer>, now: Moment) -> Applied {
        let mut record = self.rows.get(&id).map(|row| &row.record);
        match (self.flaw, &mut event, record) {
            (Some(Flaw::NoAttemptToken), Event::Finish(finish), Some(it)) => {
                finish.token = it.attempt.token
            }
            (Some(Flaw::RerunAfterDeadline), Event::Claim(_), Some(it))
                if it.state_at(now) == State::Unknown =>
            {
                record = None;
            }
            _ => {}
        }
        match decide(record, &event, now, &Options::default()) {
            Decision::Refuse(refusal) => Applied::unchanged(Some(refusal), self.snapshot(id, now)),
            Decision::Keep => Applied::unchanged(None, self.snapshot(id, now)),
            Decision::Remove => {
                self.rows.remove(&id);
                Applied::written(None, now)
            }
            Decision::Write(change) => {
                let (mut history, mut answer, mut payload) = self
                    .rows
                    .remove(&id)
                    .map(|old| (old.history, old.answer, old.payload))
                    .unwrap_or_default();
                match change.bodies {
                    Bodies::Payload => (payload, answer) = (body, None),
                    Bodies::Answer(_) => answer = body,
                    Bodies::Untouched | Bodies::Retimed(_) => {}
                }
                history.extend_from_slice(&change.steps);
                self.rows
                    .insert(id, Row { record: change.record.clone(), history, answer, payload });
                Applied::written(Some(*change), now)
            }
        }
    }
}
