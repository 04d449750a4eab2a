//! Handing over a message without a transaction, and waiting for its outcome.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use semel_core::ledger::{Enqueue, Event, Record, Refusal, State};
use semel_core::{Content, Fingerprint, Id, Invalid, Name, Scope, TooComplex};
use tokio::time::{Instant, sleep};

use crate::keys::Entry;
use crate::ledger::new_token;
use crate::store::{Payload, Result};
use crate::tally::Stopped;
use crate::{Ledger, StoreError};

pub const MAX_PAYLOAD: usize = 10 * 1024 * 1024;
const MAX_DELAY: Duration = Duration::from_secs(3650 * 24 * 60 * 60);
const POLL_EVERY: Duration = Duration::from_millis(50);

#[derive(Debug, Clone)]
pub struct Messages(pub Ledger);

#[derive(Debug, thiserror::Error)]
pub enum HandoverError {
    #[error("{0}")]
    Invalid(#[from] Invalid),
    #[error("{0}")]
    TooComplex(#[from] TooComplex),
    #[error("this key was used for a different payload; a new message needs a new key")]
    KeyReused(State),
    #[error("the store failed; try again with the same key: {0}")]
    Store(#[from] StoreError),
}

pub fn message_name(destination: &str, key: &str) -> Result<Name, Invalid> {
    let scope = Scope::destination(destination);
    let scope =
        scope.map_err(|rule| Invalid::new(format!("the destination is not valid: {rule}")))?;
    Name::from_stored(scope.as_str(), "", key)
}

/// `semel.send` has the same limits, in SQL.
pub(crate) fn check_handover(payload_len: usize, delay: Duration) -> Result<(), Invalid> {
    if payload_len > MAX_PAYLOAD {
        Err(Invalid::new("a payload is at most 10 MiB"))
    } else if delay > MAX_DELAY {
        Err(Invalid::new("a delay is at most 3650 days"))
    } else {
        Ok(())
    }
}

impl Messages {
    /// Gives the message once it is on disk, and `false` with it if the key had one already. Of
    /// `headers`, only those that say how to read the body are kept.
    pub async fn send(
        &self,
        destination: &str,
        key: &str,
        headers: HeaderMap,
        body: Bytes,
        delay: Duration,
    ) -> Result<(Entry, bool), HandoverError> {
        check_handover(body.len(), delay)?;
        let name = message_name(destination, key)?;
        let kept =
            headers.iter().filter(|(name, _)| [CONTENT_TYPE, CONTENT_ENCODING].contains(name));
        let payload = Payload::new(kept, body.clone());
        let print = move || Fingerprint::of_payload(&Content::request(&headers, "", Some(&body)));
        let fingerprint = Some(tokio::task::spawn_blocking(print).await.map_err(StoreError::new)??);

        let (id, destination) = (name.id(), destination.into());
        let event =
            Event::Enqueue(Enqueue { name, destination, fingerprint, token: new_token()?, delay });
        let applied = self.0.apply(id, Arc::new(event), Some(payload)).await?;
        match (applied.refusal, applied.after.state(), applied.after.record) {
            (Some(Refusal::OtherRequest), state, _) => Err(HandoverError::KeyReused(state)),
            (refusal, _, Some(record)) => {
                if refusal.is_some() {
                    self.0.count(Stopped::Message);
                }
                Ok((Entry::new(record, applied.after.now), refusal.is_none()))
            }
            _ => Err(StoreError::new("the message is missing").into()),
        }
    }

    /// Waits up to `wait` for the message to have an outcome, or to need a person.
    pub async fn await_outcome(&self, id: Id, wait: Duration) -> Result<()> {
        let until = Instant::now() + wait;
        let is_moving = |record: Record| record.due_at.is_some();
        while Instant::now() < until && self.0.read(id).await?.record.is_some_and(is_moving) {
            sleep(POLL_EVERY).await;
        }
        Ok(())
    }
}
