//! Asking the app what became of an unknown attempt.

use std::sync::Arc;

use semel_core::ledger::{Event, Fields, Finding, Record, State, Witness};
use semel_core::time::Moment;
use semel_core::{Verdict, judge_lookup};
use tokio::time::{Instant, timeout_at};
use tower::BoxError;

use super::plan::Policy;
use super::receive::Received;
use super::{Gateway, Lookup, intake};
use crate::sender::Sender;

/// Asks, and writes down what was learned. `seen_at` is when the store showed `record` as unknown.
///
/// Retries that arrive together share one lookup. Whoever calls reads the key again afterwards.
pub(super) async fn ask(gateway: &Gateway, policy: &Policy, record: &Record, seen_at: Moment) {
    let Some((lookup, sender)) = &policy.lookup else { return };
    let id = record.name.id();
    let _work = match gateway.lookups.begin(id) {
        Ok(work) => work,
        Err(other) => return other.wait().await,
    };

    let mut finding = Finding {
        token: record.attempt.token,
        witness: Witness::Lookup,
        verdict: Verdict::Unknown,
        looked_at: seen_at,
        status: None,
        fields: Fields::new(),
        detail: String::new(),
    };
    let mut answer = None;
    match fetch(gateway, lookup, sender, record).await {
        Ok(received) => {
            let content = received.content();
            finding.verdict = judge_lookup(&lookup.rules, received.status(), &content);
            finding.status = Some(received.status().as_u16());
            finding.fields = intake::recorded(&policy.answer_fields, &content);
            finding.detail = match finding.verdict {
                Verdict::Unknown => format!("the lookup {received}, which settles nothing"),
                verdict => format!("the lookup {received}, which means {}", State::from(verdict)),
            };
            // Whatever the route allows: a cookie here would be the lookup's, not the client's.
            answer = received.to_store(&gateway.plan.callers.secret_headers());
        }
        Err(error) => finding.detail = format!("the lookup failed: {error}"),
    }

    let (route, verdict) = (policy.name.clone(), State::from(finding.verdict).as_str());
    let detail = finding.detail.clone();
    if let Ok(applied) = gateway.ledger.apply(id, Arc::new(Event::Settle(finding)), answer).await {
        tracing::info!(%id, %route, detail, state = %applied.after.state(), "looked up an attempt");
    }
    metrics::counter!("semel_gateway_lookups_total", "route" => route, "verdict" => verdict)
        .increment(1);
}

async fn fetch(
    gateway: &Gateway,
    lookup: &Lookup,
    sender: &Sender,
    record: &Record,
) -> Result<Received, BoxError> {
    let id = record.name.id().to_string();
    let url = lookup.url.fill(|placeholder| match placeholder {
        "id" => Some(&id),
        "key" => Some(record.name.key.as_str()),
        "caller" => Some(record.name.caller_text()),
        field => record.request.fields.get(field).map(String::as_str),
    })?;
    let until = Instant::now() + lookup.timeout;
    let response = timeout_at(until, sender.get(url, lookup.headers.clone())).await;
    let response = response.map_err(|_| format!("no answer within {:?}", lookup.timeout))??;
    Ok(Received::read(gateway, response, until).await)
}
