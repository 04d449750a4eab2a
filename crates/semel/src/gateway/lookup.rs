//! Finding out what became of an unknown attempt, from the app or from what it committed.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use semel_core::ledger::{self, Event, Fields, Finding, Record, State};
use semel_core::time::Moment;
use semel_core::{Content, Key, Name, Scope, Verdict, judge_answer};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tower::BoxError;

use super::Gateway;
use super::plan::Policy;
use crate::lookup::{Asker, Heard};
use crate::store::{Answer, Kept};
use crate::{Ledger, Lookup, StoreError};

const SIGHTING_LASTS: Duration = Duration::from_secs(1);

/// Whom a lookup asks.
pub(super) enum Witness {
    App(Box<Asker>),
    Ledger(AppKeys),
}

/// The keys that the app claims under one name, in its own transactions.
pub(super) struct AppKeys {
    scope: Scope,
    last_seen: Mutex<Option<Instant>>,
}

impl AppKeys {
    pub(super) fn new(scope: Scope) -> Self {
        Self { scope, last_seen: Mutex::default() }
    }

    /// The lookups that an outage leaves behind come all at once, so they share a recent yes.
    async fn exist(&self, ledger: &Ledger) -> Result<bool, StoreError> {
        let mut last_seen = self.last_seen.lock().await;
        if last_seen.is_none_or(|at| at.elapsed() > SIGHTING_LASTS) {
            *last_seen = ledger.store().has_scope(self.scope.clone()).await?.then(Instant::now);
        }
        Ok(last_seen.is_some())
    }
}

struct Learned {
    verdict: Verdict,
    status: Option<StatusCode>,
    answer: Option<Answer>,
    detail: String,
}

/// Asks, and writes down what was learned. `seen_at` is when the store showed `record` as unknown.
///
/// Retries that arrive together share one lookup. Whoever calls reads the key again afterwards.
pub(super) async fn ask(gateway: &Gateway, policy: &Policy, record: &Record, seen_at: Moment) {
    let Some((lookup, witness)) = &policy.lookup else { return };
    let id = record.name.id();
    let _work = match gateway.lookups.begin(id) {
        Ok(work) => work,
        Err(other) => return other.wait().await,
    };

    let learned = match witness {
        Witness::App(asker) => ask_app(gateway, asker, record).await,
        Witness::Ledger(claims) => read_claim(gateway, lookup, claims, record).await,
    };
    let Learned { verdict, status, answer, detail } = learned.unwrap_or_else(|error| {
        let detail = format!("the lookup failed: {error}");
        Learned { verdict: Verdict::Unknown, status: None, answer: None, detail }
    });
    let fields = answer.as_ref().map_or_else(Fields::new, |answer| {
        let headers = answer.header_map();
        policy.recorder.of_answer(&Content::answer(&headers, Some(&answer.body)))
    });
    let finding = Finding {
        token: record.attempt.token,
        witness: ledger::Witness::Lookup { patience: lookup.give_up_after, terms: None },
        verdict,
        looked_at: seen_at,
        status: status.map(u16::from),
        fields,
        detail: detail.clone(),
    };

    let (route, verdict) = (policy.name.clone(), verdict.as_str());
    if let Ok(applied) = gateway.ledger.apply(id, Arc::new(Event::Settle(finding)), answer).await {
        tracing::info!(%id, %route, detail, state = %applied.after.state(), "looked up an attempt");
    }
    metrics::counter!("semel_gateway_lookups_total", "route" => route, "verdict" => verdict)
        .increment(1);
}

async fn ask_app(gateway: &Gateway, asker: &Asker, record: &Record) -> Result<Learned, BoxError> {
    let Heard { verdict, received, detail } = asker.ask(record, &gateway.receiver).await?;
    // Whatever the route allows: a cookie here would be the lookup's, not the client's.
    let answer = received.to_store(&gateway.plan.callers.secret_headers());
    Ok(Learned { verdict, status: Some(received.status()), answer, detail })
}

async fn read_claim(
    gateway: &Gateway,
    lookup: &Lookup,
    claims: &AppKeys,
    record: &Record,
) -> Result<Learned, BoxError> {
    let (ledger, name) = (&gateway.ledger, claims.scope.as_str());
    let key = Key::new(record.name.id().to_string())?;
    let id = Name { scope: claims.scope.clone(), caller: None, key }.id();
    let seen = ledger.read_claim(id).await?;
    let Some(claim) = seen.record else {
        // So it is with a mistyped name, and an app that claims with a caller or in another database.
        let in_use = ledger.bounded(claims.exist(ledger)).await?;
        let (verdict, detail) = match in_use {
            true => (Verdict::NotDone, format!("the app committed nothing for it under {name}")),
            false => {
                (Verdict::Unknown, format!("the ledger has no key without a caller under {name}"))
            }
        };
        return Ok(Learned { verdict, status: None, answer: None, detail });
    };
    let answer = match seen.answer {
        Kept::Small(answer) => Some(answer),
        Kept::Large(len) if len <= gateway.plan.settings.max_answer => {
            ledger.bounded(ledger.store().answer(id, claim.attempt.token)).await?
        }
        _ => None,
    };
    let result = answer.as_ref().map(|answer| &answer.body);
    let headers = answer.as_ref().map(Answer::header_map).unwrap_or_default();
    let verdict =
        match judge_answer(&lookup.rules, StatusCode::OK, &Content::answer(&headers, result))
            .verdict
        {
            // The app would only replay what it committed, so the key is spent all the same.
            Verdict::NotDone => Verdict::Rejected,
            verdict => verdict,
        };
    let unread = if answer.is_none() { " is over max_answer, and so" } else { "" };
    let detail = format!(
        "the app committed it under {name}, with a result that{unread} means {}",
        State::from(verdict)
    );
    Ok(Learned { verdict, status: Some(StatusCode::OK), answer, detail })
}
