//! A replay as the ledger keeps it: what it selects, and how far it has come.

use semel_core::ledger::{Record, State};
use semel_core::time::Moment;
use semel_core::webhook::EventTypes;
use semel_core::{Caller, Name};
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as, serde_conv};

use crate::ledger::{Cursor, Result, StoreError};

serde_conv!(Millis, Moment, |it: &Moment| it.unix_millis(), |it| {
    Ok::<_, std::convert::Infallible>(Moment::from_unix_millis(it))
});
serde_conv!(Patterns, EventTypes, |it: &EventTypes| it.patterns().to_vec(), |it: Vec<String>| {
    EventTypes::new(&it)
});

/// The members' names are part of the stored format.
#[serde_as]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Replay {
    pub source: String,
    /// A source's replays count from 1. The app gets the number in `Semel-Replay`.
    pub number: u32,
    #[serde_as(as = "Millis")]
    pub since: Moment,
    /// The end of the period as the person gave it, if they did.
    #[serde_as(as = "Option<Millis>")]
    pub until: Option<Moment>,
    /// The end of the period, which is not inside it. By default it is when these events were first replayed.
    #[serde_as(as = "Millis")]
    pub end: Moment,
    #[serde_as(as = "Patterns")]
    pub types: EventTypes,
    /// The one destination whose deliveries are replayed, if not all are.
    pub destination: Option<String>,
    /// What the replays up to this one have sent is sent again on purpose.
    pub again: Option<u32>,
    /// The numbers of the other replays of this period. What those have sent is left out.
    pub(super) overlapped: Vec<u32>,
    pub by: String,
    pub note: String,
    #[serde_as(as = "Millis")]
    pub began_at: Moment,
    /// When the events were counted. One that was still on its way then is left out.
    #[serde_as(as = "Millis")]
    pub counted_at: Moment,
    /// What was counted before anything was sent.
    pub counts: ReplayCounts,
    /// How many events have been queued so far.
    pub queued: u64,
    /// How many of the counted events lost their bodies before their turn came.
    pub expired: u64,
    pub is_finished: bool,
    /// Every record up to this place has been seen to.
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub(super) reached: Option<Cursor>,
}

/// The events of a period. One that went to several destinations counts once for each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplayCounts {
    /// These are sent again.
    pub events: u64,
    /// These cannot be, since their bodies are no longer kept.
    pub gone: u64,
    /// These are left out, since they are still being delivered, are held back or were never sent.
    pub undelivered: u64,
    /// These are left out, since types were chosen and theirs is not known.
    pub untyped: u64,
    /// These are left out, since an earlier replay has sent them.
    pub replayed: u64,
}

/// What a replay makes of one of its period's events.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Chosen,
    Undelivered,
    Untyped,
}

impl Replay {
    pub(super) fn decode(entry: &str) -> Result<Self> {
        serde_json::from_str(entry).map_err(StoreError::damaged)
    }

    pub(super) fn encode(&self) -> Result<String> {
        serde_json::to_string(self).map_err(StoreError::rejected)
    }

    pub(super) fn selects_as(&self, other: &Self) -> bool {
        (self.since, self.until, &self.types, &self.destination)
            == (other.since, other.until, &other.types, &other.destination)
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.since < other.end && other.since < self.end
    }

    /// Gives `None` for a record that this replay is not about.
    pub(super) fn fate_of(&self, record: &Record) -> Option<Fate> {
        let (delivery, details) = (record.delivery.as_ref()?, record.details.event.as_deref());
        let arrived_at = details.map_or(delivery.queued_at, |it| it.arrived_at());
        let is_concerned = record.name.source() == Some(&self.source)
            && details.is_none_or(|it| it.replay.is_none())
            && (self.since..self.end).contains(&arrived_at)
            && self.destination.as_ref().is_none_or(|it| *it == delivery.destination);
        // An event that is still on its way reaches the mended handler by itself, and so did one whose
        // last attempt began after the count. The app may still be working on one that is unknown.
        let is_over = record.attempt.number > 0
            && record.due_at.is_none()
            && record.state != State::Void
            && record.started_at <= self.counted_at
            && (record.state != State::Unknown || record.attempt.settles_at <= self.counted_at);
        match is_concerned.then(|| self.types.chooses(details.and_then(|it| it.kind.as_deref())))? {
            Some(false) => None,
            None => Some(Fate::Untyped),
            Some(true) => Some(if is_over { Fate::Chosen } else { Fate::Undelivered }),
        }
    }
}

/// Gives the name of the message by which a replay sends an event again.
pub(super) fn name_of_copy(event: &Record, number: u32) -> Name {
    let caller = Caller::new(format!("replay {number} to {}", event.destination())).ok();
    Name { caller, ..event.name.clone() }
}
