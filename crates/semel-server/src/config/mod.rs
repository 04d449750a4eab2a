//! The settings of one run: flags, then `SEMEL_*` variables, then the file, then the defaults.

mod admin;
mod destinations;
mod document;
mod flags;
mod gateway;
mod similar;
mod source;
mod values;

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::tz::TimeZone;
use semel::internal::Location;
use semel::similar::Similar;
use semel::{Options, relay};
use semel_core::count;
use semel_core::time::{duration, some_duration};
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::admin::ConsoleKeys;
use self::document::Document;
use self::flags::flag;
pub(crate) use self::flags::{ServeFlags, StoreFlags};
pub(crate) use self::gateway::GatewayConfig;
pub(crate) use self::similar::is_route;
pub(crate) use self::source::SourceConfig;
pub(crate) use self::values::{Address, LogFormat, LogLevel, Network, Origin};
use crate::admin::Tokens;

pub(crate) struct Config {
    pub(crate) listen: Address,
    pub(crate) admin: Address,
    pub(crate) store: StoreConfig,
    pub(crate) drain: Duration,
    pub(crate) max_connections: u32,
    pub(crate) idle_timeout: Duration,
    pub(crate) log_level: LogLevel,
    pub(crate) log_format: Option<LogFormat>,
    pub(crate) gateway: Option<GatewayConfig>,
    pub(crate) relay: relay::Settings,
    pub(crate) similar: Vec<Similar>,
    pub(crate) tokens: Tokens,
    pub(crate) zone: TimeZone,
}

pub(crate) struct StoreConfig {
    pub(crate) location: Location,
    pub(crate) options: Options,
}

/// The keys at the top of the file.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Top {
    listen: Address,
    admin: Address,
    store: Location,
    #[serde(deserialize_with = "duration")]
    keep_keys: Duration,
    #[serde(deserialize_with = "duration")]
    keep_bodies: Duration,
    #[serde(deserialize_with = "duration")]
    drain: Duration,
    #[serde(deserialize_with = "count")]
    max_connections: u32,
    #[serde(deserialize_with = "duration")]
    idle_timeout: Duration,
    log_level: LogLevel,
    log_format: Option<LogFormat>,
    cases: CaseKeys,
    console: ConsoleKeys,
    similar: Vec<Similar>,
    /// These are read by themselves. Named here so that an error lists them among the keys that exist.
    #[serde(rename = "gateway")]
    _gateway: IgnoredAny,
    #[serde(rename = "destination")]
    _destinations: IgnoredAny,
    #[serde(rename = "source")]
    _sources: IgnoredAny,
    #[serde(rename = "token")]
    _tokens: IgnoredAny,
}

/// The tables that hold secrets, which only `serve` and `check` read.
const PARTS: [&str; 4] = ["gateway", "destination", "source", "token"];

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, expecting = "a table, [cases]")]
struct CaseKeys {
    report_to: Option<String>,
    decisions_to: Option<String>,
    #[serde(deserialize_with = "some_duration")]
    group_for: Option<Duration>,
}

impl CaseKeys {
    /// Each key that names a destination.
    fn named(&self) -> [(String, &Option<String>); 2] {
        [
            ("cases.report_to".into(), &self.report_to),
            ("cases.decisions_to".into(), &self.decisions_to),
        ]
    }
}

impl Default for Top {
    fn default() -> Self {
        Self {
            listen: Address::loopback(8080),
            admin: Address::loopback(8081),
            store: Location::Sqlite("semel.db".into()),
            keep_keys: Options::default().keep_keys,
            keep_bodies: Options::default().keep_bodies,
            // Kubernetes kills a pod 30 s after SIGTERM.
            drain: Duration::from_secs(25),
            max_connections: 4096,
            // Longer than the 60 s of most load balancers, which must be the side that closes.
            idle_timeout: Duration::from_secs(75),
            log_level: LogLevel::default(),
            log_format: None,
            cases: CaseKeys::default(),
            console: ConsoleKeys::default(),
            similar: Vec::new(),
            _gateway: IgnoredAny,
            _destinations: IgnoredAny,
            _sources: IgnoredAny,
            _tokens: IgnoredAny,
        }
    }
}

impl StoreConfig {
    /// Reads none of [`PARTS`], so a person needs none of their secrets to look at the ledger.
    pub(crate) fn load(flags: &StoreFlags) -> Result<Self> {
        let document = Document::read(flags.config.as_deref())?;
        Self::new(flags, &document, &document.top(&PARTS)?)
    }

    fn new(flags: &StoreFlags, document: &Document, top: &Top) -> Result<Self> {
        let mut options = Options::default();
        (options.keep_keys, options.keep_bodies) = (top.keep_keys, top.keep_bodies);
        options.report_cases_to.clone_from(&top.cases.report_to);
        options.report_decisions_to.clone_from(&top.cases.decisions_to);
        options.group_cases_for = top.cases.group_for.unwrap_or(options.group_cases_for);
        options.check().map_err(|it| document.fault(it.key(), it.message()))?;
        options.console_url =
            top.console.url.as_ref().map(|url| url.0.to_string().trim_end_matches('/').into());
        // Beside the file: starting from another folder must not begin an empty ledger.
        let in_file = top.store.clone().relative_to(document.folder());
        Ok(Self { location: flag("store", &flags.store)?.unwrap_or(in_file), options })
    }
}

impl Config {
    pub(crate) fn load(flags: &ServeFlags) -> Result<Self> {
        let document = Document::read(flags.store.config.as_deref())?;
        let top: Top = document.top(&PARTS)?;
        let listen: Address = flag("listen", &flags.listen)?.unwrap_or(top.listen);
        semel::similar::check(&top.similar).map_err(|it| document.fault(it.key(), it.message()))?;
        let upstream = flag("upstream", &flags.upstream)?;
        let gateway = GatewayConfig::read(&document, upstream, listen, &top.similar)?;
        similar::check_names(&document, &top.similar, gateway.as_ref())?;
        let relay = destinations::read(&document, gateway.as_ref(), &top.cases)?;
        if top.max_connections == 0 || top.idle_timeout.is_zero() {
            let key = if top.max_connections == 0 { "max_connections" } else { "idle_timeout" };
            return Err(document.fault(key, "must be above zero"));
        }

        let store = StoreConfig::new(&flags.store, &document, &top)?;
        if gateway.is_none()
            && ((relay.destinations.is_empty() && top.similar.is_empty())
                || document.has("gateway"))
        {
            bail!(
                "name your app with --upstream URL, or with `upstream` under [gateway]; to run the \
                 relay and the inbox alone, give --config a file with a [destination.NAME] and no [gateway]"
            );
        }
        Ok(Self {
            listen,
            admin: flag("admin", &flags.admin)?.unwrap_or(top.admin),
            store,
            drain: top.drain,
            max_connections: top.max_connections,
            idle_timeout: top.idle_timeout,
            log_level: flag("log-level", &flags.log_level)?.unwrap_or(top.log_level),
            log_format: flag("log-format", &flags.log_format)?.or(top.log_format),
            gateway,
            relay,
            similar: top.similar,
            tokens: admin::tokens(&document)?,
            zone: top.console.zone(&document)?,
        })
    }
}
