//! Refusing at hand-over a payload that its destination could never be sent.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use semel_core::Invalid;
use semel_core::ledger::Fields;
use tokio::task::spawn_blocking;

use super::context::DestinationContext;
use crate::capacity::{Part, workspace};
use crate::ledger::{HandoverError, SMALL_BODY, StoreError, StoredBody, message_name};

/// Refuses a payload that cannot be encoded, or that lacks a value for a header.
pub(super) async fn check(
    context: Arc<DestinationContext>,
    key: &str,
    fields: Fields,
    headers: &HeaderMap,
    body: Bytes,
) -> Result<(), HandoverError> {
    if !context.transport.checks_payloads() {
        return Ok(());
    }
    let (name, ledger) = (message_name(&context.policy.name, key)?, context.ledger.clone());
    let kept = headers.iter().filter(|(name, _)| [CONTENT_TYPE, CONTENT_ENCODING].contains(name));
    let (id, len, payload) = (name.id(), body.len(), StoredBody::new(kept, body));
    let check = move || context.transport.check(&context.policy, &name, fields, payload);
    let checked = if len <= SMALL_BODY {
        check()
    } else {
        let room = workspace(Part::Messages, len).await;
        spawn_blocking(move || (check(), room).0).await.map_err(StoreError::unavailable)?
    };
    let Err(why) = checked else { return Ok(()) };
    // A message that was taken under other settings may yet be sent, so its repeat is not refused.
    match ledger.read(id).await?.record {
        Some(_) => Ok(()),
        None => {
            Err(Invalid::new(format!("this destination cannot take the payload: {why}")).into())
        }
    }
}
