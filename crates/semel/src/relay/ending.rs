//! How an attempt or a lookup ended, whatever carried it, and what that means for its destination.

use std::fmt::{Display, Write};
use std::time::{Duration, SystemTime};

use http::StatusCode;

use semel_core::ledger::Fields;
use semel_core::{Judgement, Verdict, retry_after};
use tokio::time::sleep;

use super::courier::{Courier, Plan};
use crate::cases::Cases;
use crate::receive::Received;
use crate::settings::DAY;
use crate::store::Answer;

/// Where providers put their own id for a request.
const ID_HEADERS: [&str; 2] = ["request-id", "x-request-id"];
const MAX_DETAIL: usize = 1024;
const STORE_RETRY_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Ending {
    pub(super) judgement: Judgement,
    pub(super) status: Option<u16>,
    pub(super) answer: Option<Answer>,
    pub(super) fields: Fields,
    pub(super) retry_after: Option<Duration>,
    /// The message cannot be sent as it is, so another try would fare no better.
    pub(super) is_unsendable: bool,
    /// What was seen, in words.
    pub(super) seen: String,
}

impl Ending {
    pub(super) fn unanswered(verdict: Verdict, seen: impl Display) -> Self {
        Self {
            judgement: Judgement::by_default(verdict),
            status: None,
            answer: None,
            fields: Fields::new(),
            retry_after: None,
            is_unsendable: false,
            seen: seen.to_string(),
        }
    }

    pub(super) fn unsendable(why: impl Display) -> Self {
        let ending = Self::unanswered(Verdict::NotDone, format!("it cannot be sent: {why}"));
        Self { is_unsendable: true, ..ending }
    }

    pub(super) fn of_answer(
        plan: &Plan,
        received: &Received,
        judgement: Judgement,
        mut seen: String,
    ) -> Self {
        let (status, headers) = (received.status(), &received.head.headers);
        for (name, id) in ID_HEADERS.into_iter().filter_map(|it| Some((it, headers.get(it)?))) {
            _ = write!(seen, "; {name} {:.128}", String::from_utf8_lossy(id.as_bytes()));
        }
        // Providers quote the token that they refuse.
        let may_quote_secret =
            judgement.verdict == Verdict::Pause || status == StatusCode::UNAUTHORIZED;
        let answer = (received.more.is_none() && !may_quote_secret)
            .then(|| Answer::typed(headers, received.start.clone()));
        Self {
            judgement,
            status: Some(status.as_u16()),
            answer,
            fields: plan.recorder.of_answer(&received.content()),
            retry_after: retry_after(headers, SystemTime::now()).map(|asked| asked.min(DAY)),
            is_unsendable: false,
            seen,
        }
    }

    /// For the history. Others wrote parts of it, so it is kept to one line of bounded length.
    pub(super) fn detail(&self, prefix: &str) -> String {
        let mut detail = format!("{prefix}{}", self.seen);
        for (name, value) in &self.fields {
            _ = write!(detail, "; {name} {value}");
        }
        detail.chars().take(MAX_DETAIL).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }

    /// Stops the destination for every relay, if the answer calls for that.
    pub(super) async fn obey(&self, Courier { plan, ledger, .. }: &Courier) {
        let pauses = self.judgement.verdict == Verdict::Pause;
        let hold = self.retry_after.filter(|_| matches!(self.status, Some(429 | 503)));
        if !pauses && hold.is_none_or(|hold| hold.is_zero()) {
            return;
        }
        let _shut = plan.gate.shut();
        let (name, cases) = (&*plan.name, Cases(ledger.clone()));
        let stop = async || match pauses {
            true => cases.pause(name, None, &self.detail("")).await.map(drop),
            false => ledger.bounded(ledger.store().hold(name.into(), hold)).await,
        };
        while stop().await.is_err() {
            sleep(STORE_RETRY_PAUSE).await;
        }
    }
}
