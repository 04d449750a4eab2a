//! A source's settings, as code or a file gives them.

use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use serde_with::DeserializeFromStr;
use strum::{IntoStaticStr, VariantArray};

use super::acknowledgement::Answer;
use super::check::scheme::Scheme;
use super::deliver_to::{DeliverTo, Subscription};
use super::live::LiveRule;
use super::secret::Secret;
use crate::request::selector::Selector;
use crate::text::{Invalid, one_of, one_or_many};
use crate::time::some_duration;

/// A sender of webhooks. Start from [`Source::new`], or deserialize it: it has the form of a
/// `[source.NAME]` table in the `semel` command's file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [source.NAME]")]
#[non_exhaustive]
pub struct Source {
    /// A built-in provider's name, `token` for a plain shared token, or `unverified` for no check.
    pub provider: Option<String>,
    /// How the sender signs. Give this in place of `provider`.
    pub scheme: Option<Scheme>,
    /// The secrets, any of which verifies a request. Where a request has room for one signature, the
    /// first signs it again.
    #[serde(deserialize_with = "one_or_many")]
    pub secret: Vec<Secret>,
    /// The URL that the provider calls, where that is part of what it signs.
    pub public_url: Option<String>,
    /// How far a signed timestamp may be from now. Default: 5 min.
    #[serde(deserialize_with = "some_duration")]
    pub tolerance: Option<Duration>,
    /// The header or query parameter that holds the token, if `provider` is `token`. Default:
    /// `header:Authorization`.
    pub token: Option<Selector>,
    /// The types of event to keep, in which `*` matches any text. Default: all.
    #[serde(deserialize_with = "one_or_many")]
    pub types: Vec<String>,
    /// Where an event's id is. Several are joined by `:`. Default: the provider's.
    #[serde(deserialize_with = "one_or_many")]
    pub id: Vec<Selector>,
    /// What equal bytes mean in an event that has no id. A source with no `id` must say.
    pub repeats: Option<Repeats>,
    /// Values that may change from one resend to the next, such as a count of tries. They are left
    /// out when two events with one id are compared.
    #[serde(deserialize_with = "one_or_many")]
    pub ignore: Vec<Selector>,
    /// Where an event's type is. The first selector that finds one wins. Default: the provider's.
    #[serde(rename = "type", deserialize_with = "one_or_many")]
    pub kind: Vec<Selector>,
    /// A JSON pointer to a batch's array of events, or `""` if the body is that array. Pointers in
    /// `id` and `type` then start from each event.
    pub events: Option<String>,
    /// Further headers to store and pass on, in which `*` matches any text.
    #[serde(deserialize_with = "one_or_many")]
    pub headers: Vec<String>,
    /// The query parameters to store and pass on, in which `*` matches any text. If the provider signs
    /// its URL, all of them are kept.
    #[serde(deserialize_with = "one_or_many")]
    pub query: Vec<String>,
    /// A request by which the sender tests the URL. It is answered, and not delivered.
    pub handshake: Option<Handshake>,
    /// The tokens, any of which a `GET` handshake must bring.
    #[serde(deserialize_with = "one_or_many")]
    pub verify_token: Vec<Secret>,
    /// The requests whose sender waits for the app's own reply. Default: the provider's.
    pub live: Option<Vec<LiveRule>>,
    /// PayPal's certificates, in PEM. With these, none is fetched.
    #[serde(deserialize_with = "one_or_many")]
    pub certificate: Vec<String>,
    /// The folders, as URLs, from which the inbox may fetch a certificate. Default: PayPal's own.
    #[serde(deserialize_with = "one_or_many")]
    pub certificate_urls: Vec<String>,
    /// What the provider wants with its 200. Default: the provider's, or nothing.
    pub answer: Option<Answer>,
    /// The path at which the inbox listens. Default: `/.semel/webhooks/NAME`.
    #[doc(hidden)]
    pub path: Option<String>,
    /// The destinations to which the inbox delivers each event.
    pub deliver_to: Option<DeliverTo>,
    /// How long the inbox keeps a delivered event, so that it can be replayed. Default: the ledger's
    /// `keep_bodies`.
    #[serde(deserialize_with = "some_duration")]
    pub keep_bodies: Option<Duration>,
    /// The messages that the inbox settles with the outcomes that these events bring.
    pub settles: Option<Settles>,
}

impl Source {
    /// A built-in provider with one secret.
    pub fn new(provider: impl Into<String>, secret: Secret) -> Self {
        Self { provider: Some(provider.into()), secret: vec![secret], ..Self::default() }
    }

    /// The destinations of `deliver_to`.
    #[doc(hidden)]
    pub fn subscriptions(&self) -> &[Subscription] {
        self.deliver_to.as_ref().map_or(&[], DeliverTo::subscriptions)
    }
}

/// What it means when an event with no id has the same bytes as an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray, DeserializeFromStr)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Repeats {
    /// The event is a resend, because no two of the sender's events have the same bytes.
    Drop,
    /// The event may be a new one. The inbox merges the two only while the earlier has not been sent.
    Deliver,
}

impl FromStr for Repeats {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        one_of(text)
    }
}

/// A request that is answered with one of its own values: a signed event of one type or, with no
/// type, a `GET`.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"a table such as { type = "ping", echo = "/challenge" }"#
)]
pub struct Handshake {
    #[serde(rename = "type")]
    pub(super) kind: Option<String>,
    pub(super) echo: Selector,
    /// Where a `GET` has the source's `verify_token`.
    pub(super) token: Option<Selector>,
}

/// Which message an event is about.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"a table such as { destination = "NAME", key = "/reference" }"#
)]
#[non_exhaustive]
pub struct Settles {
    /// The message's destination. The rules of its lookup judge the event.
    pub destination: String,
    /// Where the event has the message's key.
    pub key: Selector,
}
