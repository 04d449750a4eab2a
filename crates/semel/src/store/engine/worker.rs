//! The task that owns one connection, and serves the calls that are waiting for it with a load and a commit.
//!
//! Each write is conditional on its record being as it was loaded, and a call that loses that race goes round
//! again. No lock is held between the two steps. So a node that is paused holds up no other, and a replay needs no
//! write lock and still works on a full disk.

use std::iter::from_fn;
use std::sync::Arc;
use std::time::Duration;

use semel_core::ledger::State;
use tokio::time::Instant;

use super::batch::{Batch, Input, Planned};
use super::call::{Call, Replies, Work, while_awaited};
use super::guess::{Clock, Guessable, Recent};
use super::overlap::Overlap;
use super::plan::{Rules, applied, makes_message};
use super::queue::Calls;
use super::turn_size::TurnSize;
use crate::store::acknowledged::Acknowledged;
use crate::store::body::SMALL_BODY;
use crate::store::clock::SteadyStore;
use crate::store::error::StoreErrorKind;
use crate::store::row::RowVersion;
use crate::store::seam::Store;
use crate::store::write::{Write, WriteAction};

/// A commit that nobody waits for may go on for as long as its bodies take at this many bytes a second. Otherwise
/// a large response could never be stored over a slow line, however often it was tried.
const SLOWEST_UPLOAD: f64 = 512.0 * 1024.0;

pub(super) struct Worker {
    pub(super) store: SteadyStore,
    pub(super) rules: Arc<Rules>,
    pub(super) recent: Arc<Recent>,
    pub(super) acknowledged: Option<Arc<Acknowledged>>,
    pub(super) max_commit: usize,
    pub(super) max_load: usize,
    /// This counts up from a random start, so that no two connections give out the same revision.
    pub(super) revision: i64,
    pub(super) clock: Option<Clock>,
    pub(super) overlap: Overlap,
}

impl Worker {
    pub(super) async fn serve(mut self, mut queue: Calls<Work>) {
        let (mut calls, mut turn_size) = (Vec::new(), TurnSize::default());
        while queue.is_open || !calls.is_empty() {
            if calls.is_empty() {
                queue.wait().await;
            }
            self.overlap.wait_for_turn(&mut queue, calls.len()).await;
            let limit = turn_size.limit(queue.len()).min(self.max_commit);
            for work in from_fn(|| queue.take()).take(limit).collect::<Vec<_>>() {
                match work {
                    Work::Call(call) => calls.push(call),
                    Work::Query(query) => {
                        let lag = self.store.lag();
                        query.run(&mut self.store).await;
                        self.clock.take_if(|_| self.store.lag() != lag);
                    }
                }
            }
            calls.retain(Call::is_awaited);
            if !calls.is_empty() {
                let (count, began) = (calls.len(), Instant::now());
                calls = self.turn(calls).await;
                turn_size.note(count, began.elapsed());
            }
        }
        self.overlap.finish().await;
        self.store.close().await;
        // The connection goes before the queue, so that closing a ledger ends only when its file has been let go.
        drop(self);
    }

    /// Gives back the calls that have to go round again.
    async fn turn(&mut self, calls: Vec<Call>) -> Vec<Call> {
        let lag = self.store.lag();
        let (count, mut calls) = (calls.len(), self.recent.take(calls, lag));
        let mut batch = Batch::new(self.max_commit);
        let guessed_time = self.clock.take().and_then(|clock| clock.guess(&calls));
        if let Some(now) = guessed_time {
            for (call, known) in calls.drain(..) {
                batch.add((&self.rules, &self.store), call, Input::Guessed(known), now);
            }
        }
        let mut calls = calls.into_iter();
        while calls.len() > 0 {
            self.load(calls.by_ref().take(self.max_load).collect(), &mut batch).await;
            batch.replies.send();
            if !batch.unconfirmed.is_empty() {
                self.confirm(&mut batch).await;
            }
        }

        // The load may have been slow. A claim that nobody waits for would only become unknown.
        let mut planned = std::mem::take(&mut batch.planned);
        planned.retain(|it| it.call.is_awaited());
        if self.store.lag() != lag {
            planned.drain(..).for_each(|it| batch.retry(it.call));
        }
        planned.sort_by_key(|it| (it.write.replaces.is_some(), it.write.id));
        let is_whole_batch = planned.len() == count;
        self.commit(planned, guessed_time.is_some(), &mut batch).await;
        self.clock.take_if(|_| !is_whole_batch || !batch.again.is_empty());
        batch.replies.send();
        batch.again
    }

    async fn confirm(&mut self, batch: &mut Batch) {
        let waiting: Vec<_> = batch.unconfirmed.iter_mut().map(|(call, _)| call).collect();
        let confirmed = while_awaited(waiting, Duration::ZERO, self.store.confirm()).await;
        for (call, applied) in batch.unconfirmed.drain(..) {
            batch.replies.push(call, confirmed.clone().map(|()| applied));
        }
        batch.replies.send();
    }

    async fn load(&mut self, mut calls: Vec<Guessable>, batch: &mut Batch) {
        let unknown = calls.iter().filter(|(_, known)| known.is_none());
        let wanted: Vec<_> = unknown.map(|(call, _)| call.wanted).collect();
        let waiting: Vec<_> = calls.iter_mut().map(|(call, _)| call).collect();
        match while_awaited(waiting, Duration::ZERO, self.store.load(&wanted, SMALL_BODY)).await {
            Ok((loaded, now)) => {
                let mut loaded = loaded.into_iter().map(Input::Loaded);
                for (call, known) in calls {
                    let input = if known.is_none() { loaded.next() } else { None };
                    batch.add(
                        (&self.rules, &self.store),
                        call,
                        input.unwrap_or(Input::Guessed(known)),
                        now,
                    );
                }
            }
            Err(error) if error.kind() == StoreErrorKind::Busy => {
                calls.into_iter().for_each(|(call, _)| batch.retry(call));
            }
            Err(error) => {
                calls
                    .into_iter()
                    .for_each(|(call, _)| batch.replies.push(call, Err(error.clone())));
            }
        }
    }

    async fn commit(&mut self, mut planned: Vec<Planned>, is_guess: bool, batch: &mut Batch) {
        for Planned { write, .. } in &mut planned {
            self.revision += 1;
            write.revision = self.revision;
        }
        let mut groups = vec![planned];
        while let Some(mut group) = groups.pop().filter(|it| !it.is_empty()) {
            let (waiting, writes): (Vec<_>, Vec<&Write>) =
                group.iter_mut().map(|it| (&mut it.call, &*it.write)).unzip();
            let bytes: usize = waiting.iter().flat_map(|it| &it.body).map(|it| it.body.len()).sum();
            let upload = Duration::from_secs_f64(bytes as f64 / SLOWEST_UPLOAD);
            let sent_at = Instant::now();
            match while_awaited(waiting, upload, self.store.commit(&writes)).await {
                Ok(committed) => {
                    metrics::counter!("semel_store_commits_total").increment(1);
                    self.clock = Some(Clock { sent_at, store_time: committed.now });
                    let mut replies = Replies::default();
                    for (Planned { call, write, decided_at }, seq) in
                        group.into_iter().zip(committed.seqs)
                    {
                        let has_made_room = matches!(write.action, WriteAction::Remove)
                            && call.event.as_deref().is_some_and(makes_message);
                        match seq.filter(|_| !has_made_room) {
                            Some(seq) => {
                                self.remember(&write, seq);
                                replies.push(call, Ok(applied(*write, decided_at)));
                            }
                            None => batch.retry(call),
                        }
                    }
                    match committed.unsynced {
                        Some(commit) => self.overlap.reply_once_synced(commit, replies),
                        None => batch.replies.append(&mut replies),
                    }
                }
                // A guessed batch may hold replays, which need no write and must not fail with it.
                Err(error) if is_guess || error.kind() == StoreErrorKind::Busy => {
                    group.into_iter().for_each(|it| batch.retry(it.call));
                }
                // A write that the store will never take must not fail those that happened to arrive with it.
                Err(error) if !error.is_retryable() && group.len() > 1 => {
                    groups.extend([group.split_off(group.len() / 2), group]);
                }
                Err(error) => {
                    group
                        .into_iter()
                        .for_each(|it| batch.replies.push(it.call, Err(error.clone())));
                }
            }
        }
    }

    fn remember(&self, write @ Write { id, record, revision, action, .. }: &Write, seq: i64) {
        if matches!(action, WriteAction::Remove) {
            return;
        }
        if let Some(acknowledged) = &self.acknowledged {
            acknowledged.note(write, self.rules.options.keep_keys);
        }
        // An attempt that has just begun will soon be finished, most likely by this node.
        if record.state == State::Running {
            let version = RowVersion { seq, revision: *revision };
            self.recent.note(*id, record.clone(), version, self.store.lag());
        }
    }
}
