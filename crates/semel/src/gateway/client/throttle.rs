//! How often one client may ask about keys.

use std::hash::{BuildHasher, Hash, RandomState};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const GAP: Duration = Duration::from_millis(50);
const BURST: u32 = 100;
/// Clients are hashed into this many allowances, so that no number of them takes more memory.
const CELLS: usize = 8192;

pub(super) struct Throttle {
    hasher: RandomState,
    /// For each allowance, when all that was drawn on it will have been earned back.
    paid_at: Mutex<Vec<Instant>>,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { hasher: RandomState::new(), paid_at: vec![Instant::now(); CELLS].into() }
    }
}

impl Throttle {
    pub(super) fn admits(&self, client: impl Hash) -> bool {
        let (cell, now) = (self.hasher.hash_one(client) as usize % CELLS, Instant::now());
        let paid_at = &mut self.paid_at.lock()[cell];
        let is_within = *paid_at < now + GAP * BURST;
        if is_within {
            *paid_at = now.max(*paid_at) + GAP;
        }
        is_within
    }
}
