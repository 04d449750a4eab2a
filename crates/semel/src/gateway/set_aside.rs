//! Responses that are kept apart from their key's record, which has room for only one.

use std::sync::Arc;
use std::time::Duration;

use semel_core::ledger::{Asker, Event, Record, SetAside, Token, response_name};

use super::shared::Gateway;
use crate::http::problem::Problem;
use crate::ledger::{Result, Snapshot, StoredBody};

/// How long a response is kept for waiting duplicates. They look for it every 100 ms, or as soon
/// as their store can be reached again.
const KEEP_FOR_WAITERS: Duration = Duration::from_secs(60);

/// Keeps the response of an earlier request, so that a changed request can take its place.
pub(super) async fn for_repeats(
    gateway: &Gateway,
    record: &Record,
    token: Token,
    response: Option<StoredBody>,
) -> Result<(), Problem> {
    let keep = gateway.ledger.options().keep_bodies;
    let event = SetAside { token, asked_by: record.asker(token), status: record.status, keep };
    let written = write(gateway, event, response).await;
    written.map_err(|_| Problem::store_unavailable())
}

/// Keeps a response that frees its key, for the duplicates that wait for it on any node. If that fails, one
/// of the duplicates runs, which is safe.
pub(super) async fn for_waiters(
    gateway: &Gateway,
    token: Token,
    asked_by: Option<Asker>,
    status: Option<u16>,
    response: Option<StoredBody>,
) {
    _ = write(gateway, SetAside { token, asked_by, status, keep: KEEP_FOR_WAITERS }, response)
        .await;
}

pub(super) async fn read(gateway: &Gateway, token: Token) -> Result<Snapshot, Problem> {
    gateway.ledger.read(response_name(token).id()).await.map_err(|_| Problem::store_unavailable())
}

async fn write(gateway: &Gateway, event: SetAside, response: Option<StoredBody>) -> Result<()> {
    let id = response_name(event.token).id();
    gateway.ledger.apply(id, Arc::new(Event::SetAside(event)), response).await.map(drop)
}
