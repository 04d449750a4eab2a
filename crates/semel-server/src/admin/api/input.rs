//! The parts of a request, each refused with a problem document if it is not valid.

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use http::request::Parts;
use semel::Body;
use semel::internal::read_json;
use serde::de::DeserializeOwned;

use crate::admin::refusal::Refusal;
use crate::admin::{MAX_AT_ONCE, MAX_INPUT, PAGE};

pub(super) struct InPath<T>(pub(super) T);
pub(super) struct InQuery<T>(pub(super) T);
pub(super) struct InBody<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for InPath<T> {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, Refusal> {
        Path::from_request_parts(head, state).await.map(|it| Self(it.0)).map_err(Refusal::invalid)
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for InQuery<T> {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Refusal> {
        axum::extract::Query::try_from_uri(&head.uri).map(|it| Self(it.0)).map_err(Refusal::invalid)
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for InBody<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let (head, body) = request.map(Body::new).into_parts();
        Ok(Self(read_json(&head, body, MAX_INPUT).await.map_err(|it| it.without_outcome())?))
    }
}

/// How many items a page has.
pub(super) fn limit(asked: Option<u32>) -> Result<u32, Refusal> {
    let limit = Some(asked.unwrap_or(PAGE)).filter(|limit| (1..=MAX_AT_ONCE).contains(limit));
    limit.ok_or_else(|| Refusal::invalid(format!("a page has 1 to {MAX_AT_ONCE} items")))
}
