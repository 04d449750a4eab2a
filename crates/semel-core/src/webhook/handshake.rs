//! The requests by which a provider tests a URL before it sends events there.

use bytes::Bytes;
use http::header::X_CONTENT_TYPE_OPTIONS;
use http::{HeaderMap, HeaderValue, Response, StatusCode};

use super::acknowledgement::respond;
use super::check::signature_keys::{Algorithm, Encoding, SignatureKeys};
use super::event::Event;
use super::posting::WebhookRequest;
use super::refusal::Refusal;
use super::secret::{Secret, check_token};
use super::source::Handshake;
use crate::settings::{Checked, require};

impl Handshake {
    pub(super) fn is_get(&self) -> bool {
        self.kind.is_none()
    }

    /// Refuses a handshake that could never be answered, or whose token would go unchecked.
    pub(super) fn check(handshake: Option<&Self>, tokens: &[Secret]) -> Checked {
        let has_place = handshake.is_some_and(|it| it.token.is_some());
        let needed = "is needed: choose any text, and enter it at the provider too";
        require(!has_place || !tokens.is_empty(), "verify_token", needed)?;
        let unused = "needs a handshake with `token`, to say where a request has it";
        require(has_place || tokens.is_empty(), "verify_token", unused)?;
        let Some(handshake @ Self { echo, token, .. }) = handshake else { return Ok(()) };
        let signed = "is for a GET; a handshake with a type is signed like any event";
        require(handshake.is_get() || !has_place, "handshake.token", signed)?;
        let reads_body = token.iter().chain([echo]).any(|it| it.location().is_body());
        let no_body = "needs a type; without one it is a GET, which has only a query and headers";
        require(!handshake.is_get() || !reads_body, "handshake", no_body)
    }

    /// Gives the response to a signed handshake, or `None` if the request is not one.
    pub(super) fn respond_to_event(
        &self,
        events: &[Event],
    ) -> Option<Result<Response<Bytes>, Refusal>> {
        let [event] = events else { return None };
        (event.kind()? == self.kind.as_ref()?).then(|| self.echo(&event.posting))
    }

    pub(super) fn respond_to_get(
        &self,
        request: &WebhookRequest,
        tokens: &[Secret],
    ) -> Result<Response<Bytes>, Refusal> {
        self.token.iter().try_for_each(|place| check_token(request, place, tokens))?;
        self.echo(request)
    }

    /// A stranger may choose the value, so no browser may take the response for a page.
    fn echo(&self, request: &WebhookRequest) -> Result<Response<Bytes>, Refusal> {
        let missing = || Refusal::Malformed(format!("the handshake has no {}", self.echo));
        let value = request.content().value(&self.echo).ok_or_else(missing)?;
        let mut response = respond(HeaderValue::from_static("text/plain; charset=utf-8"), value);
        response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        Ok(response)
    }
}

/// The endpoint verification of Standard Webhooks, which is unsigned. Its response is made with a key
/// of its own, so it can never serve as an event's signature.
pub(super) struct Challenge(pub(super) SignatureKeys);

impl Challenge {
    pub(super) fn respond(&self, headers: &HeaderMap) -> Option<Response<Bytes>> {
        let challenge = headers.get("webhook-challenge")?.as_bytes();
        let derived = self.0.sign(&[b"wev-v1"]).into_iter().next()?;
        let proof =
            SignatureKeys::hmac(Algorithm::HmacSha256, [derived]).sign(&[challenge]).pop()?;
        let proof = format!("v1,{}", Encoding::Base64.encode(&proof)).parse().ok()?;
        let mut response = Response::default();
        *response.status_mut() = StatusCode::NO_CONTENT;
        response.headers_mut().insert("webhook-challenge-response", proof);
        Some(response)
    }
}
