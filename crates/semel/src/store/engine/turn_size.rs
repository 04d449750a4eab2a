//! How many of the waiting calls a turn takes.
//!
//! A busy node's requests fall into two groups, and one is served while the other's calls are committed. If one group
//! is much the larger, the store and the runtime wait for each other. So a turn evens them out.

use std::time::Duration;

/// Fewer calls than this are not worth a commit of their own.
const NEVER_SPLIT: usize = 16;
/// After a turn that took this long, it is the store's disk or the network that sets the pace.
const SLOW_TURN: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct TurnSize {
    /// The last turn had this many calls, unless it was slow.
    last: Option<usize>,
}

impl TurnSize {
    pub(super) fn note(&mut self, calls: usize, took: Duration) {
        self.last = (took < SLOW_TURN).then_some(calls);
    }

    /// Gives the most calls to take, of those that are waiting.
    pub(super) fn limit(&self, waiting: usize) -> usize {
        self.last.map_or(usize::MAX, |last| (last + waiting).div_ceil(2).max(NEVER_SPLIT))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_leaves_calls_behind_only_if_they_are_many_and_the_last_was_small_and_quick() {
        for (last, millis, waiting, taken) in
            [(14, 1, 50, 32), (50, 1, 14, 14), (32, 1, 32, 32), (1, 1, 16, 16), (14, 10, 50, 50)]
        {
            let mut size = TurnSize::default();
            size.note(last, Duration::from_millis(millis));
            assert_eq!(size.limit(waiting).min(waiting), taken);
        }
    }
}
