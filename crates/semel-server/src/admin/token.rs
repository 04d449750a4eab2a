//! The bearer token that `/v1` asks for.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::HeaderValue;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use semel::Body;
use semel::internal::{Code, Problem, discard};
use subtle::ConstantTimeEq;

use super::Refusal;

#[derive(Clone)]
pub(super) struct Token(Option<String>);

impl Token {
    /// There is no default: without the variable, nothing gets in.
    pub(super) fn from_env() -> Self {
        let token = std::env::var("SEMEL_ADMIN_TOKEN").ok().map(|token| token.trim().to_owned());
        Self(token.filter(|token| !token.is_empty()))
    }
}

pub(super) async fn require(
    State(Token(token)): State<Token>,
    request: Request,
    next: Next,
) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let bearer = header.and_then(|text| text.split_once(' '));
    let given =
        bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|it| it.1.trim());
    let detail = match (token, given) {
        (Some(token), Some(given)) if token.as_bytes().ct_eq(given.as_bytes()).into() => {
            return next.run(request).await;
        }
        (Some(_), _) => "Send the value of SEMEL_ADMIN_TOKEN as `Authorization: Bearer …`.",
        (None, _) => "Semel was started without SEMEL_ADMIN_TOKEN, so /v1 is closed.",
    };
    let (head, body) = request.into_parts();
    discard(&head, Body::new(body));
    let challenge = [(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))];
    (challenge, Refusal::from(Problem::new(Code::TokenInvalid, detail))).into_response()
}
