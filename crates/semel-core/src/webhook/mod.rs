//! Webhooks: checking that a request is its provider's, splitting it into events, and signing each
//! again for the app.
//!
//! A provider is data, in `providers.toml`, in the form in which users describe their own. Only
//! Twilio's and Adyen's signatures, which that form cannot express, have code.

mod check;
mod handshake;
mod layout;
mod provider;
mod sieve;
mod source;

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};

pub use self::check::Scheme;
pub use self::layout::Place;
pub use self::provider::Provider;
pub use self::source::{Answer, Handshake, Secret, Settles, Source};
use crate::{Content, Key};

/// What counts of a webhook's request.
#[derive(Debug, Clone, Default)]
pub struct Posting {
    /// As it was sent, without the `?`.
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Posting {
    pub fn content(&self) -> Content<'_> {
        Content::request(&self.headers, &self.query, Some(&self.body))
    }

    fn add_to_query(&mut self, pair: &str) {
        let separator = if self.query.is_empty() { "" } else { "&" };
        self.query = format!("{}{separator}{pair}", self.query);
    }
}

/// A request that has passed its provider's check.
#[derive(Debug)]
#[non_exhaustive]
pub struct Verified {
    /// Those of the wanted types. A handshake has none.
    pub events: Vec<Event>,
    /// What the provider wants to hear, once every event is safely stored or handled.
    pub answer: Response<Bytes>,
    /// The events of other types.
    pub ignored: Vec<Event>,
    /// Whether the request has a query parameter that its events do not.
    #[doc(hidden)]
    pub drops_query: bool,
}

/// One event, as if its provider had sent it alone.
#[derive(Debug, Clone)]
pub struct Event {
    #[doc(hidden)]
    pub key: Key,
    has_id: bool,
    kind: Option<String>,
    /// With the provider's own headers, and none that could pass its check again.
    #[doc(hidden)]
    pub posting: Posting,
}

impl Event {
    /// The same for every resend, and a valid key for `once`. It is the provider's id, or else
    /// `sha256:` and a digest.
    pub fn id(&self) -> &str {
        self.key.as_str()
    }

    /// `false` if the provider gave no id, so that only a resend of the very same bytes is a repeat.
    pub fn has_id(&self) -> bool {
        self.has_id
    }

    /// Its type, such as `invoice.paid`.
    pub fn kind(&self) -> Option<&str> {
        self.kind.as_deref()
    }

    /// The provider's own headers, without the signature.
    pub fn headers(&self) -> &HeaderMap {
        &self.posting.headers
    }

    /// The request's body; of a batch, with this event alone in it.
    pub fn body(&self) -> &Bytes {
        &self.posting.body
    }
}

/// Why a request is not taken. Its words are safe to log and to send back.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// What is missing.
    #[error("the request has no {0}")]
    Unsigned(String),
    #[error("the signature or token does not match any secret")]
    Mismatch,
    /// By how much its time is off, either way.
    #[error(
        "the signature is right, but its time is {} s from now; it is a replay, or a clock is wrong", .0.as_secs()
    )]
    Stale(std::time::Duration),
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    TooLarge(String),
}

impl Refusal {
    /// The status to answer with.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Unsigned(_) | Self::Mismatch | Self::Stale(_) => StatusCode::UNAUTHORIZED,
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
        }
    }
}

#[doc(hidden)]
impl From<crate::TooComplex> for Refusal {
    fn from(fault: crate::TooComplex) -> Self {
        Self::Malformed(fault.to_string())
    }
}
