//! The work that this process has under way, by record, so that others can wait for its end.

use std::collections::HashMap;

use parking_lot::Mutex;
use semel_core::Id;
use tokio::sync::watch;

#[derive(Default)]
pub(super) struct Underway(Mutex<HashMap<Id, watch::Receiver<()>>>);

/// Dropping it ends the work, and wakes all who wait.
pub(super) struct Work<'a> {
    list: &'a Underway,
    id: Id,
    _signal: watch::Sender<()>,
}

pub(super) struct End(watch::Receiver<()>);

impl Underway {
    /// Lists work on `id`, unless some is listed already.
    pub(super) fn begin(&self, id: Id) -> Result<Work<'_>, End> {
        let mut list = self.0.lock();
        if let Some(other) = list.get(&id) {
            return Err(End(other.clone()));
        }
        let (signal, end) = watch::channel(());
        list.insert(id, end);
        Ok(Work { list: self, id, _signal: signal })
    }

    pub(super) fn end_of(&self, id: Id) -> Option<End> {
        self.0.lock().get(&id).cloned().map(End)
    }
}

impl End {
    pub(super) async fn wait(mut self) {
        // Nothing is ever sent: the signal is the sender's going.
        _ = self.0.changed().await;
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        self.list.0.lock().remove(&self.id);
    }
}
