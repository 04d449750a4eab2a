//! JSON read for its meaning, without building a tree and without rounding a number.
//!
//! `serde_json` decides what is JSON. Its values would pass numbers through `f64`, which gives two
//! large ids one meaning, so the text that it has accepted is walked here instead.

mod canonical;
mod number;
mod pointer;
mod reader;

use std::borrow::Cow;
use std::iter::from_fn;
use std::ops::Range;

use serde::de::IgnoredAny;

pub(crate) use canonical::NoCanonicalForm;
use number::Number;
pub use pointer::Pointer;
use reader::{Reader, unquote};

/// RFC 8259 lets a parser skip one, and .NET clients send one.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Text that is known to be one JSON value.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        Self::read(bytes).ok()
    }

    /// The error says where the fault is, and quotes nothing.
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, String> {
        let text = std::str::from_utf8(bytes).map_err(|error| error.to_string())?;
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        serde_json::from_str::<IgnoredAny>(text).map(|_| Self(text)).map_err(|it| it.to_string())
    }

    /// Whether `bytes` open an object or an array, in which a lenient parser could find a value.
    pub(crate) fn may_begin(bytes: &[u8]) -> bool {
        let bytes = bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(bytes);
        matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..])
    }

    /// A string's text, nothing for `null`, and any other value's JSON as written.
    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        match self.0 {
            "null" => None,
            quoted if quoted.starts_with('"') => Some(unquote(quoted).unwrap_or(quoted.into())),
            other => Some(other.into()),
        }
    }

    /// Its text where it identifies something. Each value then has one spelling, since a retry may
    /// have been encoded anew.
    pub(crate) fn identifier(self) -> Option<Cow<'a, str>> {
        let spelled = match self.0.starts_with(['[', '{']) {
            true => self.canonical(&[]).ok(),
            false => self.number().map(|number| number.plain()),
        };
        spelled.map(Into::into).or_else(|| self.text())
    }

    /// Whether this is a string, or a number with no exponent and no needless zero.
    pub(crate) fn is_plain(self) -> bool {
        self.0.starts_with('"')
            || (!self.0.contains('e') && self.number().is_some_and(|it| it.plain() == self.0))
    }

    fn number(self) -> Option<Number<'a>> {
        let is_number = self.0.starts_with(|first: char| first == '-' || first.is_ascii_digit());
        is_number.then(|| Number::read(self.0))?
    }

    /// `None` if this is no array.
    pub(crate) fn items(self) -> Option<impl Iterator<Item = Self>> {
        let mut reader = Reader::new(self);
        (reader.token() == "[")
            .then(|| from_fn(move || reader.next_item().then(|| Self(reader.value()))))
    }

    /// Where this value is in the bytes that it was read from.
    pub(crate) fn span_in(self, bytes: &[u8]) -> Range<usize> {
        let start = self.0.as_ptr().addr() - bytes.as_ptr().addr();
        start..start + self.0.len()
    }
}
