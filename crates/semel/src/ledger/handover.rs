//! Handing over a message without a transaction, and waiting for its outcome.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use semel_core::ledger::{Enqueue, Event, Fields, Record, RefusalReason, State, check_group};
use semel_core::{Content, Fingerprint, Id, Invalid, Name, Scope, TooComplex};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::bodies::MAX_PAYLOAD;
use super::counters::Stopped;
use super::handle::Ledger;
use super::search::Entry;
use super::trace::trace_headers;
use crate::capacity::{Part, workspace};
use crate::store::{Applied, Result, SMALL_BODY, StoreError, StoredBody, new_token};

const MAX_FIELDS: usize = 32;
const MAX_FIELD_NAME: usize = 64;
const MAX_FIELD_VALUE: usize = 512;
pub(super) const MAX_DELAY: Duration = Duration::from_secs(3650 * 24 * 60 * 60);
const POLL_EVERY: Duration = Duration::from_millis(50);

#[derive(Debug, Clone)]
pub struct Messages(pub Ledger);

/// What may come with a message besides its payload. A repeat changes none of it.
#[derive(Debug, Clone, Default)]
pub struct Handover {
    pub delay: Duration,
    pub fields: Fields,
    pub group: Option<String>,
}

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

impl Handover {
    /// `semel.send` has the same limits, in SQL.
    pub(crate) fn check(&self, payload_len: usize) -> Result<(), Invalid> {
        let fits = |(name, value): (&String, &String)| {
            (1..=MAX_FIELD_NAME).contains(&name.len()) && value.len() <= MAX_FIELD_VALUE
        };
        if payload_len > MAX_PAYLOAD {
            Err(Invalid::new("a payload is at most 10 MiB"))
        } else if self.delay > MAX_DELAY {
            Err(Invalid::new("a delay is at most 3650 days"))
        } else if self.fields.len() > MAX_FIELDS || !self.fields.iter().all(fits) {
            Err(Invalid::new(
                "a message has up to 32 fields, with names of 1 to 64 bytes and values of up to 512",
            ))
        } else if self
            .fields
            .iter()
            .any(|(name, value)| name.contains('\0') || value.contains('\0'))
        {
            Err(Invalid::new("a field cannot hold a NUL"))
        } else {
            self.group.as_deref().map_or(Ok(()), check_group)
        }
    }
}

impl Messages {
    /// Gives the message once it is on disk, and `false` with it if the key had one already. Of
    /// `headers`, only the trace and those that say how to read the body are kept.
    pub async fn send(
        &self,
        destination: &str,
        key: &str,
        headers: HeaderMap,
        body: Bytes,
        handover: Handover,
    ) -> Result<(Entry, bool), HandoverError> {
        handover.check(body.len())?;
        let name = message_name(destination, key)?;
        let _room = match body.len() {
            ..=SMALL_BODY => None,
            len => workspace(Part::Messages, len).await,
        };
        let kept =
            headers.iter().filter(|(name, _)| [CONTENT_TYPE, CONTENT_ENCODING].contains(name));
        let payload = StoredBody::new(kept.chain(trace_headers(&headers)), body.clone());
        let is_json = Content::request(&headers, "", None).is_declared_json();
        let json = is_json.then(|| body.clone());
        let print = move || Fingerprint::of_payload(&Content::request(&headers, "", Some(&body)));
        let fingerprint = Some(spawn_blocking(print).await.map_err(StoreError::unavailable)??);

        let (id, destination) = (name.id(), destination.into());
        let (Handover { delay, fields, group }, token) = (handover, new_token()?);
        let event =
            Event::Enqueue(Enqueue { name, destination, fingerprint, token, delay, fields, group });
        let Applied { refusal, after, .. } =
            *self.0.apply(id, Arc::new(event), Some(payload)).await?;
        let record = after.record.ok_or_else(|| StoreError::damaged("the message is missing"))?;
        if refusal == Some(RefusalReason::OtherRequest) && !is_from_schema_1(&record, json).await? {
            return Err(HandoverError::KeyReused(record.state_at(after.now)));
        }
        if refusal.is_some() {
            self.0.counters.count(Stopped::Message);
        }
        Ok((Entry::new(record, after.now), refusal.is_none()))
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

/// Says whether the record is a message that schema 1 stored with this JSON as its payload.
async fn is_from_schema_1(record: &Record, json: Option<Bytes>) -> Result<bool> {
    let Some((stored, json)) = record.request.fingerprint.clone().zip(json) else {
        return Ok(false);
    };
    let compare = move || str::from_utf8(&json).is_ok_and(|json| stored.is_schema_1_form_of(json));
    spawn_blocking(compare).await.map_err(StoreError::unavailable)
}
