//! Giving a repeat the first answer.

use http::{HeaderName, HeaderValue, Response, StatusCode};
use semel_core::ledger::{Record, State};
use semel_core::{Id, OUTCOME_HEADER};
use tokio::time::timeout;

use super::Gateway;
use super::admission::Reply;
use super::problem::{Code, Problem};
use crate::buffer::ROOM_WAIT;
use crate::store::{Answer, Kept};
use crate::{Body, StoreError};

pub(super) const REPLAYED: (HeaderName, HeaderValue) =
    (HeaderName::from_static("idempotent-replayed"), HeaderValue::from_static("true"));

pub(super) async fn answer(
    gateway: &Gateway,
    id: Id,
    record: &Record,
    kept: Kept,
) -> Result<Reply, StoreError> {
    let answer = match kept {
        Kept::Nothing => None,
        Kept::Small(answer) => Some(answer),
        Kept::Large(len) => {
            // An answer stored under a larger budget must still be able to come out.
            let len = len.min(gateway.plan.settings.max_buffered);
            let Ok(Some(room)) = timeout(ROOM_WAIT, gateway.receiver.budget.take(len)).await else {
                let problem =
                    Problem::new(Code::Overloaded, "Too many large answers are under way.");
                return Ok(Reply::Refused(problem.outcome(record.state)));
            };
            let ledger = &gateway.ledger;
            let answer = ledger.bounded(ledger.store().answer(id, record.attempt.token)).await?;
            answer.map(|answer| Answer { body: room.hold(answer.body), ..answer })
        }
    };

    // A person's settlement has no status. A rejection must not then look like a success.
    let by_hand = if record.state == State::Done { StatusCode::OK } else { StatusCode::CONFLICT };
    let status = record.status.and_then(|status| status.try_into().ok()).unwrap_or(by_hand);
    let Some(answer) = answer else {
        return Ok(Reply::Refused(Problem::answer_not_kept(record.state).status(status)));
    };

    let mut headers = answer.header_map();
    headers.insert(REPLAYED.0, REPLAYED.1);
    headers.insert(OUTCOME_HEADER, HeaderValue::from_static(record.state.as_str()));
    let mut response = Response::new(Body::from(answer.body));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(Reply::Replayed(response))
}
