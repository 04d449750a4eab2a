//! The relay's settings, as code or a file gives them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use http::{HeaderMap, Method};
use semel_core::time::duration;
use semel_core::{
    FieldSelector, Retry, Rule, Selector, SigningSecret, UrlTemplate, count, one_or_many,
};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::endpoint::{Endpoint, Target};
use super::limiter::Rate;
use crate::policy::lookup::Lookup;
use crate::policy::settings::{IDEMPOTENT_FOR, SETTLE_AFTER, TIMEOUT, secret_headers};
use crate::webhook::Source;

/// What a [`Relay`](super::Relay) delivers. Start from [`Settings::default`], or deserialize it from
/// `[destination.NAME]` and `[source.NAME]` tables like those in the `semel` command's file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The destinations, by the name that messages are handed over for.
    #[serde(rename = "destination")]
    pub destinations: BTreeMap<String, Destination>,
    /// The inbox's sources, by name. A relay needs a source's secret to sign its events anew.
    #[serde(rename = "source")]
    pub sources: BTreeMap<String, Source>,
}

/// A receiver of messages, and how to treat it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [destination.NAME]")]
#[non_exhaustive]
pub struct Destination {
    /// Where the destination's messages go.
    pub url: Endpoint,
    /// Whether the receiver drops repeats of a key, so that an unknown attempt may be sent again.
    pub idempotent: bool,
    /// How long an `idempotent` receiver remembers a key. Default: 23 h.
    #[serde(default = "idempotent_for", deserialize_with = "duration")]
    pub idempotent_for: Duration,
    /// How long an attempt may take before it is unknown. Default: 30 s.
    #[serde(default = "timeout", deserialize_with = "duration")]
    pub timeout: Duration,
    /// How long past `timeout` the receiver could still be working. Default: 90 s.
    #[serde(default = "settle_after", deserialize_with = "duration")]
    pub settle_after: Duration,
    /// How often a message is tried, and how far apart.
    #[serde(default)]
    pub retry: Retry,
    /// Rules that turn the receiver's response into a verdict. The first match wins.
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// Values of the payload or the response to keep with the key, by name.
    #[serde(default)]
    pub record: BTreeMap<String, FieldSelector>,
    /// Messages that have one value here go one at a time, in order, unless they name a group themselves.
    pub order_by: Option<Selector>,
    /// How to ask what became of an unknown attempt, or of a remote job.
    pub lookup: Option<Lookup>,
    /// How long a remote job may take before it is unknown. Default: 1 h.
    #[serde(default = "job_timeout", deserialize_with = "duration")]
    pub job_timeout: Duration,
    /// The destination that is told of each outcome.
    pub report_to: Option<String>,
    /// How many attempts and lookups this relay may have under way at once. Default: 16.
    #[serde(default = "concurrency", deserialize_with = "count")]
    pub concurrency: u32,
    /// How many attempts and lookups this relay may start in a length of time. Default: no limit.
    pub rate: Option<Rate>,
    /// PEM certificates to trust for TLS, besides the system's.
    pub ca_file: Option<PathBuf>,
    /// The method of an HTTP request: `POST`, which is the default, `PUT`, `PATCH` or `DELETE`.
    #[serde(default, deserialize_with = "method")]
    pub method: Option<Method>,
    /// HTTP headers that are sent with each attempt, and never stored. A value may use the
    /// placeholders of the URL.
    #[serde(default, deserialize_with = "secret_headers")]
    pub headers: HeaderMap,
    /// The secrets that sign an HTTP request. Each adds a Standard Webhooks signature to every
    /// attempt.
    #[serde(default, deserialize_with = "one_or_many")]
    pub secret: Vec<SigningSecret>,
    /// The sender of a mail that names none.
    pub from: Option<String>,
    /// The recipients of mailed reports, and of a mail that names none.
    #[serde(default, deserialize_with = "one_or_many")]
    pub to: Vec<String>,
    /// Whether an `smtp://` server must offer STARTTLS (`true`), or is never asked for it
    /// (`false`). By default STARTTLS is required, except of a server on loopback that does not
    /// offer it.
    pub starttls: Option<bool>,
}

impl Destination {
    /// A destination with the default settings. There is no default for
    /// [`idempotent`](Self::idempotent), since a wrong `true` repeats effects.
    pub fn new(url: Endpoint, idempotent: bool) -> Self {
        Self {
            url,
            idempotent,
            idempotent_for: idempotent_for(),
            timeout: timeout(),
            settle_after: settle_after(),
            retry: Retry::default(),
            rules: Vec::new(),
            record: BTreeMap::new(),
            order_by: None,
            lookup: None,
            job_timeout: job_timeout(),
            report_to: None,
            concurrency: concurrency(),
            rate: None,
            ca_file: None,
            method: None,
            headers: HeaderMap::new(),
            secret: Vec::new(),
            from: None,
            to: Vec::new(),
            starttls: None,
        }
    }

    /// The destination's URL, if its transport is HTTP.
    pub(super) fn http_url(&self) -> Option<&UrlTemplate> {
        match &self.url.0 {
            Target::Http(url) => Some(url),
            #[cfg(feature = "smtp")]
            Target::Smtp(_) => None,
        }
    }

    /// Whether reports can go to this destination. A report names no sender and no recipient, so
    /// mail needs `from` and `to`.
    #[doc(hidden)]
    pub fn can_take_reports(&self) -> bool {
        self.http_url().is_some() || (self.from.is_some() && !self.to.is_empty())
    }
}

fn idempotent_for() -> Duration {
    IDEMPOTENT_FOR
}

fn timeout() -> Duration {
    TIMEOUT
}

fn settle_after() -> Duration {
    SETTLE_AFTER
}

fn job_timeout() -> Duration {
    Duration::from_secs(60 * 60)
}

fn concurrency() -> u32 {
    16
}

fn method<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Method>, D::Error> {
    let name = String::deserialize(deserializer)?.trim().to_ascii_uppercase();
    name.parse().map(Some).map_err(D::Error::custom)
}
