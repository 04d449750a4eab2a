//! Settings that have been checked and made ready for use.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;
use semel_core::{Scope, Source};

use super::caller::Callers;
use super::lookup::Witness;
use super::page::Page;
use super::routes::Routes;
use super::{KEY_HEADER, Lookup, Route, Settings};
use crate::sender::Sender;
use crate::{FieldSelector, Rule, Selector, UrlTemplate};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Also catches `"10M"`, which is ten months, written for ten minutes.
const WAITS: RangeInclusive<Duration> = Duration::ZERO..=DAY;
const TIMEOUTS: RangeInclusive<Duration> = Duration::from_millis(1)..=DAY;
const MAX_SIZE: usize = 512 * 1024 * 1024;
const MAX_FIELDS: usize = 32;
/// What a lookup's URL may use besides recorded fields.
const PLACEHOLDERS: [&str; 3] = ["id", "key", "caller"];

/// A setting that cannot work.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{key}: {message}")]
pub struct InvalidSettings {
    key: String,
    message: String,
}

impl InvalidSettings {
    pub(super) fn new(key: impl Into<String>, message: impl Display) -> Self {
        Self { key: key.into(), message: message.to_string() }
    }

    /// The path to the setting, as a file spells it: `route[0].lookup.url`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// What is wrong with it.
    pub fn message(&self) -> &str {
        &self.message
    }

    fn inside(self, parent: &str) -> Self {
        Self { key: format!("{parent}.{}", self.key), ..self }
    }
}

type Checked<T = ()> = Result<T, InvalidSettings>;

fn require(holds: bool, key: &str, message: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(InvalidSettings::new(key, message)) }
}

fn within(range: RangeInclusive<Duration>, key: &str, duration: Duration) -> Checked<Duration> {
    let least = if range.start().is_zero() { "" } else { "above zero and " };
    require(range.contains(&duration), key, format!("must be {least}at most 24h"))
        .map(|()| duration)
}

pub(super) struct Plan {
    pub(super) settings: Settings,
    pub(super) routes: Routes<Arc<Policy>>,
    pub(super) callers: Callers,
    pub(super) page: Page,
}

/// All that applies to the requests of one route.
pub(super) struct Policy {
    pub(super) name: Arc<str>,
    /// Registered from the start, so that "none" shows as zero.
    pub(super) unkeyed_writes: metrics::Counter,
    pub(super) key: Vec<Selector>,
    pub(super) require_key: bool,
    /// Includes `key`: a retry may carry its key in another place, or quoted.
    pub(super) ignore: Vec<Selector>,
    pub(super) include: Vec<Selector>,
    pub(super) request_fields: Vec<(String, Selector)>,
    pub(super) answer_fields: Vec<(String, Selector)>,
    pub(super) idempotent_for: Option<Duration>,
    pub(super) lookup: Option<(Lookup, Witness)>,
    pub(super) rules: Vec<Rule>,
    pub(super) anonymous: bool,
    /// Headers of an answer that only its first receiver gets.
    pub(super) unstored_headers: Vec<HeaderName>,
    pub(super) wait: Duration,
    pub(super) timeout: Duration,
    pub(super) settle_after: Duration,
}

impl Settings {
    /// Finds what [`Guard::new`](super::Guard::new) would refuse, without a ledger.
    pub fn check(&self) -> Result<(), InvalidSettings> {
        Plan::new(self).map(drop)
    }
}

impl Plan {
    pub(super) fn new(settings: &Settings) -> Checked<Self> {
        within(TIMEOUTS, "body_timeout", settings.body_timeout)?;
        require(settings.max_in_flight > 0, "max_in_flight", "must be at least 1")?;
        for (key, size) in [("max_body", settings.max_body), ("max_answer", settings.max_answer)] {
            require(size <= MAX_SIZE, key, "must be at most 512 MiB")?;
            require(size <= settings.max_buffered, key, "must not be more than max_buffered")?;
        }

        let callers = Callers::new(settings)?;
        let fallback = Route { name: Some("default".into()), ..Route::default() };
        let mut routes = Routes::new(Arc::new(Policy::new(&fallback, settings, &callers)?));
        for (index, route) in settings.routes.iter().enumerate() {
            let added = Policy::new(route, settings, &callers).and_then(|policy| {
                let added = routes.add(&route.pattern, Arc::new(policy));
                added.map_err(|message| InvalidSettings::new("match", message))
            });
            added.map_err(|error| error.inside(&format!("route[{index}]")))?;
        }
        let page = Page::new(settings.page.as_deref());
        let page = page.map_err(|error| InvalidSettings::new("page", error))?;
        Ok(Self { settings: settings.clone(), routes, callers, page })
    }
}

impl Policy {
    fn new(route: &Route, settings: &Settings, callers: &Callers) -> Checked<Self> {
        let secret_headers = callers.secret_headers();
        let is_header = |selector: &Selector| matches!(selector.source(), Source::Header(_));
        let storable = |key: &str, selector: &Selector| {
            let secret =
                matches!(selector.source(), Source::Header(it) if secret_headers.contains(it));
            require(!secret, key, format!("{selector} is a credential, and is never stored"))
        };

        let mut key = route.key.clone();
        // Naming another place for the key must not take away the protection that was there before.
        if !key.iter().any(|selector| *selector.source() == Source::Header(KEY_HEADER)) {
            key.extend(format!("header:{KEY_HEADER}").parse());
        }
        key.iter().try_for_each(|selector| storable("key", selector))?;
        let only_included = "headers are left out already, unless `include` names them";
        require(!route.ignore.iter().any(is_header), "ignore", only_included)?;
        let only_headers = "takes headers only: the query and the body are included already";
        require(route.include.iter().all(is_header), "include", only_headers)?;

        require(
            route.record.len() <= MAX_FIELDS,
            "record",
            format!("at most {MAX_FIELDS} fields"),
        )?;
        let (mut request_fields, mut answer_fields) = (Vec::new(), Vec::new());
        for (name, field) in &route.record {
            let (list, selector) = match field {
                FieldSelector::Request(selector) => (&mut request_fields, selector),
                FieldSelector::Answer(selector) => (&mut answer_fields, selector),
                _ => continue,
            };
            storable("record", selector)?;
            list.push((name.clone(), selector.clone()));
        }

        let timeout = within(TIMEOUTS, "timeout", route.timeout.unwrap_or(settings.timeout))?;
        let settle_after = route.settle_after.unwrap_or(settings.settle_after);
        let idempotent_for = route.idempotent_for.unwrap_or(settings.idempotent_for);
        let in_time = !route.idempotent || idempotent_for > timeout;
        require(
            in_time,
            "idempotent_for",
            "must be longer than timeout, or no retry could be sent",
        )?;
        let name: Arc<str> = route.name.as_deref().unwrap_or(route.pattern.trim()).into();
        let lookup = route.lookup.as_ref().map(|lookup| prepare(lookup, route, settings));

        Ok(Self {
            unkeyed_writes: metrics::counter!("semel_gateway_unkeyed_writes_total", "route" => name.clone()),
            name,
            ignore: [route.ignore.as_slice(), &key].concat(),
            key,
            require_key: route.require_key,
            include: route.include.clone(),
            request_fields,
            answer_fields,
            idempotent_for: route.idempotent.then_some(idempotent_for),
            lookup: lookup.transpose().map_err(|error| error.inside("lookup"))?,
            rules: [route.rules.as_slice(), &settings.rules].concat(),
            anonymous: route.anonymous,
            unstored_headers: if route.replay_cookies { Vec::new() } else { secret_headers },
            wait: within(WAITS, "wait", route.wait.unwrap_or(settings.wait))?,
            timeout,
            settle_after: within(WAITS, "settle_after", settle_after)?,
        })
    }
}

fn prepare(lookup: &Lookup, route: &Route, settings: &Settings) -> Checked<(Lookup, Witness)> {
    within(TIMEOUTS, "timeout", lookup.timeout)?;
    let witness = match (&lookup.url, &lookup.once) {
        (Some(url), None) => Witness::App(url.clone(), sender_for(url, route, settings)?),
        (None, Some(name)) => {
            require(lookup.headers.is_empty(), "once", "reads the ledger, and takes no headers")?;
            Witness::Ledger(Scope::once(name).map_err(|error| InvalidSettings::new("once", error))?)
        }
        _ => return Err(InvalidSettings::new("url", "a lookup needs either url or once")),
    };
    Ok((lookup.clone(), witness))
}

fn sender_for(url: &UrlTemplate, route: &Route, settings: &Settings) -> Checked<Sender> {
    let uses = |wanted: &str| url.placeholders().any(|name| name == wanted);
    for name in url.placeholders() {
        let fault = match (PLACEHOLDERS.contains(&name), route.record.get(name)) {
            (true, None) | (false, Some(FieldSelector::Request(_))) => continue,
            (true, Some(_)) => "is Semel's own and also a recorded field; rename the field",
            (false, Some(_)) => "is recorded from the answer, which an unknown attempt lacks",
            (false, None) => "is not {id}, {key}, {caller} or a field in this route's `record`",
        };
        return Err(InvalidSettings::new("url", format!("{{{name}}} {fault}")));
    }
    let unnamed = "names no attempt, so every lookup would get one answer; add {id}";
    require(url.placeholders().any(|name| name != "caller"), "url", unnamed)?;
    let has_caller = settings.caller.is_some() && !route.anonymous;
    require(has_caller || !uses("caller"), "url", "this route's keys have no {caller}; use {id}")?;
    // A client chooses its key and its fields, so they could be another caller's.
    let its_own = settings.caller.is_none() || uses("caller") || uses("id");
    require(its_own, "url", "this could find another caller's order; add {caller}, or use {id}")?;

    let origin = url.fill(|_| Some("any"));
    let sender = origin.and_then(|url| Sender::new(&url, settings.ca_file.as_deref()));
    sender.map_err(|error| InvalidSettings::new("url", error))
}
