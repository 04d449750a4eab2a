//! Giving a repeat the first answer.

use http::{HeaderName, HeaderValue, Response, StatusCode};
use semel_core::OUTCOME_HEADER;
use semel_core::ledger::{Record, State};
use tokio::time::timeout;

use super::Gateway;
use super::admission::Reply;
use super::problem::{Code, Problem};
use crate::Body;
use crate::buffer::{Budget, ROOM_WAIT, Room};
use crate::store::{Answer, Kept};

pub(super) const REPLAYED: (HeaderName, HeaderValue) =
    (HeaderName::from_static("idempotent-replayed"), HeaderValue::from_static("true"));

/// Room to hand out a large answer of `len` bytes, whose key is in `state`.
pub async fn room_for_answer(budget: &Budget, len: usize, state: State) -> Result<Room, Problem> {
    let full = || Problem::new(Code::Overloaded, "Too many large answers are under way.");
    timeout(ROOM_WAIT, budget.take(len)).await.ok().flatten().ok_or_else(|| full().outcome(state))
}

/// The whole of a kept answer, once there is room for it.
pub(super) async fn load(
    gateway: &Gateway,
    record: &Record,
    kept: Kept,
) -> Result<Option<Answer>, Problem> {
    let Kept::Large(len) = kept else { return Ok(kept.small()) };
    // An answer stored under a larger budget must still be able to come out.
    let len = len.min(gateway.plan.settings.max_buffered);
    let room = room_for_answer(&gateway.receiver.budget, len, record.state).await?;
    let ledger = &gateway.ledger;
    let answer = ledger.bounded(ledger.store().answer(record.name.id(), record.attempt.token));
    let answer = answer.await.map_err(|_| Problem::store_unavailable())?;
    Ok(answer.map(|answer| Answer { body: room.hold(answer.body), ..answer }))
}

pub(super) async fn of_another_attempt(gateway: &Gateway, record: &Record) -> Reply {
    let id = record.name.id();
    let unread = |_| {
        let detail =
            "This key is settled, but its answer cannot be read now. Retry with the same key.";
        Problem::new(Code::StoreUnavailable, detail).outcome(record.state)
    };
    let replay = async {
        answer(gateway, record, gateway.ledger.read(id).await.map_err(unread)?.answer).await
    };
    replay.await.unwrap_or_else(|problem| Reply::Refused(problem.about(id)))
}

pub(super) async fn answer(
    gateway: &Gateway,
    record: &Record,
    kept: Kept,
) -> Result<Reply, Problem> {
    let answer = load(gateway, record, kept).await?;
    // A person's settlement has no status. A rejection must not then look like a success.
    let by_hand = if record.state == State::Done { StatusCode::OK } else { StatusCode::CONFLICT };
    let status = record.status.and_then(|status| status.try_into().ok()).unwrap_or(by_hand);
    let Some(answer) = answer else {
        return Err(Problem::answer_not_kept(record.state).status(status));
    };

    let mut headers = answer.header_map();
    headers.insert(REPLAYED.0, REPLAYED.1);
    headers.insert(OUTCOME_HEADER, HeaderValue::from_static(record.state.as_str()));
    let mut response = Response::new(Body::from(answer.body));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(Reply::Replayed(response))
}
