//! Reading a replay's period page by page.
//!
//! A store lists its newest records first, and a replay sends the oldest first. So one pass notes where
//! the pages with chosen events begin, and those are then read again, from the last.

use std::collections::HashMap;
use std::time::Duration;

use semel_core::Id;
use semel_core::ledger::Record;

use super::entry::{Fate, Replay, ReplayCounts, name_of_copy};
use crate::ledger::{Cursor, LazyBody, Ledger, Result};

/// A page's small payloads are in memory together.
const PAGE: u32 = 256;
/// Records are listed in the order of their making, which may differ this much from that of their times.
const DISORDER: Duration = Duration::from_secs(60 * 60);

/// The stretch of the ledger that one page covered.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stretch {
    /// The page came after this place, or else was the first.
    after: Option<Cursor>,
    pub(super) newest: Cursor,
    oldest: Cursor,
}

/// Counts the events that `replay` has not reached, and gives their stretches, the newest first.
pub(super) async fn survey(
    ledger: &Ledger,
    replay: &Replay,
) -> Result<(ReplayCounts, Vec<Stretch>)> {
    let (mut counts, mut stretches, mut after) = (ReplayCounts::default(), Vec::new(), None);
    loop {
        let mut page = ledger.records_before(after, PAGE).await?;
        page.retain(|(place, _)| Some(*place) > replay.reached);
        let mut chosen = Vec::new();
        for (place, record) in &page {
            match replay.fate_of(record) {
                Some(Fate::Chosen) if was_replayed(ledger, replay, record).await? => {
                    counts.replayed += 1;
                }
                Some(Fate::Chosen) => chosen.push((*place, record.name.id())),
                Some(Fate::Undelivered) => counts.undelivered += 1,
                Some(Fate::Untyped) => counts.untyped += 1,
                None => {}
            }
        }
        if let Some((&(newest, _), &(oldest, _))) = chosen.first().zip(chosen.last()) {
            let kept = kept_payloads(ledger, chosen.iter().map(|(_, id)| *id)).await?.len();
            counts.events += kept as u64;
            counts.gone += (chosen.len() - kept) as u64;
            stretches.extend((kept > 0).then_some(Stretch { after, newest, oldest }));
        }
        // No record began before it was made. An app dates its own claims, so those prove nothing.
        let is_earlier = |(_, record): &(_, Record)| record.started_at + DISORDER < replay.since;
        let is_past = page.iter().all(is_earlier)
            && page.iter().any(|(_, record)| !record.name.scope.is_once());
        if is_past || page.len() < PAGE as usize {
            return Ok((counts, stretches));
        }
        after = page.last().map(|(place, _)| *place);
    }
}

/// Gives the chosen events of a stretch that `replay` has not reached, the oldest first.
pub(super) async fn read(
    ledger: &Ledger,
    replay: &Replay,
    Stretch { mut after, newest, oldest }: Stretch,
) -> Result<Vec<Record>> {
    let mut chosen = Vec::new();
    // Records that have been made since the survey can push a stretch on to further pages.
    loop {
        let page = ledger.records_before(after, PAGE).await?;
        after = page.last().map(|(place, _)| *place).filter(|_| page.len() == PAGE as usize);
        let is_chosen = |(place, record): &(Cursor, Record)| {
            (oldest..=newest).contains(place)
                && Some(*place) > replay.reached
                && replay.fate_of(record) == Some(Fate::Chosen)
        };
        for (_, record) in page.into_iter().filter(is_chosen) {
            if !was_replayed(ledger, replay, &record).await? {
                chosen.push(record);
            }
        }
        if after.is_none_or(|place| place <= oldest) {
            chosen.reverse();
            return Ok(chosen);
        }
    }
}

async fn was_replayed(ledger: &Ledger, replay: &Replay, event: &Record) -> Result<bool> {
    for number in &replay.overlapped {
        if ledger.read(name_of_copy(event, *number).id()).await?.record.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) async fn kept_payloads(
    ledger: &Ledger,
    ids: impl Iterator<Item = Id>,
) -> Result<HashMap<Id, LazyBody>> {
    let mut payloads = ledger.payloads(ids.collect()).await?;
    payloads.retain(|_, payload| *payload != LazyBody::Nothing);
    Ok(payloads)
}
