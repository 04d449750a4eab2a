//! One connection, its transactions, and the kinds of its errors.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};
use semel_core::time::Moment;

use super::checkpoints::{self, Checkpoints};
use super::file::Identity;
use super::ids::Ids;
use super::syncs::Syncs;
use super::terms::TermLog;
use crate::store::error::{Result, StoreError, StoreErrorKind};
use crate::store::shift::Shift;

/// A connection waits this long for another process's write lock. The engine then serves new reads, and tries again.
const LOCK_WAIT: Duration = Duration::from_millis(10);

pub(super) struct Db {
    /// Only the writer has these.
    checkpoints: Option<Checkpoints>,
    connection: Connection,
    file: Identity,
    pub(super) syncs: Arc<Syncs>,
    /// This is the latest commit whose records have been read.
    pub(super) latest_read: Cell<i64>,
    /// This says whether the connection is set to leave its commits' syncs to `syncs`.
    is_deferring: Cell<bool>,
    pub(super) ids: RefCell<Ids>,
    pub(super) terms: RefCell<TermLog>,
    pub(super) shift: Shift,
}

impl Db {
    pub(super) fn new(
        connection: Connection,
        file: Identity,
        syncs: Arc<Syncs>,
        checkpoints: Option<Checkpoints>,
    ) -> Result<Self> {
        connection.busy_timeout(LOCK_WAIT)?;
        connection.pragma_update(None, "wal_autocheckpoint", 0)?;
        let (latest_read, is_deferring, ids, terms, shift) = Default::default();
        Ok(Self {
            checkpoints,
            connection,
            file,
            syncs,
            latest_read,
            is_deferring,
            ids,
            terms,
            shift,
        })
    }

    /// Runs `work` on one snapshot, and gives it the time from before that was taken.
    pub(super) fn read<T>(&self, work: impl FnOnce(Moment) -> Result<T>) -> Result<T> {
        self.transaction("BEGIN", work)
    }

    /// Reads as [`Self::read`] does, and stops the query once `limit` has passed. A caller that only gave up waiting
    /// would leave it running, and the write-ahead log would grow for as long as it did.
    pub(super) fn read_within<T>(
        &self,
        limit: Duration,
        work: impl FnOnce(Moment) -> Result<T>,
    ) -> Result<T> {
        self.read(|now| {
            std::thread::scope(|scope| {
                let (query, (_running, ended)) =
                    (self.get_interrupt_handle(), mpsc::channel::<()>());
                // An interrupt that comes before the query starts is lost, so it is repeated.
                let watch = move || {
                    while ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                        query.interrupt();
                    }
                };
                std::thread::Builder::new()
                    .spawn_scoped(scope, watch)
                    .map_err(StoreError::unavailable)?;
                work(now)
            })
        })
    }

    /// Runs `work` under the write lock, and commits unless it fails.
    pub(super) fn write<T>(&self, work: impl FnOnce(Moment) -> Result<T>) -> Result<T> {
        self.prepare_write(false)?;
        self.transaction("BEGIN IMMEDIATE", work)
    }

    /// Writes as [`Self::write`] does, but on a slow disk leaves the sync for later. `work` then gets the commit's
    /// number, which it must put in each row that it writes, so that whoever reads the row can wait for the sync.
    pub(super) fn write_deferrable<T>(
        &self,
        work: impl FnOnce(Moment, Option<i64>) -> Result<T>,
    ) -> Result<T> {
        let speed = self.syncs.speed();
        if !speed.is_slow() {
            let (value, worked_at) = self.write(|now| Ok((work(now, None)?, Instant::now())))?;
            speed.note_sync(worked_at.elapsed());
            return Ok(value);
        }
        self.prepare_write(true)?;
        self.transaction("BEGIN IMMEDIATE", |now| {
            self.run("UPDATE OR FAIL semel_logs SET last_commit = last_commit + 1", [])?;
            work(now, Some(last_commit(self)?))
        })
    }

    /// Puts the write-ahead log on disk again, if a sync may have failed.
    pub(super) fn mend_log(&self) -> Result<()> {
        if !self.syncs.has_failed() {
            return Ok(());
        }
        let (pages, _) = checkpoints::pages(self, "NOOP")?;
        self.transaction("BEGIN IMMEDIATE", |_| self.syncs.mend(last_commit(self)?, pages))
    }

    fn prepare_write(&self, is_deferred: bool) -> Result<()> {
        self.file.check()?;
        self.checkpoints.as_ref().map_or(Ok(()), |it| it.keep_up(self))?;
        self.mend_log()?;
        if self.is_deferring.get() != is_deferred {
            self.pragma_update(None, "synchronous", if is_deferred { "NORMAL" } else { "FULL" })?;
            self.is_deferring.set(is_deferred);
        }
        Ok(())
    }

    /// Runs one cached statement, and gives how many rows it changed.
    pub(super) fn run(&self, sql: &str, values: impl rusqlite::Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(values)?)
    }

    /// Runs one cached query, and has `read` convert each of its rows.
    pub(super) fn select<T>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        read: impl FnMut(&rusqlite::Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.prepare_cached(sql)?.query_and_then(values, read)?.collect()
    }

    fn transaction<T>(&self, begin: &str, work: impl FnOnce(Moment) -> Result<T>) -> Result<T> {
        let result = self.run(begin, []).and_then(|_| {
            let value = work(SystemTime::now().into())?;
            self.ids.borrow_mut().merge_some(self)?;
            self.terms.borrow_mut().merge_some(self)?;
            let committed = self.prepare_cached("COMMIT")?.execute([]);
            committed.inspect_err(|error| _ = self.syncs.note_if_failed(error))?;
            Ok(value)
        });
        roll_back(self);
        self.ids.borrow_mut().end_transaction(result.is_ok());
        self.terms.borrow_mut().end_transaction(result.is_ok());
        result
    }
}

/// Gives the number of the latest commit whose sync was left for later.
pub(super) fn last_commit(connection: &Connection) -> Result<i64> {
    let mut statement = connection.prepare_cached("SELECT last_commit FROM semel_logs")?;
    Ok(statement.query_row([], |row| row.get(0))?)
}

/// Ends the transaction, if an error has left one open.
pub(super) fn roll_back(connection: &Connection) {
    if !connection.is_autocommit() {
        _ = connection.execute_batch("ROLLBACK");
    }
}

/// The last connection to close would fold the log into the file and delete it, which is safe only if both are sound.
impl Drop for Db {
    fn drop(&mut self) {
        if self.checkpoints.take().is_some_and(|it| it.stop().is_err()) || self.syncs.has_failed() {
            _ = self.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
    }
}

impl Deref for Db {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

#[doc(hidden)]
impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{
            FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType,
        };
        let kind = match (&error, error.sqlite_error_code()) {
            (
                FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..),
                _,
            )
            | (_, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) => {
                StoreErrorKind::Damaged
            }
            (_, Some(ErrorCode::DatabaseBusy)) => StoreErrorKind::Busy,
            (_, Some(ErrorCode::OperationInterrupted)) => StoreErrorKind::TimedOut,
            (_, Some(ErrorCode::ConstraintViolation | ErrorCode::TooBig)) => {
                StoreErrorKind::Rejected
            }
            // SQLite has one code for a missing table and for every other fault of a statement.
            (_, Some(ErrorCode::Unknown | ErrorCode::ReadOnly | ErrorCode::PermissionDenied)) => {
                StoreErrorKind::Misconfigured
            }
            _ => StoreErrorKind::Unavailable,
        };
        Self::new(kind, error)
    }
}
