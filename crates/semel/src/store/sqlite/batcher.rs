//! A thread that owns one connection, and runs the calls that are waiting as one transaction.
//!
//! It never waits to fill a batch: the calls that arrive during one commit share the next. So an
//! idle store adds no delay, and a busy one pays for one sync for many requests.

use std::cell::RefCell;
use std::iter::from_fn;
use std::ops::Deref;
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, ErrorCode};
use semel_core::time::Moment;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::file::Identity;
use super::ids::Ids;
use crate::store::queue::{Calls, Queue, queue};
use crate::store::{Result, StoreError};

const MAX_BATCH: usize = 512;
/// Reads have no sync to share. In small batches the runtime works while the next is being read.
const MAX_READS: usize = 16;
/// How long to wait for another process's write lock before turning to new reads again.
const LOCK_WAIT: Duration = Duration::from_millis(10);

pub(super) struct Batcher {
    queue: Queue<Box<dyn Job>>,
}

impl Batcher {
    pub(super) fn start(name: &str, connection: Connection, file: Identity) -> Result<Self> {
        connection.busy_timeout(LOCK_WAIT)?;
        let (queue, jobs) = queue();
        let db = Db { connection, ids: RefCell::default() };
        let worker = Worker { db, file };
        let thread = std::thread::Builder::new().name(name.into()).spawn(|| worker.serve(jobs));
        thread.map(|_| Self { queue }).map_err(StoreError::new)
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        read: impl Fn(&Db, Moment) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(true, move |db, now, _| read(db, now).map(Some)).await
    }

    /// Answers once the transaction has committed. `write` runs again if another call spoils it.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        write: impl Fn(&Db, Moment) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(false, move |db, now, _| write(db, now).map(Some)).await
    }

    /// With `read_first`, `work` first runs without the write lock, and gives `None` if it needs
    /// it. What it can answer then waits for no lock and no sync.
    pub(super) async fn call<T: Send + 'static>(
        &self,
        read_first: bool,
        work: impl Fn(&Db, Moment, Access) -> Result<Option<T>> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        let job =
            Box::new(Call { read_first, work, result: None, reply, runtime: Handle::current() });
        self.queue.push(job).await?;
        replied.await.map_err(|_| StoreError::closed())?
    }

    pub(super) async fn close(&self) {
        self.queue.close().await;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

/// A connection inside a transaction.
pub(super) struct Db {
    connection: Connection,
    pub(super) ids: RefCell<Ids>,
}

impl Deref for Db {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

struct Worker {
    db: Db,
    file: Identity,
}

enum Failure {
    /// Another process holds the lock, and nothing was committed.
    Locked,
    /// With the position of the job that caused it, if one did.
    Error(Option<usize>, StoreError),
}

impl Worker {
    fn serve(self, mut jobs: Calls<Box<dyn Job>>) {
        // Both are empty between turns, unless another process holds the lock.
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        while jobs.is_open || !reads.is_empty() || !writes.is_empty() {
            if reads.is_empty() && writes.is_empty() {
                jobs.blocking_wait();
            }
            for job in from_fn(|| jobs.take()).take(MAX_BATCH) {
                if job.reads_first() { &mut reads } else { &mut writes }.push(job);
            }
            while let Some(mut batch) = self.run(Access::Read, &mut reads, MAX_READS) {
                writes.extend(batch.extract_if(.., |job| !job.has_result()));
                Replies(batch).send();
            }
            if let Some(batch) = self.run(Access::Write, &mut writes, MAX_BATCH) {
                Replies(batch).send();
            }
        }
        // Before `jobs`, so that `close` returns only when the file has been let go.
        drop(self);
    }

    /// Runs the first `limit` jobs and takes them out. `None` if there are none, or they must wait.
    fn run(
        &self,
        access: Access,
        jobs: &mut Vec<Box<dyn Job>>,
        limit: usize,
    ) -> Option<Vec<Box<dyn Job>>> {
        jobs.retain(|job| job.is_awaited());
        let count = jobs.len().min(limit);
        let batch = Some(&mut jobs[..count]).filter(|batch| !batch.is_empty())?;
        let result = self.transact(access, batch);
        if !self.db.is_autocommit() {
            _ = self.db.execute_batch("ROLLBACK");
        }
        self.db.ids.borrow_mut().end_transaction(result.is_ok());
        let (failed, error) = match result {
            Ok(()) => return Some(jobs.drain(..count).collect()),
            Err(Failure::Locked) => return None,
            // One damaged record must not fail the requests that happened to arrive with it.
            Err(Failure::Error(Some(culprit), error)) => (culprit..culprit + 1, error),
            Err(Failure::Error(None, error)) => (0..count, error),
        };
        jobs[failed.clone()].iter_mut().for_each(|job| job.fail(error.clone()));
        Some(jobs.drain(failed).collect())
    }

    fn transact(&self, access: Access, batch: &mut [Box<dyn Job>]) -> Result<(), Failure> {
        let execute = |sql| {
            let done = self.db.prepare_cached(sql).and_then(|mut it| it.execute([]));
            done.map(drop).map_err(|error| match error.sqlite_error_code() {
                Some(ErrorCode::DatabaseBusy) => Failure::Locked,
                _ => Failure::Error(None, error.into()),
            })
        };
        if access == Access::Write {
            self.file.check().map_err(|error| Failure::Error(None, error))?;
        }
        execute(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
        let now = SystemTime::now().into();
        for (position, job) in batch.iter_mut().enumerate() {
            let ran = job.run(&self.db, now, access);
            ran.map_err(|error| Failure::Error(Some(position), error))?;
        }
        let merged = self.db.ids.borrow_mut().merge_some(&self.db);
        merged.map_err(|error| Failure::Error(None, error))?;
        execute("COMMIT")?;
        if access == Access::Write {
            metrics::counter!("semel_store_commits_total").increment(1);
        }
        Ok(())
    }
}

/// They are handed out when this is dropped, so that none depends on a runtime that may have ended.
struct Replies(Vec<Box<dyn Job>>);

impl Replies {
    /// Waking a runtime costs more than most calls do, so each is woken once for all of its own.
    fn send(mut self) {
        while let Some(runtime) = self.0.first().map(|job| job.runtime().clone()) {
            let own = self.0.extract_if(.., |job| job.runtime().id() == runtime.id());
            let own = Self(own.collect());
            runtime.spawn(async move { drop(own) });
        }
    }
}

impl Drop for Replies {
    fn drop(&mut self) {
        self.0.drain(..).for_each(Job::reply);
    }
}

trait Job: Send {
    fn runtime(&self) -> &Handle;
    fn reads_first(&self) -> bool;
    fn is_awaited(&self) -> bool;
    fn has_result(&self) -> bool;
    fn run(&mut self, db: &Db, now: Moment, access: Access) -> Result<()>;
    fn fail(&mut self, error: StoreError);
    fn reply(self: Box<Self>);
}

struct Call<T, F> {
    read_first: bool,
    work: F,
    result: Option<Result<T>>,
    reply: oneshot::Sender<Result<T>>,
    runtime: Handle,
}

impl<T: Send, F: Fn(&Db, Moment, Access) -> Result<Option<T>> + Send> Job for Call<T, F> {
    fn runtime(&self) -> &Handle {
        &self.runtime
    }

    fn reads_first(&self) -> bool {
        self.read_first
    }

    fn is_awaited(&self) -> bool {
        !self.reply.is_closed()
    }

    fn has_result(&self) -> bool {
        self.result.is_some()
    }

    fn run(&mut self, db: &Db, now: Moment, access: Access) -> Result<()> {
        self.result = (self.work)(db, now, access)?.map(Ok);
        Ok(())
    }

    fn fail(&mut self, error: StoreError) {
        self.result = Some(Err(error));
    }

    fn reply(self: Box<Self>) {
        if let Some(result) = self.result {
            _ = self.reply.send(result);
        }
    }
}
