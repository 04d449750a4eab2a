//! Storing one source's verified events, each under the key that it belongs under.
//!
//! Every try is one guarded write, and `step.rs` decides from what it finds there whether to stop or
//! to try another key. Copies of an event try the same keys in the same order, so on any number of
//! nodes one copy is stored and the others meet it.

use std::sync::Arc;
use std::time::Duration;

use semel_core::ledger::{
    self, Arrival, EventDetails, Fields, KEEP_EVENTS, Record, SetRegister, State,
};
use semel_core::webhook::{Event, KnownKeyAction, Provider};
use semel_core::{Fingerprint, Id, Key, Name, Scope};

use super::fan_out::{FanOut, is_unsent};
use super::settler::Settler;
use super::step::{Collision, EventResult, STORE_TIMEOUT, Step, handling};
use crate::capacity::{Part, workspace};
use crate::ledger::Ledger;
use crate::ledger::MAX_PAYLOAD;
use crate::ledger::Result;
use crate::ledger::StoreError;
use crate::ledger::new_token;
use crate::relay::sources::{payload_of, posting_of};

/// This many characters of an event's type are kept with it.
const MAX_TYPE_LEN: usize = 255;

pub(super) struct Deduplicator {
    pub(super) scope: Scope,
    pub(super) provider: Arc<Provider>,
    pub(super) fan_out: FanOut,
    pub(super) settler: Option<Settler>,
    pub(super) keep_bodies: Option<Duration>,
}

/// What an event found under a key.
enum Slot {
    /// The key was free, and is now the event's.
    Filled(Box<Record>, EventResult),
    Taken(Box<Record>),
}

/// One event on its way to a key.
struct Placement<'a> {
    deduplicator: &'a Deduplicator,
    ledger: &'a Ledger,
    event: &'a Event,
    /// These words say how the event settled the message that it is about, once that has been tried.
    settled: Option<String>,
}

impl Deduplicator {
    /// Whether the event has a destination, or may settle a message.
    pub(super) fn has_use_for(&self, event: &Event) -> bool {
        self.settler.is_some() || self.has_destination_for(event)
    }

    fn has_destination_for(&self, event: &Event) -> bool {
        self.fan_out.destinations(event.kind()).next().is_some()
    }

    /// Stores an event for each of its destinations unless it is a repeat, and gives the id of the record
    /// that stands for it.
    pub(super) async fn store(&self, ledger: &Ledger, event: &Event) -> Result<(Id, EventResult)> {
        let (record, result) = match self.place(ledger, event).await? {
            Slot::Filled(record, result) => (record, result),
            Slot::Taken(record) => (record, EventResult::Repeat),
        };
        self.fan_out.complete(ledger, (&record, result != EventResult::Repeat), event).await?;
        Ok((record.name.id(), result))
    }

    async fn place(&self, ledger: &Ledger, event: &Event) -> Result<Slot> {
        let mut placement = Placement { deduplicator: self, ledger, event, settled: None };
        let first = self.name(event.key.clone()).id();
        if event.is_always_new() {
            // The source may have dropped equal events until now, and have left an event under the plain key.
            return match ledger.read(first).await.ok().and_then(|seen| seen.record) {
                Some(earlier) if is_unsent(ledger, &earlier).await? => {
                    Ok(Slot::Taken(earlier.into()))
                }
                _ => placement.join_or_follow(KnownKeyAction::Deliver).await,
            };
        }
        let known = match placement.try_key(&event.key, KnownKeyAction::Deliver).await? {
            Slot::Taken(known) => known,
            filled => return Ok(filled),
        };
        let fingerprint = match &known.request.fingerprint {
            None if event.has_id() => self.reread(ledger, first).await?,
            stored => stored.clone(),
        };
        let collision = Collision {
            treatment: fingerprint.map(|known| event.treatment_beside(&known)),
            has_id: event.has_id(),
            known_is_unsent: !event.has_id() && is_unsent(ledger, &known).await?,
            has_destination: self.has_destination_for(event),
        };
        match collision.next_step() {
            Step::Drop => Ok(Slot::Taken(known)),
            Step::UseOwnKey(treatment) => placement.try_key(&event.own_key(), treatment).await,
            Step::JoinOrFollow(treatment) => placement.join_or_follow(treatment).await,
        }
    }

    fn name(&self, key: Key) -> Name {
        Name { scope: self.scope.clone(), caller: None, key }
    }

    /// Computes the fingerprint of an event that was stored without one, if its payload is still kept.
    async fn reread(&self, ledger: &Ledger, id: Id) -> Result<Option<Fingerprint>> {
        let read = async {
            let _room = workspace(Part::Inbox, MAX_PAYLOAD).await;
            let Some(payload) = ledger.payload(id).await? else { return Ok(None) };
            let provider = self.provider.clone();
            let fingerprint = move || provider.fingerprint_of(&posting_of(payload));
            tokio::task::spawn_blocking(fingerprint).await.map_err(StoreError::unavailable)
        };
        tokio::time::timeout(STORE_TIMEOUT, read)
            .await
            .map_err(|_| StoreError::timed_out(STORE_TIMEOUT))?
    }
}

impl Placement<'_> {
    /// Merges an event that has no id with the latest equal event if that is still unsent, and
    /// otherwise stores it as the next.
    ///
    /// A register's token says which key is the latest. It is random, so no key ever comes twice, and
    /// an app that remembers keys for longer than the ledger does still sees each event as new.
    async fn join_or_follow(&mut self, treatment: KnownKeyAction) -> Result<Slot> {
        let series = self.deduplicator.name(self.event.key.clone()).id();
        let key = Key::new(series.to_string()).map_err(StoreError::rejected)?;
        let name = Name { scope: Scope::Register, caller: None, key };
        let mut seen = None;
        loop {
            let (token, orders) = (new_token()?, Fields::new());
            let register =
                SetRegister { name: name.clone(), token, seen, orders, keep: KEEP_EVENTS };
            let register = Arc::new(ledger::Event::SetRegister(register));
            let after =
                self.ledger.apply_within(STORE_TIMEOUT, name.id(), register, None).await?.after;
            let (is_kept, has_moved) = (after.state() != State::NotDone, seen.is_some());
            seen = after.record.filter(|_| is_kept).map(|register| register.attempt.token);
            let Some(latest) = seen else { continue };

            let key = self.event.key_with(latest);
            match self.try_key(&key, treatment).await? {
                // A key that the register has moved on to was made after this event came, so whatever
                // is under it was unsent while this event waited.
                Slot::Taken(known) if !has_moved && !is_unsent(self.ledger, &known).await? => {}
                slot => return Ok(slot),
            }
        }
    }

    async fn try_key(&mut self, key: &Key, treatment: KnownKeyAction) -> Result<Slot> {
        let Self { deduplicator, ledger, event, .. } = *self;
        let name = deduplicator.name(key.clone());
        let (id, token) = (name.id(), new_token()?);
        // The message is settled before the event is stored. After a crash in between, the resend
        // settles it again, which is harmless. A known event must not settle it again, since a person
        // may have decided otherwise meanwhile.
        if let Some(settler) = deduplicator.settler.as_ref().filter(|_| self.settled.is_none())
            && ledger.read(id).await?.state() == State::NotDone
        {
            let source = name.source().unwrap_or_default();
            self.settled = Some(settler.settle(ledger, source, event).await?);
        }
        let mut destinations = deduplicator.fan_out.destinations(event.kind());
        let (deliver_to, settled) = (destinations.next(), self.settled.as_deref());
        let handling = handling(deliver_to, treatment, settled, || self.reason_to_hold());
        let result = EventResult::of(&handling);
        let details = EventDetails {
            kind: event.kind().map(|kind| kind.chars().take(MAX_TYPE_LEN).collect()),
            also_to: destinations.map(str::to_owned).collect(),
            was_held: result == EventResult::Held,
            keep_bodies: deduplicator.keep_bodies,
            ..EventDetails::default()
        };
        let fingerprint = event.fingerprint.clone();
        let arrival = Arrival { name, token, fingerprint, handling, details, sent_key: None };
        let (arrival, payload) = (ledger::Event::Arrive(arrival), payload_of(&event.posting));
        let applied = ledger.apply_within(STORE_TIMEOUT, id, arrival.into(), Some(payload)).await?;
        match applied.after.record {
            Some(record) if record.attempt.token == token => {
                Ok(Slot::Filled(record.into(), result))
            }
            Some(record) => Ok(Slot::Taken(record.into())),
            None => Err(StoreError::damaged("the event is missing")),
        }
    }

    fn reason_to_hold(&self) -> String {
        let first = self.deduplicator.name(self.event.key.clone()).full_key();
        if !self.event.has_id() {
            return format!("it has no id, and the same bytes as the earlier event {first}");
        }
        let kind = self.event.kind().map(|kind| kind.escape_debug().to_string());
        let kind = kind.map(|kind| format!("; its own type is {kind:.100}")).unwrap_or_default();
        format!("it has the id of the earlier event {first}, but differs from that event{kind}")
    }
}
