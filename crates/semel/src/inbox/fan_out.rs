//! Giving an event to each of its destinations.
//!
//! The event's own record goes to the first, and lists the others. Each of those gets a copy: a message
//! of its own, whose name follows from the event's. Every request that brings the event makes sure of all
//! its copies before it is acknowledged, so a resend completes what a crash has left undone.

use futures_util::{StreamExt, TryStreamExt, stream};
use semel_core::ledger::{self, Arrival, EventDetails, Handling, KEEP_EVENTS, Record, State};
use semel_core::webhook::{Event, EventTypes};
use semel_core::{Caller, InvalidSettings, Name};

use super::step::STORE_TIMEOUT;
use crate::ledger::{Ledger, Result, SMALL_BODY, Snapshot, StoreError, new_token};
use crate::policy::settings::{Checked, require};
use crate::relay::Settings;
use crate::relay::sources::{origin_of, payload_of};
use crate::webhook::Source;

/// Each destination has its own copy of a body, so this bounds what one request can write.
const MAX_DESTINATIONS: usize = 32;

/// A source's destinations, in the order of its settings.
pub(super) struct FanOut(Vec<Route>);

struct Route {
    destination: String,
    types: EventTypes,
    origin: Option<String>,
}

impl FanOut {
    pub(super) fn new(source: &Source, settings: &Settings) -> Checked<Self> {
        let mut routes = Vec::<Route>::new();
        for subscription in source.subscriptions() {
            let destination = subscription.to.clone();
            let twice = format!("names {destination} twice; give it one list of types");
            require(routes.iter().all(|it| it.destination != destination), "deliver_to", twice)?;
            let types = EventTypes::new(&subscription.types);
            let types = types.map_err(|why| InvalidSettings::new("deliver_to", why))?;
            routes.push(Route { origin: origin_of(&destination, settings), destination, types });
        }
        let most = format!("can name at most {MAX_DESTINATIONS} destinations");
        require(routes.len() <= MAX_DESTINATIONS, "deliver_to", most)?;
        Ok(Self(routes))
    }

    /// Gives the destinations that want an event of this type.
    pub(super) fn destinations(&self, kind: Option<&str>) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |it| it.types.keeps(kind)).map(|it| it.destination.as_str())
    }

    /// Stores the copies of `first` that are missing. `is_new` is whether `event` has just made that record.
    pub(super) async fn complete(
        &self,
        ledger: &Ledger,
        (first, is_new): (&Record, bool),
        event: &Event,
    ) -> Result<()> {
        let Some(details) = first.details.event.as_deref() else { return Ok(()) };
        let store = async |place: usize| {
            let destination = details.also_to[place].clone();
            let name = copy_name(first, &destination)?;
            let id = name.id();
            if !is_new && !is_missing(details, &ledger.read(id).await?) {
                return Ok(());
            }
            // One app may be behind two destinations, and would take the second delivery for a repeat.
            let earlier = details.also_to[..place].iter().map(String::as_str);
            let mut earlier = earlier.chain([first.destination()]);
            let is_shared = earlier.any(|it| self.origin(it) == self.origin(&destination));
            let handling = match details.was_held {
                true => {
                    let reason = format!("it was held back for {} too", first.destination());
                    Handling::Hold { destination, reason }
                }
                false => Handling::Deliver { destination },
            };
            let arrival = Arrival {
                name,
                token: new_token()?,
                fingerprint: event.fingerprint.clone(),
                handling,
                details: EventDetails { also_to: Vec::new(), ..details.clone() },
                sent_key: is_shared.then(|| id.to_string()),
            };
            let (arrival, payload) = (ledger::Event::Arrive(arrival), payload_of(&event.posting));
            ledger.apply_within(STORE_TIMEOUT, id, arrival.into(), Some(payload)).await.map(drop)
        };
        // Copies that wait together share a commit, but a store needs memory for each large one.
        let at_once = if event.body().len() > SMALL_BODY { 1 } else { MAX_DESTINATIONS };
        let copies = stream::iter(0..details.also_to.len()).map(store);
        copies.buffer_unordered(at_once).try_collect().await
    }

    fn origin(&self, destination: &str) -> Option<&str> {
        self.0.iter().find(|it| it.destination == destination)?.origin.as_deref()
    }
}

/// Whether no attempt to deliver the event has begun, to any of its destinations.
pub(super) async fn is_unsent(ledger: &Ledger, first: &Record) -> Result<bool> {
    let details = first.details.event.as_deref().filter(|_| first.is_unsent());
    let Some(details) = details else { return Ok(first.is_unsent()) };
    for destination in &details.also_to {
        let copy = ledger.read(copy_name(first, destination)?.id()).await?;
        if !is_missing(details, &copy) && !copy.record.as_ref().is_some_and(Record::is_unsent) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether a copy has yet to be stored. That of an old event may have been delivered, and have expired.
fn is_missing(first: &EventDetails, copy: &Snapshot) -> bool {
    copy.state() == State::NotDone && copy.now < first.arrived_at() + KEEP_EVENTS
}

fn copy_name(first: &Record, destination: &str) -> Result<Name> {
    let caller = Caller::new(format!("to {destination}")).map_err(StoreError::rejected)?;
    Ok(Name { caller: Some(caller), ..first.name.clone() })
}
