//! Asking for one access token, as section 4.4 of RFC 6749 describes.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Uri};
use semel_core::retry_after;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use url::form_urlencoded::{Serializer, byte_serialize};

use super::credential::Credential;
use crate::capacity::{Budget, Part};
use crate::http::client::Sender;
use crate::http::receive::{Received, Receiver};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RESPONSE: usize = 64 * 1024;
/// The standard's codes. Nothing else of an error is repeated, since it could quote the secret.
const ERRORS: [&str; 6] = [
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
];

/// Why there is no token.
#[derive(Debug, Clone, thiserror::Error)]
pub(in crate::relay) enum TokenError {
    /// Asking again with these settings would not help.
    #[error("the token endpoint refused the client: it {0}")]
    Refused(String),
    #[error("there is no access token: {why}")]
    Unavailable { why: String, retry_after: Option<Duration> },
}

impl TokenError {
    pub(super) fn unavailable(why: impl ToString) -> Self {
        Self::Unavailable { why: why.to_string(), retry_after: None }
    }
}

/// All that decides which tokens an endpoint gives.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct TokenRequest {
    pub(super) url: Uri,
    pub(super) client_id: String,
    pub(super) client_secret: Credential,
    pub(super) scope: String,
    pub(super) audience: String,
}

/// A token, and how long it lasts if the endpoint has said so.
pub(super) type Issued = (Credential, Option<Duration>);

impl TokenRequest {
    /// Gets a token. An endpoint takes the client's secret in a header or in the form, so a refusal of
    /// the one is followed by a try of the other. `in_form` remembers which has worked.
    pub(super) async fn send(
        &self,
        sender: &Sender,
        in_form: &mut bool,
    ) -> Result<Issued, TokenError> {
        let first = self.ask(sender, *in_form).await;
        let Err(refusal @ TokenError::Refused(_)) = first else { return first };
        let second = self.ask(sender, !*in_form).await;
        *in_form ^= second.is_ok();
        second
            .map_err(|error| if matches!(error, TokenError::Refused(_)) { refusal } else { error })
    }

    async fn ask(&self, sender: &Sender, in_form: bool) -> Result<Issued, TokenError> {
        let request = self.build(in_form).map_err(TokenError::unavailable)?;
        let until = Instant::now() + TIMEOUT;
        let response = timeout_at(until, sender.send_own(request.map(Into::into))).await;
        let response = response.map_err(|_| TokenError::unavailable("its endpoint is silent"))?;
        let response = response
            .map_err(|error| TokenError::unavailable(format!("at its endpoint, {error}")))?;
        let budget = Budget::new(Part::DeliveryResponses, 2 * MAX_RESPONSE);
        read(&Receiver { limit: MAX_RESPONSE, budget }.read(response, until).await)
    }

    fn build(&self, in_form: bool) -> http::Result<Request<Bytes>> {
        let Self { url, client_id, client_secret, scope, audience } = self;
        let mut request = Request::post(url)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json");
        let mut form = Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        let asked = [("scope", scope), ("audience", audience)];
        form.extend_pairs(asked.into_iter().filter(|(_, value)| !value.is_empty()));
        let login = [("client_id", client_id.as_str()), ("client_secret", client_secret.expose())];
        if in_form {
            form.extend_pairs(login);
        } else {
            let login = login.map(|(_, text)| byte_serialize(text.as_bytes()).collect::<String>());
            let basic = format!("Basic {}", STANDARD.encode(login.join(":")));
            request = request.header(AUTHORIZATION, basic);
        }
        request.body(form.finish().into())
    }
}

fn read(received: &Received) -> Result<Issued, TokenError> {
    let json = received.start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&received.start);
    let json: Value = serde_json::from_slice(json).unwrap_or_default();
    let code = ERRORS.iter().find(|code| json["error"] == **code);
    let said = code.map_or_else(|| received.to_string(), |code| format!("{received} ({code})"));
    let token = json["access_token"].as_str().and_then(|it| it.parse().ok());
    match (received.status().as_u16(), token) {
        (200..=299, Some(token)) => {
            // Some endpoints write the number as a string.
            let seconds = &json["expires_in"];
            let seconds = seconds.as_f64().or_else(|| seconds.as_str()?.trim().parse().ok());
            Ok((token, seconds.and_then(|it| Duration::try_from_secs_f64(it).ok())))
        }
        (200..=299, None) if code.is_none() => {
            Err(TokenError::unavailable(format!("its endpoint {said}, with no usable token")))
        }
        (408 | 425 | 429 | 500.., _) => Err(TokenError::Unavailable {
            why: format!("its endpoint {said}"),
            retry_after: retry_after(&received.head.headers, SystemTime::now()),
        }),
        _ => Err(TokenError::Refused(said)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(status: u16, body: &'static str) -> String {
        let head = http::Response::builder().status(status).body(()).unwrap().into_parts().0;
        match read(&Received { head, start: body.into(), more: None }) {
            Ok((token, lifetime)) => format!("{} {lifetime:?}", token.expose()),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_lifetime_may_be_a_number_a_string_or_absent() {
        assert_eq!(outcome(200, r#"{"access_token":"t","expires_in":60}"#), "t Some(60s)");
        assert_eq!(outcome(200, r#"{"access_token":"t","expires_in":"60"}"#), "t Some(60s)");
        assert_eq!(outcome(200, r#"{"access_token":"t"}"#), "t None");
    }

    #[test]
    fn only_a_refusal_blames_the_client_and_no_error_quotes_the_response() {
        assert_eq!(
            outcome(401, r#"{"error":"invalid_client","error_description":"hush"}"#),
            "the token endpoint refused the client: it answered 401 (invalid_client)"
        );
        assert!(outcome(400, r#"{"error":"hush"}"#).ends_with("it answered 400"));
        for (status, body) in
            [(503, ""), (429, ""), (200, "<p>"), (200, r#"{"access_token":"a\nb"}"#)]
        {
            assert!(outcome(status, body).starts_with("there is no access token"), "{status}");
        }
    }
}
