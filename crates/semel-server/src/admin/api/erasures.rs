//! `/v1/erasures`: erasing one caller's data.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use semel::internal::{Desk, Erasure};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Reply;
use super::input::InBody;
use crate::admin::Token;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewErasure {
    caller: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Erased {
    erased: u32,
    /// The records that are not settled, or that a case still needs. Send it again once they are.
    left: u32,
}

/// Erase one caller's data
///
/// Their keys stay used. It is safe to send twice.
#[utoipa::path(
    post, path = "/v1/erasures", operation_id = "eraseCaller", request_body = NewErasure,
    responses((status = 200, description = "How many records it took.", body = Erased))
)]
pub(super) async fn make(
    State(desk): State<Desk>,
    Extension(token): Extension<Arc<Token>>,
    InBody(NewErasure { caller }): InBody<NewErasure>,
) -> Reply<Erased> {
    let Erasure { erased, left } = desk.erase(&caller, &token.name).await?;
    Ok(Json(Erased { erased, left }))
}
