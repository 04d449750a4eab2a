//! Finding out what became of an unknown attempt, from the app or from what it committed.

use std::sync::Arc;

use http::StatusCode;
use semel_core::ledger::{self, Event, Fields, Record, Resolution, State};
use semel_core::time::Moment;
use semel_core::{Content, Key, Name, RequestKind, Verdict, judge_response};
use tower::BoxError;

use super::app_keys::AppKeys;
use super::route_policy::{LookupTarget, RoutePolicy};
use super::shared::Gateway;
use crate::ledger::{LazyBody, StoredBody};
use crate::policy::lookup::Lookup;
use crate::policy::lookup::{HttpLookup, LookupResponse};

struct LookupResult {
    verdict: Verdict,
    status: Option<StatusCode>,
    response: Option<StoredBody>,
    detail: String,
}

/// Asks the route's lookup, and writes down what was learned. `seen_at` is when the store showed
/// `record` as unknown.
///
/// Retries that arrive together share one lookup. Each must read the key again afterwards.
pub(super) async fn ask(gateway: &Gateway, policy: &RoutePolicy, record: &Record, seen_at: Moment) {
    let Some((lookup, target)) = &policy.lookup else { return };
    let id = record.name.id();
    let _work = match gateway.lookups.begin(id) {
        Ok(work) => work,
        Err(other) => return other.wait().await,
    };

    let result = match target {
        LookupTarget::App(asker) => ask_app(gateway, asker, record).await,
        LookupTarget::Ledger(claims) => read_claim(gateway, lookup, claims, record).await,
    };
    let LookupResult { verdict, status, response, detail } = result.unwrap_or_else(|error| {
        let detail = format!("the lookup failed: {error}");
        LookupResult { verdict: Verdict::Unknown, status: None, response: None, detail }
    });
    let fields = response.as_ref().map_or_else(Fields::new, |response| {
        let headers = response.header_map();
        policy.recorder.of_response(&Content::response(&headers, Some(&response.body)))
    });
    let resolution = Resolution {
        token: record.attempt.token,
        resolved_by: ledger::ResolvedBy::Lookup { patience: lookup.give_up_after, limits: None },
        verdict,
        looked_at: seen_at,
        status: status.map(u16::from),
        fields,
        detail: detail.clone(),
    };

    let (route, verdict) = (policy.name.clone(), verdict.as_str());
    if let Ok(applied) =
        gateway.ledger.apply(id, Arc::new(Event::Settle(resolution)), response).await
    {
        tracing::info!(%id, %route, detail, state = %applied.after.state(), "looked up an attempt");
    }
    metrics::counter!("semel_gateway_lookups_total", "route" => route, "verdict" => verdict)
        .increment(1);
}

async fn ask_app(
    gateway: &Gateway,
    asker: &HttpLookup,
    record: &Record,
) -> Result<LookupResult, BoxError> {
    let LookupResponse { verdict, received, detail } =
        asker.ask(record, http::HeaderMap::new(), &gateway.receiver).await?;
    // No route may replay a cookie from here, since it is the lookup's and not the client's.
    let response = received.to_store(&gateway.plan.callers.secret_headers());
    Ok(LookupResult { verdict, status: Some(received.status()), response, detail })
}

async fn read_claim(
    gateway: &Gateway,
    lookup: &Lookup,
    claims: &AppKeys,
    record: &Record,
) -> Result<LookupResult, BoxError> {
    let (ledger, name) = (&gateway.ledger, claims.scope.as_str());
    let key = Key::new(record.name.id().to_string())?;
    let id = Name { scope: claims.scope.clone(), caller: None, key }.id();
    let seen = ledger.read_any(id).await?;
    let Some(claim) = seen.record.filter(|claim| claim.state != State::NotDone) else {
        let (verdict, detail) = ledger.with_timeout(claims.explain_absence(ledger, record)).await?;
        return Ok(LookupResult { verdict, status: None, response: None, detail });
    };
    if claim.state == State::Unknown {
        let detail = format!("the app committed it under {name} without finishing it");
        return Ok(LookupResult {
            verdict: Verdict::Unknown,
            status: None,
            response: None,
            detail,
        });
    }
    let response = match seen.response {
        LazyBody::Small(response) => Some(response),
        LazyBody::Large(len) if len <= gateway.plan.settings.max_answer => {
            ledger.with_timeout(ledger.response(id, claim.attempt.token)).await?
        }
        _ => None,
    };
    let result = response.as_ref().map(|response| &response.body);
    let headers = response.as_ref().map(StoredBody::header_map).unwrap_or_default();
    let verdict = match judge_response(
        &lookup.rules,
        RequestKind::Other,
        StatusCode::OK,
        &Content::response(&headers, result),
    )
    .verdict
    {
        // The app would only replay what it committed, so the key is spent all the same.
        Verdict::NotDone => Verdict::Rejected,
        verdict => verdict,
    };
    let unread = if response.is_none() { " is over max_answer, and so" } else { "" };
    let detail = format!(
        "the app committed it under {name}, with a result that{unread} means {}",
        State::from(verdict)
    );
    Ok(LookupResult { verdict, status: Some(StatusCode::OK), response, detail })
}
