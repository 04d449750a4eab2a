//! Reading and writing the headers that hold a signature or are covered by one.

use http::{HeaderMap, HeaderName};

use crate::text::Invalid;
use crate::webhook::refusal::Refusal;

/// Reads a header's only value. Two are refused, because Semel and the app might not read the same one.
pub(super) fn only<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<&'a [u8], Refusal> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (None, _) => Err(Refusal::Unsigned(format!("{name} header"))),
        (Some(value), None) => Ok(value.as_bytes()),
        _ => Err(Refusal::Mismatch),
    }
}

pub(super) fn only_text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<&'a str, Refusal> {
    str::from_utf8(only(headers, name)?).map_err(|_| Refusal::Mismatch)
}

pub(super) fn set(headers: &mut HeaderMap, name: &HeaderName, value: &str) -> Result<(), Invalid> {
    let value = value.parse().map_err(|_| Invalid::new(format!("{name} cannot hold its value")))?;
    headers.insert(name, value);
    Ok(())
}
