//! One connection, which serves all the calls that are waiting for it with two statements.
//!
//! The first reads their records. The second writes what was decided, each change on condition that
//! its record is still as it was read; a call that loses that race goes round again. No lock is
//! held between the two, so a node that is paused holds up no other.

use std::iter::from_fn;
use std::sync::Arc;

use semel_core::Id;
use semel_core::ledger::{Change, Decision, Event, Retention, decide};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_postgres::types::Type;

use super::link::Link;
use super::rows::{self, Reading};
use crate::store::{Answer, Applied, Result, SMALL_ANSWER, StoreError};

const MAX_QUEUED: usize = 4096;
const MAX_BATCH: usize = 256;

pub(super) struct Lane {
    /// `None` asks for the connection to be closed.
    queue: mpsc::Sender<Option<Call>>,
}

struct Call {
    id: Id,
    /// `None` only reads.
    event: Option<Arc<Event>>,
    answer: Option<Answer>,
    reply: oneshot::Sender<Result<Applied>>,
}

/// A call whose decision is still to be written. With no `change`, its record is to be removed.
struct Write {
    call: Call,
    change: Option<Box<Change>>,
    item: Value,
}

impl Lane {
    pub(super) fn start(link: Link, retention: Retention) -> Self {
        let (queue, calls) = mpsc::channel(MAX_QUEUED);
        tokio::spawn(serve(link, retention, calls));
        Self { queue }
    }

    pub(super) async fn call(
        &self,
        id: Id,
        event: Option<Arc<Event>>,
        answer: Option<Answer>,
    ) -> Result<Applied> {
        let (reply, replied) = oneshot::channel();
        let sent = self.queue.send(Some(Call { id, event, answer, reply })).await;
        sent.map_err(|_| StoreError::closed())?;
        replied.await.map_err(|_| StoreError::closed())?
    }

    pub(super) async fn close(&self) {
        _ = self.queue.send(None).await;
        self.queue.closed().await;
    }
}

async fn serve(mut link: Link, retention: Retention, mut calls: mpsc::Receiver<Option<Call>>) {
    let (mut batch, mut open) = (Vec::new(), true);
    while open || !batch.is_empty() {
        let first = if batch.is_empty() { Some(calls.recv().await.flatten()) } else { None };
        let arrived = first.into_iter().chain(from_fn(|| calls.try_recv().ok()));
        let room = MAX_BATCH - batch.len();
        batch.extend(arrived.take(room).inspect(|call| open &= call.is_some()).flatten());
        batch.retain(|call| !call.reply.is_closed());
        if !batch.is_empty() {
            batch = turn(&mut link, retention, batch).await;
        }
    }
}

/// Gives back the calls that have to go round again.
async fn turn(link: &mut Link, retention: Retention, batch: Vec<Call>) -> Vec<Call> {
    let ids: Vec<_> = batch.iter().map(|call| call.id).collect();
    let reading = match Reading::of(link, &ids, SMALL_ANSWER).await {
        Ok(reading) => reading,
        Err(error) => return fail(batch, &error),
    };

    let mut writes = Vec::new();
    for call in batch {
        match plan(&call, &reading, retention) {
            // The read may have been slow. A claim that nobody waits for would only become unknown.
            Ok(Err(_)) if call.reply.is_closed() => {}
            Ok(Err((change, item))) => writes.push(Write { call, change, item }),
            Ok(Ok(applied)) => _ = call.reply.send(Ok(applied)),
            Err(error) => _ = call.reply.send(Err(error)),
        }
    }
    if writes.is_empty() {
        return Vec::new();
    }
    writes.sort_by_key(|write| write.call.id.0);
    let written = match write(link, &mut writes).await {
        Ok(written) => written,
        Err(error) => return fail(writes.into_iter().map(|write| write.call), &error),
    };

    let mut again = Vec::new();
    for (place, Write { call, change, .. }) in (1..).zip(writes) {
        if written.binary_search(&place).is_ok() {
            let (record, steps) = change.map(|change| (change.record, change.steps)).unzip();
            _ = call.reply.send(Ok(Applied::accepted(
                record,
                steps.unwrap_or_default(),
                reading.now,
            )));
        } else {
            again.push(call);
        }
    }
    again
}

type Unwritten = (Option<Box<Change>>, Value);

/// The call's result if the reading gives it, and otherwise what has to be written first.
fn plan(
    call: &Call,
    reading: &Reading,
    retention: Retention,
) -> Result<Result<Applied, Unwritten>> {
    let found = reading.get(call.id)?;
    let record = found.map(|found| &found.record);
    let decision = call.event.as_ref().map(|event| decide(record, event, reading.now, retention));
    let read =
        |refusal| Ok(Ok(Applied { refusal, steps: Vec::new(), after: reading.snapshot(call.id)? }));
    let change = match decision {
        None | Some(Decision::Keep) => return read(None),
        Some(Decision::Refuse(refusal)) => return read(Some(refusal)),
        Some(Decision::Write(change)) => Some(change),
        Some(Decision::Remove) => None,
    };
    let item = rows::write(call.id, found, change.as_deref());
    Ok(Err((change, item)))
}

/// Gives the positions that were written, from 1 and in order.
async fn write(link: &mut Link, writes: &mut [Write]) -> Result<Vec<i32>> {
    let items: Value = writes.iter_mut().map(|write| write.item.take()).collect();
    let answers = writes.iter().map(|write| write.call.answer.as_ref());
    let (headers, bodies): (Vec<_>, Vec<_>) =
        answers.map(|answer| answer.map(|it| (&it.headers[..], &it.body[..])).unzip()).unzip();
    let parameters = [
        (&items as _, Type::JSONB),
        (&headers as _, Type::BYTEA_ARRAY),
        (&bodies as _, Type::BYTEA_ARRAY),
    ];
    // The driver returns only after the commit, and fails if that does.
    let row = link.query_one("SELECT ARRAY (SELECT semel._write($1, $2, $3))", &parameters).await?;
    metrics::counter!("semel_store_commits_total").increment(1);
    Ok(row.try_get(0)?)
}

fn fail(calls: impl IntoIterator<Item = Call>, error: &StoreError) -> Vec<Call> {
    calls.into_iter().for_each(|call| _ = call.reply.send(Err(error.clone())));
    Vec::new()
}
