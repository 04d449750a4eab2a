//! How an attempt or a lookup ended, whatever carried it, and what that means for its destination.

use std::fmt::{Display, Write};
use std::time::{Duration, SystemTime};

use http::StatusCode;
use semel_core::ledger::{DeliveryLimits, Fields, Finish, Record};
use semel_core::{Judgement, Verdict, retry_after};

use super::auth::{AccessToken, Refusal, TokenError};
use super::destination_policy::DestinationPolicy;
use super::secrets::Secrets;
use crate::http::receive::Received;
use crate::ledger::StoredBody;
use crate::policy::settings::DAY;

/// The headers in which providers put their own id for a request.
const ID_HEADERS: [&str; 2] = ["request-id", "x-request-id"];
const MAX_DETAIL: usize = 1024;
/// Past this many attempts that were not counted, a stale token costs a message an attempt and a pause.
/// So one message that is always refused cannot have tokens fetched without end.
const MAX_FREE_ATTEMPTS: u32 = 8;

/// A way to stop a destination for every relay.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// The destination stops until a person resumes it.
    Pause { why: String },
    /// The destination stops for as long as its `Retry-After` asked.
    Hold(Duration),
}

pub(super) struct DeliveryResult {
    pub(super) judgement: Judgement,
    pub(super) status: Option<u16>,
    pub(super) response: Option<StoredBody>,
    pub(super) fields: Fields,
    pub(super) retry_after: Option<Duration>,
    /// Whether the message cannot be sent as it is, so that another try would fare no better.
    pub(super) is_unsendable: bool,
    /// Whether the receiver has said that sending the message again would change nothing.
    pub(super) forbids_retry: bool,
    /// Whether only a stale token was at fault, so that the attempt is made again at once, uncounted.
    pub(super) is_free: bool,
    /// What happened, in words for the history.
    pub(super) summary: String,
}

impl DeliveryResult {
    pub(super) fn without_response(verdict: Verdict, summary: impl Display) -> Self {
        Self {
            judgement: Judgement::by_default(verdict),
            status: None,
            response: None,
            fields: Fields::new(),
            retry_after: None,
            is_unsendable: false,
            forbids_retry: false,
            is_free: false,
            summary: summary.to_string(),
        }
    }

    pub(super) fn unsent(why: impl Display) -> Self {
        Self::without_response(Verdict::NotDone, format!("nothing was sent: {why}"))
    }

    pub(super) fn without_token(error: TokenError) -> Self {
        match &error {
            TokenError::Refused(_) => Self::without_response(Verdict::Pause, error),
            TokenError::Unavailable { retry_after, .. } => Self {
                retry_after: retry_after.map(|asked| asked.min(DAY)),
                ..Self::unsent(&error)
            },
        }
    }

    pub(super) fn unsendable(why: impl Display) -> Self {
        let result = Self::without_response(Verdict::NotDone, format!("it cannot be sent: {why}"));
        Self { is_unsendable: true, ..result }
    }

    pub(super) fn of_response(
        policy: &DestinationPolicy,
        received: &Received,
        judgement: Judgement,
        mut summary: String,
    ) -> Self {
        let (status, headers) = (received.status(), &received.head.headers);
        for (name, id) in ID_HEADERS.into_iter().filter_map(|it| Some((it, headers.get(it)?))) {
            _ = write!(summary, "; {name} {:.128}", String::from_utf8_lossy(id.as_bytes()));
        }
        // Such a response is not stored, since providers quote the token that they refuse.
        let may_quote_secret =
            judgement.verdict == Verdict::Pause || status == StatusCode::UNAUTHORIZED;
        let response = match received.more.is_none() && !may_quote_secret {
            true if policy.keeps_headers => received.to_store(&[http::header::SET_COOKIE]),
            true => Some(StoredBody::typed(headers, received.start.clone())),
            false => None,
        };
        // A success may well name an account that is in the URL, and apps read its body.
        let secrets = if status.is_success() { &policy.credentials } else { &policy.secrets };
        let response = response.map(|it| secrets.mask(it));
        Self {
            judgement,
            status: Some(status.as_u16()),
            response,
            fields: policy.recorder.of_response(&received.content()),
            retry_after: retry_after(headers, SystemTime::now()).map(|asked| asked.min(DAY)),
            is_unsendable: false,
            forbids_retry: false,
            is_free: false,
            summary,
        }
    }

    /// Masks the request's token wherever the receiver has quoted it, even in a success.
    pub(super) fn hiding(mut self, token: Option<&AccessToken>) -> Self {
        if let Some(secrets) = token.map(|it| Secrets::of_token(it.expose())) {
            self.response = self.response.map(|it| secrets.mask(it));
            self.fields
                .values_mut()
                .chain([&mut self.summary])
                .for_each(|it| secrets.mask_text(it));
        }
        self
    }

    /// Changes the result of an attempt at `record` whose token the receiver may have refused. A verdict
    /// that leaves room for an effect stays as it is.
    pub(super) fn after_refusal(mut self, refusal: Option<Refusal>, record: &Record) -> Self {
        let had_no_effect = matches!(self.judgement.verdict, Verdict::NotDone | Verdict::Pause);
        let Some(refusal) = refusal.filter(|_| had_no_effect) else { return self };
        let counted = record.delivery.as_ref().map_or(0, |it| it.tries);
        let is_stale = refusal == Refusal::Stale;
        let (verdict, words) = match is_stale {
            true => (Verdict::NotDone, "; the access token is replaced"),
            false => (Verdict::Pause, "; it refuses each new access token"),
        };
        self.summary += words;
        Self {
            judgement: Judgement::by_default(verdict),
            is_free: is_stale && record.attempt.number.saturating_sub(counted) < MAX_FREE_ATTEMPTS,
            forbids_retry: false,
            ..self
        }
    }

    /// The text for the history. Others wrote parts of it, so it is kept to one line of bounded
    /// length.
    pub(super) fn detail(&self, prefix: &str) -> String {
        let mut detail = format!("{prefix}{}", self.summary);
        for (name, value) in &self.fields {
            _ = write!(detail, "; {name} {value}");
        }
        one_line(&detail)
    }

    /// The text for the log. No erasure reaches the log, so the text has no recorded field, and no
    /// words of the receiver or the payload.
    pub(super) fn redacted(&self) -> String {
        match self.status {
            Some(status) => format!("the receiver answered {status}"),
            None if self.is_unsendable => "it cannot be sent; its history says why".into(),
            None => one_line(&self.summary),
        }
    }

    /// The stop that this result calls for. `Retry-After` holds the whole destination only with 429
    /// or 503; with any other status it delays just the one message.
    pub(super) fn stop(&self) -> Option<Stop> {
        if self.judgement.verdict == Verdict::Pause {
            return Some(Stop::Pause { why: one_line(&self.summary) });
        }
        let is_busy = matches!(self.status, Some(429 | 503));
        self.retry_after.filter(|hold| is_busy && !hold.is_zero()).map(Stop::Hold)
    }

    /// Writes this result into `blank`, which names the attempt. An unsendable message gets no
    /// `terms`, so it is not retried and becomes a dead letter at once.
    pub(super) fn fill_finish(
        &self,
        blank: Finish,
        attempt: u32,
        took: Duration,
        limits: DeliveryLimits,
    ) -> Finish {
        let (verdict, took) = (self.judgement.verdict.as_str(), took.as_millis());
        // In the ledger a pause queues the message at once, and gives it its attempt back.
        let free = self.is_free.then(|| Judgement::by_default(Verdict::Pause));
        Finish {
            judgement: free.unwrap_or(self.judgement),
            status: self.status,
            fields: self.fields.clone(),
            detail: self.detail(&format!("attempt {attempt}, {verdict} after {took} ms: ")),
            limits: (!self.is_unsendable).then_some(limits),
            retry_after: self.retry_after,
            forbids_retry: self.forbids_retry,
            ..blank
        }
    }
}

fn one_line(text: &str) -> String {
    text.chars().take(MAX_DETAIL).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::fixtures::{TOKEN, message, policy};

    const SECRET: &str = "sk_0123456789abcdef";

    fn app() -> DestinationPolicy {
        policy(&format!("url = 'http://127.0.0.1/{SECRET}'\nidempotent = false"))
    }

    /// The result of a response whose body quotes the secret in the destination's URL.
    fn result(status: u16, verdict: Verdict, retry_after: &str) -> DeliveryResult {
        let response = http::Response::builder().status(status).header("retry-after", retry_after);
        let head = response.body(()).unwrap().into_parts().0;
        let received = Received { head, start: SECRET.into(), more: None };
        DeliveryResult::of_response(&app(), &received, Judgement::by_default(verdict), "why".into())
    }

    fn finish(result: &DeliveryResult) -> Finish {
        let blank = Finish::without_response(TOKEN, Verdict::Unknown, String::new());
        result.fill_finish(blank, 2, Duration::from_millis(15), app().limits)
    }

    #[test]
    fn a_finish_carries_the_verdict_the_status_and_the_wait() {
        let finish = finish(&result(429, Verdict::NotDone, "7"));
        assert_eq!((finish.judgement.verdict, finish.status), (Verdict::NotDone, Some(429)));
        assert_eq!(finish.retry_after, Some(Duration::from_secs(7)));
        assert_eq!((finish.token, finish.limits), (TOKEN, Some(app().limits)));
        assert_eq!(finish.detail, "attempt 2, not-done after 15 ms: why");
    }

    #[test]
    fn an_unsendable_message_is_a_dead_letter_with_no_retry() {
        let finish = finish(&DeliveryResult::unsendable("it has no recipient"));
        assert_eq!((finish.judgement.verdict, finish.limits), (Verdict::NotDone, None));
    }

    #[test]
    fn retry_after_holds_the_destination_only_with_429_or_503_and_for_at_most_a_day() {
        let stop = |status, wait| result(status, Verdict::NotDone, wait).stop();
        assert_eq!(stop(429, "7"), Some(Stop::Hold(Duration::from_secs(7))));
        assert_eq!(stop(503, "999999"), Some(Stop::Hold(DAY)));
        assert_eq!((stop(500, "7"), stop(429, "0")), (None, None));
    }

    #[test]
    fn a_stale_token_costs_no_attempt_until_that_has_happened_too_often() {
        let refused = |verdict, attempts| {
            let mut record = message();
            record.attempt.number = attempts;
            let result = result(401, verdict, "").after_refusal(Some(Refusal::Stale), &record);
            assert_eq!(result.stop(), None);
            finish(&result).judgement.verdict
        };
        assert_eq!(refused(Verdict::Pause, MAX_FREE_ATTEMPTS - 1), Verdict::Pause);
        assert_eq!(refused(Verdict::Pause, MAX_FREE_ATTEMPTS), Verdict::NotDone);
        assert_eq!(refused(Verdict::Unknown, 1), Verdict::Unknown);
    }

    #[test]
    fn a_pause_wins_over_a_hold() {
        let stop = result(429, Verdict::Pause, "7").stop();
        assert_eq!(stop, Some(Stop::Pause { why: "why".into() }));
    }

    #[test]
    fn a_success_is_kept_whole_an_error_is_masked_and_a_refused_login_is_dropped() {
        let body = |status, verdict| result(status, verdict, "").response.map(|it| it.body);
        assert_eq!(body(200, Verdict::Done).unwrap(), SECRET);
        assert_eq!(body(500, Verdict::Unknown).unwrap(), "[secret]");
        assert_eq!((body(401, Verdict::NotDone), body(402, Verdict::Pause)), (None, None));
    }

    #[test]
    fn the_history_gets_one_bounded_line() {
        let detail =
            DeliveryResult::without_response(Verdict::Unknown, "a\n".repeat(2000)).detail("");
        assert_eq!(detail, "a ".repeat(MAX_DETAIL / 2));
    }

    #[test]
    fn the_log_gets_no_words_of_the_receiver_or_the_payload() {
        assert_eq!(result(500, Verdict::Unknown, "").redacted(), "the receiver answered 500");
        assert!(!DeliveryResult::unsendable("jane@example.com").redacted().contains("jane"));
    }
}
