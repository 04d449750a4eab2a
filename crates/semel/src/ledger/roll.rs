//! The roll of running nodes, which shows whether each has looked for its writes after a failover.
//!
//! Only a node knows which keys it wrote. So each keeps an entry that names the primary on which it last looked, and
//! removes that when it stops. A standby that has the removal also has all the node's writes. An entry that still
//! names the old primary is therefore a node whose lost keys nobody can list.
//!
//! A standby that is far behind may have no trace of a node that has come and gone. The nodes that are left can tell
//! from their own entries that it is so far behind, and then leave those unanswered in the other's stead.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::kv::{Entries, Kv};
use crate::store::kv::ROLL;
use crate::store::{Effect, Lineage, Result, StoreError, unique_text};

const ANSWER_EVERY: Duration = Duration::from_secs(10);
/// An entry that stays the same for this long is that of a node that has crashed.
const STALE_AFTER: Duration = Duration::from_secs(30);
/// A node has this long to reach a new primary, as it may first wait for a name to point there.
const TIME_TO_ANSWER: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
struct Answer {
    #[serde(flatten)]
    lineage: Lineage,
    /// This is new in each answer.
    token: String,
    /// The node has seen this many others leave the roll.
    departures: u64,
}

/// The roll as this process has seen it.
#[derive(Default)]
pub(super) struct Roll {
    /// This is the key of the process's own entry, for as long as it is a node.
    own: Option<String>,
    /// This is the timeline of the last reading.
    timeline: String,
    /// Each entry has the time since which it has had its value.
    seen: BTreeMap<String, (String, Instant)>,
    departures: u64,
}

pub(super) enum Attendance {
    Complete,
    /// A node has yet to look for its writes.
    Awaited,
    /// The nodes with these entries have not looked in time.
    Missing(Vec<String>),
}

impl Roll {
    #[cfg(any(feature = "gateway", feature = "relay"))]
    pub(super) fn join(&mut self) {
        if self.own.is_none() {
            self.own = new_key().ok();
        }
    }

    pub(super) fn has_joined(&self) -> bool {
        self.own.is_some()
    }

    pub(super) async fn leave(&mut self, kv: &Kv<'_>) -> Result<()> {
        match self.own.take().filter(|key| self.seen.contains_key(key)) {
            Some(key) => kv.write(vec![Effect::Delete { key }]).await,
            None => Ok(()),
        }
    }

    /// Takes in the stored entries, answers for this node, and says whether the others have. `lineage` must be from
    /// after the entries were read.
    pub(super) async fn call(
        &mut self,
        kv: &Kv<'_>,
        mut entries: Entries,
        lineage: &Lineage,
    ) -> Result<Attendance> {
        entries.retain(|key, _| key.starts_with(ROLL));
        if self.timeline != lineage.timeline {
            if self.may_hide_a_node(&entries, lineage) {
                self.own = Some(new_key()?);
            }
            self.put_back(kv, &mut entries, lineage).await?;
            self.seen.clear();
            self.timeline.clone_from(&lineage.timeline);
        }
        self.departures +=
            self.seen.keys().filter(|key| !entries.contains_key(*key)).count() as u64;
        self.seen.retain(|key, (value, _)| entries.get(key) == Some(value));
        for (key, value) in entries {
            self.seen.entry(key).or_insert((value, Instant::now()));
        }
        self.answer(kv, lineage).await?;

        let mut absent = Vec::new();
        for (key, (value, since)) in &self.seen {
            if is_absent(value, lineage) {
                absent.push((key.clone(), since.elapsed()));
            } else if since.elapsed() >= STALE_AFTER {
                let expected = vec![(key.clone(), Some(value.clone()))];
                kv.write_if(expected, vec![Effect::Delete { key: key.clone() }]).await?;
            }
        }
        Ok(match absent.iter().map(|(_, waited)| *waited).max() {
            None => Attendance::Complete,
            Some(waited) if waited < TIME_TO_ANSWER => Attendance::Awaited,
            Some(_) => Attendance::Missing(absent.into_iter().map(|(key, _)| key).collect()),
        })
    }

    /// Gives the keys of the entries that were absent at the last call.
    pub(super) fn absent(&self, lineage: &Lineage) -> impl Iterator<Item = String> {
        self.seen.iter().filter(|(_, (it, _))| is_absent(it, lineage)).map(|(key, _)| key.clone())
    }

    /// Whether a new primary fell behind before this node started, or before it last saw another leave.
    fn may_hide_a_node(&self, entries: &Entries, lineage: &Lineage) -> bool {
        let Some((own, (last, _))) = self.own.as_ref().and_then(|it| self.seen.get_key_value(it))
        else {
            return false;
        };
        let stored = entries.get(own).and_then(|it| answer_in(it));
        is_absent(last, lineage) && stored.is_none_or(|it| it.departures < self.departures)
    }

    /// A new primary lacks the entry of a node that started after it fell behind.
    async fn put_back(&self, kv: &Kv<'_>, entries: &mut Entries, lineage: &Lineage) -> Result<()> {
        for (key, (value, _)) in &self.seen {
            if !entries.contains_key(key) && is_absent(value, lineage) {
                let put = Effect::Put { key: key.clone(), value: value.clone() };
                kv.write_if(vec![(key.clone(), None)], vec![put]).await?;
                entries.insert(key.clone(), value.clone());
            }
        }
        Ok(())
    }

    async fn answer(&mut self, kv: &Kv<'_>, lineage: &Lineage) -> Result<()> {
        let Some(key) = self.own.clone() else { return Ok(()) };
        let departures = self.departures;
        let is_current = |(value, since): &(String, Instant)| {
            answer_in(value).is_some_and(|it| it.lineage == *lineage && it.departures == departures)
                && since.elapsed() < ANSWER_EVERY
        };
        if !self.seen.get(&key).is_some_and(is_current) {
            let answer = Answer { lineage: lineage.clone(), token: unique_text()?, departures };
            let value = serde_json::to_string(&answer).map_err(StoreError::damaged)?;
            kv.write(vec![Effect::Put { key: key.clone(), value: value.clone() }]).await?;
            self.seen.insert(key, (value, Instant::now()));
        }
        Ok(())
    }
}

fn new_key() -> Result<String> {
    Ok(format!("{ROLL}{}", unique_text()?))
}

fn answer_in(value: &str) -> Option<Answer> {
    serde_json::from_str(value).ok()
}

fn is_absent(value: &str, present: &Lineage) -> bool {
    answer_in(value).is_some_and(|Answer { lineage, .. }| {
        lineage.may_lose && lineage.timeline != present.timeline
    })
}
