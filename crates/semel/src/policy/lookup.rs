//! Asking a receiver what became of an attempt.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderMap, Uri};
use semel_core::ledger::Record;
use semel_core::time::duration;
use semel_core::{
    FieldSelector, HeaderTemplates, Invalid, Rule, UrlTemplate, Verdict, judge_lookup,
};
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};
use tower::BoxError;

use crate::http::client::{Network, Sender};
use crate::http::receive::{Received, Receiver};
use crate::policy::placeholders::{PlaceholderValues, check_placeholders};
use crate::policy::settings::{
    Checked, InvalidSettings, TIMEOUTS, check_rules, require, secret_headers, within,
};

/// How to learn what became of an attempt. Set either `url` or `once`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { url = "http://app/attempts/{id}" }"#)]
#[non_exhaustive]
pub struct Lookup {
    /// A URL to `GET`, which may use `{id}`, `{key}`, `{caller}` and recorded fields. A route's
    /// lookup may use only fields of the request. Its response settles something only through a
    /// rule or a `Semel-Outcome` header.
    pub url: Option<UrlTemplate>,
    /// The name under which the app claims each `Semel-Id`, with no caller, in its own transaction
    /// and in the ledger's database. Semel then reads the ledger, and asks nobody. Only a route can
    /// have this.
    pub once: Option<String>,
    /// The headers of each lookup, which may use the placeholders of `url`. A lookup gets neither a
    /// client's headers nor a destination's. At a destination's own origin it gets that
    /// destination's API key or access token, unless it sets the same header itself.
    #[serde(default, deserialize_with = "secret_headers")]
    pub headers: HeaderMap,
    /// Rules that turn the lookup's response into a verdict.
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// How long one lookup may take. Default: 5 s.
    #[serde(default = "Lookup::default_timeout", deserialize_with = "duration")]
    pub timeout: Duration,
    /// How long past `settle_after` to go on asking in the background. Default: 15 min.
    #[serde(default = "Lookup::default_give_up_after", deserialize_with = "duration")]
    pub give_up_after: Duration,
}

impl Lookup {
    /// A lookup by URL, with no headers and no rules.
    pub fn url(url: UrlTemplate) -> Self {
        Self::new(Some(url), None)
    }

    /// A lookup in the ledger itself.
    pub fn once(name: impl Into<String>) -> Self {
        Self::new(None, Some(name.into()))
    }

    fn new(url: Option<UrlTemplate>, once: Option<String>) -> Self {
        Self {
            url,
            once,
            headers: HeaderMap::new(),
            rules: Vec::new(),
            timeout: Self::default_timeout(),
            give_up_after: Self::default_give_up_after(),
        }
    }

    fn default_timeout() -> Duration {
        Duration::from_secs(5)
    }

    fn default_give_up_after() -> Duration {
        Duration::from_secs(15 * 60)
    }
}

/// A lookup by URL, checked and ready.
pub(crate) struct HttpLookup {
    lookup: Lookup,
    url: UrlTemplate,
    headers: HeaderTemplates,
    sender: Sender,
}

/// What one lookup found.
pub(crate) struct LookupResponse {
    pub(crate) verdict: Verdict,
    pub(crate) received: Received,
    /// What the lookup found, in words for the history.
    pub(crate) detail: String,
}

impl HttpLookup {
    pub(crate) fn new(lookup: &Lookup, url: &UrlTemplate, network: &Network<'_>) -> Checked<Self> {
        within(TIMEOUTS, "timeout", lookup.timeout)?;
        check_rules(&lookup.rules)?;
        let unnamed = "names no attempt, so every lookup would get one answer; add {id}";
        let (headers, sender) = (HeaderTemplates::new(&lookup.headers), sender_for(url, network)?);
        let asker = Self { lookup: lookup.clone(), url: url.clone(), headers, sender };
        require(asker.placeholders().any(|name| name != "caller"), "url", unnamed)?;
        Ok(asker)
    }

    pub(crate) fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.url.placeholders().chain(self.headers.placeholders())
    }

    pub(crate) fn check_placeholders(
        &self,
        record: &BTreeMap<String, FieldSelector>,
        after_response: bool,
    ) -> Checked {
        check_placeholders("url", self.url.placeholders(), record, after_response)?;
        check_placeholders("headers", self.headers.placeholders(), record, after_response)
    }

    fn request(&self, record: &Record) -> Result<(Uri, HeaderMap), Invalid> {
        let values = PlaceholderValues::of(record, record.sent_key());
        Ok((self.url.fill(|name| values.get(name))?, self.headers.fill(|name| values.get(name))?))
    }

    /// Whether the record has every value that a lookup needs.
    #[cfg(feature = "relay")]
    pub(crate) fn can_ask_about(&self, record: &Record) -> bool {
        self.request(record).is_ok()
    }

    /// Names a field that a lookup needs, and that is neither in the record nor among
    /// `of_response`.
    #[cfg(feature = "relay")]
    pub(crate) fn lacks(
        &self,
        record: &Record,
        of_response: &semel_core::ledger::Fields,
    ) -> Option<&str> {
        let is_known = |name: &&str| {
            super::placeholders::PLACEHOLDERS.contains(name)
                || [&record.request.fields, of_response].iter().any(|it| it.contains_key(*name))
        };
        self.placeholders().find(|name| !is_known(name))
    }

    /// Makes one lookup, with the headers in `credentials` besides its own.
    pub(crate) async fn ask(
        &self,
        record: &Record,
        credentials: HeaderMap,
        receiver: &Receiver,
    ) -> Result<LookupResponse, BoxError> {
        let Lookup { rules, timeout, .. } = &self.lookup;
        let until = Instant::now() + *timeout;
        let (url, mut headers) = self.request(record)?;
        headers.extend(credentials);
        let response = self.sender.get(url, headers);
        let response = timeout_at(until, response).await;
        let response = response.map_err(|_| format!("no answer within {timeout:?}"))??;
        let received = receiver.read(response, until).await;

        let verdict = judge_lookup(rules, received.status(), &received.content());
        let detail = match verdict {
            Verdict::Unknown => format!("the lookup {received}, which settles nothing"),
            verdict => format!("the lookup {received}, which means {}", verdict.as_str()),
        };
        Ok(LookupResponse { verdict, received, detail })
    }
}

pub(crate) fn sender_for(url: &UrlTemplate, network: &Network<'_>) -> Checked<Sender> {
    let sender = url.fill(|_| Some("any")).and_then(|origin| Sender::over(&origin, network));
    sender.map_err(|error| InvalidSettings::new("url", error))
}
