//! One connection, which serves all the calls that are waiting for it with two statements.
//!
//! The first reads their records. The second writes what was decided, each change on condition that
//! its record is still as it was read; a call that loses that race goes round again. No lock is
//! held between the two, so a node that is paused holds up no other.
//!
//! A busy lane leaves out the first where it can guess what that would find: a new key has no record,
//! and an attempt's record is as this node left it. A guess only ever leads to a write, which fails if
//! it was wrong.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use semel_core::Id;
use semel_core::ledger::{Decision, Event, Options, State, decide};
use semel_core::time::Moment;
use tokio::runtime::Builder;
use tokio::sync::oneshot;

use super::claims::Claims;
use super::link::Link;
use super::rows::{Found, Reading};
use super::write::{What, Write, write};
use crate::ledger::new_token;
use crate::store::queue::{Calls, Queue, queue};
use crate::store::{Answer, Applied, Result, SMALL_ANSWER, Snapshot, StoreError};

const MAX_BATCH: usize = 256;
/// A batch takes no further call once its bodies come to this.
const MAX_BATCH_BYTES: usize = 4 * 1024 * 1024;
/// How long the database's clock is told from the last write. It also bounds how far ahead that can be.
const CLOCK_LASTS: Duration = Duration::from_millis(50);
/// A lane is busy with this many calls at once.
const BUSY_FROM: usize = 4;
const MAX_RECENT: usize = 4096;

/// Records that this node has just read or written, and is about to change. They save a read, and
/// are never believed: they only ever lead to a write, which fails if they are stale.
#[derive(Default)]
pub(super) struct Recent(Mutex<HashMap<Id, Found>>);

impl Recent {
    pub(super) fn note(&self, id: Id, found: Found) {
        let mut recent = self.0.lock();
        if recent.len() >= MAX_RECENT {
            recent.clear();
        }
        recent.insert(id, found);
    }
}

pub(super) struct Lane {
    queue: Queue<Job>,
}

enum Job {
    Call(Call),
    /// A read of a key that an app may have claimed. Those that are waiting share a statement of their own.
    Claim(Id, oneshot::Sender<Result<Snapshot>>),
}

struct Call {
    id: Id,
    /// `None` only reads.
    event: Option<Arc<Event>>,
    body: Option<Answer>,
    /// Whether it has come round again.
    must_read: bool,
    reply: oneshot::Sender<Result<Applied>>,
}

struct Server {
    link: Link,
    options: Arc<Options>,
    recent: Arc<Recent>,
    /// Counts up from a random start, so that no two nodes give out the same one.
    revision: i64,
    /// When the last write was sent, and the database's time just after that. `None` unless all of its
    /// batch was written, since guesses are then likely to fail.
    clock: Option<(Instant, Moment)>,
}

impl Lane {
    pub(super) fn start(link: Link, options: Arc<Options>, recent: Arc<Recent>) -> Result<Self> {
        let (queue, calls) = queue();
        let revision = (u128::from_be_bytes(new_token()?.0) >> 66) as i64;
        let server = Server { link, options, recent, revision, clock: None };
        // On the callers' runtime each statement would wait behind the requests that the last one woke,
        // with the database idle.
        let (started, has_started) = std::sync::mpsc::channel();
        let serve = move || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                _ = started.send(Ok(()));
                runtime.block_on(server.serve(calls));
            }
            Err(error) => _ = started.send(Err(error)),
        };
        let thread = std::thread::Builder::new().name("semel-lane".into()).spawn(serve);
        thread.map_err(StoreError::new)?;
        has_started.recv().map_err(StoreError::new)?.map_err(StoreError::new)?;
        Ok(Self { queue })
    }

    pub(super) async fn call(
        &self,
        id: Id,
        event: Option<Arc<Event>>,
        body: Option<Answer>,
    ) -> Result<Applied> {
        let (reply, replied) = oneshot::channel();
        self.queue.push(Job::Call(Call { id, event, body, must_read: false, reply })).await?;
        replied.await.map_err(|_| StoreError::closed())?
    }

    pub(super) async fn read_claim(&self, id: Id) -> Result<Snapshot> {
        let (reply, replied) = oneshot::channel();
        self.queue.push(Job::Claim(id, reply)).await?;
        replied.await.map_err(|_| StoreError::closed())?
    }

    pub(super) async fn close(&self) {
        self.queue.close().await;
    }
}

impl Server {
    async fn serve(mut self, mut calls: Calls<Job>) {
        let mut batch = Vec::new();
        while calls.is_open || !batch.is_empty() {
            if batch.is_empty() {
                calls.wait().await;
            }
            let (mut bytes, mut claims) = (0, Vec::new());
            while batch.len() + claims.len() < MAX_BATCH
                && bytes < MAX_BATCH_BYTES
                && let Some(job) = calls.take()
            {
                match job {
                    Job::Call(call) => {
                        bytes += call.body.as_ref().map_or(0, |it| it.body.len());
                        batch.push(call);
                    }
                    Job::Claim(_, reply) if reply.is_closed() => {}
                    Job::Claim(id, reply) => claims.push((id, reply)),
                }
            }
            if !claims.is_empty() {
                self.read_claims(claims).await;
            }
            batch.retain(|call| !call.reply.is_closed());
            if !batch.is_empty() {
                batch = self.turn(batch).await;
                batch.iter_mut().for_each(|call| call.must_read = true);
            }
        }
    }

    async fn read_claims(&mut self, claims: Vec<(Id, oneshot::Sender<Result<Snapshot>>)>) {
        let ids: Vec<_> = claims.iter().map(|(id, _)| *id).collect();
        let found = Claims::of(&mut self.link, &ids, SMALL_ANSWER).await;
        for (id, reply) in claims {
            _ = reply.send(found.as_ref().map_err(Clone::clone).and_then(|it| it.snapshot(id)));
        }
    }

    /// Gives back the calls that have to go round again.
    async fn turn(&mut self, batch: Vec<Call>) -> Vec<Call> {
        let known: Vec<_> = {
            let mut recent = self.recent.0.lock();
            batch
                .iter()
                .map(|call| call.event.as_ref().and_then(|_| recent.remove(&call.id)))
                .collect()
        };
        let reading = match self.guess(&batch, &known) {
            Some(reading) => reading,
            None => {
                let unknown = batch.iter().zip(&known).filter(|(_, known)| known.is_none());
                let ids: Vec<_> = unknown.map(|(call, _)| call.id).collect();
                match Reading::of(&mut self.link, &ids, SMALL_ANSWER).await {
                    Ok(reading) => reading,
                    Err(error) => return fail(batch, &error),
                }
            }
        };

        let count = batch.len();
        let (mut planned, mut later, mut taken) = (Vec::new(), Vec::new(), HashSet::new());
        for (call, known) in batch.into_iter().zip(known) {
            match self.plan(&call, known.as_ref(), &reading) {
                // The read may have been slow. A claim that nobody waits for would only become unknown.
                _ if call.reply.is_closed() => {}
                Ok(Err(write)) if taken.insert(call.id) => planned.push((call, write)),
                Ok(Err(_)) => later.push(call),
                Ok(Ok(_)) if known.is_some() => later.push(call),
                Ok(Ok(applied)) => _ = call.reply.send(Ok(applied)),
                Err(error) => _ = call.reply.send(Err(error)),
            }
        }
        if planned.is_empty() {
            return later;
        }
        planned.sort_by_key(|(_, write)| write.rank());
        let (calls, writes): (Vec<_>, Vec<_>) = planned.into_iter().unzip();
        let base = self.revision;
        self.revision += writes.len() as i64;
        let sent_at = Instant::now();
        let (now, written) = match write(&mut self.link, &writes, base, &self.options).await {
            Ok(written) => written,
            Err(error) => return fail(calls.into_iter().chain(later), &error),
        };
        self.clock = (written.len() == count).then_some((sent_at, now));

        let mut again = Vec::new();
        for (place, (call, write)) in (1..).zip(calls.into_iter().zip(writes)) {
            let Some(&version) = written.get(&place) else {
                again.push(call);
                continue;
            };
            let change = match write.what {
                What::Change(change) => Some(*change),
                What::Removal(_) => None,
            };
            if let Some(change) = change.as_ref().filter(|it| it.record.state == State::Running) {
                self.recent.note(call.id, Found { record: change.record.clone(), version });
            }
            _ = call.reply.send(Ok(Applied::written(change, reading.now)));
        }
        again.extend(later);
        again
    }

    /// Its time is never behind the database's, so no holder of a claim outlasts its stored deadline. Being
    /// a little ahead does these events no harm; it would to one that believes "not found".
    fn guess(&mut self, batch: &[Call], known: &[Option<Found>]) -> Option<Reading> {
        let (sent_at, then) = self.clock.take().filter(|_| batch.len() >= BUSY_FROM)?;
        let can_guess =
            |(call, known): (&Call, &Option<Found>)| match (call.event.as_deref(), known) {
                _ if call.must_read => false,
                (Some(Event::Claim(_) | Event::Enqueue(_)), None)
                | (Some(Event::Finish(_)), Some(_)) => true,
                (Some(Event::Take(_)), Some(found)) => found.record.state == State::Queued,
                _ => false,
            };
        let since = sent_at.elapsed();
        // A millisecond more for each of the two that are rounded down.
        (since < CLOCK_LASTS && batch.iter().zip(known).all(can_guess))
            .then(|| Reading::assumed(then + since + Duration::from_millis(2)))
    }

    /// The call's result if the reading gives it, and otherwise what has to be written first.
    fn plan(
        &self,
        Call { id, event, body, .. }: &Call,
        known: Option<&Found>,
        reading: &Reading,
    ) -> Result<Result<Applied, Write>> {
        let found = known.or(reading.get(*id)?.map(|(found, _)| found));
        let record = found.map(|found| &found.record);
        let decision =
            event.as_ref().map(|event| decide(record, event, reading.now, &self.options));
        let read = |refusal| Ok(Ok(Applied::unchanged(refusal, reading.snapshot(*id)?)));
        let what = match (decision, record) {
            (Some(Decision::Write(change)), _) => What::Change(change),
            (Some(Decision::Remove), Some(record)) => What::Removal(record.clone().into()),
            (Some(Decision::Refuse(refusal)), _) => return read(Some(refusal)),
            _ => return read(None),
        };
        Ok(Err(Write { id: *id, was: found.map(|found| found.version), what, body: body.clone() }))
    }
}

fn fail(calls: impl IntoIterator<Item = Call>, error: &StoreError) -> Vec<Call> {
    calls.into_iter().for_each(|call| _ = call.reply.send(Err(error.clone())));
    Vec::new()
}
