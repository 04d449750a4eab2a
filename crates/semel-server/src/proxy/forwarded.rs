//! Telling the app where a request came from, and believing only trusted proxies about it.

use std::net::{IpAddr, SocketAddr};

use http::header::{Entry, HOST, HeaderMap, HeaderName, HeaderValue};
use ipnet::IpNet;

const FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// The peer of one connection.
pub(super) struct Forwarded {
    peer: Option<HeaderValue>,
    address: IpAddr,
}

impl Forwarded {
    pub(super) fn new(peer: IpAddr) -> Self {
        let address = peer.to_canonical();
        Self { peer: address.to_string().parse().ok(), address }
    }

    /// Sets the `X-Forwarded-*` headers. It first removes those that an untrusted peer sent.
    pub(super) fn apply(&self, headers: &mut HeaderMap, trusted_proxies: &[IpNet]) {
        if !trusted_proxies.iter().any(|network| network.contains(&self.address)) {
            for name in
                headers.keys().filter(|name| names_origin(name)).cloned().collect::<Vec<_>>()
            {
                headers.remove(name);
            }
        }
        match (headers.entry(FOR), &self.peer) {
            (Entry::Vacant(_), None) => {}
            (Entry::Vacant(chain), Some(peer)) => _ = chain.insert(peer.clone()),
            (Entry::Occupied(mut chain), peer) => {
                let hops: Vec<_> = chain.iter().chain(peer).map(HeaderValue::as_bytes).collect();
                if let Ok(joined) = HeaderValue::from_bytes(&hops.join(&b", "[..])) {
                    chain.insert(joined);
                }
            }
        }
        if let Some(host) = headers.get(HOST).cloned() {
            headers.entry(FORWARDED_HOST).or_insert(host);
        }
        headers.entry(PROTO).or_insert(HeaderValue::from_static("http"));
    }

    /// Gives the nearest address in the chain that is no trusted proxy. A client can write all that
    /// comes before its own. Call it after [`apply`](Self::apply).
    pub(super) fn client(&self, headers: &HeaderMap, trusted_proxies: &[IpNet]) -> IpAddr {
        let chain = headers.get(FOR).map_or(&[][..], HeaderValue::as_bytes);
        let mut client = self.address;
        for hop in chain.rsplit(|byte| *byte == b',').map_while(address_of) {
            client = hop;
            if !trusted_proxies.iter().any(|network| network.contains(&hop)) {
                break;
            }
        }
        client
    }
}

/// Gives the client of a request that is not passed on, and whose headers so stay as they came.
pub(crate) fn client_behind(
    peer: IpAddr,
    headers: &HeaderMap,
    trusted_proxies: &[IpNet],
) -> IpAddr {
    if !trusted_proxies.iter().any(|network| network.contains(&peer)) {
        return peer;
    }
    let mut chain = headers.get_all(FOR).iter().map(|hops| (FOR, hops.clone())).collect();
    let forwarded = Forwarded::new(peer);
    forwarded.apply(&mut chain, trusted_proxies);
    forwarded.client(&chain, trusted_proxies)
}

/// Some proxies give the client's port too.
fn address_of(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    let with_port = |_| hop.parse().map(|it: SocketAddr| it.ip());
    hop.parse().or_else(with_port).ok().map(|it: IpAddr| it.to_canonical())
}

/// Whether a header claims to know where the request came from. Servers in the CGI tradition read
/// `_` as `-`.
fn names_origin(name: &HeaderName) -> bool {
    let is_origin = |name: String| name.starts_with("x-forwarded-") || name == "x-real-ip";
    name == "forwarded"
        || (name.as_str().starts_with('x') && is_origin(name.as_str().replace('_', "-")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forwarded_by(peer: &str) -> HeaderMap {
        let sent = [("x-forwarded-for", "192.0.2.1"), ("x_real_ip", "192.0.2.1")];
        let sent = sent.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let mut headers = HeaderMap::from_iter(sent);
        Forwarded::new(peer.parse().unwrap()).apply(&mut headers, &["10.0.0.0/8".parse().unwrap()]);
        headers
    }

    #[test]
    fn a_trusted_proxy_is_added_to_the_chain() {
        assert_eq!(forwarded_by("::ffff:10.0.0.1")[FOR], "192.0.2.1, 10.0.0.1");
    }

    #[test]
    fn the_client_is_the_nearest_hop_that_is_not_trusted() {
        let trusted = ["10.0.0.0/8".parse().unwrap()];
        for (peer, sent, client) in [
            ("10.0.0.1", "192.0.2.9, 192.0.2.1:5000, 10.0.0.2", "192.0.2.1"),
            ("10.0.0.1", "192.0.2.9, unknown", "10.0.0.1"),
            ("198.51.100.7", "192.0.2.9", "198.51.100.7"),
        ] {
            let mut headers = HeaderMap::from_iter([(FOR, sent.parse().unwrap())]);
            let forwarded = Forwarded::new(peer.parse().unwrap());
            forwarded.apply(&mut headers, &trusted);
            assert_eq!(forwarded.client(&headers, &trusted).to_string(), client);
        }
    }

    #[test]
    fn any_other_peer_is_not_believed_in_any_spelling() {
        let headers = forwarded_by("198.51.100.7");
        assert_eq!(headers[FOR], "198.51.100.7");
        assert!(!headers.contains_key("x_real_ip"));
    }
}
