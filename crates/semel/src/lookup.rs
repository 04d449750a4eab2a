//! Asking a receiver what became of an attempt.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use http::{HeaderMap, Uri};
use semel_core::ledger::{Fields, Record};
use semel_core::time::duration;
use semel_core::{Invalid, judge_lookup};
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};
use tower::BoxError;

use crate::receive::{Received, Receiver};
use crate::sender::Sender;
use crate::settings::{Checked, InvalidSettings, TIMEOUTS, require, secret_headers, sound, within};
use crate::{FieldSelector, Rule, UrlTemplate, Verdict};

/// What a URL may use besides recorded fields.
const PLACEHOLDERS: [&str; 3] = ["id", "key", "caller"];

/// How to learn what became of an attempt. Set either `url` or `once`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { url = "http://app/attempts/{id}" }"#)]
#[non_exhaustive]
pub struct Lookup {
    /// A URL to `GET`, which may use `{id}`, `{key}`, `{caller}` and recorded fields: for a route,
    /// those of the request. Only a rule, or a `Semel-Outcome` header on its answer, settles anything.
    pub url: Option<UrlTemplate>,
    /// For a route: the name under which the app claims each `Semel-Id`, with no caller, in its own transaction and
    /// in the ledger's database. Semel then reads the ledger, and asks nobody.
    pub once: Option<String>,
    /// Sent with each lookup. No other headers are: neither a client's nor a destination's.
    #[serde(default, deserialize_with = "secret_headers")]
    pub headers: HeaderMap,
    /// Rules that turn the lookup's answer into a verdict.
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
pub(crate) struct Asker {
    lookup: Lookup,
    url: UrlTemplate,
    sender: Sender,
}

pub(crate) struct Heard {
    pub(crate) verdict: Verdict,
    pub(crate) received: Received,
    /// For the history.
    pub(crate) detail: String,
}

impl Asker {
    pub(crate) fn new(lookup: &Lookup, url: &UrlTemplate, ca_file: Option<&Path>) -> Checked<Self> {
        within(TIMEOUTS, "timeout", lookup.timeout)?;
        sound(&lookup.rules)?;
        let unnamed = "names no attempt, so every lookup would get one answer; add {id}";
        require(url.placeholders().any(|name| name != "caller"), "url", unnamed)?;
        Ok(Self { lookup: lookup.clone(), url: url.clone(), sender: sender_for(url, ca_file)? })
    }

    /// Whether the record has every value that the URL needs.
    pub(crate) fn can_ask_about(&self, record: &Record) -> bool {
        url_for(&self.url, record).is_ok()
    }

    /// A field that the URL needs, and that neither the record nor `answered` has.
    pub(crate) fn lacks(&self, record: &Record, answered: &Fields) -> Option<&str> {
        let is_known = |name: &&str| {
            PLACEHOLDERS.contains(name)
                || [&record.request.fields, answered].iter().any(|it| it.contains_key(*name))
        };
        self.url.placeholders().find(|name| !is_known(name))
    }

    pub(crate) async fn ask(
        &self,
        record: &Record,
        receiver: &Receiver,
    ) -> Result<Heard, BoxError> {
        let Lookup { headers, rules, timeout, .. } = &self.lookup;
        let until = Instant::now() + *timeout;
        let response = self.sender.get(url_for(&self.url, record)?, headers.clone());
        let response = timeout_at(until, response).await;
        let response = response.map_err(|_| format!("no answer within {timeout:?}"))??;
        let received = receiver.read(response, until).await;

        let verdict = judge_lookup(rules, received.status(), &received.content());
        let detail = match verdict {
            Verdict::Unknown => format!("the lookup {received}, which settles nothing"),
            verdict => format!("the lookup {received}, which means {}", verdict.as_str()),
        };
        Ok(Heard { verdict, received, detail })
    }
}

pub(crate) fn sender_for(url: &UrlTemplate, ca_file: Option<&Path>) -> Checked<Sender> {
    let sender = url.fill(|_| Some("any")).and_then(|origin| Sender::new(&origin, ca_file));
    sender.map_err(|error| InvalidSettings::new("url", error))
}

pub(crate) fn url_for(
    url: &UrlTemplate,
    Record { name, request, .. }: &Record,
) -> Result<Uri, Invalid> {
    let id = name.id().to_string();
    url.fill(|placeholder| match placeholder {
        "id" => Some(&id),
        "key" => Some(name.key.as_str()),
        "caller" => Some(name.caller_text()),
        field => request.fields.get(field).map(String::as_str),
    })
}

/// Refuses a placeholder that could never be filled. `answered` is whether an answer's fields can be.
pub(crate) fn check_placeholders(
    url: &UrlTemplate,
    record: &BTreeMap<String, FieldSelector>,
    answered: bool,
) -> Checked {
    for name in url.placeholders() {
        let fault = match (PLACEHOLDERS.contains(&name), record.get(name)) {
            (true, None) | (false, Some(FieldSelector::Request(_))) => continue,
            (false, Some(_)) if answered => continue,
            (true, Some(_)) => "is Semel's own and also a recorded field; rename the field",
            (false, Some(_)) => "is recorded from the answer, and there is none yet",
            (false, None) => "is not {id}, {key}, {caller} or a field in `record`",
        };
        return Err(InvalidSettings::new("url", format!("{{{name}}} {fault}")));
    }
    Ok(())
}
