//! A source's settings, as code or a file gives them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

use super::Scheme;
use crate::time::some_duration;
use crate::{Invalid, Selector, one_or_many};

/// A sender of webhooks. Start from [`Source::new`], or deserialize it: it has the form of a
/// `[source.NAME]` table in the `semel` command's file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [source.NAME]")]
#[non_exhaustive]
pub struct Source {
    /// A built-in provider's name, `token` for a plain shared token, or `unverified` for no check.
    pub provider: Option<String>,
    /// In place of `provider`: how the sender signs.
    pub scheme: Option<Scheme>,
    /// Any of these verifies. Where a request has room for one signature, the first signs it again.
    #[serde(deserialize_with = "one_or_many")]
    pub secret: Vec<Secret>,
    /// The URL that the provider calls, where that is part of what it signs.
    pub public_url: Option<String>,
    /// How far a signed timestamp may be from now. Default: 5 min.
    #[serde(deserialize_with = "some_duration")]
    pub tolerance: Option<Duration>,
    /// For `token`: the header or query parameter that holds it. Default: `header:Authorization`.
    pub token: Option<Selector>,
    /// The types of event to keep, in which `*` matches any text. Default: all.
    #[serde(deserialize_with = "one_or_many")]
    pub types: Vec<String>,
    /// Where an event's id is. Several are joined by `:`. Default: the provider's.
    #[serde(deserialize_with = "one_or_many")]
    pub id: Vec<Selector>,
    /// Where its type is; the first that finds one wins. Default: the provider's.
    #[serde(rename = "type", deserialize_with = "one_or_many")]
    pub kind: Vec<Selector>,
    /// A JSON pointer to a batch's array of events, or `""` if the body is that array. Pointers in
    /// `id` and `type` then start from each event.
    pub events: Option<String>,
    /// Further headers to store and pass on, in which `*` matches any text.
    #[serde(deserialize_with = "one_or_many")]
    pub headers: Vec<String>,
    /// The query parameters to store and pass on, likewise. A signed URL's all are.
    #[serde(deserialize_with = "one_or_many")]
    pub query: Vec<String>,
    /// An event that is answered, and not delivered.
    pub handshake: Option<Handshake>,
    /// What the provider wants with its 200. Default: the provider's, or nothing.
    pub answer: Option<Answer>,
    /// For the inbox: where it listens. Default: `/.semel/webhooks/NAME`.
    #[doc(hidden)]
    pub path: Option<String>,
    /// For the inbox: the destination that gets each event.
    pub deliver_to: Option<String>,
    /// For the inbox: the messages whose outcomes these events bring.
    pub settles: Option<Settles>,
}

impl Source {
    /// A built-in provider with one secret.
    pub fn new(provider: impl Into<String>, secret: Secret) -> Self {
        Self { provider: Some(provider.into()), secret: vec![secret], ..Self::default() }
    }
}

/// An event of one type, which is answered with one of its own values.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"a table such as { type = "ping", echo = "/challenge" }"#
)]
pub struct Handshake {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) echo: Selector,
}

/// The body that acknowledges a request.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"a table such as { content_type = "text/plain", body = "OK" }"#
)]
pub struct Answer {
    #[serde(deserialize_with = "crate::deserialize_parsed")]
    pub(super) content_type: http::HeaderValue,
    pub(super) body: String,
}

/// Which message an event is about.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"a table such as { destination = "NAME", key = "/reference" }"#
)]
#[non_exhaustive]
pub struct Settles {
    /// Its lookup's rules judge the event.
    pub destination: String,
    /// Where the event has the message's key.
    pub key: Selector,
}

/// A signing secret, token or public key, as the provider's dashboard shows it. Make one with
/// [`str::parse`]. Neither `Debug` nor an error shows it.
#[derive(Clone)]
pub struct Secret(pub(super) String);

impl FromStr for Secret {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim() {
            "" => Err(Invalid::new("a secret cannot be empty")),
            text => Ok(Self(text.into())),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").finish_non_exhaustive()
    }
}

crate::deserialize_from_str!(Secret);
