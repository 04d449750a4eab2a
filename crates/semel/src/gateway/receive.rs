//! Reading an answer as far as it can be kept, and passing on what cannot.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use http::response::Parts;
use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use http_body_util::channel::{self, Channel};
use semel_core::ledger::State;
use semel_core::{Content, OUTCOME_HEADER};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tower::BoxError;

use super::Gateway;
use super::buffer::{Buffer, ROOM_WAIT};
use crate::Body;
use crate::sender::drop_hop_by_hop;
use crate::store::Answer;

/// A server drops what it has not yet written when a body fails. This lets it write that first.
const FLUSH_BEFORE_ABORT: Duration = Duration::from_millis(100);

pub(super) struct Received {
    head: Parts,
    /// The whole body, or with `more` its beginning.
    start: Bytes,
    more: Option<More>,
}

enum More {
    /// Too long or too slow to keep. `next` was read and did not fit.
    Unread {
        next: Bytes,
        body: Body,
    },
    CutOff(BoxError),
}

impl Received {
    pub(super) async fn read(gateway: &Gateway, response: Response<Body>, until: Instant) -> Self {
        let (mut head, mut body) = response.into_parts();
        drop_hop_by_hop(&mut head.headers);
        let limit = gateway.plan.settings.max_answer;
        let declared = body.declared_len();
        let mut buffer = Buffer::default();
        let mut next = Bytes::new();

        let keepable = declared.is_none_or(|len| len <= limit)
            && !Content::answer(&head.headers, None).is_event_stream();
        let fill = async {
            while keepable && buffer.len() + next.len() <= limit {
                let room = buffer.make_room(&gateway.answer_budget, next.len(), declared, limit);
                if timeout(ROOM_WAIT, room).await.is_err() {
                    break;
                }
                buffer.push(&std::mem::take(&mut next));
                match body.chunk().await? {
                    Some(chunk) => next = chunk,
                    None => return Ok(true),
                }
            }
            Ok(false)
        };
        let more = match timeout_at(until, fill).await {
            Ok(Ok(true)) => None,
            Ok(Ok(false)) | Err(_) => Some(More::Unread { next, body }),
            Ok(Err(error)) => Some(More::CutOff(error)),
        };
        Self { head, start: buffer.freeze(), more }
    }

    pub(super) fn status(&self) -> StatusCode {
        self.head.status
    }

    pub(super) fn content(&self) -> Content<'_> {
        Content::answer(&self.head.headers, self.more.is_none().then_some(&self.start))
    }

    /// `None` unless the body is whole: half of one is never replayed.
    pub(super) fn to_store(&self, withheld: &[HeaderName]) -> Option<Answer> {
        let headers = self.head.headers.iter().filter(|(name, _)| {
            **name != header::CONTENT_LENGTH && **name != OUTCOME_HEADER && !withheld.contains(name)
        });
        self.more.is_none().then(|| Answer::new(headers, self.start.clone()))
    }

    /// The answer for the client that made the attempt, and the rest of its body if there is more.
    pub(super) fn into_response(mut self, outcome: State) -> (Response<Body>, Option<Rest>) {
        self.head.headers.insert(OUTCOME_HEADER, HeaderValue::from_static(outcome.as_str()));
        let Some(more) = self.more else {
            return (Response::from_parts(self.head, self.start.into()), None);
        };
        let (client, body) = Channel::new(1);
        let rest = Rest { start: self.start, more, client };
        (Response::from_parts(self.head, Body::new(body)), Some(rest))
    }
}

/// Words for the history: "answered 201".
impl fmt::Display for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = match self.more {
            None => "",
            Some(More::Unread { .. }) => ", with a body too long or too slow to keep",
            Some(More::CutOff(_)) => ", with a body that was cut off",
        };
        write!(f, "answered {}{fault}", self.status().as_u16())
    }
}

/// A body that has to be carried to its client piece by piece.
pub(super) struct Rest {
    start: Bytes,
    more: More,
    client: channel::Sender<Bytes, BoxError>,
}

impl Rest {
    /// If the client goes, the body is still read until `listen_until`: an app may stop its work
    /// when its connection closes.
    pub(super) async fn pump(self, listen_until: Instant) {
        let Self { start, more, mut client } = self;
        _ = client.send_data(start).await;
        let error = match more {
            More::CutOff(error) => error,
            More::Unread { mut next, mut body } => loop {
                let listening = client.send_data(next).await.is_ok();
                if !listening && Instant::now() >= listen_until {
                    return;
                }
                // A silent app is waited for only while someone listens, which an empty piece shows.
                let pause_ends = listen_until.max(Instant::now() + Duration::from_secs(1));
                next = match timeout_at(pause_ends, body.chunk()).await {
                    Ok(Ok(Some(chunk))) => chunk,
                    // The channel can lose a piece that is sent as it closes, so let that be no data.
                    Ok(Ok(None)) => {
                        return client.send_data(Bytes::new()).await.unwrap_or_default();
                    }
                    Ok(Err(error)) => break error,
                    Err(_) => Bytes::new(),
                };
            },
        };
        // Through a channel of one, these two go only once the client has taken all the data.
        for _ in 0..2 {
            _ = client.send_data(Bytes::new()).await;
        }
        sleep(FLUSH_BEFORE_ABORT).await;
        client.abort(error);
    }
}
