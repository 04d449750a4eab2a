//! Reading each destination's status, and pausing or resuming a destination for every relay.

use std::collections::BTreeMap;

use semel_core::Id;
use semel_core::ledger::{Case, Cause, State};
use semel_core::time::Moment;

use super::error::SupportError;
use super::handle::Support;
use super::note::parse_reason;
use crate::ledger::{AttemptCounts, Backlog, Outage, Result, Tally};

/// Fewer refusals in a row than this may be the fault of those messages.
const MIN_REFUSALS: u64 = 5;

/// A destination as the ledger knows it.
#[derive(Debug, Clone, Default)]
pub struct DestinationStatus {
    pub name: String,
    /// Whether a relay has ever served it.
    pub is_named: bool,
    pub paused: Option<Case>,
    /// When the wait that the destination asked for with `Retry-After` ends.
    pub held_until: Option<Moment>,
    /// This is set while its latest attempts have all failed.
    pub outage: Option<Outage>,
    /// This is set while it has refused several messages in a row, and taken none since.
    pub refusals: Option<Outage>,
    backlogs: Vec<Backlog>,
}

/// What a destination's attempts have come to, and when its next one is.
#[derive(Debug, Clone)]
pub struct DestinationHealth {
    /// These are the counts of each quarter of an hour, by its start.
    pub attempts: Vec<(Moment, AttemptCounts)>,
    /// When the first of its messages is due, whether or not the destination is stopped.
    pub next_due: Option<Moment>,
    /// Whether one of its messages is being tried.
    pub is_trying: bool,
    pub now: Moment,
}

/// The pause that a person saw before they resumed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PausePrecondition {
    /// The person did not say what they saw.
    Any,
    /// The person saw no pause.
    None,
    /// The person saw the pause that this case keeps.
    Case(Id),
}

impl DestinationStatus {
    pub fn state(&self) -> &'static str {
        match self {
            Self { paused: Some(_), .. } => "paused",
            Self { is_named: false, .. } => "unnamed",
            Self { held_until: Some(_), .. } => "held",
            _ => "open",
        }
    }

    /// Whether its latest attempts have all failed, and nobody has paused it.
    pub fn is_failing(&self) -> bool {
        self.outage.is_some() && self.paused.is_none() && self.is_named
    }

    /// How many messages it has in each state that is not settled.
    pub fn backlog(&self) -> [(State, u64); 5] {
        Backlog::counts(&self.backlogs)
    }

    /// When the oldest message without an outcome was first due.
    pub fn oldest(&self) -> Option<Moment> {
        Backlog::oldest(&self.backlogs)
    }
}

impl Support {
    /// Every destination that a relay has served, or that has messages or is paused, by name.
    pub async fn destinations(&self) -> Result<Vec<DestinationStatus>> {
        let mut all = BTreeMap::<_, DestinationStatus>::new();
        for (name, held_until) in self.0.destinations().await? {
            all.insert(
                name,
                DestinationStatus { is_named: true, held_until, ..DestinationStatus::default() },
            );
        }
        for case in self.0.open_cases(Cause::Paused, None).await?.0 {
            let status = all.entry(case.destination.clone()).or_default();
            status.paused = Some(case);
        }
        for (name, outage) in self.0.outages().await? {
            all.entry(name).or_default().outage = Some(outage);
        }
        for (name, refusals) in self.0.refusals().await? {
            if let Some(status) = all.get_mut(&name) {
                status.refusals = Some(refusals).filter(|it| it.attempts >= MIN_REFUSALS);
            }
        }
        for backlog in self.0.backlogs().await?.0 {
            all.entry(backlog.destination.clone()).or_default().backlogs.push(backlog);
        }
        Ok(all.into_iter().map(|(name, status)| DestinationStatus { name, ..status }).collect())
    }

    pub async fn destination(&self, name: &str) -> Result<DestinationStatus, SupportError> {
        let found = self.destinations().await?.into_iter().find(|status| status.name == name);
        found.ok_or_else(|| SupportError::NoDestination(name.into()))
    }

    pub async fn destination_health(
        &self,
        status: &DestinationStatus,
    ) -> Result<DestinationHealth> {
        let (attempts, now) = self.0.attempt_counts(&status.name).await?;
        let (next_due, is_trying) = self.0.next_due(&status.name).await?;
        Ok(DestinationHealth { attempts, next_due, is_trying, now })
    }

    /// Pauses a destination. Gives `false` if it was paused already.
    pub async fn pause(&self, name: &str, by: String, note: &str) -> Result<bool, SupportError> {
        self.destination(name).await?;
        Ok(self.0.pause(name, Some(by), &parse_reason(note)?).await?)
    }

    /// Ends a pause, and any wait that the destination asked for. Gives `false` if it was not
    /// paused. A pause other than the one that was `seen` is not ended.
    pub async fn resume(
        &self,
        name: &str,
        seen: PausePrecondition,
        by: String,
        note: &str,
    ) -> Result<bool, SupportError> {
        let detail = format!("The destination {name} is resumed ({})", parse_reason(note)?);
        self.destination(name).await?;
        let (mut open, now) = self.0.open_cases(Cause::Paused, Some(name)).await?;
        let paused = open.pop();
        if seen != PausePrecondition::Any
            && paused.as_ref().is_some_and(|it| seen != PausePrecondition::Case(it.opened.case.id))
        {
            return Err(SupportError::Changed);
        }
        self.0.hold(name, None).await?;
        let Some(paused) = paused else { return Ok(false) };
        Ok(self.0.close_case(paused, now, Some(by), detail).await?)
    }

    /// Gives the counts of duplicates that all nodes have stopped, and the time at which they were
    /// read.
    pub async fn tallies(&self) -> Result<(Vec<Tally>, Moment)> {
        self.0.counters().tallies().await
    }
}
