//! The requests by which a provider tests a URL before it sends events there.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode};

use super::check::{Algorithm, Encoding, Keys};
use super::provider::respond;
use super::{Event, Handshake, Refusal};

/// `None` if the request is no handshake.
pub(super) fn echo(
    handshake: &Handshake,
    events: &[Event],
) -> Option<Result<Response<Bytes>, Refusal>> {
    let [event] = events else { return None };
    (event.kind() == Some(&handshake.kind)).then(|| {
        let missing = || Refusal::Malformed(format!("the handshake has no {}", handshake.echo));
        let value = event.posting.content().value(&handshake.echo).ok_or_else(missing)?;
        Ok(respond(HeaderValue::from_static("text/plain; charset=utf-8"), value))
    })
}

/// The endpoint verification of Standard Webhooks, which is unsigned. Its answer is made with a key
/// of its own, so it can never serve as an event's signature.
pub(super) struct Challenge(pub(super) Keys);

impl Challenge {
    pub(super) fn answer(&self, headers: &HeaderMap) -> Option<Response<Bytes>> {
        let challenge = headers.get("webhook-challenge")?.as_bytes();
        let derived = self.0.sign(&[b"wev-v1"]).into_iter().next()?;
        let proof = Keys::hmac(Algorithm::HmacSha256, [derived]).sign(&[challenge]).pop()?;
        let proof = format!("v1,{}", Encoding::Base64.encode(&proof)).parse().ok()?;
        let mut response = Response::default();
        *response.status_mut() = StatusCode::NO_CONTENT;
        response.headers_mut().insert("webhook-challenge-response", proof);
        Some(response)
    }
}
