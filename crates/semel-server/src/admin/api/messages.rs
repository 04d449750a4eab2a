//! `/v1/messages`: handing over a message, and reading or awaiting its outcome.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use semel::internal::{
    Budget, Code, Desk, Entry, HandoverError, Keys, MAX_PAYLOAD, Messages, Problem, Room,
    SMALL_ANSWER, Stored, Uploads, discard, message_name, room_for_answer,
};
use semel::{Body, Ledger, StoreError};
use semel_core::time::duration;
use semel_core::{Content, Id, Key, OUTCOME_HEADER, ledger};
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Refusal;
use super::input::{InPath, InQuery};
use crate::view::{Whole, json_line};

const MAX_WAIT: Duration = Duration::from_secs(60);
/// Further requests are answered at once, as if their wait had run out.
const MAX_WAITERS: usize = 1024;
const MAX_UPLOAD_TIME: Duration = Duration::from_secs(30);
const MAX_BUFFERED: usize = 32 * 1024 * 1024;
/// Of the answers that are on their way to clients. It has room for the largest.
const MAX_SHOWING: usize = 16 * 1024 * 1024;

struct Api {
    ledger: Ledger,
    uploads: Uploads,
    answers: Budget,
    waiters: Semaphore,
    stop: CancellationToken,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Handing {
    /// How long to hold it back, such as `10m`.
    #[serde(default, deserialize_with = "duration")]
    #[param(value_type = Option<String>)]
    delay: Duration,
    /// How long to wait for its outcome, at most `60s`.
    #[serde(default, deserialize_with = "duration")]
    #[param(value_type = Option<String>)]
    wait: Duration,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Asking {
    /// How long to wait for its outcome, at most `60s`.
    #[serde(default, deserialize_with = "duration")]
    #[param(value_type = Option<String>)]
    wait: Duration,
}

pub(super) fn routes(ledger: Ledger, stop: CancellationToken) -> OpenApiRouter<Desk> {
    let uploads = Uploads::new(MAX_PAYLOAD, MAX_UPLOAD_TIME, MAX_BUFFERED);
    let (answers, waiters) = (Budget::new(MAX_SHOWING), Semaphore::new(MAX_WAITERS));
    OpenApiRouter::new()
        .routes(routes!(hand_over))
        .routes(routes!(read))
        // OpenAPI cannot say that a key may hold a slash.
        .route("/v1/messages/{destination}/{key}/{*rest}", get(read))
        .with_state(Arc::new(Api { ledger, uploads, answers, waiters, stop }))
}

/// Hand over a message
///
/// The body and its content type are the payload. It is safe to send twice with one key.
#[utoipa::path(
    post, path = "/v1/messages/{destination}", operation_id = "sendMessage",
    params(("destination" = String, Path), ("Idempotency-Key" = String, Header), Handing),
    request_body(content(("*/*"))),
    responses((status = 202, description = "The message is on disk.", body = Whole))
)]
async fn hand_over(
    State(api): State<Arc<Api>>,
    path: Result<InPath<String>, Refusal>,
    query: Result<InQuery<Handing>, Refusal>,
    request: Request,
) -> Result<Response, Refusal> {
    let (head, mut body) = request.map(Body::new).into_parts();
    let payload = api.uploads.read(&head, &mut body).await.inspect_err(|_| discard(&head, body))?;
    // Only now, so that a client which is still sending sees the refusal.
    let (InPath(destination), InQuery(Handing { delay, wait })) = (path?, query?);
    let (key, wait) = (key(&head)?, bounded(wait)?);

    let messages = Messages(api.ledger.clone());
    let (entry, is_new) =
        messages.send(&destination, key.as_str(), head.headers, payload, delay).await?;
    let id = entry.record.name.id();
    // The message is on disk, so a failure from here on must not read as a refusal.
    let later =
        if is_new && wait.is_zero() { None } else { api.look(id, wait).await.ok().flatten() };
    let entry = later.unwrap_or(entry);
    let mut response = api.with_answer(&entry).await.unwrap_or_else(|_| shown(&entry, None, None));
    *response.status_mut() = StatusCode::ACCEPTED;
    if !is_new {
        response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
    }
    Ok(response)
}

/// Read or await a message's outcome
#[utoipa::path(
    get, path = "/v1/messages/{destination}/{key}", operation_id = "getMessage",
    params(("destination" = String, Path), ("key" = String, Path), Asking),
    responses((status = 200, description = "The message.", body = Whole))
)]
async fn read(
    State(api): State<Arc<Api>>,
    InPath(path): InPath<Vec<String>>,
    InQuery(Asking { wait }): InQuery<Asking>,
) -> Result<Response, Refusal> {
    let id = message_name(&path[0], &path[1..].join("/")).map_err(Refusal::invalid)?.id();
    let found = api.look(id, bounded(wait)?).await.map_err(store_unavailable)?;
    let detail = "This destination has no message with this key, or it has expired.";
    let missing = || Problem::new(Code::MessageMissing, detail).outcome(ledger::State::NotDone);
    Ok(api.with_answer(&found.ok_or_else(missing)?).await?)
}

impl Api {
    async fn look(&self, id: Id, wait: Duration) -> Result<Option<Entry>, StoreError> {
        if let Ok(_place) = self.waiters.try_acquire() {
            let messages = Messages(self.ledger.clone());
            self.stop.run_until_cancelled(messages.await_outcome(id, wait)).await.transpose()?;
        }
        let found = Keys(self.ledger.clone()).show(id).await?;
        Ok(found.filter(|entry| entry.state != ledger::State::NotDone))
    }

    async fn with_answer(&self, entry: &Entry) -> Result<Response, Problem> {
        let room = match entry.answer_len().filter(|len| *len > SMALL_ANSWER) {
            Some(len) => Some(room_for_answer(&self.answers, len, entry.state).await?),
            None => None,
        };
        let answer = Keys(self.ledger.clone()).answer(entry).await.map_err(store_unavailable)?;
        Ok(shown(entry, answer.as_ref(), room))
    }
}

fn shown(entry: &Entry, answer: Option<&Stored>, room: Option<Room>) -> Response {
    let (state, json) = (entry.state.as_str(), Bytes::from(json_line(&Whole::new(entry, answer))));
    let json = match room {
        Some(room) => room.hold(json),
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

fn bounded(wait: Duration) -> Result<Duration, Refusal> {
    if wait <= MAX_WAIT {
        Ok(wait)
    } else {
        Err(Refusal::invalid(format!("wait is at most {MAX_WAIT:?}")))
    }
}

fn store_unavailable(_: StoreError) -> Problem {
    Problem::new(Code::StoreUnavailable, "The ledger cannot be used. Retry with the same key.")
}

impl From<HandoverError> for Refusal {
    fn from(error: HandoverError) -> Self {
        Self::from(match error {
            HandoverError::Invalid(why) => return Self::invalid(why),
            HandoverError::TooComplex(why) => why.into(),
            HandoverError::KeyReused(earlier) => Problem::key_reused(earlier),
            HandoverError::Store(error) => store_unavailable(error),
        })
    }
}
