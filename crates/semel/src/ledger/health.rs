//! How each destination's attempts have ended, as all relays together have seen it.

use semel_core::ledger::State;
use semel_core::reason;
use semel_core::time::Moment;
use serde::{Deserialize, Serialize};

use super::handle::Ledger;
use super::kv::time;
use crate::store::kv::{ATTEMPTS, DESTINATIONS, KeyRange};
use crate::store::{Count, Purpose, Result};

/// How many attempts ended in each way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AttemptCounts {
    pub delivered: u64,
    /// The receiver worked, and gave its final refusal.
    pub rejected: u64,
    /// The attempt had no effect, or no known outcome.
    pub failed: u64,
}

/// A run of failed attempts that has not ended yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outage {
    /// This and the next are the times of the first and the latest attempt, in milliseconds since 1970.
    pub(super) since: i64,
    pub(super) latest: i64,
    pub attempts: u64,
    /// What happened to the latest attempt, with no words of the receiver or the payload.
    pub detail: String,
}

impl Outage {
    /// When the first of the attempts failed.
    pub fn since(&self) -> Moment {
        Moment::from_unix_millis(self.since)
    }

    /// Why the latest attempt failed, in plain words where there are any.
    pub fn reason(&self) -> String {
        reason::plain(&self.detail).unwrap_or_else(|| self.detail.clone())
    }
}

/// A destination's entry in the key-value table.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Health {
    /// When the receiver last gave a result, in milliseconds since 1970.
    pub(super) worked_at: i64,
    pub(super) outage: Option<Outage>,
    /// When the receiver last took a message, in milliseconds since 1970.
    pub(super) delivered_at: i64,
    /// These are its final refusals since then.
    pub(super) refusals: Option<Outage>,
}

impl Health {
    pub(super) fn decode(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }
}

impl Ledger {
    /// Gives a destination's counts for each quarter of an hour, and the time at which they were read.
    pub(crate) async fn attempt_counts(
        &self,
        destination: &str,
    ) -> Result<(Vec<(Moment, AttemptCounts)>, Moment)> {
        let prefix = counts_prefix(destination);
        let (entries, now) =
            self.kv(Purpose::Background).patient().scan(KeyRange::under(&prefix)).await?;
        let read = |(key, counts): (&String, &String)| {
            Some((time(key.strip_prefix(&prefix)?), serde_json::from_str(counts).ok()?))
        };
        Ok((entries.iter().filter_map(read).collect(), now))
    }

    /// Gives the destinations whose latest attempts have all failed.
    pub(crate) async fn outages(&self) -> Result<Vec<(String, Outage)>> {
        self.troubles(|health| health.outage).await
    }

    /// Gives each destination's refusals since it last took a message.
    pub(crate) async fn refusals(&self) -> Result<Vec<(String, Outage)>> {
        self.troubles(|health| health.refusals).await
    }

    async fn troubles(&self, kind: fn(Health) -> Option<Outage>) -> Result<Vec<(String, Outage)>> {
        let (entries, _) =
            self.kv(Purpose::Background).patient().scan(KeyRange::under(DESTINATIONS)).await?;
        let read = |(key, health): (&String, &String)| {
            let name = key.strip_prefix(DESTINATIONS)?.strip_suffix("/health")?;
            Some((name.to_owned(), kind(Health::decode(health))?))
        };
        Ok(entries.iter().filter_map(read).collect())
    }

    /// Gives the earliest time at which one of a destination's messages is due to be sent or looked up, and whether
    /// one is running. They are read together, or a message could change its state in between and be missed.
    pub(crate) async fn next_due(&self, destination: &str) -> Result<(Option<Moment>, bool)> {
        let (found, _) = self.count_rows(Count::NextDue(destination.into())).await?;
        let (running, others): (Vec<_>, Vec<_>) = found
            .into_iter()
            .filter(|it| it.oldest.is_some())
            .partition(|it| it.state.as_deref() == Some(State::Running.as_str()));
        Ok((others.into_iter().filter_map(|it| it.oldest).min(), !running.is_empty()))
    }
}

pub(super) fn counts_prefix(destination: &str) -> String {
    format!("{ATTEMPTS}{destination}/")
}

#[cfg(feature = "relay")]
pub(super) fn health_key(destination: &str) -> String {
    format!("{DESTINATIONS}{destination}/health")
}
