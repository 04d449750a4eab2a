//! The console: pages made on the server, with no script. They show and ask; [`Desk`] decides.

mod case;
mod cases;
mod chart;
mod decide;
mod destination;
mod download;
mod erase;
mod fault;
mod frame;
mod login;
mod overview;
mod panel;
mod parts;
mod record;
mod search;
mod session;
mod sheet;
mod timeline;
mod words;

use axum::Router;
use axum::middleware::map_response;
use axum::response::{Redirect, Response};
use axum::routing::{any, get, post};
use http::HeaderValue;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use jiff::tz::TimeZone;
use semel::Ledger;
use semel::internal::{Code, Desk};
use tower_http::csrf::CsrfLayer;

use self::fault::Fault;
use super::Tokens;
use super::refusal::Refusal;

pub(super) const HOME: &str = "/console";
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Clone)]
struct Console {
    desk: Desk,
    tokens: Tokens,
    zone: TimeZone,
}

type Page = Result<Response, Fault>;

pub(super) fn routes(tokens: Tokens, zone: TimeZone, ledger: Ledger) -> Router {
    let file = |media_type, text: &'static str| get(([(CONTENT_TYPE, media_type)], text));
    let missing =
        async || Fault::from(Refusal::new(Code::RouteMissing, "the console has no such page"));
    Router::new()
        .route(HOME, get(overview::show))
        .route("/console/", get(Redirect::to(HOME)))
        .route("/console/style.css", file("text/css; charset=utf-8", include_str!("style.css")))
        .route("/console/icon.svg", file("image/svg+xml", include_str!("icon.svg")))
        .route("/console/login", get(login::ask).post(login::log_in))
        .route("/console/logout", post(login::log_out))
        .route("/console/records", get(search::show))
        .route("/console/records.csv", get(search::download))
        .route("/console/records/{id}", get(record::show))
        .route("/console/cases", get(cases::show))
        .route("/console/cases/{id}", get(case::show).post(case::add_note))
        .route("/console/cases/{id}/evidence.json", get(case::download_json))
        .route("/console/cases/{id}/evidence.csv", get(case::download_csv))
        .route("/console/decide", get(decide::review).post(decide::make))
        .route("/console/destinations/{name}", get(destination::show).post(destination::steer))
        .route("/console/erase", get(erase::ask).post(erase::make))
        .route("/console/{*rest}", any(missing))
        .route_layer(CsrfLayer::new())
        .route_layer(map_response(harden))
        .with_state(Console { desk: Desk(ledger), tokens, zone })
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With none at all, a browser would hide the origin of the console's own forms.
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// `path` if it is one of the console's, since a link may have been made by anyone.
fn local(path: &str) -> &str {
    let is_local =
        path.starts_with("/console/") && path.bytes().all(|byte| byte.is_ascii_graphic());
    if is_local { path } else { HOME }
}

/// `path` with those of `query` that are not empty.
fn link(path: &str, query: &[(&str, &str)]) -> String {
    let query: Vec<_> = query.iter().filter(|(_, value)| !value.is_empty()).collect();
    let query = serde_html_form::to_string(query).unwrap_or_default();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}
