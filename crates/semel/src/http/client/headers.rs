//! The headers that tell a receiver which attempt a request is, and those that are never forwarded.

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use semel_core::{Id, Key};

pub(crate) const KEY_HEADER: HeaderName = HeaderName::from_static("idempotency-key");
/// This header carries the id of the attempt's record.
pub(crate) const ID_HEADER: HeaderName = HeaderName::from_static("semel-id");
/// This header tells the app which webhook source an event is from.
pub(crate) const SOURCE_HEADER: HeaderName = HeaderName::from_static("semel-source");
/// Go's HTTP client treats this header as an idempotency key too.
pub(crate) const OTHER_KEY_HEADER: HeaderName = HeaderName::from_static("x-idempotency-key");

/// Whether a request may be sent with `Idempotency-Key`. Proxies that are written in Go, such as
/// Traefik and Caddy, take that header as permission to resend a request with no body when its
/// connection breaks.
pub(crate) fn may_carry_key(body_len: usize, is_idempotent: bool) -> bool {
    body_len > 0 || is_idempotent
}

/// Sets the headers for the record's id and the key. If `key` is `None`, it removes any key that
/// the request came with.
pub(crate) fn name_attempt(headers: &mut HeaderMap, id: Id, key: Option<&Key>) {
    if key.is_none() {
        headers.remove(KEY_HEADER);
        headers.remove(OTHER_KEY_HEADER);
    }
    let key = key.map(|key| (KEY_HEADER, key.to_header()));
    for (name, value) in key.into_iter().chain([(ID_HEADER, id.to_string().into())]) {
        // Ids and keys are printable ASCII.
        if let Ok(value) = HeaderValue::from_str(&value) {
            headers.insert(name, value);
        }
    }
}

/// Removes the headers that apply to only one connection, as RFC 9110 lists them.
pub fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let is_hop_by_hop = |name: &&HeaderName| {
        matches!(
            name.as_str(),
            "connection"
                | "keep-alive"
                | "proxy-authenticate"
                | "proxy-authorization"
                | "proxy-connection"
                | "te"
                | "transfer-encoding"
                | "upgrade"
        )
    };
    let mut names: Vec<HeaderName> = headers.keys().filter(is_hop_by_hop).cloned().collect();
    if names.is_empty() {
        return;
    }
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    names.extend(
        listed.flat_map(|list| list.split(',')).filter_map(|name| name.trim().parse().ok()),
    );
    // The key stays even if `Connection` names it, since a request that loses its key can run
    // twice.
    names.retain(|name| name != KEY_HEADER);
    // A `Content-Length` beside a transfer coding did not frame this message, so it must not frame
    // the forwarded message.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        names.push(header::CONTENT_LENGTH);
    }
    for name in names {
        headers.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn connection_removes_the_headers_that_it_names_but_never_the_key() {
        let connection = ("connection", "x-hop, idempotency-key");
        let mut sent = headers(&[connection, ("x-hop", "1"), ("idempotency-key", "k")]);
        drop_hop_by_hop(&mut sent);
        assert_eq!(sent, headers(&[("idempotency-key", "k")]));
    }

    #[test]
    fn a_length_beside_a_transfer_coding_is_removed() {
        let mut sent = headers(&[("transfer-encoding", "chunked"), ("content-length", "5")]);
        drop_hop_by_hop(&mut sent);
        assert!(sent.is_empty());
    }

    #[test]
    fn an_attempt_without_a_key_loses_both_key_headers() {
        let mut sent = headers(&[("idempotency-key", "k"), ("x-idempotency-key", "k")]);
        name_attempt(&mut sent, Id([7; 16]), None);
        assert_eq!(sent.keys().collect::<Vec<_>>(), [ID_HEADER]);
    }
}
