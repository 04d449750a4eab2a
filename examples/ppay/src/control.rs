//! The routes under `/sandbox`, for a program that has no [`Sandbox`](crate::Sandbox) in hand.

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use serde_json::{Value, json};

use crate::fault::Fault;
use crate::provider::{Call, Shared};

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/sandbox", get(show))
        .route("/sandbox/faults", post(fail_next))
        .route("/sandbox/failing-polls", post(fail_polls))
        .route("/sandbox/hold", post(hold_jobs))
        .route("/sandbox/release", post(release))
}

async fn show(State(shared): State<Shared>) -> Json<Value> {
    let provider = shared.lock();
    let describe = |call: &Call| {
        let Call { path, reference, slip, .. } = call;
        json!({ "path": path, "reference": reference, "slipBytes": slip.len() })
    };
    Json(json!({
        "charges": provider.charges,
        "calls": provider.calls.iter().map(describe).collect::<Value>(),
        "polls": provider.polls,
        "jobs": provider.jobs,
    }))
}

async fn fail_next(State(shared): State<Shared>, Json(faults): Json<Vec<Fault>>) -> StatusCode {
    shared.lock().faults.extend(faults);
    StatusCode::NO_CONTENT
}

async fn fail_polls(State(shared): State<Shared>, Json(count): Json<usize>) -> StatusCode {
    shared.lock().failing_polls = count;
    StatusCode::NO_CONTENT
}

async fn hold_jobs(State(shared): State<Shared>) -> StatusCode {
    shared.lock().holds_jobs = true;
    StatusCode::NO_CONTENT
}

async fn release(State(shared): State<Shared>) -> StatusCode {
    shared.lock().release();
    StatusCode::NO_CONTENT
}
