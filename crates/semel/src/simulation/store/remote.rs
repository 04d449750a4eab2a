//! The store's seam, as one node calls it. Nothing here is large, expires or is reported, and no
//! console is open, so the calls for those find nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use semel_core::ledger::{Case, CaseStep, Cause, Event, Note, Record, Step, Token};
use semel_core::report::Report;
use semel_core::time::Moment;
use semel_core::{Id, Scope};

use super::{Row, call};
use crate::store::{
    Answer, Applied, Backlog, CaseFilter, Cursor, Due, Filter, Held, Kept, Outbox, Payload,
    Pending, Result, Snapshot, Store, StoreError, Support, Tally,
};

pub(in crate::simulation) struct Remote(pub(in crate::simulation) usize);

fn absent<T>() -> Result<T> {
    Err(StoreError::new("this is no part of the simulation"))
}

#[async_trait::async_trait]
#[rustfmt::skip]
impl Store for Remote {
    async fn apply(&self, id: Id, event: Arc<Event>, body: Option<Answer>) -> Result<Applied> {
        call(Some(self.0), move |store, now| store.apply(id, Arc::unwrap_or_clone(event), body, now)).await
    }

    async fn read(&self, id: Id) -> Result<Snapshot> {
        call(None, move |store, now| store.snapshot(id, now)).await
    }

    async fn due(&self, scope: Scope, limit: u32) -> Result<Vec<Record>> {
        call(None, move |store, now| {
            let due = store.due("", now).map(|row| &row.record).filter(|record| record.name.scope == scope);
            due.take(limit as usize).cloned().collect()
        })
        .await
    }

    async fn answer(&self, _: Id, _: Token) -> Result<Option<Answer>> { absent() }
    async fn history(&self, _: Id) -> Result<(Snapshot, Vec<Step>)> { absent() }
    async fn list(&self, _: Filter) -> Result<(Vec<(Cursor, Record)>, Moment)> { absent() }
    async fn has_scope(&self, _: Scope) -> Result<bool> { absent() }
    async fn count_unknown(&self, _: Scope) -> Result<u32> { absent() }
    async fn unseen(&self, _: u32) -> Result<Vec<Record>> { absent() }
    async fn mark_seen(&self, _: Vec<Id>) -> Result<()> { absent() }
    async fn keep_longer(&self, _: Vec<Id>, _: Duration) -> Result<()> { absent() }
    async fn sweep(&self, _: u32) -> Result<usize> { Ok(0) }
    async fn probe(&self) -> Result<()> { absent() }
    async fn close(&self) {}
}

#[async_trait::async_trait]
#[rustfmt::skip]
impl Outbox for Remote {
    async fn ready(&self, names: Vec<String>) -> Result<Vec<String>> {
        call(None, |store, now| names.into_iter().filter(|name| store.due(name, now).next().is_some()).collect()).await
    }

    async fn due_messages(&self, Due { destination, skip, limit, .. }: Due) -> Result<Vec<Pending>> {
        let pending = |row: &Row| Pending {
            record: row.record.clone(),
            payload: row.payload.clone().map_or(Kept::Nothing, Kept::Small),
        };
        call(None, move |store, now| {
            let wanted = store.due(&destination, now).filter(|row| !skip.contains(&row.record.name.id()));
            wanted.take(limit as usize).map(pending).collect()
        })
        .await
    }

    async fn hold(&self, destination: String, duration: Option<Duration>) -> Result<()> {
        call(None, move |store, now| _ = store.held_until.insert(destination, now + duration.unwrap_or_default())).await
    }

    async fn cases(&self, filter: CaseFilter) -> Result<(Vec<Case>, Moment)> {
        let is_wanted = move |case: &&Case| filter.cause == Some(case.opened.case.cause);
        call(None, move |store, now| (store.cases.iter().filter(is_wanted).cloned().collect(), now)).await
    }

    async fn write_case(&self, destination: String, step: CaseStep) -> Result<bool> {
        call(None, move |store, _| {
            let before = store.cases.len();
            if !step.opens {
                store.cases.retain(|case| case.opened.case.id != step.case.id);
            } else if !store.is_paused(&destination) {
                store.cases.push(Case { opened: step, closed: None, record: None, destination });
            }
            store.cases.len() != before
        })
        .await
    }

    async fn payload(&self, _: Id) -> Result<Option<Payload>> { absent() }
    async fn announce(&self, _: Vec<String>) -> Result<Vec<String>> { absent() }
    async fn put_settings(&self, _: Vec<(String, String)>) -> Result<()> { Ok(()) }
    async fn settings(&self) -> Result<HashMap<String, String>> { absent() }
    async fn backlogs(&self) -> Result<(Vec<Backlog>, Moment)> { absent() }
    async fn destinations(&self) -> Result<Vec<(String, Option<Moment>)>> { absent() }
    async fn count_open_cases(&self) -> Result<Vec<(Cause, u64)>> { absent() }
}

#[async_trait::async_trait]
#[rustfmt::skip]
impl Support for Remote {
    async fn add_note(&self, _: Id, _: Note) -> Result<()> { absent() }
    async fn notes(&self, _: Id) -> Result<Vec<Note>> { absent() }
    async fn held_reports(&self, _: u32) -> Result<Vec<Held>> { Ok(Vec::new()) }
    async fn release(&self, _: Held, _: Report, _: Duration) -> Result<()> { absent() }
    async fn add_tallies(&self, _: Vec<(&'static str, u32)>) -> Result<()> { Ok(()) }
    async fn tallies(&self) -> Result<(Vec<Tally>, Moment)> { absent() }
    async fn erase(&self, _: Vec<Id>, _: String) -> Result<u32> { absent() }
}
