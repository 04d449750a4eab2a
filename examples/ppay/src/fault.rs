//! The ways in which a check can be told to go wrong.

use serde::Deserialize;

/// What goes wrong with one check. A direct check that takes a fault of jobs is unharmed by it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// 429 `RATE_LIMITED`, with `Retry-After` in seconds. Free.
    RateLimited { retry_after: u64 },
    /// 503 with no `Retry-After`. Free.
    Unavailable,
    /// 200 with `result: "error"`, and no job. Free.
    ResultError,
    /// 400. Free.
    BadRequest,
    /// 401. Free.
    Unauthorized,
    /// 402. Free.
    PaymentRequired,
    /// 413. Free.
    TooLarge,
    /// The check is charged, then a proxy answers 502 with a page of its own.
    BadGateway,
    /// The check is charged, then the connection closes without a byte of response.
    AnswerLost,
    /// The check is charged, then its answer waits to be released.
    Hang,
    /// The check is charged, and does not notice that its slip was checked before.
    DuplicateMissed,
    /// The job closes as `SERVICE_UNAVAILABLE` and is refunded.
    JobUnavailable,
    /// The job finishes and sends no webhook.
    WebhookLost,
    /// The job finishes at once, held or not, and its webhook goes ahead of the 202.
    WebhookEarly,
}
