//! An answer as stores keep it. Its status is on the record, which outlives it.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};

/// A body up to this size comes with its record. A larger one is fetched once there is room for it.
pub(crate) const SMALL_ANSWER: usize = 8 * 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Answer {
    /// One `name:value` line for each header, each ending in a line feed, which no header can hold.
    pub(crate) headers: Bytes,
    pub(crate) body: Bytes,
}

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

    pub(crate) fn header_map(&self) -> HeaderMap {
        let header = |line: &[u8]| {
            let (name, value) = line.split_at(line.iter().position(|&byte| byte == b':')?);
            let value = HeaderValue::from_maybe_shared(self.headers.slice_ref(&value[1..])).ok()?;
            Some((HeaderName::from_bytes(name).ok()?, value))
        };
        self.headers.split(|&byte| byte == b'\n').filter_map(header).collect()
    }
}
