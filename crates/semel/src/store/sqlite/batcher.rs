//! A thread that owns one connection and runs the calls that are waiting as one transaction.
//!
//! It never waits to fill a batch: the calls that arrive during one commit share the next. So an
//! idle store adds no delay, and a busy one pays for one sync for many requests.

use std::ops::ControlFlow;
use std::time::SystemTime;

use rusqlite::Connection;
use semel_core::time::Moment;
use tokio::sync::{mpsc, oneshot};

use super::file::Identity;
use crate::store::{Result, StoreError};

const MAX_QUEUED: usize = 4096;
const MAX_BATCH: usize = 512;

pub(super) enum Access {
    Read,
    Write(Identity),
}

pub(super) struct Batcher {
    /// `None` tells the thread to stop.
    queue: mpsc::Sender<Option<Box<dyn Job>>>,
}

impl Batcher {
    pub(super) fn start(connection: Connection, access: Access) -> Result<Self> {
        let (queue, mut jobs) = mpsc::channel(MAX_QUEUED);
        let name = if matches!(access, Access::Read) { "semel-read" } else { "semel-write" };
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
            while serve(&connection, &access, &mut jobs).is_continue() {}
            // In this order, so that `close` returns only when the file has been let go.
            drop(connection);
            drop(jobs);
        });
        thread.map(|_| Self { queue }).map_err(StoreError::new)
    }

    /// Runs `work` in a transaction, and answers once that has committed. `work` runs again if
    /// another call spoils the transaction.
    pub(super) async fn call<T, F>(&self, work: F) -> Result<T>
    where
        T: Send + 'static,
        F: Fn(&Connection, Moment) -> Result<T> + Send + 'static,
    {
        let closed = || StoreError::new("the ledger is closed");
        let (reply, replied) = oneshot::channel();
        let job = Box::new(Call { work, output: None, reply });
        self.queue.send(Some(job)).await.map_err(|_| closed())?;
        replied.await.map_err(|_| closed())?
    }

    pub(super) async fn close(&self) {
        _ = self.queue.send(None).await;
        self.queue.closed().await;
    }
}

fn serve(
    connection: &Connection,
    access: &Access,
    jobs: &mut mpsc::Receiver<Option<Box<dyn Job>>>,
) -> ControlFlow<()> {
    let mut arrived = Vec::new();
    let stop = jobs.blocking_recv_many(&mut arrived, MAX_BATCH) == 0
        || arrived.iter().any(Option::is_none);
    let mut batch: Vec<_> = arrived.into_iter().flatten().filter(|job| job.is_awaited()).collect();
    while !batch.is_empty() {
        let result = transact(connection, access, &mut batch);
        if !connection.is_autocommit() {
            _ = connection.execute_batch("ROLLBACK");
        }
        match result {
            Ok(()) => batch.drain(..).for_each(|job| job.reply(None)),
            // One damaged record must not fail the requests that happened to arrive with it.
            Err((Some(culprit), error)) => batch.remove(culprit).reply(Some(error)),
            Err((None, error)) => batch.drain(..).for_each(|job| job.reply(Some(error.clone()))),
        }
    }
    if stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

/// An error comes with the position of the job that caused it, if one did.
fn transact(
    connection: &Connection,
    access: &Access,
    batch: &mut [Box<dyn Job>],
) -> Result<(), (Option<usize>, StoreError)> {
    let execute = |sql| {
        let done = connection.prepare_cached(sql).and_then(|mut statement| statement.execute([]));
        done.map(drop).map_err(|error| (None, error.into()))
    };
    match access {
        Access::Read => execute("BEGIN")?,
        Access::Write(file) => {
            file.check().map_err(|error| (None, error))?;
            execute("BEGIN IMMEDIATE")?;
        }
    }
    let now = SystemTime::now().into();
    for (position, job) in batch.iter_mut().enumerate() {
        job.run(connection, now).map_err(|error| (Some(position), error))?;
    }
    execute("COMMIT")?;
    if let Access::Write(_) = access {
        metrics::counter!("semel_store_commits_total").increment(1);
    }
    Ok(())
}

trait Job: Send {
    fn is_awaited(&self) -> bool;
    fn run(&mut self, connection: &Connection, now: Moment) -> Result<()>;
    fn reply(self: Box<Self>, error: Option<StoreError>);
}

struct Call<T, F> {
    work: F,
    output: Option<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: Fn(&Connection, Moment) -> Result<T> + Send> Job for Call<T, F> {
    fn is_awaited(&self) -> bool {
        !self.reply.is_closed()
    }

    fn run(&mut self, connection: &Connection, now: Moment) -> Result<()> {
        self.output = Some((self.work)(connection, now)?);
        Ok(())
    }

    fn reply(self: Box<Self>, error: Option<StoreError>) {
        if let Some(result) = error.map(Err).or(self.output.map(Ok)) {
            _ = self.reply.send(result);
        }
    }
}
