//! `/v1/messages`: handing over a message, reading or awaiting its outcome, and cancelling or moving it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use semel::capacity::{Budget, BytePermit, Part, workspace};
use semel::gateway::permit_for_response;
use semel::http::{Code, Problem, Uploads, discard};
use semel::ledger::{
    Entry, Handover, HandoverError, MAX_PAYLOAD, Messages, Records, SMALL_BODY, Stored,
    message_name,
};
use semel::relay::Relay;
use semel::support::Support;
use semel::{Body, Cancellation, Ledger, Rescheduling, StoreError};
use semel_core::time::{Moment, duration};
use semel_core::{Content, Id, Key, OUTCOME_HEADER, ledger};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{InBody, InPath, InQuery};
use crate::admin::error::AdminError;
use crate::view::{RecordDetailsView, json_line};

const MAX_WAIT: Duration = Duration::from_secs(60);
/// How many requests may wait for an outcome. Any more get their response at once, as if their wait
/// had run out.
const MAX_WAITERS: usize = 1024;
const MAX_UPLOAD_TIME: Duration = Duration::from_secs(30);
const MAX_BUFFERED: usize = 32 * 1024 * 1024;
/// The memory for stored responses that are on their way to clients. The largest response fits.
const RESPONSE_BUDGET: usize = 16 * 1024 * 1024;

struct MessagesApi {
    ledger: Ledger,
    uploads: Uploads,
    responses: Budget,
    waiters: Semaphore,
    stop: CancellationToken,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SendQuery {
    /// How long to hold the message back, such as `10m`.
    #[serde(default, deserialize_with = "duration")]
    #[param(value_type = Option<String>)]
    delay: Duration,
    /// An ordering group. The destination's messages with this group go one at a time, in order.
    group: Option<String>,
    /// A JSON object of values to find the message by, such as `{"order":1041}`.
    fields: Option<String>,
    /// How long to wait for the message's outcome, at most `60s`.
    #[serde(default, deserialize_with = "duration")]
    #[param(value_type = Option<String>)]
    wait: Duration,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ReadQuery {
    /// How long to wait for the message's outcome, at most `60s`.
    #[serde(default, deserialize_with = "duration")]
    #[param(value_type = Option<String>)]
    wait: Duration,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Reschedule {
    /// The time of the message's next attempt, with its offset, such as `2030-01-31T09:00:00+07:00`.
    #[schema(format = DateTime)]
    at: String,
}

/// What came of cancelling or rescheduling a message.
#[derive(Serialize, ToSchema)]
struct MessageChange {
    /// cancelled, rescheduled, too_late or missing.
    result: &'static str,
    /// The message's state afterwards.
    state: &'static str,
}

pub(super) fn routes(ledger: Ledger, stop: CancellationToken) -> OpenApiRouter<Support> {
    let uploads =
        Uploads::new(MAX_PAYLOAD, MAX_UPLOAD_TIME, Budget::new(Part::Messages, MAX_BUFFERED));
    let (responses, waiters) =
        (Budget::new(Part::Messages, RESPONSE_BUDGET), Semaphore::new(MAX_WAITERS));
    OpenApiRouter::new()
        .routes(routes!(hand_over))
        .routes(routes!(read, cancel, reschedule))
        // OpenAPI cannot say that a key may hold a slash.
        .route(
            "/v1/messages/{destination}/{key}/{*rest}",
            get(read).delete(cancel).patch(reschedule),
        )
        .with_state(Arc::new(MessagesApi { ledger, uploads, responses, waiters, stop }))
}

/// Hand over a message
///
/// The body and its content type are the payload. Each HTTP attempt carries on its `traceparent`. It is safe to send
/// twice with one key.
#[utoipa::path(
    post, path = "/v1/messages/{destination}", operation_id = "sendMessage",
    params(("destination" = String, Path), ("Idempotency-Key" = String, Header), SendQuery),
    request_body(content(("*/*"))),
    responses((status = 202, description = "The message is on disk.", body = RecordDetailsView))
)]
async fn hand_over(
    State(api): State<Arc<MessagesApi>>,
    path: Result<InPath<String>, AdminError>,
    query: Result<InQuery<SendQuery>, AdminError>,
    request: Request,
) -> Result<Response, AdminError> {
    let (head, mut body) = request.map(Body::new).into_parts();
    let read = api.uploads.read(&head, &mut body, || false).await;
    let payload = read.inspect_err(|_| discard(&head, body))?;
    // The path and the query are checked after the body is read, so that a client which is still
    // sending sees the refusal.
    let (InPath(destination), InQuery(SendQuery { delay, group, fields, wait })) = (path?, query?);
    let (key, wait) = (key(&head)?, check_wait(wait)?);

    let fields = fields.as_deref().map(parse_fields).transpose()?.unwrap_or_default();
    if let Some(relay) = head.extensions.get::<Relay>() {
        let (key, body) = (key.as_str(), payload.clone());
        relay.check_payload(&destination, key, &fields, &head.headers, body).await?;
    }
    let (messages, handover) = (Messages(api.ledger.clone()), Handover { delay, fields, group });
    let (entry, is_new) =
        messages.send(&destination, key.as_str(), head.headers, payload, handover).await?;
    let id = entry.record.name.id();
    // The message is on disk, so a failure from here on must not read as a refusal.
    let later = if is_new && wait.is_zero() {
        None
    } else {
        api.await_entry(id, wait).await.ok().flatten()
    };
    let entry = later.unwrap_or(entry);
    let mut response =
        api.with_response(&entry).await.unwrap_or_else(|_| to_response(&entry, None, None));
    *response.status_mut() = StatusCode::ACCEPTED;
    if !is_new {
        response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
    }
    Ok(response)
}

/// Read or await a message's outcome
#[utoipa::path(
    get, path = "/v1/messages/{destination}/{key}", operation_id = "getMessage",
    params(("destination" = String, Path), ("key" = String, Path), ReadQuery),
    responses((status = 200, description = "The message.", body = RecordDetailsView))
)]
async fn read(
    State(api): State<Arc<MessagesApi>>,
    InPath(path): InPath<Vec<String>>,
    InQuery(ReadQuery { wait }): InQuery<ReadQuery>,
) -> Result<Response, AdminError> {
    let id = message_name(&path[0], &path[1..].join("/")).map_err(AdminError::invalid)?.id();
    let found = api.await_entry(id, check_wait(wait)?).await.map_err(store_unavailable)?;
    let detail = "This destination has no message with this key, or it has expired.";
    let outcome = match api.ledger.may_have_forgotten(id) {
        true => ledger::State::Unknown,
        false => ledger::State::NotDone,
    };
    let missing = || Problem::new(Code::MessageMissing, detail).outcome(outcome);
    Ok(api.with_response(&found.ok_or_else(missing)?).await?)
}

/// Cancel a message
///
/// Only a message that cannot have had an effect becomes void. Its key stays used. It is safe to send twice.
#[utoipa::path(
    delete, path = "/v1/messages/{destination}/{key}", operation_id = "cancelMessage",
    params(("destination" = String, Path), ("key" = String, Path)),
    responses(
        (status = 200, description = "cancelled: the message will never be sent.", body = MessageChange),
        (status = 409, description = "too_late: the message has had its effect, or may have.", body = MessageChange),
        (status = 404, description = "missing: there is no such message.", body = MessageChange),
    )
)]
async fn cancel(
    State(api): State<Arc<MessagesApi>>,
    InPath(path): InPath<Vec<String>>,
) -> Result<Response, AdminError> {
    let (result, state) =
        Messages(api.ledger.clone()).cancel(&path[0], &path[1..].join("/")).await?;
    let status = match result {
        Cancellation::Cancelled => StatusCode::OK,
        Cancellation::TooLate => StatusCode::CONFLICT,
        Cancellation::Missing => StatusCode::NOT_FOUND,
    };
    Ok(changed(status, result.into(), state))
}

/// Reschedule a queued message
#[utoipa::path(
    patch, path = "/v1/messages/{destination}/{key}", operation_id = "rescheduleMessage",
    params(("destination" = String, Path), ("key" = String, Path)),
    request_body = Reschedule,
    responses(
        (status = 200, description = "rescheduled: the message has its new time.", body = MessageChange),
        (status = 409, description = "too_late: the message is not queued.", body = MessageChange),
        (status = 404, description = "missing: there is no such message.", body = MessageChange),
    )
)]
async fn reschedule(
    State(api): State<Arc<MessagesApi>>,
    InPath(path): InPath<Vec<String>>,
    InBody(Reschedule { at }): InBody<Reschedule>,
) -> Result<Response, AdminError> {
    let at: jiff::Timestamp = at.trim().parse().map_err(|_| {
        AdminError::invalid("at is a time with its offset, such as 2030-01-31T09:00:00+07:00")
    })?;
    let (messages, key) = (Messages(api.ledger.clone()), path[1..].join("/"));
    let (result, state) = messages
        .reschedule(&path[0], &key, Moment::from_unix_millis(at.as_millisecond()).into())
        .await?;
    let status = match result {
        Rescheduling::Rescheduled => StatusCode::OK,
        Rescheduling::TooLate => StatusCode::CONFLICT,
        Rescheduling::Missing => StatusCode::NOT_FOUND,
    };
    Ok(changed(status, result.into(), state))
}

fn changed(status: StatusCode, result: &'static str, state: ledger::State) -> Response {
    let state = state.as_str();
    (status, [(OUTCOME_HEADER, state)], Json(MessageChange { result, state })).into_response()
}

/// Reads fields as `semel.send` does: a null is left out, and a number keeps every digit.
fn parse_fields(json: &str) -> Result<ledger::Fields, AdminError> {
    let invalid = || AdminError::invalid("fields is a JSON object of strings or numbers");
    let members: BTreeMap<String, Option<&RawValue>> =
        serde_json::from_str(json).map_err(|_| invalid())?;
    let field = |(name, value): (String, &RawValue)| match value.get() {
        nested if nested.starts_with(['{', '[']) => Err(invalid()),
        text if text.starts_with('"') => {
            Ok((name, serde_json::from_str(text).map_err(|_| invalid())?))
        }
        plain => Ok((name, plain.into())),
    };
    members.into_iter().filter_map(|(name, value)| Some((name, value?))).map(field).collect()
}

impl MessagesApi {
    async fn await_entry(&self, id: Id, wait: Duration) -> Result<Option<Entry>, StoreError> {
        if let Ok(_permit) = self.waiters.try_acquire() {
            let messages = Messages(self.ledger.clone());
            self.stop.run_until_cancelled(messages.await_outcome(id, wait)).await.transpose()?;
        }
        let found = Records(self.ledger.clone()).show(id).await?;
        Ok(found.filter(|entry| entry.state != ledger::State::NotDone))
    }

    async fn with_response(&self, entry: &Entry) -> Result<Response, Problem> {
        let (permit, _room) = match entry.response_len().filter(|len| *len > SMALL_BODY) {
            Some(len) => (
                Some(permit_for_response(&self.responses, len, entry.state).await?),
                workspace(Part::Messages, len).await,
            ),
            None => (None, None),
        };
        let stored =
            Records(self.ledger.clone()).response(entry).await.map_err(store_unavailable)?;
        Ok(to_response(entry, stored.as_ref(), permit))
    }
}

fn to_response(entry: &Entry, stored: Option<&Stored>, permit: Option<BytePermit>) -> Response {
    let (state, json) =
        (entry.state.as_str(), Bytes::from(json_line(&RecordDetailsView::new(entry, stored))));
    let json = match permit {
        Some(permit) => permit.hold(json),
        None => json,
    };
    ([(CONTENT_TYPE, "application/json"), (OUTCOME_HEADER, state)], json).into_response()
}

fn key(head: &Parts) -> Result<Key, Problem> {
    let place: Vec<_> = "header:Idempotency-Key".parse().into_iter().collect();
    match Content::request(&head.headers, "", None).key(&place) {
        Ok(Some(Ok(key))) => Ok(key),
        Ok(Some(Err(fault))) => Err(Problem::refused(Code::KeyInvalid, fault)),
        _ => Err(Problem::new(Code::KeyMissing, "A message needs an Idempotency-Key header.")),
    }
}

fn check_wait(wait: Duration) -> Result<Duration, AdminError> {
    if wait <= MAX_WAIT {
        Ok(wait)
    } else {
        Err(AdminError::invalid(format!("wait is at most {MAX_WAIT:?}")))
    }
}

fn store_unavailable(_: StoreError) -> Problem {
    Problem::new(Code::StoreUnavailable, "The ledger cannot be used. Retry with the same key.")
}

impl From<HandoverError> for AdminError {
    fn from(error: HandoverError) -> Self {
        Self::from(match error {
            HandoverError::Invalid(why) => return Self::invalid(why),
            HandoverError::TooComplex(why) => why.into(),
            HandoverError::KeyReused(earlier) => Problem::key_reused(earlier),
            HandoverError::Store(error) => store_unavailable(error),
        })
    }
}
