//! Erasing what the ledger holds about one caller, while their keys stay used.

use std::collections::HashSet;

use semel_core::Caller;

use super::{Desk, DeskError};
use crate::keys::Keys;
use crate::store::Filter;

/// Small, because requests wait behind an erasure for the write lock.
const BATCH: u32 = 128;

#[derive(Debug, Default)]
pub struct Erasure {
    pub erased: u32,
    /// The records that are not settled, or that a case still needs.
    pub left: u32,
}

impl Desk {
    /// It is safe to repeat, and takes the records that it left once they are settled.
    pub async fn erase(&self, caller: &str, by: &str) -> Result<Erasure, DeskError> {
        let caller = Some(Caller::new(caller.trim())?.as_str().to_owned());
        let (mut erasure, mut needed) = (Erasure::default(), HashSet::new());
        // Suspicions first: the open ones say which orders are still needed.
        for suspicions in [true, false] {
            let mut filter =
                Filter { caller: caller.clone(), suspicions, limit: BATCH, ..Filter::default() };
            loop {
                let page = Keys(self.0.clone()).list(filter.clone()).await?;
                let open = page.items.iter().filter(|it| suspicions && it.state.is_open());
                needed.extend(open.flat_map(|it| it.record.cited()));
                // A report has a caller too, which is no user.
                let own = page.items.iter().filter(|it| it.record.delivery.is_none());
                let mut ids: Vec<_> = own.map(|it| it.record.name.id()).collect();
                let found = ids.len() as u32;
                ids.retain(|id| !needed.contains(id));
                let erased = self.0.store().erase(ids, by.into()).await?;
                erasure.erased += erased;
                erasure.left += found - erased;
                filter.after = page.next;
                if filter.after.is_none() {
                    break;
                }
            }
        }
        tracing::info!(
            by,
            erased = erasure.erased,
            left = erasure.left,
            "a caller's data was erased"
        );
        Ok(erasure)
    }
}
