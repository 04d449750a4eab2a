//! Reading a response as far as it can be stored.

use std::fmt;
use std::pin::pin;

use bytes::Bytes;
use http::response::Parts;
use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use semel_core::{Content, OUTCOME_HEADER};
use tokio::time::{Instant, timeout};
use tower::BoxError;

use crate::capacity::{Budget, WAIT};
use crate::http::body::Body;
use crate::http::buffer::Buffer;
use crate::http::client::drop_hop_by_hop;
use crate::http::listen::listen;
use crate::ledger::StoredBody;

/// Reads responses into memory, within a limit on each body and a budget for all of them.
pub(crate) struct Receiver {
    pub(crate) limit: usize,
    pub(crate) budget: Budget,
}

/// A response, as far as it has been read.
pub(crate) struct Received {
    pub(crate) head: Parts,
    /// The whole body, or only its beginning if there is `more`.
    pub(crate) start: Bytes,
    pub(crate) more: Option<Remainder>,
}

/// The part of a body that was not read into memory.
pub(crate) enum Remainder {
    /// The body is too long or too slow to store. The chunk `next` was read, and did not fit.
    Unread { next: Bytes, body: Body },
    /// The body broke off with this error.
    CutOff(BoxError),
}

/// Why the reading of a body stopped, if it did not fail.
enum Stop {
    AtEnd,
    AtLimit,
}

impl Receiver {
    /// Reads `response` until its body ends, a limit is reached, or the time `until` has come.
    pub(crate) async fn read(&self, response: Response<Body>, until: Instant) -> Received {
        let (mut head, mut body) = response.into_parts();
        drop_hop_by_hop(&mut head.headers);
        let limit = self.limit;
        let declared = body.declared_len();
        let mut buffer = Buffer::default();
        let mut next = Bytes::new();

        let keepable = declared.is_none_or(|len| len <= limit)
            && !Content::response(&head.headers, None).is_event_stream();
        let stop = {
            let fill = pin!(async {
                while keepable && buffer.len() + next.len() <= limit {
                    let reserving = buffer.reserve(&self.budget, next.len(), declared, limit);
                    if timeout(WAIT, reserving).await.is_err() {
                        break;
                    }
                    buffer.push(&std::mem::take(&mut next));
                    match body.chunk().await? {
                        Some(chunk) => next = chunk,
                        None => return Ok(Stop::AtEnd),
                    }
                }
                Ok(Stop::AtLimit)
            });
            listen(until, fill).await
        };
        let more = match stop.unwrap_or(Ok(Stop::AtLimit)) {
            Ok(Stop::AtEnd) => None,
            Ok(Stop::AtLimit) => Some(Remainder::Unread { next, body }),
            Err(error) => Some(Remainder::CutOff(error)),
        };
        Received { head, start: buffer.freeze(), more }
    }
}

impl Received {
    pub(crate) fn status(&self) -> StatusCode {
        self.head.status
    }

    pub(crate) fn content(&self) -> Content<'_> {
        Content::response(&self.head.headers, self.more.is_none().then_some(&self.start))
    }

    /// The response as the ledger stores it, without the `withheld` headers. It is `None` unless
    /// the body is whole, since half of a body is never replayed.
    pub(crate) fn to_store(&self, withheld: &[HeaderName]) -> Option<StoredBody> {
        self.more
            .is_none()
            .then(|| StoredBody { body: self.start.clone(), ..self.head_to_store(withheld) })
    }

    pub(crate) fn head_to_store(&self, withheld: &[HeaderName]) -> StoredBody {
        let headers = self.head.headers.iter().filter(|(name, _)| {
            **name != header::CONTENT_LENGTH && **name != OUTCOME_HEADER && !withheld.contains(name)
        });
        StoredBody::new(headers, Bytes::new())
    }
}

/// The secret in a credential's header, without a scheme such as `Bearer`.
pub(crate) fn secret_in(credential: &HeaderValue) -> Vec<u8> {
    credential.as_bytes().rsplit(|byte| *byte == b' ').next().unwrap_or_default().into()
}

/// Describes the response for a record's history, as in "answered 201".
impl fmt::Display for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = match self.more {
            None => "",
            Some(Remainder::Unread { .. }) => ", with a body too long or too slow to keep",
            Some(Remainder::CutOff(_)) => ", with a body that was cut off",
        };
        write!(f, "answered {}{fault}", self.status().as_u16())
    }
}
