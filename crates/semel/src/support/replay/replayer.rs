//! Queueing a replay's events, one stretch at a time.

use semel_core::Fingerprint;
use semel_core::ledger::{Arrival, Event, EventDetails, Handling, Record};

use super::entry::{Replay, name_of_copy};
use super::scan::{self, Stretch};
use crate::capacity::{Part, workspace};
use crate::ledger::{LONG_TIMEOUT, LazyBody, Ledger, StoredBody, new_token};
use crate::support::error::SupportError;

/// A replay under way. It may be dropped at any time, and the replay resumed.
#[derive(Debug)]
pub struct Replayer {
    ledger: Ledger,
    replay: Replay,
    /// The stretches that are left, the newest first. They are `None` until they have been looked for.
    stretches: Option<Vec<Stretch>>,
    is_overtaken: bool,
}

impl Replayer {
    pub(super) fn new(ledger: Ledger, replay: Replay, stretches: Option<Vec<Stretch>>) -> Self {
        Self { ledger, replay, stretches, is_overtaken: false }
    }

    pub fn replay(&self) -> &Replay {
        &self.replay
    }

    /// Goes on until the replay is finished, or another process turns out to be working on it.
    pub async fn run_unattended(mut self) {
        while !self.replay.is_finished && !self.is_overtaken {
            if let Err(error) = self.step().await {
                let Replay { source, number, .. } = &self.replay;
                return tracing::error!(source, number, %error, "a replay stopped; resume it");
            }
        }
    }

    /// Queues the next events, and writes down how far the replay has come.
    pub async fn step(&mut self) -> Result<(), SupportError> {
        let Self { ledger, replay, .. } = self;
        let stretches = match &mut self.stretches {
            Some(stretches) => stretches,
            none => none.insert(scan::survey(ledger, replay).await?.1),
        };
        let name = (replay.source.as_str(), replay.number);
        let entry = ledger.replay(name.0, name.1).await?.ok_or(SupportError::NoReplay)?;
        let mut next = Replay::decode(&entry)?;
        while stretches.pop_if(|it| Some(it.newest) <= next.reached).is_some() {}
        if let Some(&stretch) = stretches.last().filter(|_| !next.is_finished) {
            next.queued += queue_all(ledger, &next, stretch).await?;
            next.reached = Some(stretch.newest);
        }
        if stretches.len() <= 1 {
            next.is_finished = true;
            next.expired = next.counts.events.saturating_sub(next.queued);
        }
        self.is_overtaken = !ledger.replace_replay(name, Some(entry), next.encode()?).await?;
        if !self.is_overtaken {
            *replay = next;
        }
        Ok(())
    }
}

/// Each event is committed before the next is, so that they are queued in the order in which they came.
async fn queue_all(ledger: &Ledger, replay: &Replay, of: Stretch) -> Result<u64, SupportError> {
    let events = scan::read(ledger, replay, of).await?;
    let mut payloads = scan::kept_payloads(ledger, events.iter().map(|it| it.name.id())).await?;
    let mut queued = 0;
    for event in events {
        let (payload, _room) = match payloads.remove(&event.name.id()) {
            Some(LazyBody::Large(len)) => {
                let room = workspace(Part::Support, len).await;
                (ledger.payload(event.name.id()).await?, room)
            }
            kept => (kept.and_then(LazyBody::small), None),
        };
        if let Some(payload) = payload {
            queue(ledger, replay.number, event, payload).await?;
            queued += 1;
        }
    }
    Ok(queued)
}

async fn queue(
    ledger: &Ledger,
    number: u32,
    event: Record,
    StoredBody { headers, body }: StoredBody,
) -> Result<(), SupportError> {
    let (name, destination) = (name_of_copy(&event, number), event.destination().to_owned());
    let EventDetails { kind, keep_bodies, .. } = *event.details.event.unwrap_or_default();
    let arrival = Arrival {
        name,
        token: new_token()?,
        fingerprint: event.request.fingerprint.unwrap_or(Fingerprint(Vec::new())),
        handling: Handling::Deliver { destination },
        details: EventDetails { kind, keep_bodies, replay: Some(number), ..Default::default() },
        sent_key: event.details.sent_key,
    };
    let headers = [&headers[..], format!("semel-replay:{number}\n").as_bytes()].concat().into();
    let (id, payload) = (arrival.name.id(), Some(StoredBody { headers, body }));
    ledger.apply_within(LONG_TIMEOUT, id, Event::Arrive(arrival).into(), payload).await?;
    Ok(())
}
