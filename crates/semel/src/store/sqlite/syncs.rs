//! Syncing the write-ahead log beside the connection that writes it.
//!
//! SQLite holds its write lock through a commit's sync, so commits would wait for one another. On a slow disk the usual
//! ones are therefore made with no sync, and these threads sync the log afterwards, several at once. The log is one
//! sequence, so a sync covers every commit that could be read when it began, whichever process made it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use super::disk_speed::DiskSpeed;
use super::{file, rewrite};
use crate::store::error::{Result, StoreError};
use crate::store::unsynced::{OnSynced, Syncer, Unsynced};

/// The connections of one process share this. Its threads end when it is dropped.
pub(super) struct Syncs(Arc<Log>);

struct Log {
    own: Weak<Log>,
    path: PathBuf,
    /// Every commit up to this one is on disk. It changes only under the lock of `state`.
    synced: AtomicI64,
    speed: DiskSpeed,
    state: Mutex<State>,
    has_work: Condvar,
    has_ended: Notify,
}

#[derive(Default)]
struct State {
    /// This is the latest commit that anyone has asked for, and the latest for which a sync has begun.
    wanted: i64,
    begun: i64,
    waiting: Vec<(i64, OnSynced)>,
    /// A sync has failed, and the log has not been mended since.
    failure: Option<StoreError>,
    /// Each of these files will get a thread once all others are busy. Few threads take turns faster than many do.
    unserved: Vec<Arc<File>>,
    /// This counts the failures, so that a mend or a sync which one has overtaken is not believed.
    failures: u64,
    is_closed: bool,
}

impl Syncs {
    /// Every commit up to `synced` must be on disk.
    pub(super) fn start(ledger: &Path, synced: i64, threads: usize) -> io::Result<Self> {
        let path = file::log_of(ledger)?;
        // Linux tells each open file of a failed write once. With a shared one, only one of two syncs would fail.
        let files: Vec<_> = (0..threads)
            .map(|_| file::open_to_sync(&path).map(Arc::new))
            .collect::<io::Result<_>>()?;
        let needs_check = is_alone(&files[0]) && files[0].metadata()?.len() > 0;
        let syncs = Self(Arc::new_cyclic(|own| Log {
            own: own.clone(),
            path,
            synced: synced.into(),
            speed: DiskSpeed::default(),
            state: Mutex::new(State { unserved: files, ..State::default() }),
            has_work: Condvar::new(),
            has_ended: Notify::new(),
        }));
        syncs.0.add_thread(&mut syncs.0.state.lock())?;
        if needs_check {
            let why = "the write-ahead log of an earlier process has yet to be checked";
            syncs.0.fail(StoreError::unavailable(why));
        }
        Ok(syncs)
    }

    /// Gives `None` if the commit is known to be on disk.
    pub(super) fn unsynced(&self, commit: i64) -> Option<Unsynced> {
        (commit > self.0.synced.load(Ordering::Acquire))
            .then(|| Unsynced { syncer: self.0.clone(), commit })
    }

    pub(super) fn speed(&self) -> &DiskSpeed {
        &self.0.speed
    }

    pub(super) fn has_failed(&self) -> bool {
        self.0.state.lock().failure.is_some()
    }

    /// Says whether the error is that of a sync which SQLite itself has made, and takes note of it if so.
    pub(super) fn note_if_failed(&self, error: &rusqlite::Error) -> bool {
        let code = error.sqlite_error().map(|it| it.extended_code);
        let has_failed = code == Some(rusqlite::ffi::SQLITE_IOERR_FSYNC);
        if has_failed {
            self.0.fail(StoreError::unavailable(error));
        }
        has_failed
    }

    /// Writes the whole log again, and syncs it. The caller must hold the write lock. `last` is the latest commit,
    /// and the log has at least this many `pages`.
    ///
    /// After a failed sync the system takes the pages for written, and the next sync succeeds without them. Recovery
    /// would stop at that hole, and lose every commit after it.
    pub(super) fn mend(&self, last: i64, pages: i64) -> Result<()> {
        let failures = self.0.state.lock().failures;
        rewrite::rewrite_log(&self.0.path, pages).map_err(StoreError::unavailable)?;
        let mut state = self.0.state.lock();
        if state.failures == failures {
            state.failure = None;
            self.0.synced.fetch_max(last, Ordering::Release);
        }
        state.failure.clone().map_or(Ok(()), Err)
    }
}

impl Drop for Syncs {
    fn drop(&mut self) {
        self.0.fail(StoreError::closed());
        self.0.state.lock().is_closed = true;
        self.0.has_work.notify_all();
    }
}

impl Log {
    fn serve(&self, file: &File) {
        loop {
            let mut state = self.state.lock();
            self.has_work.wait_while(&mut state, |it| it.wanted <= it.begun && !it.is_closed);
            if state.is_closed {
                return;
            }
            state.begun = state.wanted;
            let (commit, failures) = (state.begun, state.failures);
            drop(state);
            let began = Instant::now();
            match file.sync_data().inspect(|()| self.speed.note_sync(began.elapsed())) {
                Ok(()) => self.succeed(commit, failures),
                Err(error) => self.fail(StoreError::unavailable(error)),
            }
        }
    }

    /// Tells those who wait that `commit` is on disk. Its sync began after this many `failures`.
    fn succeed(&self, commit: i64, failures: u64) {
        let mut state = self.state.lock();
        if state.failures != failures || state.failure.is_some() {
            return;
        }
        self.synced.fetch_max(commit, Ordering::Release);
        let ended = state.waiting.extract_if(.., |(it, _)| *it <= commit).collect();
        drop(state);
        self.tell(ended, &Ok(()));
    }

    /// Fails all who wait, and every later commit until the log has been mended.
    fn fail(&self, error: StoreError) {
        let mut state = self.state.lock();
        (state.failure, state.failures) = (Some(error.clone()), state.failures + 1);
        let ended = std::mem::take(&mut state.waiting);
        drop(state);
        self.tell(ended, &Err(error));
    }

    fn tell(&self, ended: Vec<(i64, OnSynced)>, result: &Result<()>) {
        ended.into_iter().for_each(|(_, then)| then(result.clone()));
        self.has_ended.notify_waiters();
    }

    /// Gives how the commit's sync has ended, or else sees to it that one is made.
    fn ask(&self, state: &mut State, commit: i64) -> Option<Result<()>> {
        if commit <= self.synced.load(Ordering::Acquire) {
            return Some(Ok(()));
        }
        if commit > state.wanted && state.failure.is_none() {
            state.wanted = commit;
            if !self.has_work.notify_one() {
                // Without a new thread, the commit waits for one of the busy ones.
                _ = self.add_thread(state);
            }
        }
        state.failure.clone().map(Err)
    }

    fn add_thread(&self, state: &mut State) -> io::Result<()> {
        if let Some((log, file)) = self.own.upgrade().zip(state.unserved.last().cloned()) {
            std::thread::Builder::new()
                .name("semel-sync".into())
                .spawn(move || log.serve(&file))?;
            state.unserved.pop();
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Syncer for Log {
    fn after(&self, commit: i64, then: OnSynced) {
        let mut state = self.state.lock();
        match self.ask(&mut state, commit) {
            None => state.waiting.push((commit, then)),
            Some(result) => {
                drop(state);
                then(result);
            }
        }
    }

    async fn wait(&self, commit: i64) -> Result<()> {
        loop {
            let has_ended = self.has_ended.notified();
            if let Some(result) = self.ask(&mut self.state.lock(), commit) {
                return result;
            }
            has_ended.await;
        }
    }
}

impl std::fmt::Debug for Log {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Log").field("synced", &self.synced).finish_non_exhaustive()
    }
}

/// Says whether no other process syncs this log, and shows the next that this one does. A process that has ended may
/// have taken its knowledge of a failed sync with it. On Windows such a lock would stop SQLite's writes.
fn is_alone(log: &File) -> bool {
    cfg!(not(unix)) || {
        let is_first = log.try_lock().is_ok();
        _ = log.try_lock_shared();
        is_first
    }
}
