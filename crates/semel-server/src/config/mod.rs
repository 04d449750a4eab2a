//! The settings of one run: flags, then `SEMEL_*` variables, then the file, then the defaults.

mod document;
mod values;

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use semel::Retention;
use semel::gateway::{CallerSource, Settings};
use semel::internal::Location;
use semel_core::time::duration;
use semel_core::{count, one_or_many};
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::document::Document;
pub(crate) use self::values::{Address, LogFormat, LogLevel, Network, Origin};
use crate::proxy::Upstream;

// Flags are taken as text and parsed below, because clap's errors repeat the value, and a URL may
// hold a password.

#[derive(clap::Args, Default)]
pub(crate) struct StoreFlags {
    /// The settings file
    #[arg(long, short, global = true, env = "SEMEL_CONFIG", value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// The ledger: an SQLite file or a postgres:// URL [default, except for `run`: semel.db]
    #[arg(
        long,
        global = true,
        env = "SEMEL_STORE",
        hide_env_values = true,
        value_name = "PATH|URL"
    )]
    pub(crate) store: Option<String>,
}

#[derive(clap::Args, Default)]
pub(crate) struct ServeFlags {
    /// The app, such as http://127.0.0.1:3000
    #[arg(long, env = "SEMEL_UPSTREAM", hide_env_values = true, value_name = "URL")]
    pub(crate) upstream: Option<String>,
    /// Where clients connect [default: 127.0.0.1:8080]
    #[arg(long, env = "SEMEL_LISTEN", value_name = "ADDR")]
    pub(crate) listen: Option<String>,
    /// Where health and metrics are served [default: 127.0.0.1:8081]
    #[arg(long, env = "SEMEL_ADMIN", value_name = "ADDR")]
    pub(crate) admin: Option<String>,
    #[command(flatten)]
    pub(crate) store: StoreFlags,
    /// error, warn, info or debug [default: info]
    #[arg(long, env = "SEMEL_LOG_LEVEL", value_name = "LEVEL")]
    pub(crate) log_level: Option<String>,
    /// json or text [default: text on a terminal, otherwise json]
    #[arg(long, env = "SEMEL_LOG_FORMAT", value_name = "FORMAT")]
    pub(crate) log_format: Option<String>,
}

pub(crate) struct Config {
    pub(crate) listen: Address,
    pub(crate) admin: Address,
    pub(crate) store: StoreConfig,
    pub(crate) drain: Duration,
    pub(crate) max_connections: u32,
    pub(crate) idle_timeout: Duration,
    pub(crate) log_level: LogLevel,
    pub(crate) log_format: Option<LogFormat>,
    pub(crate) upstream: Upstream,
    pub(crate) trusted_proxies: Vec<Network>,
    pub(crate) gateway: Settings,
}

pub(crate) struct StoreConfig {
    pub(crate) location: Location,
    pub(crate) retention: Retention,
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
    /// Read by itself. Named here so that an error lists it among the keys that exist.
    #[serde(rename = "gateway")]
    _gateway: IgnoredAny,
}

impl Default for Top {
    fn default() -> Self {
        Self {
            listen: Address::loopback(8080),
            admin: Address::loopback(8081),
            store: Location::Sqlite("semel.db".into()),
            keep_keys: Retention::default().keep_keys,
            keep_bodies: Retention::default().keep_bodies,
            // Kubernetes kills a pod 30 s after SIGTERM.
            drain: Duration::from_secs(25),
            max_connections: 4096,
            // Longer than the 60 s of most load balancers, which must be the side that closes.
            idle_timeout: Duration::from_secs(75),
            log_level: LogLevel::default(),
            log_format: None,
            _gateway: IgnoredAny,
        }
    }
}

/// The keys of `[gateway]` that belong to the proxy. The rest are the guard's [`Settings`].
#[derive(Deserialize, Default)]
#[serde(default)]
struct ProxyKeys {
    upstream: Option<Origin>,
    keep_host: Option<bool>,
    #[serde(deserialize_with = "one_or_many")]
    trusted_proxies: Vec<Network>,
}

const PROXY_KEYS: [&str; 3] = ["upstream", "keep_host", "trusted_proxies"];

fn flag<T: FromStr<Err: Display>>(name: &str, text: &Option<String>) -> Result<Option<T>> {
    text.as_deref().map(str::parse).transpose().map_err(|error| anyhow!("--{name}: {error}"))
}

impl StoreConfig {
    /// Reads nothing of `[gateway]`, so a person needs none of its secrets to look at the ledger.
    pub(crate) fn load(flags: &StoreFlags) -> Result<Self> {
        let document = Document::read(flags.config.as_deref())?;
        Self::new(flags, &document, &document.top(&["gateway"])?)
    }

    fn new(flags: &StoreFlags, document: &Document, top: &Top) -> Result<Self> {
        if top.keep_keys.is_zero() {
            return Err(
                document.fault("keep_keys", "must be above zero, or every repeat would run")
            );
        }
        let mut retention = Retention::default();
        (retention.keep_keys, retention.keep_bodies) = (top.keep_keys, top.keep_bodies);
        // Beside the file: starting from another folder must not begin an empty ledger.
        let in_file = top.store.clone().relative_to(document.folder());
        Ok(Self { location: flag("store", &flags.store)?.unwrap_or(in_file), retention })
    }
}

impl Config {
    pub(crate) fn load(flags: &ServeFlags) -> Result<Self> {
        let document = Document::read(flags.store.config.as_deref())?;
        let top: Top = document.top(&["gateway"])?;
        let (proxy, mut gateway): (ProxyKeys, Settings) = document.split("gateway", &PROXY_KEYS)?;

        let mut files = vec![&mut gateway.page, &mut gateway.ca_file];
        if let Some(CallerSource::Jwt(jwt)) = &mut gateway.caller {
            files.push(&mut jwt.public_key_file);
        }
        for file in files.into_iter().flatten() {
            *file = document.folder().join(&file);
        }
        let in_gateway =
            |key: &str, message: &str| document.fault(&format!("gateway.{key}"), message);
        gateway.check().map_err(|fault| in_gateway(fault.key(), fault.message()))?;
        if top.max_connections == 0 || top.idle_timeout.is_zero() {
            let key = if top.max_connections == 0 { "max_connections" } else { "idle_timeout" };
            return Err(document.fault(key, "must be above zero"));
        }

        let Some(origin) = flag("upstream", &flags.upstream)?.or(proxy.upstream) else {
            bail!("name your app with --upstream URL, or with `upstream` under [gateway]");
        };
        let store = StoreConfig::new(&flags.store, &document, &top)?;
        let listen: Address = flag("listen", &flags.listen)?.unwrap_or(top.listen);
        if origin.is_served_by(listen) {
            bail!("the upstream is {listen}, where Semel itself listens; choose another --listen");
        }
        let keep_host = proxy.keep_host.unwrap_or(true);
        let upstream = Upstream::new(origin, gateway.ca_file.as_deref(), keep_host)
            .map_err(|fault| in_gateway("ca_file", &fault.to_string()))?;

        Ok(Self {
            listen,
            admin: flag("admin", &flags.admin)?.unwrap_or(top.admin),
            store,
            drain: top.drain,
            max_connections: top.max_connections,
            idle_timeout: top.idle_timeout,
            log_level: flag("log-level", &flags.log_level)?.unwrap_or(top.log_level),
            log_format: flag("log-format", &flags.log_format)?.or(top.log_format),
            upstream,
            trusted_proxies: proxy.trusted_proxies,
            gateway,
        })
    }
}
