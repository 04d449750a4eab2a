//! Destinations: how each stands, and stopping and resuming one for every relay.

use std::collections::BTreeMap;

use semel_core::Id;
use semel_core::ledger::{Case, Cause, State};
use semel_core::time::Moment;

use super::{Desk, DeskError, reason};
use crate::cases::Cases;
use crate::store::{Backlog, Result};

/// A destination as the ledger knows it.
#[derive(Debug, Clone, Default)]
pub struct Standing {
    pub name: String,
    /// Whether a relay has ever served it.
    pub is_named: bool,
    pub paused: Option<Case>,
    /// Until when its `Retry-After` holds.
    pub held_until: Option<Moment>,
    backlogs: Vec<Backlog>,
}

/// The pause that a person saw before they resumed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SeenPause {
    /// They did not say.
    Any,
    None,
    Case(Id),
}

impl Standing {
    pub fn state(&self) -> &'static str {
        match self {
            Self { paused: Some(_), .. } => "paused",
            Self { is_named: false, .. } => "unnamed",
            Self { held_until: Some(_), .. } => "held",
            _ => "open",
        }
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

impl Desk {
    /// Every destination that a relay has served, or that has messages or is paused, by name.
    pub async fn destinations(&self) -> Result<Vec<Standing>> {
        let mut all = BTreeMap::<_, Standing>::new();
        for (name, held_until) in self.0.store().destinations().await? {
            all.insert(name, Standing { is_named: true, held_until, ..Standing::default() });
        }
        for case in Cases(self.0.clone()).open(Cause::Paused, None).await?.0 {
            let standing = all.entry(case.destination.clone()).or_default();
            standing.paused = Some(case);
        }
        for backlog in self.0.store().backlogs().await?.0 {
            all.entry(backlog.destination.clone()).or_default().backlogs.push(backlog);
        }
        Ok(all.into_iter().map(|(name, standing)| Standing { name, ..standing }).collect())
    }

    pub async fn destination(&self, name: &str) -> Result<Standing, DeskError> {
        let found = self.destinations().await?.into_iter().find(|standing| standing.name == name);
        found.ok_or_else(|| DeskError::NoDestination(name.into()))
    }

    /// Gives `false` if it was paused already.
    pub async fn pause(&self, name: &str, by: String, note: &str) -> Result<bool, DeskError> {
        self.destination(name).await?;
        Ok(Cases(self.0.clone()).pause(name, Some(by), &reason(note)?).await?)
    }

    /// Also ends any wait that the destination asked for. Gives `false` if it was not paused. A pause other
    /// than the one that was `seen` is not ended.
    pub async fn resume(
        &self,
        name: &str,
        seen: SeenPause,
        by: String,
        note: &str,
    ) -> Result<bool, DeskError> {
        let (detail, cases) = (
            format!("The destination {name} is resumed ({})", reason(note)?),
            Cases(self.0.clone()),
        );
        self.destination(name).await?;
        let (mut open, now) = cases.open(Cause::Paused, Some(name)).await?;
        let paused = open.pop();
        if seen != SeenPause::Any
            && paused.as_ref().is_some_and(|it| seen != SeenPause::Case(it.opened.case.id))
        {
            return Err(DeskError::Changed);
        }
        self.0.store().hold(name.into(), None).await?;
        let Some(paused) = paused else { return Ok(false) };
        Ok(cases.close(paused, now, Some(by), detail).await?)
    }
}
