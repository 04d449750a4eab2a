//! Bodies held in memory, and the budget that bounds them all together.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A body up to this size draws on no budget, so that a few uploads cannot shut out every order.
/// The limit on requests in flight bounds these.
const FREE: usize = crate::store::SMALL_ANSWER;

/// The room that an answer of unstated length starts with.
const FIRST_GUESS: usize = 128 * 1024;
/// How long an answer waits for room.
pub(crate) const ROOM_WAIT: Duration = Duration::from_secs(5);

pub struct Budget(Arc<Semaphore>);

/// Bytes taken from a [`Budget`], given back when this is dropped.
pub struct Room(OwnedSemaphorePermit);

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Semaphore::new(bytes.min(Semaphore::MAX_PERMITS))))
    }

    /// Waits until there are `bytes` to take.
    pub(crate) async fn take(&self, bytes: usize) -> Option<Room> {
        self.0.clone().acquire_many_owned(bytes.try_into().ok()?).await.ok().map(Room)
    }

    fn try_take(&self, bytes: usize) -> Option<Room> {
        self.0.clone().try_acquire_many_owned(bytes.try_into().ok()?).ok().map(Room)
    }
}

#[derive(Default)]
pub(crate) struct Buffer {
    data: Vec<u8>,
    room: Option<Room>,
}

impl Buffer {
    pub(crate) fn len(&self) -> usize {
        self.data.len()
    }

    fn held(&self) -> usize {
        self.room.as_ref().map_or(0, |room| room.0.num_permits())
    }

    /// Makes room for `more` bytes if the budget has it now, growing towards `ceiling`.
    pub(crate) fn try_make_room(&mut self, budget: &Budget, more: usize, ceiling: usize) -> bool {
        let Some(lacking) = self.lacking(more, 0, ceiling) else { return true };
        budget.try_take(lacking).map(|extra| self.add(extra)).is_some()
    }

    /// Waits for room for `more` bytes. It starts with all that most answers need, so that buffers
    /// seldom each hold a part and wait for one another.
    pub(crate) async fn make_room(
        &mut self,
        budget: &Budget,
        more: usize,
        declared: Option<usize>,
        limit: usize,
    ) {
        let (start, ceiling) = (declared.unwrap_or(FIRST_GUESS), declared.unwrap_or(limit));
        if let Some(lacking) = self.lacking(more, start, ceiling)
            && let Some(extra) = budget.take(lacking).await
        {
            self.add(extra);
        }
    }

    /// How much more room to take for `more` bytes, if any: up to `start`, and then by doubling.
    fn lacking(&self, more: usize, start: usize, ceiling: usize) -> Option<usize> {
        let (needed, held) = (self.len() + more, self.held());
        (needed > held.max(FREE)).then(|| (held * 2).max(start).min(ceiling).max(needed) - held)
    }

    fn add(&mut self, extra: Room) {
        match &mut self.room {
            Some(room) => room.0.merge(extra.0),
            None => self.room = Some(extra),
        }
        self.data.reserve_exact(self.held() - self.len());
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.data.extend_from_slice(chunk);
    }

    /// The room is given back when the last copy of the bytes is dropped.
    pub(crate) fn freeze(mut self) -> Bytes {
        let Some(mut room) = self.room else { return self.data.into() };
        self.data.shrink_to_fit();
        drop(room.0.split(room.0.num_permits().saturating_sub(self.data.len())));
        room.hold(self.data.into())
    }
}

impl Room {
    /// Ties this room to `bytes`.
    pub fn hold(self, bytes: Bytes) -> Bytes {
        struct Held {
            bytes: Bytes,
            _room: Room,
        }
        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        Bytes::from_owner(Held { bytes, _room: self })
    }
}
