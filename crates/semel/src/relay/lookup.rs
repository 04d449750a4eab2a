//! Asking a destination what became of an unknown attempt, or of a remote job.

use std::fmt::Display;
use std::sync::Arc;

use semel_core::ledger::{Event, Record, Resolution, ResolvedBy};
use semel_core::time::Moment;
use semel_core::{Judgement, Verdict};
use tokio::time::Instant;

use super::access::Access;
use super::auth::{Refusal, TokenError};
use super::context::DestinationContext;
use super::delivery_result::DeliveryResult;
use super::destination_policy::{DestinationPolicy, PreparedLookup};
use super::permit::MessagePermit;
use super::stop::stop_if_asked;
use crate::policy::lookup::LookupResponse;

/// How often one lookup asks, if its tokens turn out to be stale.
const MAX_ASKS: usize = 3;

/// Makes one lookup, and writes what it finds. `looked_at` is when the store showed `record`. The
/// next lookup is booked already, so one that is skipped or fails loses nothing.
pub(super) async fn ask(
    context: &DestinationContext,
    record: &Record,
    looked_at: Moment,
    mut permit: MessagePermit,
) {
    let DestinationContext { policy, limiter, ledger, .. } = context;
    let wanted = permit.slot.is_some() && record.due_at.is_some();
    let Some(lookup) = policy.lookup.as_ref().filter(|_| wanted) else { return };
    let PreparedLookup { asker, give_up_after, .. } = lookup;
    limiter.keep_rate().await;
    if !asker.can_ask_about(record) || limiter.has_stopped_since(permit.read_at) {
        return;
    }
    let result = look_up(policy, lookup, record).await;
    stop_if_asked(context, &result).await;
    permit.slot = None;

    let (id, verdict, detail) = (record.name.id(), result.judgement.verdict, result.detail(""));
    let redacted = result.redacted();
    let resolution = Resolution {
        token: record.attempt.token,
        resolved_by: ResolvedBy::Lookup { patience: *give_up_after, limits: Some(policy.limits) },
        verdict,
        looked_at,
        status: result.status,
        fields: result.fields,
        detail,
    };
    let applied = ledger.apply(id, Arc::new(Event::Settle(resolution)), result.response).await;
    if let Some(applied) = applied.ok().filter(|applied| !applied.steps.is_empty()) {
        let (destination, state) = (&*policy.name, applied.after.state());
        tracing::info!(%id, destination, detail = redacted, %state, "looked up an attempt");
    }
    let (name, verdict) = (policy.name.clone(), verdict.as_str());
    metrics::counter!("semel_relay_lookups_total", "destination" => name, "verdict" => verdict)
        .increment(1);
}

/// Asks about the record, under both of its keys if need be. A message that went under a distinct
/// key, to a URL that holds its own key, may be filed under either key. So not-done is believed
/// only if the lookups under both keys say so.
async fn look_up(
    policy: &DestinationPolicy,
    lookup: &PreparedLookup,
    record: &Record,
) -> DeliveryResult {
    let mut result = request(policy, lookup, record).await;
    if result.judgement.verdict == Verdict::NotDone
        && policy.has_key_in_url
        && record.details.sent_key.is_some()
    {
        let mut own = record.clone();
        own.details.sent_key = None;
        let other = request(policy, lookup, &own).await;
        if other.status.is_none() {
            return other;
        } else if other.judgement.verdict != Verdict::NotDone {
            result.judgement = Judgement::by_default(Verdict::Unknown);
            result.summary += "; but under the key that it shares with another destination, something may be there";
        }
    }
    result
}

/// Asks under one key. A response that refuses the token says nothing of the message, whatever the
/// rules make of it.
async fn request(
    policy: &DestinationPolicy,
    lookup: &PreparedLookup,
    record: &Record,
) -> DeliveryResult {
    let access = if lookup.shares_access { &policy.access } else { &Access::Open };
    let failed = |verdict, why: &dyn Display| {
        DeliveryResult::without_response(verdict, format!("the lookup failed: {why}"))
    };
    for _ in 0..MAX_ASKS {
        let token = match access.token(Instant::now() + policy.limits.timeout).await {
            Ok(token) => token,
            Err(error @ TokenError::Refused(_)) => return failed(Verdict::Pause, &error),
            Err(error) => return failed(Verdict::Unknown, &error),
        };
        let asked = lookup.asker.ask(record, access.headers(token.as_deref()), &policy.receiver);
        let LookupResponse { verdict, received, detail } = match asked.await {
            Ok(response) => response,
            Err(error) => return failed(Verdict::Unknown, &error),
        };
        match access.note_status(token.as_deref(), received.status()) {
            Some(Refusal::Stale) => {}
            Some(Refusal::Persistent) => {
                return failed(Verdict::Pause, &"each new access token is refused");
            }
            None => {
                let judgement = Judgement::by_default(verdict);
                let result = DeliveryResult::of_response(policy, &received, judgement, detail);
                return result.hiding(token.as_deref());
            }
        }
    }
    failed(Verdict::Unknown, &"its access token was refused")
}
