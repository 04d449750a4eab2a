//! `/v1/replays`: delivering a source's stored events again.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use http::StatusCode;
use jiff::Timestamp;
use semel::support::{ReplayRequest, Support};
use semel_core::time::Moment;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{InBody, InPath};
use crate::admin::access::AdminToken;
use crate::admin::error::{AdminError, JsonResult};
use crate::replay_view::ReplayView;

const MAX_LISTED: usize = 200;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewReplay {
    source: String,
    /// Only events that arrived at this time or later, such as 2026-03-01T14:05:00Z.
    since: String,
    /// Only events that arrived before this time. The default is when the replay first began.
    until: Option<String>,
    /// Only events of these types, in which `*` matches any text.
    #[serde(default)]
    types: Vec<String>,
    /// Only the deliveries to this destination.
    destination: Option<String>,
    /// The number of a finished replay. What that and those before it have sent is sent once more.
    again: Option<u32>,
    /// With this, the events are only counted.
    #[serde(default)]
    dry_run: bool,
    /// Why the events are replayed.
    #[serde(default)]
    note: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ReplayList {
    items: Vec<ReplayView>,
}

/// Replay a source's events
///
/// It is safe to send twice: the same request gives the same replay, and resumes it if it had stopped.
#[utoipa::path(
    post, path = "/v1/replays", operation_id = "replayEvents", request_body = NewReplay,
    responses(
        (status = 200, description = "Nothing is sent: it is a dry run, has no events or has finished.", body = ReplayView),
        (status = 202, description = "Its events are being queued.", body = ReplayView),
    )
)]
pub(super) async fn make(
    State(support): State<Support>,
    Extension(token): Extension<Arc<AdminToken>>,
    InBody(asked): InBody<NewReplay>,
) -> Result<(StatusCode, Json<ReplayView>), AdminError> {
    let NewReplay { source, since, until, types, destination, again, dry_run, note } = asked;
    let (since, until) = (time("since", &since)?, until.map(|it| time("until", &it)).transpose()?);
    let (by, counted_at) = (token.name.clone(), None);
    let request =
        ReplayRequest { source, since, until, types, destination, again, counted_at, by, note };
    let plan = support.plan_replay(&request).await?;
    if dry_run || plan.replay.is_finished || plan.replay.counts.events == 0 {
        let has_begun = !plan.is_new();
        return Ok((StatusCode::OK, Json(ReplayView::new(plan.replay, has_begun))));
    }
    let replayer = support.begin_replay(plan).await?;
    let view = ReplayView::new(replayer.replay().clone(), true);
    tokio::spawn(replayer.run_unattended());
    Ok((StatusCode::ACCEPTED, Json(view)))
}

/// List the latest replays
#[utoipa::path(
    get, path = "/v1/replays", operation_id = "listReplays",
    responses((status = 200, description = "Up to 200, the newest first.", body = ReplayList))
)]
pub(super) async fn list(State(support): State<Support>) -> JsonResult<ReplayList> {
    let replays = support.replays(MAX_LISTED).await?.into_iter();
    Ok(Json(ReplayList { items: replays.map(|it| ReplayView::new(it, true)).collect() }))
}

/// See how far a replay has come
#[utoipa::path(
    get, path = "/v1/replays/{source}/{number}", operation_id = "getReplay",
    params(("source" = String, Path), ("number" = u32, Path)),
    responses((status = 200, description = "The replay.", body = ReplayView))
)]
pub(super) async fn read(
    State(support): State<Support>,
    InPath((source, number)): InPath<(String, u32)>,
) -> JsonResult<ReplayView> {
    Ok(Json(ReplayView::new(support.replay(&source, number).await?, true)))
}

fn time(member: &str, text: &str) -> Result<Moment, AdminError> {
    let expected = "must be a time with its zone, such as 2026-03-01T14:05:00Z";
    let time = text.trim().parse::<Timestamp>();
    let time = time.map_err(|_| AdminError::invalid(format!("`{member}` {expected}")))?;
    Ok(Moment::from_unix_millis(time.as_millisecond()))
}
