//! The W3C trace context that a message carries on. It is stored among the headers of the payload.

use http::{HeaderMap, HeaderName, HeaderValue};

static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
static TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
const MAX_TRACESTATE: usize = 512;

/// Gives the value without the spaces around it, if it is a valid `traceparent`. `semel.send` has the same rule, in SQL.
pub(crate) fn traceparent(value: &str) -> Option<&str> {
    let value = value.trim_matches([' ', '\t', '\r', '\n']);
    let [version, trace, parent, flags] = *value.splitn(4, '-').collect::<Vec<_>>() else {
        return None;
    };
    let is_hex = |(part, len): (&str, usize)| {
        part.len() == len && part.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_valid = [(version, 2), (trace, 32), (parent, 16), (flags, 2)].into_iter().all(is_hex)
        && version != "ff"
        && [trace, parent].iter().all(|id| id.bytes().any(|it| it != b'0'));
    is_valid.then_some(value)
}

/// Gives a request's trace headers, or none of them if its `traceparent` is not valid.
pub(super) fn trace_headers(headers: &HeaderMap) -> Vec<(&HeaderName, &HeaderValue)> {
    let [parent] = *headers.get_all(&TRACEPARENT).iter().collect::<Vec<_>>() else {
        return Vec::new();
    };
    if parent.to_str().ok().and_then(traceparent).is_none() {
        return Vec::new();
    }
    let states = headers.get_all(&TRACESTATE);
    let is_short = states.iter().map(HeaderValue::len).sum::<usize>() <= MAX_TRACESTATE;
    let states = states.into_iter().filter(|_| is_short).map(|state| (&TRACESTATE, state));
    [(&TRACEPARENT, parent)].into_iter().chain(states).collect()
}
