//! `/v1/destinations`: their backlogs, and stopping and resuming them.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use semel::internal::{Desk, SeenPause};
use semel_core::Id;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Reply;
use super::input::{InBody, InPath};
use crate::admin::Token;
use crate::view::DestinationView;

#[derive(Serialize, ToSchema)]
pub(super) struct Destinations {
    items: Vec<DestinationView>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Pause {
    #[serde(default)]
    note: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Resume {
    #[serde(default)]
    note: String,
    /// The `case` that it was read with. A later pause is then not ended.
    #[schema(value_type = Option<String>)]
    case: Option<Id>,
}

/// List destinations
#[utoipa::path(
    get, path = "/v1/destinations", operation_id = "listDestinations",
    responses((status = 200, description = "All of them, by name.", body = Destinations))
)]
pub(super) async fn list(State(desk): State<Desk>) -> Reply<Destinations> {
    Ok(Json(Destinations {
        items: desk.destinations().await?.iter().map(DestinationView::from).collect(),
    }))
}

/// Pause a destination
///
/// It stops on every node. Its messages wait, and attempts under way finish.
#[utoipa::path(
    post, path = "/v1/destinations/{name}/pause", operation_id = "pauseDestination", params(("name" = String, Path)),
    request_body = Pause, responses((status = 200, description = "The destination.", body = DestinationView))
)]
pub(super) async fn pause(
    State(desk): State<Desk>,
    Extension(token): Extension<Arc<Token>>,
    InPath(name): InPath<String>,
    InBody(Pause { note }): InBody<Pause>,
) -> Reply<DestinationView> {
    desk.pause(&name, token.name.clone(), &note).await?;
    Ok(Json(DestinationView::from(&desk.destination(&name).await?)))
}

/// Resume a destination
///
/// It ends a pause, and any wait that the destination asked for.
#[utoipa::path(
    post, path = "/v1/destinations/{name}/resume", operation_id = "resumeDestination", params(("name" = String, Path)),
    request_body = Resume, responses((status = 200, description = "The destination.", body = DestinationView))
)]
pub(super) async fn resume(
    State(desk): State<Desk>,
    Extension(token): Extension<Arc<Token>>,
    InPath(name): InPath<String>,
    InBody(Resume { note, case }): InBody<Resume>,
) -> Reply<DestinationView> {
    desk.resume(&name, case.map_or(SeenPause::Any, SeenPause::Case), token.name.clone(), &note)
        .await?;
    Ok(Json(DestinationView::from(&desk.destination(&name).await?)))
}
