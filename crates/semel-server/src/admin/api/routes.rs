//! The routes of `/v1`, grouped by the role that they need.

use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use semel::Ledger;
use semel::http::Code;
use semel::support::Support;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::auth::require_role;
use super::{
    appeals, cases, decisions, destinations, erasures, messages, observed, openapi, overview,
    records, reload, replays,
};
use crate::admin::access::Role;
use crate::admin::error::AdminError;
use crate::admin::reads::{Refuse, within_budget};
use crate::admin::settings::{CurrentSettings, Reloads};

pub(in crate::admin) fn routes(
    settings: &CurrentSettings,
    reloads: Reloads,
    ledger: Ledger,
    stop: CancellationToken,
) -> Router {
    let send = OpenApiRouter::new().routes(routes!(appeals::file)).routes(routes!(appeals::read));
    let support = OpenApiRouter::new()
        .routes(routes!(overview::read))
        .routes(routes!(observed::read))
        .routes(routes!(records::list))
        .routes(routes!(records::read))
        .routes(routes!(cases::list))
        .routes(routes!(cases::read))
        .routes(routes!(cases::add_note))
        .routes(routes!(decisions::make))
        .routes(routes!(replays::make, replays::list))
        .routes(routes!(replays::read))
        .routes(routes!(destinations::list))
        .routes(routes!(destinations::pause))
        .routes(routes!(destinations::resume))
        .route_layer(from_fn_with_state(AdminError::into_response as Refuse, within_budget));
    let admin = OpenApiRouter::new().routes(routes!(erasures::make)).merge(reload::routes(reloads));

    let send = send.merge(messages::routes(ledger.clone(), stop));
    let mut all = OpenApiRouter::new();
    for (role, mut group) in [(Role::Send, send), (Role::Support, support), (Role::Admin, admin)] {
        openapi::describe_access(group.get_openapi_mut(), role);
        all = all
            .merge(group.route_layer(from_fn_with_state((settings.clone(), role), require_role)));
    }
    let (router, paths) = all.with_state(Support(ledger)).split_for_parts();
    let missing = async || AdminError::new(Code::RouteMissing, "/v1/openapi.json lists the routes");
    router
        .route("/v1/openapi.json", get(Json(openapi::document(paths))))
        .method_not_allowed_fallback(async || {
            AdminError::new(Code::MethodNotAllowed, "/v1/openapi.json lists the methods")
        })
        .route("/v1/{*rest}", axum::routing::any(missing))
}
