//! Settings that have been checked and made ready for use.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;
use semel_core::{Scope, Source};

use super::caller::Callers;
use super::cors::Cors;
use super::counters::Counters;
use super::lookup::{AppKeys, Witness};
use super::page::Page;
use super::routes::Routes;
use super::suspect::confirm_selectors;
use super::{Route, Settings};
use crate::lookup::{Asker, check_placeholders};
use crate::recorder::{Recorder, require_storable};
use crate::sender::KEY_HEADER;
use crate::settings::{Checked, MIB, TIMEOUTS, WAITS, repeat_window, require, sound, within};
use crate::similar::Similar;
use crate::{FieldSelector, InvalidSettings, Lookup, Rule, Selector, UrlTemplate, Verdict};

const MAX_SIZE: usize = 512 * MIB;

pub(super) struct Plan {
    pub(super) settings: Settings,
    pub(super) routes: Routes<Arc<Policy>>,
    pub(super) callers: Callers,
    pub(super) cors: Cors,
    pub(super) page: Page,
}

/// All that applies to the requests of one route.
pub(super) struct Policy {
    pub(super) name: Arc<str>,
    pub(super) counters: Counters,
    pub(super) key: Vec<Selector>,
    pub(super) require_key: bool,
    pub(super) compare_unkeyed: bool,
    /// Those that name the route.
    pub(super) similar: Vec<Similar>,
    pub(super) ignore: Vec<Selector>,
    pub(super) include: Vec<Selector>,
    pub(super) recorder: Recorder,
    pub(super) report_to: Option<String>,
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

        check_rules(&settings.rules)?;
        crate::similar::check(&settings.similar)?;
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
        let cors = Cors::new(&settings.cors)?;
        Ok(Self { settings: settings.clone(), routes, callers, cors, page })
    }
}

impl Policy {
    fn new(route: &Route, settings: &Settings, callers: &Callers) -> Checked<Self> {
        let secret_headers = callers.secret_headers();
        let is_header = |selector: &Selector| matches!(selector.source(), Source::Header(_));

        let mut key = route.key.clone();
        // Naming another place for the key must not take away the protection that was there before.
        if !key.iter().any(|selector| *selector.source() == Source::Header(KEY_HEADER)) {
            key.extend(format!("header:{KEY_HEADER}").parse());
        }
        key.iter().try_for_each(|selector| require_storable("key", selector, &secret_headers))?;
        let only_included = "headers are left out already, unless `include` names them";
        require(!route.ignore.iter().any(is_header), "ignore", only_included)?;
        let only_headers = "takes headers only: the query and the body are included already";
        require(route.include.iter().all(is_header), "include", only_headers)?;

        check_rules(&route.rules)?;
        let report_to = route.report_to.as_deref().map(Scope::destination).transpose();
        report_to.map_err(|error| InvalidSettings::new("report_to", error))?;

        let timeout = within(TIMEOUTS, "timeout", route.timeout.unwrap_or(settings.timeout))?;
        let settle_after = route.settle_after.unwrap_or(settings.settle_after);
        let idempotent_for = route.idempotent_for.unwrap_or(settings.idempotent_for);
        let name: Arc<str> = route.label().into();
        let lookup = route.lookup.as_ref().map(|lookup| prepare(lookup, route, settings));

        let similar = rules_for(&name, route, &settings.similar)?;
        let in_form = confirm_selectors().into_iter().filter(|it| !is_header(it));

        Ok(Self {
            counters: Counters::new(name.clone()),
            name,
            ignore: route.ignore.iter().cloned().chain(in_form).collect(),
            key,
            require_key: route.require_key,
            compare_unkeyed: route.compare_unkeyed,
            similar,
            include: route.include.clone(),
            recorder: Recorder::new(&route.record, &secret_headers)?,
            report_to: route.report_to.clone(),
            idempotent_for: repeat_window(route.idempotent, idempotent_for, timeout)?,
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
    check_rules(&lookup.rules)?;
    let witness = match (&lookup.url, &lookup.once) {
        (Some(url), None) => {
            let asker = Asker::new(lookup, url, settings.ca_file.as_deref())?;
            check_url(url, route, settings)?;
            Witness::App(asker.into())
        }
        (None, Some(name)) => {
            require(lookup.headers.is_empty(), "once", "reads the ledger, and takes no headers")?;
            let scope = Scope::once(name).map_err(|error| InvalidSettings::new("once", error))?;
            Witness::Ledger(AppKeys::new(scope))
        }
        _ => return Err(InvalidSettings::new("url", "a lookup needs either url or once")),
    };
    Ok((lookup.clone(), witness))
}

fn rules_for(name: &str, route: &Route, all: &[Similar]) -> Checked<Vec<Similar>> {
    let rules: Vec<_> =
        all.iter().filter(|it| it.among.iter().any(|it| it == name)).cloned().collect();
    for field in rules.iter().flat_map(|rule| &rule.same) {
        let is_recorded = matches!(route.record.get(field), Some(FieldSelector::Request(_)));
        let fault = format!("[[similar]] compares {field}, so record it from the request");
        require(is_recorded, "record", fault)?;
    }
    let unused = format!("no [[similar]] names the route {name}");
    require(!route.compare_unkeyed || !rules.is_empty(), "compare_unkeyed", unused)?;
    let unneeded = "with require_key, no request lacks a key";
    require(!route.compare_unkeyed || !route.require_key, "compare_unkeyed", unneeded)?;
    Ok(rules)
}

fn check_rules(rules: &[Rule]) -> Checked {
    sound(rules)?;
    let is_for_messages =
        |rule: &Rule| matches!(rule.verdict(), Verdict::Accepted | Verdict::Pause);
    require(!rules.iter().any(is_for_messages), "rules", "accepted and pause are for destinations")
}

fn check_url(url: &UrlTemplate, route: &Route, settings: &Settings) -> Checked {
    let uses = |wanted: &str| url.placeholders().any(|name| name == wanted);
    check_placeholders(url, &route.record, false)?;
    let has_caller = settings.caller.is_some() && !route.anonymous;
    require(has_caller || !uses("caller"), "url", "this route's keys have no {caller}; use {id}")?;
    // A client chooses its key and its fields, so they could be another caller's.
    let its_own = settings.caller.is_none() || uses("caller") || uses("id");
    require(its_own, "url", "this could find another caller's order; add {caller}, or use {id}")
}
