//! An answer as stores keep it. Its status is on the record, which outlives it.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use semel_core::view::AnswerParts;

/// A body up to this size comes with its record. A larger one is fetched once there is room for it.
pub const SMALL_ANSWER: usize = 8 * 1024;
pub(crate) const JSON_HEADERS: &[u8] = b"content-type:application/json\n";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Answer {
    /// One `name:value` line for each header, each ending in a line feed, which no header can hold.
    pub(crate) headers: Bytes,
    pub(crate) body: Bytes,
}

/// What a message carries is kept in the same form.
pub(crate) type Payload = Answer;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Kept {
    Nothing,
    Small(Answer),
    /// The length of a body over [`SMALL_ANSWER`].
    Large(usize),
}

impl Answer {
    pub(crate) fn new<'a>(
        headers: impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)>,
        body: Bytes,
    ) -> Self {
        let mut lines = Vec::with_capacity(256);
        for (name, value) in headers {
            for piece in [name.as_ref(), &b":"[..], value.as_bytes(), b"\n"] {
                lines.extend_from_slice(piece);
            }
        }
        Self { headers: lines.into(), body }
    }

    /// With no header but its type.
    pub(crate) fn typed(headers: &HeaderMap, body: Bytes) -> Self {
        Self::new(headers.iter().filter(|(name, _)| *name == http::header::CONTENT_TYPE), body)
    }

    pub(crate) fn json(body: impl Into<Bytes>) -> Self {
        Self { headers: Bytes::from_static(JSON_HEADERS), body: body.into() }
    }

    pub(crate) fn parts(&self) -> AnswerParts<'_> {
        let mut lines = self.headers.split(|&byte| byte == b'\n');
        let content_type = lines.find_map(|line| line.strip_prefix(b"content-type:"));
        (content_type.and_then(|it| str::from_utf8(it).ok()), &self.body)
    }

    pub(crate) fn header_map(&self) -> HeaderMap {
        let header = |line: &[u8]| {
            let (name, value) = line.split_at(line.iter().position(|&byte| byte == b':')?);
            let value = HeaderValue::from_maybe_shared(self.headers.slice_ref(&value[1..])).ok()?;
            Some((HeaderName::from_bytes(name).ok()?, value))
        };
        // With room for a usual answer's, and for those that Semel adds.
        let mut headers = HeaderMap::with_capacity(12);
        for (name, value) in self.headers.split(|&byte| byte == b'\n').filter_map(header) {
            headers.append(name, value);
        }
        headers
    }
}

impl Kept {
    /// From a row that has `body` only if it is small, and no length if nothing is kept.
    pub(super) fn from_columns(
        headers: Option<&[u8]>,
        len: Option<u32>,
        body: Option<&[u8]>,
    ) -> Self {
        let copy = Bytes::copy_from_slice;
        match (len, body) {
            (None, _) => Self::Nothing,
            (Some(len), None) => Self::Large(len as usize),
            (_, Some(body)) => {
                Self::Small(Answer { headers: copy(headers.unwrap_or_default()), body: copy(body) })
            }
        }
    }

    pub(crate) fn small(self) -> Option<Answer> {
        if let Self::Small(answer) = self { Some(answer) } else { None }
    }
}
