//! `/v1/appeals`: the app appeals for a customer, and reads the decision.

use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use http::header::CACHE_CONTROL;
use semel::internal::{Appeal, AppealError, Appeals, Problem, read_json};
use semel::{Body, Caller, Ledger};
use semel_core::Owner;
use semel_core::ledger::Record;
use semel_core::similar::Customer;

use super::Refusal;

pub(super) fn routes(ledger: Ledger) -> Router {
    Router::new()
        .route("/v1/appeals", post(file))
        .route("/v1/appeals/{id}", get(read))
        .with_state(Appeals(ledger))
}

async fn file(State(appeals): State<Appeals>, request: Request) -> Result<Response, Refusal> {
    let (head, body) = request.map(Body::new).into_parts();
    let appeal: Appeal = read_json(&head, body).await?;
    let caller =
        appeal.caller.as_deref().map(Caller::new).transpose().map_err(AppealError::from)?;
    // A signed-in customer's order on an anonymous route has them as its owner.
    let owns = |Record { name, request, .. }: &Record| {
        caller.as_ref().is_none_or(|it| request.owner == Some(Owner::of_caller(name.id(), it)))
    };
    let customer = Customer { caller: caller.clone(), credentials: None };
    Ok((StatusCode::ACCEPTED, Json(appeals.file(&customer, appeal, owns).await?)).into_response())
}

async fn read(State(appeals): State<Appeals>, Path(id): Path<String>) -> Result<Response, Refusal> {
    let id = id.parse().map_err(|_| Problem::appeal_missing())?;
    let found = appeals.read(id, None).await.map_err(AppealError::Store)?;
    Ok(([(CACHE_CONTROL, "no-store")], Json(found.ok_or_else(Problem::appeal_missing)?))
        .into_response())
}

impl From<AppealError> for Refusal {
    fn from(error: AppealError) -> Self {
        Problem::from(error).into()
    }
}
