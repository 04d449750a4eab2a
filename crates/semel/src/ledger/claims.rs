//! What the ledger knows of the claims and bindings that apps make in their own transactions.

use std::sync::Arc;

use semel_core::ledger::{Event, Record};
use semel_core::time::Moment;
use semel_core::{Id, Scope};

use super::handle::Ledger;
use super::kv::time;
use crate::store::kv::{KeyRange, SWEPT};
use crate::store::{CALL_TIMEOUT, Count, Effect, Purpose, Result};

/// What it takes to tell a claim that was never made from one that has been swept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct SweptClaims {
    /// The latest of the swept claims was made at this time.
    pub(crate) latest: Option<Moment>,
    /// Schema 1 kept no account of sweeps. This is when the latest attempt that it left open began.
    pub(crate) unrecorded_until: Option<Moment>,
}

impl Ledger {
    /// Says whether an app has any claim without a caller in this scope.
    pub(crate) async fn has_shared_claims(&self, scope: Scope) -> Result<bool> {
        let count = Count::AnySharedClaim(scope);
        let (found, _) = self
            .engine
            .read((Purpose::Bulk, CALL_TIMEOUT), count, |store, it| store.count(it))
            .await?;
        Ok(!found.is_empty())
    }

    /// Says how far the claims without a caller in this scope have been swept.
    pub(crate) async fn swept_claims(&self, scope: Scope) -> Result<SweptClaims> {
        let (entries, _) = self.kv(Purpose::Bulk).scan(KeyRange::under(SWEPT)).await?;
        let until = |name: &str| entries.get(&format!("{SWEPT}{name}")).map(|it| time(it));
        Ok(SweptClaims { latest: until(scope.as_str()), unrecorded_until: until("unrecorded") })
    }

    /// Gives the oldest claims that have recorded fields and are not marked as seen. One that waits for over a day
    /// is swept from this list.
    pub(crate) async fn unseen(&self, limit: u32) -> Result<Vec<Record>> {
        self.engine
            .read((Purpose::Background, CALL_TIMEOUT), limit, |store, limit| store.unseen(*limit))
            .await
    }

    pub(crate) async fn mark_seen(&self, ids: Vec<Id>) -> Result<()> {
        self.kv(Purpose::Background).write(ids.into_iter().map(Effect::MarkSeen).collect()).await
    }

    /// Opens a case for up to `limit` of the claims that apps have committed without finishing them.
    pub(super) async fn review_unfinished(&self, limit: u32) -> Result<()> {
        if !self.engine.can_commit_unfinished() {
            return Ok(());
        }
        let how = (Purpose::Background, CALL_TIMEOUT);
        let review = Arc::new(Event::Review { patience: None });
        for id in self.engine.read(how, limit, |store, limit| store.unfinished(*limit)).await? {
            self.apply(id, review.clone(), None).await?;
        }
        Ok(())
    }

    pub(crate) async fn count_bindings(&self) -> Result<u64> {
        Ok(self.count_rows(Count::Bindings).await?.0.iter().map(|it| it.count).sum())
    }
}
