//! How a sender signs, as settings describe it.

use std::str::FromStr;
use std::time::Duration;

use http::HeaderName;
use serde::Deserialize;
use serde_with::DeserializeFromStr;

use super::signature_keys::{Algorithm, Encoding, SignatureKeys};
use crate::settings::{Checked, require};
use crate::text::Invalid;
use crate::time::Moment;
use crate::webhook::refusal::Refusal;
use crate::webhook::secret::Secret;

/// How a sender signs: a `[source.NAME.scheme]` table. Make one by deserializing it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [source.NAME.scheme]")]
pub struct Scheme {
    pub(super) header: Header,
    /// The text between the header's items, if it has several.
    pub(super) separator: Option<String>,
    /// Whether the header comes once for each of the sender's secrets.
    #[serde(default)]
    pub(super) repeated: bool,
    /// What an item that is a signature starts with.
    #[serde(default)]
    pub(super) prefix: String,
    pub(super) encoding: Encoding,
    pub(super) signed: Template,
    #[serde(default)]
    algorithm: Algorithm,
    pub(super) timestamp_header: Option<Header>,
    /// What the item that is the timestamp starts with.
    pub(super) timestamp_prefix: Option<String>,
    #[serde(default)]
    pub(super) timestamp_format: TimeFormat,
    #[serde(default)]
    secret_prefix: String,
    secret_encoding: Option<Encoding>,
}

impl Scheme {
    pub(crate) fn keys(&self, secrets: &[Secret]) -> Checked<SignatureKeys> {
        SignatureKeys::new(self.algorithm, secrets, &self.secret_prefix, self.secret_encoding)
    }

    pub(crate) fn has_public_keys(&self) -> bool {
        self.algorithm.key_kind().is_some()
    }

    pub(super) fn is_timed(&self) -> bool {
        self.signed.0.contains(&Piece::Timestamp)
    }

    pub(super) fn check(&self) -> Checked {
        let (header, prefix) = (self.timestamp_header.is_some(), self.timestamp_prefix.is_some());
        let unsigned = "must have {body}, or anyone could change an event";
        require(self.signed.0.contains(&Piece::Body), "signed", unsigned)?;
        let places = "with {timestamp}, set one of timestamp_header and timestamp_prefix; without it, neither";
        require(
            u8::from(header) + u8::from(prefix) == u8::from(self.is_timed()),
            "signed",
            places,
        )?;
        let circular = "the signature's own header cannot be signed";
        require(
            !self.signed.0.contains(&Piece::Header(self.header.0.clone())),
            "signed",
            circular,
        )?;
        require(self.separator.as_deref() != Some(""), "separator", "cannot be empty")?;
        let is_one = !self.repeated || self.separator.is_none();
        require(is_one, "repeated", "is for a header that has one signature, and no separator")?;
        let shared = "needs separator, since the timestamp shares the signature's header";
        require(!prefix || self.separator.is_some(), "timestamp_prefix", shared)
    }
}

/// A header's name, with or without `header:` before it.
#[derive(Debug, Clone, DeserializeFromStr)]
pub(super) struct Header(pub(super) HeaderName);

impl FromStr for Header {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let name = text.trim().trim_start_matches("header:").trim().parse();
        name.map(Self).map_err(|_| Invalid::new("expected a header's name, such as X-Signature"))
    }
}

/// The bytes that are signed.
#[derive(Debug, Clone, DeserializeFromStr)]
pub(super) struct Template(pub(super) Vec<Piece>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Piece {
    Text(String),
    Body,
    Timestamp,
    Url,
    Header(HeaderName),
}

impl FromStr for Template {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let expected =
            || Invalid::new("expected text with {body}, {timestamp}, {url} or {header:Name}");
        let mut parts = text.split('{');
        let mut pieces = vec![Piece::Text(parts.next().unwrap_or_default().into())];
        for part in parts {
            let (name, after) = part.split_once('}').ok_or_else(expected)?;
            pieces.push(match name.trim() {
                "body" => Piece::Body,
                "timestamp" => Piece::Timestamp,
                "url" => Piece::Url,
                name if name.starts_with("header:") => Piece::Header(name.parse::<Header>()?.0),
                _ => return Err(expected()),
            });
            pieces.push(Piece::Text(after.into()));
        }
        Ok(Self(pieces))
    }
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum TimeFormat {
    #[default]
    Seconds,
    Milliseconds,
    Rfc3339,
}

impl TimeFormat {
    /// Refuses a signed time that is further from now than `tolerance`.
    pub(super) fn check(self, text: &str, now: Moment, tolerance: Duration) -> Result<(), Refusal> {
        let unread = || Refusal::Malformed("the timestamp is not in the expected format".into());
        let then = self.read(text).ok_or_else(unread)?;
        let apart = now.since(then).max(then.since(now));
        if apart > tolerance { Err(Refusal::Stale(apart)) } else { Ok(()) }
    }

    fn read(self, text: &str) -> Option<Moment> {
        let since_1970 = |unit: fn(u64) -> Duration| {
            text.parse().ok().map(|count| Moment::from_unix_millis(0) + unit(count))
        };
        match self {
            Self::Seconds => since_1970(Duration::from_secs),
            Self::Milliseconds => since_1970(Duration::from_millis),
            Self::Rfc3339 => humantime::parse_rfc3339(text).ok().map(Moment::from),
        }
    }

    pub(super) fn write(self, time: Moment) -> String {
        match self {
            Self::Seconds => (time.unix_millis() / 1000).to_string(),
            Self::Milliseconds => time.unix_millis().to_string(),
            Self::Rfc3339 => time.to_string(),
        }
    }
}
