//! `/v1`. Each route and its part of the OpenAPI document come from one declaration.

mod appeals;
mod cases;
mod decisions;
mod destinations;
mod document;
mod erasures;
mod input;
mod messages;
mod overview;
mod records;

use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::HeaderValue;
use http::header::{AUTHORIZATION, CACHE_CONTROL, WWW_AUTHENTICATE};
use semel::internal::{Code, Desk, Problem, discard};
use semel::{Body, Ledger};
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::refusal::Refusal;
use super::{Role, Tokens};

type Reply<T> = Result<Json<T>, Refusal>;

pub(super) fn routes(tokens: &Tokens, ledger: Ledger, stop: CancellationToken) -> Router {
    let send = OpenApiRouter::new().routes(routes!(appeals::file)).routes(routes!(appeals::read));
    let support = OpenApiRouter::new()
        .routes(routes!(overview::read))
        .routes(routes!(records::list))
        .routes(routes!(records::read))
        .routes(routes!(cases::list))
        .routes(routes!(cases::read))
        .routes(routes!(cases::add_note))
        .routes(routes!(decisions::make))
        .routes(routes!(destinations::list))
        .routes(routes!(destinations::pause))
        .routes(routes!(destinations::resume));
    let admin = OpenApiRouter::new().routes(routes!(erasures::make));

    let send = send.merge(messages::routes(ledger.clone(), stop));
    let mut all = OpenApiRouter::new();
    for (role, mut group) in [(Role::Send, send), (Role::Support, support), (Role::Admin, admin)] {
        document::describe_access(group.get_openapi_mut(), role);
        all = all.merge(group.route_layer(from_fn_with_state((tokens.clone(), role), require)));
    }
    let (router, paths) = all.with_state(Desk(ledger)).split_for_parts();
    let missing = async || Refusal::new(Code::RouteMissing, "/v1/openapi.json lists the routes");
    router
        .route("/v1/openapi.json", get(Json(document::around(paths))))
        .method_not_allowed_fallback(async || {
            Refusal::new(Code::MethodNotAllowed, "/v1/openapi.json lists the methods")
        })
        .route("/v1/{*rest}", axum::routing::any(missing))
}

/// Passes the request on with its token.
async fn require(
    State((tokens, role)): State<(Tokens, Role)>,
    mut request: Request,
    next: Next,
) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let bearer = header.and_then(|text| text.split_once(' '));
    let given = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let (code, detail) = match given.and_then(|(_, value)| tokens.find(|token| token.is(value))) {
        Some(token) if token.may(role) => {
            request.extensions_mut().insert(token);
            let mut response = next.run(request).await;
            response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
            return response;
        }
        Some(_) => (Code::RoleInsufficient, format!("This route needs {}.", role.holders())),
        None if tokens.0.is_empty() => (
            Code::TokenInvalid,
            "Semel was started without SEMEL_ADMIN_TOKEN or a [token.NAME], so /v1 is closed."
                .into(),
        ),
        None => (Code::TokenInvalid, "Send a token's value as `Authorization: Bearer …`.".into()),
    };
    let (head, body) = request.into_parts();
    discard(&head, Body::new(body));
    ([(WWW_AUTHENTICATE, "Bearer")], Refusal::from(Problem::new(code, detail))).into_response()
}
