//! `/v1/decisions`: one decision, on one record or many.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use http::StatusCode;
use semel::internal::{Choice, Desk, Seen, Word};
use semel_core::Id;
use semel_core::ledger::{Action, Version};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Refusal;
use super::input::InBody;
use crate::admin::{Token, require_count};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Decision {
    /// done, not-done, send-again, rejected, duplicate or not-duplicate.
    #[schema(value_type = String)]
    r#as: Action,
    #[schema(inline, min_items = 1, max_items = 200)]
    records: Vec<Pick>,
    /// How you know, or why.
    #[serde(default)]
    note: String,
    /// For send-again: you have made sure that an unknown attempt did not happen.
    #[serde(default)]
    checked: bool,
    /// For duplicate: the order that stands, by id or key. By default the oldest.
    original: Option<String>,
    /// For duplicate: the orders that repeat it. By default all the others.
    #[serde(default)]
    duplicates: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Pick {
    /// A record's `id`, or a case's `record`.
    #[schema(value_type = String)]
    id: Id,
    /// The `version` that it was read with.
    #[schema(value_type = String)]
    version: Version,
}

#[derive(Serialize, ToSchema)]
pub(super) struct DecisionResults {
    /// In the order of `records`.
    #[schema(inline)]
    results: Vec<Decided>,
}

#[derive(Serialize, ToSchema)]
struct Decided {
    id: String,
    /// made, already-made or refused.
    result: &'static str,
    /// Of a refusal, as in a problem document.
    code: Option<&'static str>,
    detail: Option<String>,
}

/// Decide on records
///
/// It is safe to send twice. One record that is refused does not stop the others.
#[utoipa::path(
    post, path = "/v1/decisions", operation_id = "decide", request_body = Decision,
    responses(
        (status = 200, description = "It is decided for every record.", body = DecisionResults),
        (status = 409, description = "It was refused for some.", body = DecisionResults),
    )
)]
pub(super) async fn make(
    State(desk): State<Desk>,
    Extension(token): Extension<Arc<Token>>,
    InBody(decision): InBody<Decision>,
) -> Result<(StatusCode, Json<DecisionResults>), Refusal> {
    let Decision { r#as: action, records, note, checked, original, duplicates } = decision;
    require_count(records.len())?;
    let word = Word {
        choice: Choice { action, original, duplicates },
        by: token.name.clone(),
        note,
        checked,
    };
    let picks = records.iter().map(|pick| (pick.id, Seen::Version(pick.version))).collect();
    let made = desk.decide_each(picks, &word).await;

    let status = if made.iter().all(Result::is_ok) { StatusCode::OK } else { StatusCode::CONFLICT };
    let results = records.iter().zip(made).map(|(pick, made)| {
        let result =
            made.as_ref().map_or("refused", |is_new| if *is_new { "made" } else { "already-made" });
        let problem = made.err().map(|error| Refusal::from(error).0);
        let (code, detail) = problem.map(|it| (it.code.as_str(), it.detail.into_owned())).unzip();
        Decided { id: pick.id.to_string(), result, code, detail }
    });
    Ok((status, Json(DecisionResults { results: results.collect() })))
}
