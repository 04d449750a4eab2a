//! The relay's side of the inbox: how an event waits as a payload, and is signed anew as it leaves.

use std::collections::HashMap;
use std::time::SystemTime;

use http::{HeaderName, HeaderValue};
use semel_core::webhook::{Provider, WebhookRequest};
use semel_core::{Invalid, InvalidSettings, Scope};

use super::settings::Settings;
use crate::http::client::SOURCE_HEADER;
use crate::ledger::StoredBody;
use crate::policy::settings::{Checked, require};
use crate::webhook::Source;

/// The header in which a stored payload keeps a query that the provider signs. It is never sent.
const QUERY_HEADER: HeaderName = HeaderName::from_static("semel-query");

/// Each source's provider, by the source's name.
pub(super) struct EventSigners(HashMap<String, Provider>);

impl EventSigners {
    pub(super) fn new(settings: &Settings) -> Checked<Self> {
        let provider = |(name, source): (&String, &Source)| {
            let key = format!("source.{name}");
            Scope::source(name).map_err(|rule| InvalidSettings::new(&key, rule))?;
            let provider =
                Provider::new(source).and_then(|it| check(source, &it, settings).map(|()| it));
            Ok((name.clone(), provider.map_err(|wrong| wrong.inside(&key))?))
        };
        settings.sources.iter().map(provider).collect::<Checked<_>>().map(Self)
    }

    /// Signs a stored event as its provider would. Gives `None` if the settings have no such
    /// source.
    pub(super) fn sign(
        &self,
        source: &str,
        payload: StoredBody,
    ) -> Option<Result<WebhookRequest, Invalid>> {
        let (provider, mut posting) = (self.0.get(source)?, posting_of(payload));
        posting.headers.insert(SOURCE_HEADER, source.parse().ok()?);
        Some(provider.sign(&mut posting, SystemTime::now().into()).map(|()| posting))
    }
}

pub(crate) fn payload_of(WebhookRequest { query, headers, body }: &WebhookRequest) -> StoredBody {
    let query = HeaderValue::from_bytes(query.as_bytes()).ok().filter(|it| !it.is_empty());
    let name = QUERY_HEADER;
    StoredBody::new(headers.iter().chain(query.iter().map(|query| (&name, query))), body.clone())
}

pub(crate) fn posting_of(payload: StoredBody) -> WebhookRequest {
    let mut headers = payload.header_map();
    let query = headers.remove(QUERY_HEADER);
    let query = query.map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
    WebhookRequest { query: query.unwrap_or_default(), headers, body: payload.body }
}

/// Gives the scheme, host and port that a destination calls.
pub(crate) fn origin_of(destination: &str, settings: &Settings) -> Option<String> {
    settings.destinations.get(destination)?.http_url()?.origin()
}

fn check(source: &Source, provider: &Provider, settings: &Settings) -> Checked {
    let destination = |key: &str, name: &str| {
        let missing = || InvalidSettings::new(key, format!("there is no [destination.{name}]"));
        settings.destinations.get(name).ok_or_else(missing)
    };
    let has_use = !source.subscriptions().is_empty() || source.settles.is_some();
    require(has_use, "deliver_to", "is needed: name the destination that gets its events")?;
    for name in source.subscriptions().iter().map(|it| &it.to) {
        let receiver = destination("deliver_to", name)?;
        let is_http = receiver.http_url().is_some();
        require(is_http, "deliver_to", format!("{name} takes mail, and an event is none"))?;
        let changed = format!("{name} has `encode` or `key_field`, and an event goes as it came");
        require(receiver.takes_events(), "deliver_to", changed)?;
        provider.require_repeats()?;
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
