//! Telling from a node's receipts whether a server that has taken another's place lacks writes.

use std::collections::{BTreeSet, HashMap};

use semel_core::Id;
use semel_core::ledger::Record;
use semel_core::time::Moment;

use super::acknowledged::{Acknowledged, Receipt};
use super::error::Result;
use super::kv::{LOSS_PENDING, LOST, RESTORE_UNTIL};
use super::token::unique_text;

/// What a promotion may have lost, by what the servers say of themselves. The later variants are worse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lag {
    None,
    Possible,
    /// The standby lacks some of the log.
    Certain,
    /// It even lacks some from before this node started, and the nodes that wrote that may be gone.
    BeforeStart,
}

/// What a server has of the records that a node's receipts name.
pub(super) struct Found {
    /// Each record has its revision here, and unless it is damaged, its number of attempts and its start.
    records: HashMap<Id, (i64, Option<(u32, Moment)>)>,
    swept_by: Moment,
}

impl Found {
    /// No sweep can have gone by a later time than `swept_by`. The server's own clock may be far off.
    pub(super) fn new(swept_by: Moment) -> Self {
        Self { records: HashMap::new(), swept_by }
    }

    pub(super) fn add(&mut self, id: Id, revision: i64, record: Result<Record>) {
        let progress = record.ok().map(|it| (it.attempt.number, it.started_at));
        self.records.insert(id, (revision, progress));
    }

    fn lacks(&self, receipt: &Receipt) -> bool {
        let Some((revision, progress)) = self.records.get(&receipt.id) else {
            return receipt.kept_until > self.swept_by;
        };
        let is_behind = |(attempts, started_at)| {
            attempts < receipt.attempts && started_at <= receipt.started_at
        };
        receipt.replaced == Some(*revision) || progress.is_some_and(is_behind)
    }
}

/// Raises a doubt if writes may be lost, and gives the key-value entries that report a certain loss. The store must
/// write those at once, so that every node acts on them even if this one is about to end, and then clear the receipts.
pub(super) fn judge(
    acknowledged: &Acknowledged,
    receipts: &[Receipt],
    found: &Found,
    lag: Lag,
) -> Result<Vec<(String, String)>> {
    // Another node may find a loss where this one finds none.
    if lag != Lag::None {
        tracing::warn!("a standby that may have lagged has been promoted");
        acknowledged.doubt();
    }
    let lost = Vec::from_iter((0..receipts.len()).filter(|place| found.lacks(&receipts[*place])));
    if lag < Lag::Certain && lost.is_empty() {
        return Ok(Vec::new());
    }
    let ids: BTreeSet<Id> = lost.iter().map(|place| receipts[*place].id).collect();
    tracing::error!(records = ids.len(), "the database has lost writes that it had acknowledged");
    acknowledged.doubt();

    let list = Vec::from_iter(ids.iter().map(Id::to_string)).join(" ");
    let report = unique_text()?;
    let mut entries = vec![(format!("{LOST}{report}"), list), (LOSS_PENDING.into(), report)];
    if lag == Lag::BeforeStart
        || lost.first().is_some_and(|it| Acknowledged::may_have_forgotten(receipts, *it))
    {
        entries.push((RESTORE_UNTIL.into(), Moment::NEVER.unix_millis().to_string()));
    }
    Ok(entries)
}
