//! `/v1/cases`: what needs a person, its evidence, and notes on it.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use semel::internal::{CaseFilter, Desk};
use semel_core::Id;
use semel_core::ledger::{Cause, Party};
use semel_core::view::{CaseView, NoteView};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use super::input::{InBody, InPath, InQuery, limit};
use crate::admin::Token;
use crate::view::WholeCase;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Which {
    closed_too: Option<bool>,
    #[param(value_type = Option<String>)]
    cause: Option<Cause>,
    destination: Option<String>,
    /// The `next` of the page before.
    #[param(value_type = Option<String>)]
    after: Option<Id>,
    #[param(minimum = 1, maximum = 200, default = 50)]
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CasePage {
    items: Vec<CaseView>,
    /// Null on the last page.
    next: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewNote {
    /// Whose view it gives: shop, supplier or buyer.
    #[schema(value_type = String)]
    view: Party,
    text: String,
}

/// List cases
#[utoipa::path(
    get, path = "/v1/cases", operation_id = "listCases", params(Which),
    responses((status = 200, description = "A page, newest first.", body = CasePage))
)]
pub(super) async fn list(
    State(desk): State<Desk>,
    InQuery(which): InQuery<Which>,
) -> Reply<CasePage> {
    let Which { closed_too, cause, destination, after, limit: asked } = which;
    let (closed_too, limit) = (closed_too.unwrap_or(false), limit(asked)?);
    let page = desk
        .cases(CaseFilter { closed_too, cause, destination, after, limit, ..CaseFilter::default() })
        .await?;
    let next = page.next.map(|next| next.to_string());
    Ok(Json(CasePage { items: page.items.iter().map(CaseView::from).collect(), next }))
}

/// Read a case
#[utoipa::path(
    get, path = "/v1/cases/{id}", operation_id = "getCase", params(("id" = String, Path)),
    responses((status = 200, description = "The case.", body = WholeCase))
)]
pub(super) async fn read(State(desk): State<Desk>, InPath(id): InPath<Id>) -> Reply<WholeCase> {
    Ok(Json(WholeCase::from(&desk.dossier(id).await?)))
}

/// Add a note to a case
///
/// The same words from one token are one note, so it is safe to send twice.
#[utoipa::path(
    post, path = "/v1/cases/{id}/notes", operation_id = "addNote", params(("id" = String, Path)),
    request_body = NewNote, responses((status = 200, description = "The note.", body = NoteView))
)]
pub(super) async fn add_note(
    State(desk): State<Desk>,
    Extension(token): Extension<Arc<Token>>,
    InPath(id): InPath<Id>,
    InBody(NewNote { view, text }): InBody<NewNote>,
) -> Reply<NoteView> {
    Ok(Json(NoteView::from(&desk.add_note(id, token.name.clone(), view, &text).await?)))
}
