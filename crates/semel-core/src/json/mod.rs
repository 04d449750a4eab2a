//! JSON read for its meaning, without building a tree and without rounding a number.
//!
//! `serde_json` decides what is JSON. Its values would pass numbers through `f64`, which gives two
//! large ids one meaning, so the text that it has accepted is walked here instead.

mod canonical;
mod pointer;
mod reader;

use serde::de::IgnoredAny;

pub(crate) use canonical::NoCanonicalForm;
pub use pointer::Pointer;

/// Text that is known to be one JSON value.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let text = std::str::from_utf8(bytes).ok()?;
        // RFC 8259 lets a parser skip a byte order mark, and .NET clients send one.
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        serde_json::from_str::<IgnoredAny>(text).ok().map(|_| Self(text))
    }
}
