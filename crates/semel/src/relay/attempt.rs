//! One due message: take it, do what the ledger says is due, and put the outcome on disk.

use std::pin::pin;
use std::sync::Arc;

use semel_core::ledger::{Event, Fields, Finish, Record, State, StepKind, Take, Token};
use semel_core::{Content, Verdict};
use tokio::time::{Instant, timeout_at};

use super::courier::{Courier, Plan};
use super::ending::Ending;
use super::lookup;
use super::worker::Turn;
use crate::grant::Grant;
use crate::ledger::new_token;
use crate::store::{Applied, Kept, Payload, Pending, Result, StoreError};

/// Whether taking the record as it was read could start an attempt.
pub(super) fn may_send(plan: &Plan, record: &Record) -> bool {
    record.state == State::Queued || (plan.terms.idempotent_for.is_some() && !record.was_accepted())
}

pub(super) async fn see_to(
    courier: Arc<Courier>,
    Pending { record, payload }: Pending,
    turn: Turn,
) {
    let (Courier { plan, ledger, .. }, id) = (&*courier, record.name.id());
    let is_loaded = may_send(plan, &record);
    let kept = if is_loaded { payload } else { Kept::Nothing };
    let (Ok((payload, fields)), Ok(token)) = (load(&courier, &record, kept).await, new_token())
    else {
        return;
    };
    let take = Take {
        token,
        seen: record.attempt.token,
        fingerprint: record.request.fingerprint.clone(),
        fields,
        report_to: plan.report_to.clone(),
        terms: plan.terms,
        patience: plan.patience(&record),
    };
    let asked_at = Instant::now();
    let Ok(applied) = ledger.apply(id, Arc::new(Event::Take(take)), None).await else {
        return withdraw(&courier, &record, token, "the store did not confirm the claim").await;
    };
    let grant = Grant::new(id, token, &applied, asked_at);
    let Some(taken) = applied.after.record.filter(|_| applied.refusal.is_none()) else { return };
    let Some(grant) = grant else {
        return lookup::ask(&courier, &taken, applied.after.now, turn).await;
    };
    plan.gate.keep_rate().await;
    if !is_loaded {
        withdraw(&courier, &taken, token, "the message had changed since it was read").await;
    } else if plan.gate.has_shut_since(turn.read_at) {
        withdraw(&courier, &taken, token, "the destination had just been stopped").await;
    } else if Instant::now() >= grant.deadline {
        withdraw(&courier, &taken, token, "the attempt's time ran out first").await;
    } else {
        make(&courier, &taken, &grant, payload, turn).await;
    }
}

/// The payload, if it is still kept, and what is recorded from it.
async fn load(
    courier: &Arc<Courier>,
    record: &Record,
    kept: Kept,
) -> Result<(Option<Payload>, Fields)> {
    let recorded = |courier: &Courier, payload: Option<Payload>| {
        let fields = payload.as_ref().map(|payload| {
            let headers = payload.header_map();
            courier.plan.recorder.of_request(&Content::request(&headers, "", Some(&payload.body)))
        });
        (payload, fields.unwrap_or_default())
    };
    let Kept::Large(len) = kept else { return Ok(recorded(courier, kept.small())) };
    let (courier, ledger) = (courier.clone(), &courier.ledger);
    let room = courier.payloads.take(len).await;
    let id = record.name.id();
    let unread = |error: &StoreError| tracing::error!(%id, %error, "a payload cannot be read");
    let mut payload = ledger.store().payload(id).await.inspect_err(unread)?;
    if let (Some(payload), Some(room)) = (&mut payload, room) {
        payload.body = room.hold(payload.body.clone());
    }
    tokio::task::spawn_blocking(move || recorded(&courier, payload)).await.map_err(StoreError::new)
}

/// Takes back a claim under which nothing was sent. Like a pause, that uses up no attempt.
async fn withdraw(courier: &Courier, record: &Record, token: Token, why: &str) {
    let finish = Finish::unanswered(token, Verdict::Pause, format!("nothing was sent: {why}"));
    let finish = Finish { terms: Some(courier.plan.terms), ..finish };
    courier.ledger.insist(record.name.id(), Event::Finish(finish), None).await;
}

async fn make(
    courier: &Courier,
    record: &Record,
    grant: &Grant,
    payload: Option<Payload>,
    turn: Turn,
) {
    let Courier { plan, ledger, .. } = courier;
    let started = Instant::now();
    let finish = |ending: &Ending| {
        let verdict = ending.judgement.verdict;
        let (number, took) = (record.attempt.number, started.elapsed().as_millis());
        let prefix = format!("attempt {number}, {} after {took} ms: ", verdict.as_str());
        Finish {
            judgement: ending.judgement,
            status: ending.status,
            fields: ending.fields.clone(),
            terms: (!ending.is_unsendable).then_some(plan.terms),
            retry_after: ending.retry_after,
            ..grant.finish(verdict, ending.detail(&prefix))
        }
    };
    let conclude = async |mut ending: Ending, mut turn: Option<Turn>| {
        note_unpolled(plan, record, &mut ending);
        ending.obey(courier).await;
        if let Some(turn) = &mut turn {
            count(plan, &ending, started);
            turn.slot = None;
        }
        let finish = finish(&ending);
        let detail = finish.detail.clone();
        let applied = ledger.insist(grant.id, Event::Finish(finish), ending.answer).await;
        log(plan, grant, &detail, &applied);
        // At once, since no worker takes it up while its destination is stopped.
        let is_stuck = |it: &Record| {
            it.state == State::Unknown && !may_send(plan, it) && plan.patience(it).is_none()
        };
        if applied.after.record.as_ref().is_some_and(is_stuck) {
            _ = ledger.apply(grant.id, Arc::new(Event::Review { patience: None }), None).await;
        }
    };

    let Some(payload) = payload else {
        return conclude(Ending::unsendable("its payload is no longer kept"), Some(turn)).await;
    };
    let mut delivery = pin!(plan.transport.deliver(plan, record, payload, grant.deadline));
    if let Ok(ending) = timeout_at(grant.deadline, &mut delivery).await {
        return conclude(ending, Some(turn)).await;
    }
    let silence = Ending::unanswered(Verdict::Unknown, "there was no answer in time");
    let listen = timeout_at(grant.deadline + plan.terms.settle_after, delivery);
    if let ((), Ok(late)) = tokio::join!(conclude(silence, Some(turn)), listen) {
        conclude(late, None).await;
    }
}

/// Otherwise a mistyped `record` would show only as a job that never ends.
fn note_unpolled(plan: &Plan, record: &Record, ending: &mut Ending) {
    let lookup = plan.lookup.as_ref().filter(|_| ending.judgement.verdict == Verdict::Accepted);
    if let Some(field) = lookup.and_then(|(asker, _)| asker.lacks(record, &ending.fields)) {
        let (id, destination) = (record.name.id(), &*plan.name);
        tracing::warn!(%id, destination, field, "a job cannot be polled, since `record` found no value");
        ending.seen += &format!("; it cannot be polled, since `record` found no {field}");
    }
}

fn count(plan: &Plan, ending: &Ending, started: Instant) {
    let verdict = ending.judgement.verdict;
    if !ending.is_unsendable {
        plan.gate.note(verdict);
    }
    let (name, verdict) = (|| plan.name.clone(), verdict.as_str());
    metrics::counter!("semel_relay_attempts_total", "destination" => name(), "verdict" => verdict)
        .increment(1);
    metrics::histogram!("semel_relay_attempt_seconds", "destination" => name())
        .record(started.elapsed());
}

fn log(plan: &Plan, Grant { id, .. }: &Grant, detail: &str, applied: &Applied) {
    let (destination, state) = (&*plan.name, applied.after.state());
    if applied.refusal.is_some() {
        tracing::info!(%id, destination, detail, %state, "an attempt ended after its message had moved on");
    } else if applied.steps.iter().any(|step| step.kind == StepKind::LateAnswer) {
        tracing::info!(%id, destination, detail, %state, "a late answer came");
    } else if state == State::Unknown {
        tracing::warn!(%id, destination, detail, "an attempt is unknown");
    } else if state == State::Queued {
        tracing::warn!(%id, destination, detail, "a message is queued again");
    } else {
        tracing::debug!(%id, destination, detail, %state, "an attempt ended");
    }
}
