//! Asking a destination what became of an unknown attempt, or of a remote job.

use std::sync::Arc;

use semel_core::ledger::{Event, Finding, Record, Witness};
use semel_core::time::Moment;
use semel_core::{Judgement, Verdict};

use super::courier::Courier;
use super::ending::Ending;
use super::worker::Turn;
use crate::lookup::Heard;

/// `seen_at` is when the store showed `record`. The next look is booked already, so one that is
/// skipped or fails loses nothing.
pub(super) async fn ask(courier: &Courier, record: &Record, seen_at: Moment, mut turn: Turn) {
    let Courier { plan, ledger, .. } = courier;
    let wanted = turn.slot.is_some() && record.due_at.is_some();
    let Some((asker, patience)) = plan.lookup.as_ref().filter(|_| wanted) else { return };
    plan.gate.keep_rate().await;
    if !asker.can_ask_about(record) || plan.gate.has_shut_since(turn.read_at) {
        return;
    }
    let ending = match asker.ask(record, &plan.receiver).await {
        Ok(Heard { verdict, received, detail }) => {
            Ending::of_answer(plan, &received, Judgement::by_default(verdict), detail)
        }
        Err(error) => Ending::unanswered(Verdict::Unknown, format!("the lookup failed: {error}")),
    };
    ending.obey(courier).await;
    turn.slot = None;

    let (id, verdict, detail) = (record.name.id(), ending.judgement.verdict, ending.detail(""));
    let finding = Finding {
        token: record.attempt.token,
        witness: Witness::Lookup { patience: *patience, terms: Some(plan.terms) },
        verdict,
        looked_at: seen_at,
        status: ending.status,
        fields: ending.fields,
        detail: detail.clone(),
    };
    let applied = ledger.apply(id, Arc::new(Event::Settle(finding)), ending.answer).await;
    if let Some(applied) = applied.ok().filter(|applied| !applied.steps.is_empty()) {
        let (destination, state) = (&*plan.name, applied.after.state());
        tracing::info!(%id, destination, detail, %state, "looked up an attempt");
    }
    let (name, verdict) = (plan.name.clone(), verdict.as_str());
    metrics::counter!("semel_relay_lookups_total", "destination" => name, "verdict" => verdict)
        .increment(1);
}
