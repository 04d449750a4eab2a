//! The work that comes before a message is sent, which must end with the attempt's time.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::task::Poll;

use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};

/// A payload up to this size is prepared in less time than it takes to hand it to another thread.
const MAX_INLINE_PAYLOAD: usize = 4 * 1024;

/// Gives `work` up at `deadline`. An error says what was being done, in the words of `doing`.
///
/// It reads the clock whenever it is polled, since a timer fires some time after its deadline. So
/// whoever finds that the deadline has passed can learn at once that nothing was sent.
pub(super) async fn before<T>(
    deadline: Instant,
    doing: &str,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let mut work = pin!(timeout_at(deadline, work));
    let ended = poll_fn(|cx| match Instant::now() < deadline {
        true => work.as_mut().poll(cx).map(Result::ok),
        false => Poll::Ready(None),
    });
    let late = || Err(io::Error::new(ErrorKind::TimedOut, "the attempt's time ran out"));
    let result = ended.await.unwrap_or_else(late);
    result.map_err(|error| io::Error::new(error.kind(), format!("while {doing}, {error}")))
}

/// Runs `build` on a payload of `len` bytes, on another thread if that is large. The inner error says
/// why the payload cannot be sent.
pub(super) async fn build_before<T: Send + 'static>(
    deadline: Instant,
    doing: &str,
    len: usize,
    build: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> io::Result<Result<T, String>> {
    if len <= MAX_INLINE_PAYLOAD {
        return Ok(build());
    }
    let built = before(deadline, doing, async { Ok(spawn_blocking(build).await) }).await?;
    Ok(built.unwrap_or_else(|_| Err(format!("{doing} failed"))))
}
