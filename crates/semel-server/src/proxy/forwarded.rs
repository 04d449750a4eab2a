//! Telling the app where a request came from, and believing only trusted proxies about it.

use std::net::IpAddr;

use http::header::{HOST, HeaderMap, HeaderName, HeaderValue};

use crate::config::Network;

const FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

pub(super) struct Forwarded {
    peer: Option<HeaderValue>,
    trusted: bool,
}

impl Forwarded {
    pub(super) fn new(peer: IpAddr, trusted_proxies: &[Network]) -> Self {
        let peer = peer.to_canonical();
        let trusted = trusted_proxies.iter().any(|network| network.0.contains(&peer));
        Self { peer: peer.to_string().parse().ok(), trusted }
    }

    pub(super) fn apply(&self, headers: &mut HeaderMap) {
        if !self.trusted {
            for name in headers.keys().filter(|name| is_claim(name)).cloned().collect::<Vec<_>>() {
                headers.remove(name);
            }
        }
        let chain = match headers.contains_key(FOR) {
            false => self.peer.clone(),
            true => {
                let hops = headers.get_all(FOR).iter().chain(&self.peer).map(HeaderValue::as_bytes);
                HeaderValue::from_bytes(&hops.collect::<Vec<_>>().join(&b", "[..])).ok()
            }
        };
        if let Some(chain) = chain {
            headers.insert(FOR, chain);
        }
        if let Some(host) = headers.get(HOST).cloned() {
            headers.entry(FORWARDED_HOST).or_insert(host);
        }
        headers.entry(PROTO).or_insert(HeaderValue::from_static("http"));
    }
}

/// Whether a header claims to know where the request came from. Servers in the CGI tradition read
/// `_` as `-`.
fn is_claim(name: &HeaderName) -> bool {
    let is_origin = |name: String| name.starts_with("x-forwarded-") || name == "x-real-ip";
    name == "forwarded"
        || (name.as_str().starts_with('x') && is_origin(name.as_str().replace('_', "-")))
}
