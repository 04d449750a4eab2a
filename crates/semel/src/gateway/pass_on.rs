//! Giving an answer to the client that made the attempt, with whatever of it could not be kept.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Response};
use http_body_util::channel::{self, Channel};
use semel_core::OUTCOME_HEADER;
use semel_core::ledger::State;
use tokio::time::{Instant, sleep, timeout_at};
use tower::BoxError;

use crate::Body;
use crate::receive::{More, Received};

/// A server drops what it has not yet written when a body fails. This lets it write that first.
const FLUSH_BEFORE_ABORT: Duration = Duration::from_millis(100);

impl Received {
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
