//! The admin port: health, readiness and metrics.

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use metrics_exporter_prometheus::PrometheusHandle;
use semel::Ledger;
use tokio_util::sync::CancellationToken;

pub(crate) fn router(ledger: Ledger, metrics: PrometheusHandle, stop: CancellationToken) -> Router {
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
}
