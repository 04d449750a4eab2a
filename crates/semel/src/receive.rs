//! Reading an answer as far as it can be kept.

use std::fmt;

use bytes::Bytes;
use http::response::Parts;
use http::{HeaderName, Response, StatusCode, header};
use semel_core::{Content, OUTCOME_HEADER};
use tokio::time::{Instant, timeout, timeout_at};
use tower::BoxError;

use crate::Body;
use crate::buffer::{Budget, Buffer, ROOM_WAIT};
use crate::sender::drop_hop_by_hop;
use crate::store::Answer;

/// How much of one answer is kept, and of all that are being read at once.
pub(crate) struct Receiver {
    pub(crate) limit: usize,
    pub(crate) budget: Budget,
}

pub(crate) struct Received {
    pub(crate) head: Parts,
    /// The whole body, or with `more` its beginning.
    pub(crate) start: Bytes,
    pub(crate) more: Option<More>,
}

pub(crate) enum More {
    /// Too long or too slow to keep. `next` was read and did not fit.
    Unread {
        next: Bytes,
        body: Body,
    },
    CutOff(BoxError),
}

impl Receiver {
    pub(crate) async fn read(&self, response: Response<Body>, until: Instant) -> Received {
        let (mut head, mut body) = response.into_parts();
        drop_hop_by_hop(&mut head.headers);
        let limit = self.limit;
        let declared = body.declared_len();
        let mut buffer = Buffer::default();
        let mut next = Bytes::new();

        let keepable = declared.is_none_or(|len| len <= limit)
            && !Content::answer(&head.headers, None).is_event_stream();
        let fill = async {
            while keepable && buffer.len() + next.len() <= limit {
                let room = buffer.make_room(&self.budget, next.len(), declared, limit);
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
        Received { head, start: buffer.freeze(), more }
    }
}

impl Received {
    pub(crate) fn status(&self) -> StatusCode {
        self.head.status
    }

    pub(crate) fn content(&self) -> Content<'_> {
        Content::answer(&self.head.headers, self.more.is_none().then_some(&self.start))
    }

    /// `None` unless the body is whole: half of one is never replayed.
    pub(crate) fn to_store(&self, withheld: &[HeaderName]) -> Option<Answer> {
        let headers = self.head.headers.iter().filter(|(name, _)| {
            **name != header::CONTENT_LENGTH && **name != OUTCOME_HEADER && !withheld.contains(name)
        });
        self.more.is_none().then(|| Answer::new(headers, self.start.clone()))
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
