//! Reading a request's body whole, within limits on its size, its time and the memory of all.

use std::time::Duration;

use bytes::Bytes;
use http::header;
use http::request::Parts;
use http_body::Body as _;
use semel_core::Content;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::problem::{Code, Problem};
use crate::Body;
use crate::buffer::{Budget, Buffer};

/// A larger body is parsed on another thread, where it cannot hold up other requests.
const MAX_INLINE_PARSE: usize = 64 * 1024;
const MAX_PARSERS: usize = 2;

const MAX_SMALL_TIME: Duration = Duration::from_secs(10);
/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(5);

pub struct Uploads {
    max_size: usize,
    max_time: Duration,
    budget: Budget,
    parsers: Semaphore,
}

impl Uploads {
    pub fn new(max_size: usize, max_time: Duration, max_buffered: usize) -> Self {
        Self {
            max_size,
            max_time,
            budget: Budget::new(max_buffered),
            parsers: Semaphore::new(MAX_PARSERS),
        }
    }

    /// Runs `parse`, which reads a body of `len` bytes.
    pub(crate) async fn parse<T: Send + 'static>(
        &self,
        len: usize,
        parse: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Problem> {
        if len <= MAX_INLINE_PARSE {
            return Ok(parse());
        }
        let _turn = self.parsers.acquire().await;
        let interrupted = |_| Problem::new(Code::Overloaded, "Semel was interrupted.");
        tokio::task::spawn_blocking(parse).await.map_err(interrupted)
    }

    /// After an error, [`discard`] the body.
    pub async fn read(&self, head: &Parts, body: &mut Body) -> Result<Bytes, Problem> {
        let limit = self.max_time;
        let late = |_| Problem::new(Code::BodyIncomplete, format!("The body took over {limit:?}."));
        timeout(limit, self.collect(head, body)).await.map_err(late)?
    }

    async fn collect(&self, head: &Parts, body: &mut Body) -> Result<Bytes, Problem> {
        let too_large = || {
            let limit = bytesize::ByteSize(self.max_size as u64);
            Problem::new(Code::BodyTooLarge, format!("The body may be at most {limit}."))
        };
        let declared =
            head.headers.get(header::CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
        let ceiling = declared.unwrap_or(self.max_size);
        if ceiling > self.max_size {
            return Err(too_large());
        }
        let broken = |_| Problem::new(Code::BodyIncomplete, "The body broke off before its end.");
        let mut buffer = Buffer::default();
        while let Some(chunk) = body.chunk().await.map_err(broken)? {
            if buffer.len() + chunk.len() > self.max_size {
                return Err(too_large());
            }
            // Room is taken as bytes arrive: a declared length costs its sender nothing.
            if !buffer.try_make_room(&self.budget, chunk.len(), ceiling) {
                return Err(Problem::new(Code::Overloaded, "Too many large bodies are under way."));
            }
            buffer.push(&chunk);
        }
        Ok(buffer.freeze())
    }
}

/// The body of one of Semel's own routes, where `limit` is small.
pub async fn read_small(head: &Parts, mut body: Body, limit: usize) -> Result<Bytes, Problem> {
    let read = Uploads::new(limit, MAX_SMALL_TIME, limit).read(head, &mut body).await;
    read.inspect_err(|_| discard(head, body))
}

/// Another site's form cannot declare this type, and that site's script must pass a preflight to.
pub async fn read_json<T: DeserializeOwned>(
    head: &Parts,
    body: Body,
    limit: usize,
) -> Result<T, Problem> {
    let body = read_small(head, body, limit).await?;
    if !Content::request(&head.headers, "", None).is_declared_json() {
        return Err(Problem::new(Code::RequestInvalid, "Send the body as application/json."));
    }
    serde_json::from_slice(&body).map_err(|why| Problem::refused(Code::RequestInvalid, why))
}

/// Reads away a refused body. Closing on a client that is still writing resets the connection, and
/// it would never see the refusal.
pub fn discard(head: &Parts, mut body: Body) {
    // A client that expects `100 Continue` has sent nothing yet, and reading would ask it to.
    if !body.is_end_stream() && !head.headers.contains_key(header::EXPECT) {
        tokio::spawn(timeout(LINGER, async move { while let Ok(Some(_)) = body.chunk().await {} }));
    }
}
