//! The verdict on an HTTP response for which no rule and no header states one.
//!
//! Frameworks respond with 400, 403, 404 or 422 after they have written, and respond to a failed form
//! with 200 or 302. So only a response that is given before any handler runs frees a key.

use std::borrow::Cow;

use http::header::RETRY_AFTER;
use http::{HeaderName, StatusCode};

use super::graphql;
use super::rules::{OUTCOME_HEADER, Rule, stated_verdict};
use super::verdict::{Basis, Judgement, Verdict};
use crate::json::value::Json;
use crate::request::content::Content;
use crate::request::selector::{Selector, ValueLocation};
use crate::text::matches_pattern;

/// Marks a response as the stored one for its key.
pub const REPLAYED_HEADER: HeaderName = HeaderName::from_static("idempotent-replayed");
/// Says whether sending a request again under its key could change anything.
pub const SHOULD_RETRY_HEADER: HeaderName = HeaderName::from_static("stripe-should-retry");

/// What sort of request a response replies to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RequestKind {
    Form,
    GraphQl,
    /// The request follows a redirect to another page, such as a login page, with the body of the
    /// request before it.
    Redirected,
    #[default]
    Other,
}

impl RequestKind {
    pub fn of(path: &str, request: &Content<'_>) -> Self {
        if graphql::is_request(path, request) {
            Self::GraphQl
        } else if request.is_form() {
            Self::Form
        } else {
            Self::Other
        }
    }

    /// Whether a 2xx response with this content may just as well tell of a failure.
    fn is_left_open_by(self, response: &Content<'_>) -> bool {
        let tells_of_failure = |(name, value): (Cow<'_, str>, Json<'_>)| match &*name {
            "success" | "ok" => value.as_bytes() == b"false",
            "errors" => {
                value.members().next().is_some()
                    || value.items().is_some_and(|mut it| it.next().is_some())
            }
            _ => false,
        };
        let is_script =
            response.is("text", "javascript") || response.is("application", "javascript");
        match self {
            Self::Form => {
                response.is_html()
                    || is_script
                    || response.json().is_some_and(|json| json.members().any(tells_of_failure))
            }
            Self::Redirected => response.is_html(),
            Self::GraphQl | Self::Other => false,
        }
    }
}

/// What is known of a message's receiver.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReceiverKind {
    /// The receiver takes every call for a new one.
    Plain,
    /// The receiver drops repeats of a key.
    Idempotent,
    /// The receiver drops repeats, and the message is a provider's event. Such a handler refuses an
    /// event in order to get it again later.
    IdempotentHandler,
}

/// The verdict on an app's response to a guarded request.
pub fn judge_response(
    rules: &[Rule],
    request: RequestKind,
    status: StatusCode,
    response: &Content<'_>,
) -> Judgement {
    stated_verdict(rules, status, response).unwrap_or_else(|| {
        let verdict = match by_status(rules, status, response) {
            Verdict::Done if status != 204 && request.is_left_open_by(response) => {
                Verdict::Answered
            }
            Verdict::Done if request == RequestKind::GraphQl && status != 204 => {
                graphql::verdict(response)
            }
            _ if matches!(status.as_u16(), 301..=303 | 307 | 308) => Verdict::Answered,
            verdict => verdict,
        };
        Judgement {
            verdict,
            basis: if is_replay(response) { Basis::Replay } else { Basis::Default },
        }
    })
}

/// Whether a default rejection with this status is one that a corrected request may follow. The only 2xx
/// that is rejected by default is a GraphQL server's.
pub fn asks_for_correction(status: StatusCode) -> bool {
    status.is_success() || matches!(status.as_u16(), 400 | 403..=405 | 413 | 415 | 422)
}

/// The verdict on a destination's response to a message, and whether the receiver has said that sending
/// the message again would change nothing.
pub fn judge_delivery(
    rules: &[Rule],
    receiver: ReceiverKind,
    status: StatusCode,
    response: &Content<'_>,
) -> (Judgement, bool) {
    let should_retry = flag(response, &SHOULD_RETRY_HEADER);
    let (verdict, basis) = match stated_verdict(rules, status, response) {
        Some(ruled @ Judgement { basis: Basis::Rule, .. }) => return (ruled, false),
        // Another Semel will give the same response for ever, and it proves nothing.
        Some(Judgement { verdict: Verdict::Answered, .. }) => {
            return (Judgement { verdict: Verdict::Unknown, basis: Basis::Replay }, true);
        }
        Some(Judgement { verdict: Verdict::Rejected, .. }) => (Verdict::Rejected, Basis::Replay),
        Some(Judgement { verdict, basis }) => (verdict, basis),
        None if is_replay(response) => (by_status(rules, status, response), Basis::Replay),
        None => {
            let may_pass = match receiver {
                ReceiverKind::Plain => false,
                ReceiverKind::Idempotent => matches!(status.as_u16(), 403..=405 | 409),
                ReceiverKind::IdempotentHandler => true,
            };
            match by_status(rules, status, response) {
                Verdict::Rejected if should_retry.unwrap_or(may_pass) => {
                    (Verdict::Unknown, Basis::Default)
                }
                verdict => (verdict, Basis::Default),
            }
        }
    };
    let is_stuck = verdict == Verdict::Unknown && is_replay(response);
    let is_open = matches!(verdict, Verdict::Unknown | Verdict::NotDone | Verdict::Rejected);
    (Judgement { verdict, basis }, is_open && should_retry.map_or(is_stuck, |should| !should))
}

/// The rule by which another Semel's 202 is done, for a destination whose URL has this path.
///
/// That Semel has the message on disk, and its `Semel-Outcome` tells how its own delivery stands. At any
/// other path the header may be a gateway's verdict on the call itself, which is never `queued`.
pub fn handover_rule(path: &str) -> Rule {
    let state = if matches_pattern("*/v1/messages/*", path) { "*" } else { "queued" };
    let outcome = Selector::of(ValueLocation::Header(OUTCOME_HEADER));
    Rule::new(Verdict::Done).status(202..=202).when(outcome, state)
}

fn by_status(rules: &[Rule], status: StatusCode, response: &Content<'_>) -> Verdict {
    match status.as_u16() {
        // Where rules read the body, a 2xx that matches none is unknown. Otherwise a mistyped pointer
        // would approve everything.
        200..=299 if rules.iter().any(Rule::reads_body) => Verdict::Unknown,
        200..=299 => Verdict::Done,
        401 | 419 | 425 | 429 => Verdict::NotDone,
        503 if response.headers.contains_key(RETRY_AFTER) => Verdict::NotDone,
        // Timeout wrappers and proxies send 408 and a bare 503 while the work goes on.
        408 => Verdict::Unknown,
        400..=499 => Verdict::Rejected,
        _ => Verdict::Unknown,
    }
}

fn is_replay(response: &Content<'_>) -> bool {
    flag(response, &REPLAYED_HEADER) == Some(true)
}

fn flag(response: &Content<'_>, name: &HeaderName) -> Option<bool> {
    response.headers.get(name)?.to_str().ok()?.trim().to_ascii_lowercase().parse().ok()
}
