//! The admin port: health, readiness, metrics and, behind a token, `/v1`.

mod appeals;
mod messages;
mod token;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use metrics_exporter_prometheus::PrometheusHandle;
use semel::Ledger;
use semel::internal::Problem;
use tokio_util::sync::CancellationToken;

use self::token::Token;

struct Refusal(Box<Problem>);

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self(problem.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        self.0.document().into_response()
    }
}

pub(crate) fn router(ledger: Ledger, metrics: PrometheusHandle, stop: CancellationToken) -> Router {
    let guard = from_fn_with_state(Token::from_env(), token::require);
    let api = messages::routes(ledger.clone(), stop.clone()).merge(appeals::routes(ledger.clone()));
    let api = api.route_layer(guard);
    let ready = async move || {
        if stop.is_cancelled() {
            return (StatusCode::SERVICE_UNAVAILABLE, "draining\n".to_owned());
        }
        match ledger.check().await {
            Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("the store failed: {error}\n")),
        }
    };
    let metrics = async move || ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render());
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .merge(api)
}
