//! The seam's methods on SQLite. Each is one transaction, and blocks the thread that the engine gave it.

use rusqlite::params;
use semel_core::Id;
use semel_core::ledger::{Case, Note, Record, Step};
use semel_core::time::Moment;

use super::db::Db;
use super::{cases, effects, groups, queries, rows, search, sweep, write};
use crate::store::body::LazyBody;
use crate::store::engine::LONG_TIMEOUT;
use crate::store::error::Result;
use crate::store::kv::KeyRange;
use crate::store::query::{CaseFilter, Count, Counted, DueQuery, Release, UnreadQuery, Wanted};
use crate::store::row::StoredRecord;
use crate::store::seam::Store;
use crate::store::search::{Cursor, Filter};
use crate::store::shift::Shift;
use crate::store::unsynced::Unsynced;
use crate::store::write::{Committed, Transaction, Write};

#[async_trait::async_trait]
impl Store for Db {
    fn set_shift(&mut self, shift: Shift) {
        self.shift = shift;
    }

    async fn load(
        &mut self,
        wanted: &[Wanted],
        max_body: usize,
    ) -> Result<(Vec<Result<Option<StoredRecord>>>, Moment)> {
        self.read(|now| Ok((rows::load(self, wanted, max_body, self.shift.proven_time(now))?, now)))
    }

    fn take_unsynced(&mut self) -> Option<Unsynced> {
        self.syncs.unsynced(self.latest_read.take())
    }

    async fn commit(&mut self, writes: &[&Write]) -> Result<Committed> {
        let write_all = |now, commit| {
            let mut seqs = Vec::with_capacity(writes.len());
            for change in writes {
                let seq = write::write(self, change, self.shift.proven_time(now), commit)?;
                if seq.is_some() {
                    change.effects.iter().try_for_each(|effect| effects::apply(self, effect))?;
                }
                seqs.push(seq);
            }
            Ok(Committed { seqs, now, unsynced: commit.and_then(|it| self.syncs.unsynced(it)) })
        };
        if writes.iter().all(|it| write::may_sync_later(it)) {
            self.write_deferrable(write_all)
        } else {
            self.write(|now| write_all(now, None))
        }
    }

    async fn transact(&mut self, transaction: &Transaction) -> Result<bool> {
        self.write(|_| effects::transact(self, transaction))
    }

    async fn scan(&mut self, range: &KeyRange) -> Result<(Vec<(String, String)>, Moment)> {
        let sql = "SELECT key, value FROM semel_kv WHERE key >= ? AND key < ? ORDER BY key LIMIT ?";
        let values = params![range.from, range.until, range.limit];
        self.read(|now| Ok((self.select(sql, values, |row| Ok(row.try_into()?))?, now)))
    }

    async fn payloads(&mut self, ids: &[Id], max_body: usize) -> Result<Vec<(Id, LazyBody)>> {
        self.read(|_| {
            ids.iter().filter_map(|id| rows::payload(self, *id, max_body).transpose()).collect()
        })
    }

    async fn history(&mut self, id: Id) -> Result<Vec<Step>> {
        self.read(|_| rows::history(self, id))
    }

    async fn due(&mut self, query: &DueQuery) -> Result<Vec<StoredRecord>> {
        self.read(|now| queries::due(self, query, self.shift.ledger_time(now)))
    }

    async fn unread(&mut self, query: &UnreadQuery) -> Result<Vec<StoredRecord>> {
        self.read(|_| groups::unread(self, query))
    }

    async fn release(&mut self, release: &Release, now: Moment) -> Result<usize> {
        self.write(|_| groups::release(self, release, now))
    }

    async fn search(&mut self, filter: &Filter) -> Result<(Vec<(Cursor, Record)>, Moment)> {
        let search = |now| Ok((search::search(self, filter)?, now));
        if filter.is_narrow() { self.read(search) } else { self.read_within(LONG_TIMEOUT, search) }
    }

    async fn unseen(&mut self, limit: u32) -> Result<Vec<Record>> {
        self.read(|_| queries::unseen(self, limit))
    }

    async fn cases(&mut self, filter: &CaseFilter) -> Result<(Vec<Case>, Moment)> {
        self.read(|now| Ok((cases::list(self, filter)?, now)))
    }

    async fn notes(&mut self, case: Id) -> Result<Vec<Note>> {
        self.read(|_| cases::notes(self, case))
    }

    async fn count(&mut self, count: &Count) -> Result<(Vec<Counted>, Moment)> {
        self.read(|now| Ok((queries::count(self, count, self.shift.ledger_time(now))?, now)))
    }

    async fn waiting_destinations(&mut self) -> Result<Vec<String>> {
        self.read(|_| queries::waiting_destinations(self))
    }

    async fn sweep(&mut self, limit: u32) -> Result<usize> {
        self.write(|now| sweep::sweep(self, now, limit))
    }

    async fn drop_bodies(&mut self, until: Moment, limit: u32) -> Result<usize> {
        self.write(|_| sweep::drop_bodies(self, until, limit))
    }
}
