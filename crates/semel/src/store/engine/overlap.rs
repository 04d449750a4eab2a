//! Going on to the next batch while earlier ones wait for their syncs.

use tokio::sync::watch;

use super::call::{Replies, Work};
use super::queue::Calls;
use crate::store::unsynced::{MAX_UNSYNCED, Unsynced};

/// A commit costs as much as a dozen of its writes. So fewer calls than this wait for the sync that is under way, and
/// share a commit with those that come meanwhile.
const WORTH_A_COMMIT: usize = 6;

/// This counts the connection's commits that are not on disk yet.
#[derive(Default)]
pub(super) struct Overlap(watch::Sender<usize>);

impl Overlap {
    pub(super) fn reply_once_synced(&self, commit: Unsynced, mut replies: Replies) {
        let syncing = self.0.clone();
        syncing.send_modify(|commits| *commits += 1);
        commit.then(Box::new(move |synced| {
            if let Err(error) = synced {
                replies.fail(&error);
            }
            replies.send();
            syncing.send_modify(|commits| *commits -= 1);
        }));
    }

    /// Waits until the calls in `queue`, with the `taken` ones, should have their turn.
    pub(super) async fn wait_for_turn(&self, queue: &mut Calls<Work>, taken: usize) {
        let mut syncing = self.0.subscribe();
        loop {
            let commits = *syncing.borrow_and_update();
            if commits == 0 || commits < MAX_UNSYNCED && taken + queue.len() >= WORTH_A_COMMIT {
                return;
            }
            tokio::select! {
                _ = syncing.changed() => {}
                () = queue.wait_for_more() => {}
            }
        }
    }

    pub(super) async fn finish(&self) {
        _ = self.0.subscribe().wait_for(|commits| *commits == 0).await;
    }
}
