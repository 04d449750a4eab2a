//! The relay's side of the inbox: how an event waits as a payload, and is signed anew as it leaves.

use std::collections::HashMap;
use std::time::SystemTime;

use http::{HeaderName, HeaderValue};
use semel_core::Scope;
use semel_core::webhook::{Posting, Provider};

use super::Settings;
use super::settings::Place;
use crate::sender::SOURCE_HEADER;
use crate::settings::{Checked, require};
use crate::store::Payload;
use crate::{Invalid, InvalidSettings};

/// In a stored payload only. It holds a query that the provider signs.
const QUERY_HEADER: HeaderName = HeaderName::from_static("semel-query");

pub(super) struct Sources(HashMap<String, Provider>);

impl Sources {
    pub(super) fn new(settings: &Settings) -> Checked<Self> {
        let provider = |(name, source): (&String, &crate::webhook::Source)| {
            let key = format!("source.{name}");
            Scope::source(name).map_err(|rule| InvalidSettings::new(&key, rule))?;
            let provider =
                Provider::new(source).and_then(|it| check(source, settings).map(|()| it));
            Ok((name.clone(), provider.map_err(|wrong| wrong.inside(&key))?))
        };
        settings.sources.iter().map(provider).collect::<Checked<_>>().map(Self)
    }

    /// `None` if these settings have no such source.
    pub(super) fn sign(&self, source: &str, payload: Payload) -> Option<Result<Posting, Invalid>> {
        let (provider, mut headers) = (self.0.get(source)?, payload.header_map());
        let query = headers.remove(QUERY_HEADER);
        let query = query.map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
        headers.insert(SOURCE_HEADER, source.parse().ok()?);
        let mut posting = Posting { query: query.unwrap_or_default(), headers, body: payload.body };
        Some(provider.sign(&mut posting, SystemTime::now().into()).map(|()| posting))
    }
}

pub(crate) fn payload_of(Posting { query, headers, body }: &Posting) -> Payload {
    let query = HeaderValue::from_bytes(query.as_bytes()).ok().filter(|it| !it.is_empty());
    let name = QUERY_HEADER;
    Payload::new(headers.iter().chain(query.iter().map(|query| (&name, query))), body.clone())
}

fn check(source: &crate::webhook::Source, settings: &Settings) -> Checked {
    let destination = |key: &str, name: &str| {
        let missing = || InvalidSettings::new(key, format!("there is no [destination.{name}]"));
        settings.destinations.get(name).ok_or_else(missing)
    };
    let has_use = source.deliver_to.is_some() || source.settles.is_some();
    require(has_use, "deliver_to", "is needed: name the destination that gets its events")?;
    if let Some(name) = &source.deliver_to {
        let is_http = matches!(destination("deliver_to", name)?.url.0, Place::Http(_));
        require(is_http, "deliver_to", format!("{name} takes mail, and an event is none"))?;
    }
    if let Some(settles) = &source.settles {
        let (key, name) = ("settles.destination", &settles.destination);
        let has_rules =
            destination(key, name)?.lookup.as_ref().is_some_and(|it| !it.rules.is_empty());
        require(
            has_rules,
            key,
            format!("{name} needs a lookup with rules, to judge the events by"),
        )?;
    }
    Ok(())
}
