//! Selectors: how settings name a value of a request or an answer.

use std::fmt;
use std::str::FromStr;

use http::HeaderName;

use crate::Invalid;
use crate::json::Pointer;

/// Names a value of a request or an answer: `header:Name`, `query:name`, `form:name` (URL-encoded
/// or multipart) or `/json/pointer`. Make one with [`str::parse`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector {
    text: String,
    source: Source,
}

/// Where a [`Selector`] looks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Header(HeaderName),
    Query(String),
    Form(String),
    Json(Pointer),
}

impl Source {
    pub fn is_body(&self) -> bool {
        matches!(self, Self::Form(_) | Self::Json(_))
    }
}

impl Selector {
    #[doc(hidden)]
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Refuses a selector that could never find anything in an answer.
    pub(crate) fn for_answer(self) -> Result<Self, Invalid> {
        match self.source {
            Source::Query(_) => Err(Invalid::new("an answer has no query")),
            _ => Ok(self),
        }
    }
}

impl FromStr for Selector {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let named = text.split_once(':').map(|(kind, name)| (kind.trim(), name.trim()));
        let source = match named.filter(|(_, name)| !name.is_empty()) {
            _ if text.starts_with('/') => Source::Json(text.parse()?),
            Some(("header", name)) => Source::Header(
                name.parse().map_err(|_| Invalid::new(format!("`{name}` is no header name")))?,
            ),
            Some(("query", name)) => Source::Query(name.into()),
            Some(("form", name)) => Source::Form(name.into()),
            _ => {
                return Err(Invalid::new(format!(
                    "`{text}` is no selector; write header:Name, query:name, form:name or /json/pointer"
                )));
            }
        };
        Ok(Self { text: text.into(), source })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

/// Names a value to record: a [`Selector`] of the request or, after `answer:`, of the answer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldSelector {
    /// Read before the attempt, so a lookup can use it.
    Request(Selector),
    /// Read from the answer that settles the key.
    Answer(Selector),
}

impl FromStr for FieldSelector {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim().strip_prefix("answer:") {
            Some(selector) => selector.parse::<Selector>()?.for_answer().map(Self::Answer),
            None => text.parse().map(Self::Request),
        }
    }
}

crate::deserialize_from_str!(Selector, FieldSelector);
