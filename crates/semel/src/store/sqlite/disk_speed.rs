//! Telling a disk that syncs slowly from one that syncs at once.

use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

/// Handing a quicker sync than this to another thread costs more than the writer gains by going on.
const SLOW_SYNC: Duration = Duration::from_millis(1);
const MAX_LEAD: u8 = 8;

/// This is how far quick syncs have lately outnumbered slow ones. Counting them, where an average would not, passes
/// over the few that meet a checkpoint. A disk is taken for slow at first.
#[derive(Default)]
pub(super) struct DiskSpeed(AtomicU8);

impl DiskSpeed {
    pub(super) fn note_sync(&self, took: Duration) {
        let step = if took < SLOW_SYNC { 1 } else { -1 };
        let lead = self.0.load(Ordering::Relaxed).saturating_add_signed(step);
        self.0.store(lead.min(MAX_LEAD), Ordering::Relaxed);
    }

    pub(super) fn is_slow(&self) -> bool {
        self.0.load(Ordering::Relaxed) < MAX_LEAD / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_is_judged_by_most_of_its_latest_syncs() {
        let speed = DiskSpeed::default();
        let is_slow_after = |micros: &[u64]| {
            micros.iter().for_each(|it| speed.note_sync(Duration::from_micros(*it)));
            speed.is_slow()
        };
        assert!(is_slow_after(&[]));
        assert!(!is_slow_after(&[100; 300]));
        assert!(!is_slow_after(&[900_000, 50_000, 100, 100, 900_000]));
        assert!(is_slow_after(&[2000; 5]));
        assert!(is_slow_after(&[2000, 2000, 100]));
    }
}
