//! The order in which a caller's records and reports are erased, and what is left.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::try_join_all;
use semel_core::ledger::{Event, Record, response_name};
use semel_core::{Caller, Id};

use super::records::Found;
use super::remainder::{Remainder, RemainderKind};
use super::reports::ReportEraser;
use crate::ledger::{LONG_TIMEOUT, Result};
use crate::support::error::SupportError;
use crate::support::handle::Support;

/// A batch is small, because requests wait behind an erasure for the write lock.
const BATCH: usize = 128;

#[derive(Debug)]
pub struct Erasure {
    /// This many of the caller's records have lost their data now. Those that had before are not counted.
    pub erased: usize,
    /// This many reports have lost the caller's data.
    pub reports: usize,
    /// This many of the caller's records are not settled, or are needed by a case.
    pub left: usize,
    /// This lists all that stays, by kind.
    pub kept: Vec<Remainder>,
}

impl Erasure {
    /// Says whether a later erasure would find nothing more.
    pub fn is_complete(&self) -> bool {
        !self.kept.iter().any(|it| it.kind.is_temporary())
    }
}

impl Support {
    /// It is safe to repeat, and takes the records that it left once they are settled.
    pub async fn erase(&self, caller: &str, by: &str) -> Result<Erasure, SupportError> {
        let caller = Caller::new(caller.trim())?;
        let found = Found::of(&self.0, &caller).await?;
        let open = found.reviews.iter().filter(|it| it.state.is_open());
        let cited: HashSet<Id> = open.flat_map(Record::cited).collect();
        let (mut needed, free): (Vec<_>, Vec<_>) =
            found.keys.iter().partition(|it| cited.contains(&it.name.id()));
        let mut unsettled = self.erase_records(&free, by).await?;

        // A key that stays keeps its responses, and a lookup settles it by the result of its claim.
        let waiting: HashSet<_> =
            needed.iter().map(|it| it.name.id()).chain(unsettled.clone()).collect();
        let responses = found.responses.iter().filter(|(_, key)| !waiting.contains(key));
        self.erase_each(responses.map(|(response, _)| *response).collect(), by).await?;
        let (held_back, free): (Vec<_>, Vec<_>) = found.claims.iter().partition(|claim| {
            let request = claim.name.key.as_str().parse();
            cited.contains(&claim.name.id()) || request.is_ok_and(|id| waiting.contains(&id))
        });
        needed.extend(held_back);
        unsettled.extend(self.erase_records(&free, by).await?);

        // Reports come after the keys, so that none is made from a key's data behind their back. They come
        // before the duplicate reviews, which a repeat could no longer find by the orders that they cite.
        let reports = ReportEraser::run(&self.0, caller, found.all(), by).await?;
        let reviews: Vec<_> = found.reviews.iter().collect();
        unsettled.extend(self.erase_records(&reviews, by).await?);

        let left = unsettled.len() + needed.len();
        let is_left = |id| unsettled.contains(&id) || needed.iter().any(|it| it.name.id() == id);
        let used = found.all().filter(|it| !is_left(it.name.id()));
        let (earlier, erased): (Vec<_>, Vec<_>) = used.partition(|it| it.is_erased());
        let (used_keys, erased) = (earlier.len() + erased.len(), erased.len());
        let mut kept = vec![
            Remainder::listing(RemainderKind::Unsettled, unsettled),
            Remainder::listing(
                RemainderKind::Needed,
                needed.iter().map(|it| it.name.id()).collect(),
            ),
            Remainder::listing(RemainderKind::ReportsUnderWay, reports.under_way),
            Remainder::counting(RemainderKind::UsedKeys, used_keys as u64),
            Remainder::counting(RemainderKind::OldReports, reports.unattributed),
        ];
        kept.extend(found.unattributed);
        kept.retain(|it| it.count > 0);
        tracing::info!(by, erased, reports = reports.count, left, "a caller's data was erased");
        Ok(Erasure { erased, reports: reports.count, left, kept })
    }

    /// Erases records with the responses to their earlier requests, and gives those that had to be left.
    async fn erase_records(&self, records: &[&Record], by: &str) -> Result<Vec<Id>> {
        let left = self.erase_each(records.iter().map(|it| it.name.id()).collect(), by).await?;
        // A response is set aside before its key says so, so this takes all that could be.
        let unerased: HashSet<_> = left.iter().collect();
        let erased = records.iter().filter(|it| !unerased.contains(&it.name.id()));
        let handled = erased.flat_map(|it| &it.details.handled);
        self.erase_each(handled.map(|it| response_name(it.token).id()).collect(), by).await?;
        Ok(left)
    }

    /// Gives the ids whose records are not settled or have a case.
    async fn erase_each(&self, ids: Vec<Id>, by: &str) -> Result<Vec<Id>> {
        let (event, mut left) = (Arc::new(Event::Erase { by: by.into() }), Vec::new());
        for batch in ids.chunks(BATCH) {
            let erasures =
                batch.iter().map(|id| self.0.apply_within(LONG_TIMEOUT, *id, event.clone(), None));
            let results = batch.iter().zip(try_join_all(erasures).await?);
            left.extend(
                results.filter(|(_, applied)| applied.refusal.is_some()).map(|(id, _)| *id),
            );
        }
        Ok(left)
    }
}
