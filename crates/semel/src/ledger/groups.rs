//! What a relay asks of the ledger to keep ordering groups moving.

use std::time::Duration;

use super::handle::Ledger;
use super::queue::Pending;
use crate::store::{CALL_TIMEOUT, Count, Purpose, Release, Result, SMALL_BODY, UnreadQuery};

/// One commit looks at this many entries of the list of changed groups.
const RELEASE_AT_ONCE: u32 = 1024;
const TERMS: (Purpose, Duration) = (Purpose::Queue, CALL_TIMEOUT);

impl Ledger {
    /// Gives those of `destinations` that have a group which may have a message to release.
    pub(crate) async fn with_changed_groups(
        &self,
        destinations: Vec<String>,
    ) -> Result<Vec<String>> {
        let count = Count::AnyChangedGroup(destinations);
        let (found, _) = self.engine.read(TERMS, count, |store, it| store.count(it)).await?;
        Ok(found.into_iter().map(|it| it.name).collect())
    }

    /// Gives those of `destinations` that have a queued message which `order_by` has not been applied to.
    pub(crate) async fn with_unread(&self, destinations: Vec<String>) -> Result<Vec<String>> {
        let query = UnreadQuery { destinations, limit: 1, max_body: 0 };
        let found = self.engine.read(TERMS, query, |store, it| store.unread(it)).await?;
        Ok(found.iter().map(|it| it.record.destination().into()).collect())
    }

    /// Gives up to `limit` such messages, in the order in which they were handed over.
    pub(crate) async fn unread_messages(
        &self,
        destination: &str,
        limit: u32,
    ) -> Result<Vec<Pending>> {
        let query =
            UnreadQuery { destinations: vec![destination.into()], limit, max_body: SMALL_BODY };
        let found = self.engine.read(TERMS, query, |store, it| store.unread(it)).await?;
        found.iter().for_each(|stored| self.engine.expect_change(stored));
        Ok(found.into_iter().map(|it| Pending { record: it.record, payload: it.body }).collect())
    }

    /// Releases the next message of some changed groups, and says whether many more may be left.
    ///
    /// A destination with `order_by` must stop at its unread messages, since each may be the first of any group.
    pub(crate) async fn release_next(
        &self,
        destination: &str,
        stops_at_unread: bool,
    ) -> Result<bool> {
        let release =
            Release { destination: destination.into(), stops_at_unread, limit: RELEASE_AT_ONCE };
        let cleared = self.engine.write(TERMS, release, |store, release| {
            Box::pin(async move {
                // A load checks the database's clock. One that had just jumped would put the message off for as long.
                let (_, now) = store.load(&[], 0).await?;
                store.release(release, now).await
            })
        });
        Ok(cleared.await? >= RELEASE_AT_ONCE as usize / 2)
    }
}
