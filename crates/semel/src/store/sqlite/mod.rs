//! The ledger in one SQLite file: a write-ahead log, a sync on every commit, and the writes of many
//! requests committed together.
//!
//! A claim is tried as a read first, so a replay needs no write lock and still works on a full disk.
//! Searches have a connection of their own. Several processes on one machine may share the file.

mod batcher;
mod cases;
mod expiry;
mod file;
mod ids;
mod outbox;
mod rows;
mod schema;
mod search;
mod support;
#[cfg(test)]
pub(super) mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::params;
use semel_core::ledger::{Decision, Event, Finish, Options, Record, Step, Token, decide};
use semel_core::time::Moment;
use semel_core::{Id, Scope};

use self::batcher::{Access, Batcher, Db};
#[cfg(feature = "once-sqlite")]
pub(crate) use self::ids::INDEX_ID;
use self::rows::{Seq, select_records};
pub(crate) use self::schema::MIGRATIONS;
#[cfg(feature = "once-sqlite")]
pub(crate) use self::search::{ADD_TERMS, REMOVE_TERMS};
use super::{
    Answer, Applied, Cursor, Filter, Kept, Result, SMALL_ANSWER, Snapshot, Store, StoreError,
};
use crate::location::Missing;

const WRITER_CACHE_KIB: i32 = 4 * 1024;
/// SQLite empties a reader's cache at each commit, so a large one would seldom fill.
const READER_CACHE_KIB: i32 = 1024;

pub(crate) struct Sqlite {
    reader: Batcher,
    writer: Batcher,
    options: Arc<Options>,
}

impl Sqlite {
    /// Blocks while it opens the file and migrates it.
    pub(crate) fn open(path: &Path, missing: Missing, options: Options) -> Result<Self> {
        // Absolute, so that SQLite takes no name for a URI or for a database in memory.
        let path = std::path::absolute(path).map_err(StoreError::new)?;
        if missing == Missing::Create {
            file::create(&path).map_err(StoreError::new)?;
        }
        let identity = file::Identity::of(&path).map_err(StoreError::new)?;
        let mut writer = file::connect(&path, WRITER_CACHE_KIB)?;
        if missing == Missing::Refuse && !schema::is_installed(&writer)? {
            return Err(StoreError::new("it holds no ledger"));
        }
        file::use_write_ahead_log(&writer)?;
        schema::migrate(&mut writer)?;
        let reader = file::connect(&path, READER_CACHE_KIB)?;
        Ok(Self {
            reader: Batcher::start("semel-read", reader, identity.clone())?,
            writer: Batcher::start("semel-write", writer, identity)?,
            options: options.into(),
        })
    }
}

fn snapshot(db: &Db, found: Option<(Seq, Record)>, now: Moment) -> Result<Snapshot> {
    let answer =
        found.as_ref().map(|found| rows::answer(db, found, now, SMALL_ANSWER)).transpose()?;
    let record = found.map(|(_, record)| record);
    Ok(Snapshot { record, answer: answer.unwrap_or(Kept::Nothing), now })
}

#[async_trait::async_trait]
impl Store for Sqlite {
    async fn apply(&self, id: Id, event: Arc<Event>, body: Option<Answer>) -> Result<Applied> {
        let options = self.options.clone();
        // Many claims are repeats, and most claims that are taken back never got to the disk. Neither
        // needs a write.
        let read_first =
            matches!(*event, Event::Claim(_) | Event::Finish(Finish { started_at: None, .. }));
        let apply = move |db: &Db, now, access| {
            let found = rows::find(db, id)?;
            let (seq, record) = found.as_ref().map(|(seq, record)| (*seq, record)).unzip();
            let applied = match decide(record, &event, now, &options) {
                Decision::Refuse(refusal) => {
                    Applied::unchanged(Some(refusal), snapshot(db, found, now)?)
                }
                _ if access == Access::Read => {
                    if let (None, Event::Claim(claim)) = (record, &*event) {
                        db.ids.borrow_mut().note_missing(&claim.name.scope, id);
                    }
                    return Ok(None);
                }
                Decision::Write(change) => {
                    rows::save(db, id, found.as_ref(), &change, body.as_ref())?;
                    for step in &change.cases {
                        cases::write(db, Some(id), change.record.destination(), step, &options)?;
                    }
                    for report in super::reports(&change, body.as_ref(), &options)? {
                        outbox::enqueue(db, report, now, &options)?;
                    }
                    Applied::written(Some(*change), now)
                }
                Decision::Remove => {
                    seq.map(|seq| rows::remove(db, seq, seq)).transpose()?;
                    Applied::written(None, now)
                }
                Decision::Keep => Applied::unchanged(None, snapshot(db, found, now)?),
            };
            Ok(Some(applied))
        };
        self.writer.call(read_first, apply).await
    }

    async fn read(&self, id: Id) -> Result<Snapshot> {
        self.reader.read(move |db, now| snapshot(db, rows::find(db, id)?, now)).await
    }

    async fn answer(&self, id: Id, token: Token) -> Result<Option<Answer>> {
        let read = move |db: &Db, now| {
            let found = rows::find(db, id)?.filter(|(_, record)| record.attempt.token == token);
            let kept = found.map(|found| rows::answer(db, &found, now, usize::MAX));
            Ok(kept.transpose()?.and_then(Kept::small))
        };
        self.reader.read(read).await
    }

    async fn history(&self, id: Id) -> Result<(Snapshot, Vec<Step>)> {
        let read = move |db: &Db, now| {
            let found = rows::find(db, id)?;
            let steps = found.as_ref().map(|(seq, _)| rows::history(db, *seq)).transpose()?;
            Ok((snapshot(db, found, now)?, steps.unwrap_or_default()))
        };
        self.reader.read(read).await
    }

    async fn list(&self, filter: Filter) -> Result<(Vec<(Cursor, Record)>, Moment)> {
        self.reader.read(move |db, now| Ok((search::list(db, &filter, now)?, now))).await
    }

    async fn due(&self, scope: Scope, limit: u32) -> Result<Vec<Record>> {
        let read = move |db: &Db, now: Moment| {
            db.prepare_cached(select_records!(
                "WHERE expires_at IS NULL AND destination = '' AND state IN ('running', 'unknown')
                   AND due_at <= ? AND scope = ?
                 ORDER BY due_at LIMIT ?"
            ))?
            .query_and_then(params![now.unix_millis(), scope.as_str(), limit], rows::record)?
            .collect()
        };
        self.reader.read(read).await
    }

    async fn has_scope(&self, scope: Scope) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM semel_records WHERE scope = ? AND caller = ''
                                  AND scope GLOB 'once:*')";
        self.reader
            .read(move |db, _| Ok(db.query_row(sql, [scope.as_str()], |row| row.get(0))?))
            .await
    }

    async fn count_unknown(&self, scope: Scope) -> Result<u32> {
        let read = move |db: &Db, now: Moment| {
            let mut statement = db.prepare_cached(
                "SELECT count(*) FROM semel_records
                 WHERE expires_at IS NULL AND destination = '' AND state IN ('running', 'unknown')
                   AND (state = 'unknown' OR deadline <= ?) AND scope = ?",
            )?;
            Ok(statement.query_row(params![now.unix_millis(), scope.as_str()], |row| row.get(0))?)
        };
        self.reader.read(read).await
    }

    async fn unseen(&self, limit: u32) -> Result<Vec<Record>> {
        let read = move |db: &Db, _| {
            db.prepare_cached(select_records!(
                "WHERE seq IN (SELECT record FROM semel_unseen JOIN semel_ids USING (id)
                              ORDER BY semel_unseen.seq LIMIT ?) ORDER BY seq"
            ))?
            .query_and_then([limit], rows::record)?
            .collect()
        };
        self.reader.read(read).await
    }

    async fn mark_seen(&self, ids: Vec<Id>) -> Result<()> {
        let write = move |db: &Db, _| {
            let mut remove = db.prepare_cached("DELETE FROM semel_unseen WHERE id = ?")?;
            Ok(ids.iter().try_for_each(|id| remove.execute([id.0]).map(drop))?)
        };
        self.writer.write(write).await
    }

    async fn keep_longer(&self, ids: Vec<Id>, duration: Duration) -> Result<()> {
        let write = move |db: &Db, now: Moment| {
            ids.iter().try_for_each(|id| expiry::keep_until(db, *id, now, now + duration))
        };
        self.writer.write(write).await
    }

    async fn sweep(&self, limit: u32) -> Result<usize> {
        self.writer.write(move |db, now| expiry::remove_expired(db, now, limit)).await
    }

    async fn probe(&self) -> Result<()> {
        let write = "UPDATE semel_schema SET probes = probes + 1";
        self.writer.write(move |db, _| Ok(db.execute_batch(write)?)).await
    }

    async fn close(&self) {
        // The last connection to close folds the log into the file, which takes the writer.
        self.reader.close().await;
        self.writer.close().await;
    }
}

#[doc(hidden)]
impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::new(error)
    }
}
