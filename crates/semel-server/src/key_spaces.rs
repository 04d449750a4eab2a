//! Refusing settings under which a retry would miss its key and run again, until a person confirms them.
//!
//! The ledger has a note of the settings that its keys were made under. A start and a reload both
//! compare theirs with it, and then replace it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use semel::Ledger;
use semel::gateway::KeySpace;
use semel::ledger::{Filter, Records};
use semel_core::Selector;
use semel_core::webhook::{Provider, Source};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::config::Config;

const GATEWAY_NOTE: &str = "keys/gateway";
const SOURCES_NOTE: &str = "keys/sources";
const DESTINATIONS_NOTE: &str = "keys/destinations";
const KEY_PLACES_NOTE: &str = "keys/places";

/// The settings of a node that decide which key a request, an event or a message has.
#[derive(PartialEq)]
pub(crate) struct KeySpaces {
    gateway: Option<KeySpace>,
    sources: Sources,
    /// Each pair is two sources that can take the same events, since they share a provider and a secret.
    twins: Vec<(String, String)>,
    destinations: Destinations,
    /// Each destination that is sent repeats has the header and the member that carry its keys.
    key_places: BTreeMap<String, String>,
    confirmation: Option<String>,
}

type Sources = BTreeMap<String, SourceKeys>;
/// Each destination has a digest of its receiver.
type Destinations = BTreeMap<String, String>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct SourceKeys {
    provider: Option<String>,
    id: Vec<String>,
    /// These settings decide the key of an event that has no id.
    digested: Option<Digested>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Digested {
    kind: Vec<String>,
    query: BTreeSet<String>,
}

impl SourceKeys {
    fn of(source: &Source) -> Self {
        let texts = |all: &[Selector]| all.iter().map(ToString::to_string).collect();
        let digested = Provider::new(source).is_ok_and(|it| it.may_lack_ids()).then(|| Digested {
            kind: texts(&source.kind),
            query: source.query.iter().cloned().collect(),
        });
        Self { provider: source.provider.clone(), id: texts(&source.id), digested }
    }

    /// Names the setting by which `new` would give a resend another key.
    fn moved_by(&self, new: &Self) -> Option<&'static str> {
        match self.digested.as_ref().zip(new.digested.as_ref()) {
            _ if self.id != new.id => Some("id"),
            Some((old, new)) if old.kind != new.kind => Some("type"),
            Some((old, new)) if old.query != new.query => Some("query"),
            _ => None,
        }
    }
}

impl KeySpaces {
    pub(crate) fn of(config: &Config) -> Self {
        let guarded = config.gateway.as_ref().filter(|it| !it.observe);
        let sources =
            config.relay.sources.iter().map(|(name, it)| (name.clone(), SourceKeys::of(it)));
        let destinations = config.relay.destinations.iter().filter_map(|(name, it)| {
            Some((name.clone(), hex::encode(&Sha256::digest(it.url.receiver()?)[..8])))
        });
        let repeated = config.relay.destinations.iter().filter(|(_, it)| it.idempotent);
        let key_places = repeated.map(|(name, it)| (name.clone(), it.key_place()));
        Self {
            key_places: key_places.collect(),
            gateway: guarded.map(|it| KeySpace::of(&it.guard)),
            sources: sources.collect(),
            twins: twins(&config.relay.sources),
            destinations: destinations.collect(),
            confirmation: config.confirm_key_change.clone(),
        }
    }

    /// Makes these the ledger's settings, unless that moves keys and is not confirmed.
    pub(crate) async fn adopt(&self, ledger: &Ledger) -> Result<()> {
        if self.gateway.is_none() && self.sources.is_empty() && self.destinations.is_empty() {
            return Ok(());
        }
        let old_gateway: Option<KeySpace> = read(ledger, GATEWAY_NOTE).await?;
        let old_sources: Sources = read(ledger, SOURCES_NOTE).await?.unwrap_or_default();
        let gateways = old_gateway.as_ref().zip(self.gateway.as_ref());
        let mut moved = gateways.map(|(old, new)| old.moved_by(new)).unwrap_or_default();
        let sources = merge_sources(&old_sources, &self.sources, &mut moved);
        for (known, new) in &self.twins {
            if old_sources.contains_key(known) && !old_sources.contains_key(new) {
                moved.insert(format!("the source {known}, whose events may now come to {new}"));
            }
        }
        let old_destinations = read(ledger, DESTINATIONS_NOTE).await?.unwrap_or_default();
        let destinations = merge_destinations(&old_destinations, &self.destinations, &mut moved);
        let old_places: BTreeMap<_, _> = read(ledger, KEY_PLACES_NOTE).await?.unwrap_or_default();
        let mut places = old_places.clone();
        for (name, place) in &self.key_places {
            if places.insert(name.clone(), place.clone()).is_some_and(|old| old != *place) {
                moved.insert(format!("`key_header` or `key_field` of the destination {name}"));
            }
        }

        if !moved.is_empty() && has_keys(ledger).await? {
            // The code fits this change alone, so one that is left in the file confirms no later one.
            let change = serde_json::to_vec(&(&moved, gateways, &self.sources))?;
            let (code, moved) =
                (hex::encode(&Sha256::digest(change)[..4]), Vec::from_iter(moved).join(", "));
            ensure!(
                self.confirmation.as_deref().map(str::trim) == Some(&code),
                "the ledger's keys were made under other settings: {moved}. After this change, a retry \
                 of an earlier request, event or message would run again. Undo it, or once no retries \
                 are outstanding, put `confirm_key_change = \"{code}\"` at the top of the settings file"
            );
            tracing::warn!(
                changed = moved,
                "as confirmed, earlier keys no longer stop their retries"
            );
        }
        if self.gateway.is_some() && self.gateway != old_gateway {
            ledger.set_node_note(GATEWAY_NOTE, Some(serde_json::to_string(&self.gateway)?)).await?;
        }
        if sources != old_sources {
            ledger.set_node_note(SOURCES_NOTE, Some(serde_json::to_string(&sources)?)).await?;
        }
        if destinations != old_destinations {
            let note = serde_json::to_string(&destinations)?;
            ledger.set_node_note(DESTINATIONS_NOTE, Some(note)).await?;
        }
        if places != old_places {
            ledger.set_node_note(KEY_PLACES_NOTE, Some(serde_json::to_string(&places)?)).await?;
        }
        Ok(())
    }
}

fn twins(sources: &BTreeMap<String, Source>) -> Vec<(String, String)> {
    let pairs = sources.iter().flat_map(|one| sources.iter().map(move |other| (one, other)));
    let twins = pairs.filter(|((name, one), (other_name, other))| {
        name != other_name
            && one.provider == other.provider
            && one.secret.iter().any(|it| other.secret.contains(it))
    });
    twins.map(|((one, _), (other, _))| (one.clone(), other.clone())).collect()
}

/// Gives all the destinations that the ledger is to remember, and adds those that may have been renamed to `moved`.
/// One that `new` lacks is kept, since it may be another node's.
fn merge_destinations(
    old: &Destinations,
    new: &Destinations,
    moved: &mut BTreeSet<String>,
) -> Destinations {
    for (name, receiver) in new.iter().filter(|(name, _)| !old.contains_key(*name)) {
        for (gone, _) in old.iter().filter(|(gone, it)| *it == receiver && !new.contains_key(*gone))
        {
            moved.insert(format!("the destination {gone}, which may now be named {name}"));
        }
    }
    old.clone().into_iter().chain(new.clone()).collect()
}

/// Gives all the sources that the ledger is to remember, and adds the changes that move keys to
/// `moved`. A source that `new` lacks is kept, since it may be another node's or come back renamed.
fn merge_sources(old: &Sources, new: &Sources, moved: &mut BTreeSet<String>) -> Sources {
    let mut merged = old.clone();
    for (name, keys) in new {
        match merged.insert(name.clone(), keys.clone()) {
            Some(before) => {
                moved
                    .extend(before.moved_by(keys).map(|it| format!("`{it}` of the source {name}")));
            }
            None => {
                let is_gone = |(name, it): &(&String, &SourceKeys)| {
                    it.provider == keys.provider && !new.contains_key(*name)
                };
                for (gone, _) in old.iter().filter(is_gone) {
                    moved.insert(format!("the source {gone}, which may now be named {name}"));
                    merged.remove(gone);
                }
            }
        }
    }
    merged
}

async fn read<T: DeserializeOwned>(ledger: &Ledger, note: &str) -> Result<Option<T>> {
    Ok(ledger.node_note(note).await?.and_then(|json| serde_json::from_str(&json).ok()))
}

async fn has_keys(ledger: &Ledger) -> Result<bool> {
    let newest = Records(ledger.clone()).list(Filter { limit: 1, ..Filter::default() }).await?;
    Ok(!newest.items.is_empty())
}
