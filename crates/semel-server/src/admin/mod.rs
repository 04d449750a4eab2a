//! The admin port: health, readiness, metrics and, behind a token, `/v1` and the console.

mod access;
mod api;
mod console;
mod refusal;

use std::net::IpAddr;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use futures_util::FutureExt;
use http::header::CONTENT_TYPE;
use http::{Request, Response, StatusCode};
use metrics_exporter_prometheus::PrometheusHandle;
use semel::{Body, Ledger};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

pub(crate) use self::access::{Role, Token, Tokens};
use crate::config::Config;
use crate::listener::{Handler, Site};

/// Twice as many as may wait for a message, so that those cannot shut out a health check.
pub(crate) const MAX_CONNECTIONS: u32 = 2048;
/// Of the records in one decision, and of the items in one page of a list.
const MAX_AT_ONCE: u32 = 200;
const PAGE: u32 = 50;
/// Of a form or a JSON body. It has room for the longest note in any encoding.
const MAX_INPUT: usize = 128 * 1024;

pub(crate) fn router(
    config: &Config,
    ledger: Ledger,
    metrics: PrometheusHandle,
    stop: CancellationToken,
) -> Router {
    let api = api::routes(&config.tokens, ledger.clone(), stop.clone());
    let console = console::routes(config.tokens.clone(), config.zone.clone(), ledger.clone());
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
        .route("/", get(Redirect::to(console::HOME)))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .merge(api)
        .merge(console)
        // This builds each route now. Otherwise each request would.
        .with_state(())
}

impl Site for Router {
    fn admit(&self, _: IpAddr, place: OwnedSemaphorePermit) -> impl Handler + use<> {
        Connection { router: self.clone(), _place: place }
    }
}

struct Connection {
    router: Router,
    _place: OwnedSemaphorePermit,
}

impl Handler for Connection {
    fn handle(&self, request: Request<Body>) -> impl Future<Output = Response<Body>> + use<> {
        self.router.clone().oneshot(request).map(|Ok(response)| response.map(Body::new))
    }
}

fn require_count(records: usize) -> Result<(), refusal::Refusal> {
    let fits = (1..=MAX_AT_ONCE as usize).contains(&records).then_some(());
    fits.ok_or_else(|| {
        refusal::Refusal::invalid(format!("choose 1 to {MAX_AT_ONCE} records to decide on"))
    })
}
