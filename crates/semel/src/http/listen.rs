//! Waiting for a response in a process that may be paused meanwhile.

use std::pin::Pin;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

/// This is time enough to read what has already arrived.
const MAX_OVERTIME: Duration = Duration::from_secs(1);

/// Gives what `response` brings before `until`, or `None`.
///
/// A process that was paused finds its timers due before it has read its sockets. It then listens for as much longer
/// as it is late, since the response may have been waiting all along, and may prove that an effect happened.
pub(crate) async fn listen<F: Future>(
    until: Instant,
    mut response: Pin<&mut F>,
) -> Option<F::Output> {
    match timeout_at(until, response.as_mut()).await {
        Ok(response) => Some(response),
        Err(_) => timeout(until.elapsed().min(MAX_OVERTIME), response).await.ok(),
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use tokio::time::{advance, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_listener_that_is_late_waits_past_its_time() {
        let ms = Duration::from_millis;
        for (late_by, takes, is_heard) in [
            (0, 5, false),
            (100, 50, true),
            (100, 200, false),
            (9000, 900, true),
            (9000, 1100, false),
        ] {
            let until = Instant::now();
            advance(ms(late_by)).await;
            let heard = listen(until, pin!(sleep(ms(takes)))).await;
            assert_eq!(heard.is_some(), is_heard, "{late_by} {takes}");
        }
    }
}
