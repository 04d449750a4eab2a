//! The parts of a request that prove its user.

use std::str::FromStr;

use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderMap, HeaderName};
use semel_core::Invalid;

/// A header, written `Name` or `header:Name`, or one cookie, written `cookie:name`. Make one with
/// [`str::parse`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Credential {
    header: HeaderName,
    cookie: Option<String>,
}

impl Credential {
    pub(crate) const AUTHORIZATION: Self = Self { header: AUTHORIZATION, cookie: None };

    pub(crate) fn defaults() -> Vec<Self> {
        let headers = [AUTHORIZATION, HeaderName::from_static("x-api-key"), COOKIE];
        headers.map(|header| Self { header, cookie: None }).into()
    }

    pub(super) fn header(&self) -> &HeaderName {
        &self.header
    }

    /// Each (header, value) that a request shows of this credential. Each cookie is a value of its
    /// own, `name=value`, since browsers and proxies reorder and regroup them.
    pub(super) fn shown<'a>(
        &'a self,
        headers: &'a HeaderMap,
    ) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let lines = headers.get_all(&self.header).into_iter();
        let is_separator = |byte: &u8| self.header == COOKIE && *byte == b';';
        let values = lines.flat_map(move |line| line.as_bytes().split(is_separator));
        values
            .map(<[u8]>::trim_ascii)
            .filter(|value| !value.is_empty() && self.bare(value).is_some())
            .map(|value| (self.header.as_str(), value))
    }

    /// A shown value without its cookie's name. `None` if it is another cookie.
    pub(super) fn bare<'a>(&self, value: &'a [u8]) -> Option<&'a [u8]> {
        match &self.cookie {
            Some(name) => value.strip_prefix(name.as_bytes())?.strip_prefix(b"="),
            None => Some(value),
        }
    }
}

impl FromStr for Credential {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let invalid = || Invalid::new("expected a header's name, or cookie:name");
        let (kind, name) = text.split_once(':').unwrap_or(("header", text));
        match (kind.trim(), name.trim()) {
            ("header", name) => {
                Ok(Self { header: name.parse().map_err(|_| invalid())?, cookie: None })
            }
            ("cookie", name) if !name.is_empty() => {
                Ok(Self { header: COOKIE, cookie: Some(name.into()) })
            }
            _ => Err(invalid()),
        }
    }
}

semel_core::deserialize_from_str!(Credential);
