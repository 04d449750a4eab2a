//! Copying the write-ahead log into the file, beside the connection that writes it.
//!
//! The log starts again only when a write finds all of it copied, and a busy writer is always ahead. So a thread copies
//! most of it, and the writer the little that has come meanwhile.

use std::cell::Cell;
use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ffi};

use super::file::{self, CHECKPOINT_PAGES, Identity};
use super::syncs::Syncs;
use crate::store::error::{Result, StoreError};

/// The thread leaves the rest to the writer when that is this many pages, or after this many passes.
const FEW_PAGES: i64 = 100;
const MAX_PASSES: usize = 4;
/// Asking for the log's length costs as much as a few writes do, and the log grows little in this time.
const MEASURE_EVERY: Duration = Duration::from_millis(5);

pub(super) struct Checkpoints {
    copier: Arc<Copier>,
    thread: JoinHandle<()>,
    /// The thread ends when this is dropped.
    begin: Sender<()>,
    ended: Receiver<()>,
    is_under_way: Cell<bool>,
    /// The log had this many pages when the last checkpoint began, or none if it has started again since.
    began_at: Cell<i64>,
    measured_at: Cell<Option<Instant>>,
}

struct Copier {
    file: Identity,
    syncs: Arc<Syncs>,
    /// A sync of the file has failed. SQLite takes the pages that it had copied before for safe, so another checkpoint
    /// would drop their only good copy. Whoever next opens the file alone copies them all again.
    failure: OnceLock<StoreError>,
}

impl Checkpoints {
    pub(super) fn start(path: &Path, file: Identity, syncs: Arc<Syncs>) -> Result<Self> {
        let (connection, (begin, begun), (end, ended)) =
            (file::connect(path, 0)?, channel(), channel());
        let copier = Arc::new(Copier { file, syncs, failure: OnceLock::new() });
        let own = copier.clone();
        let serve = move || {
            for () in begun {
                // The writer meets the same error, and reports it.
                _ = own.copy_most(&connection);
                _ = end.send(());
            }
        };
        let thread = std::thread::Builder::new().name("semel-checkpoint".into()).spawn(serve);
        let (thread, (is_under_way, began_at, measured_at)) =
            (thread.map_err(StoreError::unavailable)?, Default::default());
        Ok(Self { copier, thread, begin, ended, is_under_way, began_at, measured_at })
    }

    /// Call this before each transaction of the writer. It fails if nothing more may be written.
    pub(super) fn keep_up(&self, writer: &Connection) -> Result<()> {
        // A log that cannot be copied, as on a full disk, can still take writes.
        _ = self.step(writer);
        self.copier.check()
    }

    /// Closes the thread's connection, and fails if the file could not be synced.
    pub(super) fn stop(self) -> Result<()> {
        drop(self.begin);
        _ = self.thread.join();
        self.copier.check()
    }

    fn step(&self, writer: &Connection) -> Result<()> {
        if self.ended.try_recv().is_ok() {
            return self.finish(writer);
        }
        if self.measured_at.get().is_some_and(|it| it.elapsed() < MEASURE_EVERY) {
            return Ok(());
        }
        self.measured_at.set(Some(Instant::now()));
        let ((written, _), limit) = (pages(writer, "NOOP")?, i64::from(CHECKPOINT_PAGES));
        self.began_at.update(|it| if written < it { 0 } else { it });
        let grown = written - self.began_at.get();
        if !self.is_under_way.get() {
            // A long read holds a checkpoint back, so the next is tried only once the log has grown again.
            if written >= limit && grown >= limit / 4 {
                self.began_at.set(written);
                self.is_under_way.set(self.begin.send(()).is_ok());
            }
        } else if grown >= limit && self.ended.recv().is_ok() {
            self.finish(writer)?;
        }
        Ok(())
    }

    fn finish(&self, writer: &Connection) -> Result<()> {
        self.is_under_way.set(false);
        // This mode takes the write lock, so that no other process can keep the log from starting again.
        self.copier.copy(writer, "FULL")
    }
}

impl Copier {
    fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn copy_most(&self, connection: &Connection) -> Result<()> {
        let mut before = 0;
        for _ in 0..MAX_PASSES {
            self.copy(connection, "PASSIVE")?;
            // SQLite syncs the file only once the whole log is in it, which would leave all of that wait to the writer.
            self.sync_file()?;
            let (written, copied) = pages(connection, "NOOP")?;
            if written - copied <= FEW_PAGES || copied == std::mem::replace(&mut before, copied) {
                break;
            }
        }
        Ok(())
    }

    fn copy(&self, connection: &Connection, mode: &str) -> Result<()> {
        // Recovery would lay the start of a log that has a hole over the newer pages in the file.
        if self.syncs.has_failed() || self.failure.get().is_some() {
            return Ok(());
        }
        let copied = pages(connection, mode);
        // SQLite does not say which of the two files it could not sync.
        if copied.as_ref().is_err_and(|error| self.syncs.note_if_failed(error)) {
            self.sync_file()?;
        }
        Ok(copied.map(drop)?)
    }

    fn sync_file(&self) -> Result<()> {
        let file = self.file.opened().map_err(StoreError::unavailable)?;
        file.lock().sync_data().map_err(|error| {
            let why = format!(
                "the disk could not store the ledger's file ({error}); once it works, stop every program that has \
                 the file open, and start them again"
            );
            self.failure.get_or_init(|| StoreError::unavailable(why)).clone()
        })
    }
}

/// Gives how many pages the log has, and how many of them have been copied. It fails as busy if SQLite cannot tell.
pub(super) fn pages(connection: &Connection, mode: &str) -> rusqlite::Result<(i64, i64)> {
    let mut statement = connection.prepare_cached(&format!("PRAGMA wal_checkpoint({mode})"))?;
    match statement.query_row([], |row| Ok((row.get(1)?, row.get(2)?)))? {
        (..0, _) => Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), None)),
        counts => Ok(counts),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;
    use crate::store::error::StoreErrorKind;

    /// A log with a hole would pass for sound if it were taken for empty.
    #[test]
    fn a_log_whose_index_is_being_changed_has_no_length() {
        let folder = tempfile::tempdir().unwrap();
        let [writer, other] = [(); 2].map(|()| Connection::open(folder.path().join("db")).unwrap());
        writer.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE numbers (n)").unwrap();
        assert_eq!(pages(&other, "NOOP").unwrap(), (2, 0));

        // The index begins with two copies of its header, and a commit changes one after the other.
        writer.execute_batch("BEGIN IMMEDIATE").unwrap();
        let index = std::fs::File::options().write(true).open(folder.path().join("db-shm"));
        index.unwrap().write_all_at(&[9], 48 + 8).unwrap();
        let error = pages(&other, "NOOP").unwrap_err();
        assert_eq!(StoreError::from(error).kind(), StoreErrorKind::Busy);
    }
}
