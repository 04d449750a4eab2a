//! One due message: take it, do what the ledger says is due, and put the outcome on disk.

use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use semel_core::ledger::{Event, Fields, Finish, Record, State, StepKind, Take, Token};
use semel_core::{Content, Verdict};
use tokio::time::{Instant, timeout_at};

use super::context::DestinationContext;
use super::delivery_result::DeliveryResult;
use super::destination_policy::DestinationPolicy;
use super::limiter::Health;
use super::lookup;
use super::next_step::NextStep;
use super::permit::MessagePermit;
use super::room::Room;
use super::stop::stop_if_asked;
use crate::http::listen::listen;
use crate::ledger::grant::Grant;
use crate::ledger::{Applied, LazyBody, Pending, Result, StoreError, StoredBody, new_token};

/// Takes the message. The ledger then grants an attempt, books a lookup or opens a case.
pub(super) async fn process(
    context: Arc<DestinationContext>,
    Pending { record, payload }: Pending,
    permit: MessagePermit,
) {
    let DestinationContext { policy, limiter, ledger, .. } = &*context;
    let id = record.name.id();
    let is_loaded = NextStep::of(policy, &record) == NextStep::Send;
    let kept = if is_loaded { payload } else { LazyBody::Nothing };
    let _memory = context.rooms.for_attempt().await;
    let mut room = match kept {
        LazyBody::Large(len) => Box::pin(context.rooms.for_payload(len)).await,
        _ => Room::default(),
    };
    let (Ok((payload, fields)), Ok(token)) = (load(&context, &record, kept).await, new_token())
    else {
        return;
    };
    let Ok(distinct_key) = policy.sent_keys.distinct_key(ledger, &record).await else { return };
    let take = Take {
        token,
        seen: record.attempt.token,
        fingerprint: record.request.fingerprint.clone(),
        fields,
        report_to: policy.report_to.clone(),
        distinct_key,
        limits: policy.limits_for(&record),
        patience: policy.lookup_patience(&record),
    };
    let asked_at = Instant::now();
    let Ok(applied) = ledger.apply(id, Arc::new(Event::Take(take)), None).await else {
        drop((payload, room));
        return withdraw(&context, &record, token, "the store did not confirm the claim").await;
    };
    let grant = Grant::new(id, token, &applied, asked_at);
    let Some(taken) = applied.after.record.filter(|_| applied.refusal.is_none()) else { return };
    let Some(grant) = grant else {
        drop((payload, room));
        return lookup::ask(&context, &taken, applied.after.now, permit).await;
    };
    let mut pace = pin!(limiter.keep_rate());
    if pace.as_mut().now_or_never().is_none() {
        room.leave_workspace();
        pace.await;
    }
    let why = if !is_loaded {
        "the message had changed since it was read"
    } else if limiter.has_stopped_since(permit.read_at) {
        "the destination had just been stopped"
    } else if Instant::now() >= grant.deadline {
        "the attempt's time ran out first"
    } else {
        let attempt =
            Attempt { context: &context, record: &taken, grant: &grant, started: Instant::now() };
        return attempt.run(payload.map(|it| (it, room)), permit).await;
    };
    drop((payload, room));
    withdraw(&context, &taken, token, why).await;
}

/// Gives the payload, if it is still kept, and the fields that are recorded from it.
async fn load(
    context: &Arc<DestinationContext>,
    record: &Record,
    kept: LazyBody,
) -> Result<(Option<StoredBody>, Fields)> {
    let recorded = |context: &DestinationContext, payload: Option<StoredBody>| {
        let fields = payload.as_ref().map(|payload| {
            let headers = payload.header_map();
            context.policy.recorder.of_request(&Content::request(&headers, "", Some(&payload.body)))
        });
        (payload, fields.unwrap_or_default())
    };
    let LazyBody::Large(_) = kept else { return Ok(recorded(context, kept.small())) };
    let (context, ledger) = (context.clone(), &context.ledger);
    let id = record.name.id();
    let unread = |error: &StoreError| tracing::error!(%id, %error, "a payload cannot be read");
    let payload = ledger.payload(id).await.inspect_err(unread)?;
    tokio::task::spawn_blocking(move || recorded(&context, payload))
        .await
        .map_err(StoreError::unavailable)
}

/// Takes back a claim under which nothing was sent. Like a pause, that uses up no attempt.
async fn withdraw(context: &DestinationContext, record: &Record, token: Token, why: &str) {
    let finish =
        Finish::without_response(token, Verdict::Pause, format!("nothing was sent: {why}"));
    let finish = Finish { limits: Some(context.policy.limits), ..finish };
    _ = context.ledger.apply_with_retry(record.name.id(), Event::Finish(finish), None).await;
}

/// An attempt whose claim is on disk.
struct Attempt<'a> {
    context: &'a DestinationContext,
    record: &'a Record,
    grant: &'a Grant,
    started: Instant,
}

impl Attempt<'_> {
    /// Sends the message. If the deadline passes in silence, the attempt is recorded as unknown, and
    /// a response that comes within `settle_after` is recorded too.
    async fn run(&self, payload: Option<(StoredBody, Room)>, permit: MessagePermit) {
        let DestinationContext { policy, transport, .. } = self.context;
        let Some((payload, room)) = payload else {
            let result = DeliveryResult::unsendable("its payload is no longer kept");
            return self.finish(result, Some(permit)).await;
        };
        let deadline = self.grant.deadline;
        let mut delivery = pin!(transport.deliver(policy, self.record, payload, room, deadline));
        let in_time = timeout_at(deadline, &mut delivery).await.ok();
        // A transport that has sent nothing says so once it is polled past the deadline.
        if let Some(result) = in_time.or_else(|| delivery.as_mut().now_or_never()) {
            return self.finish(result, Some(permit)).await;
        }
        let silence =
            DeliveryResult::without_response(Verdict::Unknown, "there was no answer in time");
        let late = listen(deadline + policy.limits.settle_after, delivery);
        if let ((), Some(late)) = tokio::join!(self.finish(silence, Some(permit)), late) {
            self.finish(late, None).await;
        }
    }

    /// Puts a result on disk. A late response has no `permit`, since its attempt is counted already.
    async fn finish(&self, mut result: DeliveryResult, mut permit: Option<MessagePermit>) {
        let Self { context, record, grant, started } = *self;
        let DestinationContext { policy, ledger, .. } = context;
        note_unpolled(policy, record, &mut result);
        stop_if_asked(context, &result).await;
        if let Some(permit) = &mut permit {
            self.count(&result);
            permit.slot = None;
        }
        let (number, verdict) = (record.attempt.number, result.judgement.verdict);
        let blank = grant.finish(verdict, String::new());
        let finish = result.fill_finish(blank, number, started.elapsed(), policy.limits);
        let detail = format!("attempt {number}, {}: {}", verdict.as_str(), result.redacted());
        let applied =
            ledger.apply_with_retry(grant.id, Event::Finish(finish), result.response).await;
        // If the store will never take the outcome, the attempt becomes unknown at its deadline.
        let id = grant.id;
        let unstored = |error: &StoreError| tracing::error!(%id, detail, %error, "an outcome cannot be stored");
        let Ok(applied) = applied.inspect_err(unstored) else { return };
        log(policy, grant, &detail, &applied);
        if record.heads_group().is_some() && !applied.after.state().is_lasting() {
            context.head_settled.notify_one();
        }
        // The case opens here, since no worker takes the message while its destination is stopped.
        let needs_person = |it: &Record| {
            it.state == State::Unknown && NextStep::of(policy, it) == NextStep::CallPerson
        };
        if applied.after.record.as_ref().is_some_and(needs_person) {
            _ = ledger.apply(grant.id, Arc::new(Event::Review { patience: None }), None).await;
        }
    }

    /// Tells the circuit breaker, the destination's log and the metrics how the attempt ended.
    fn count(&self, result: &DeliveryResult) {
        let DestinationContext { counters, limiter, attempt_log, .. } = self.context;
        let verdict = result.judgement.verdict;
        if !result.is_unsendable {
            let health = Health::of(verdict, result.status, Instant::now() >= self.grant.deadline);
            limiter.note(health, self.record.attempt.number > 1);
            attempt_log.note(result);
        }
        counters.count_attempt(verdict, self.started.elapsed());
    }
}

/// Says so if an accepted job lacks a field that its lookup needs. Otherwise a mistyped `record`
/// setting would show only as a job that never ends.
fn note_unpolled(policy: &DestinationPolicy, record: &Record, result: &mut DeliveryResult) {
    let lookup = policy.lookup.as_ref().filter(|_| result.judgement.verdict == Verdict::Accepted);
    if let Some(field) = lookup.and_then(|it| it.asker.lacks(record, &result.fields)) {
        let (id, destination) = (record.name.id(), &*policy.name);
        tracing::warn!(%id, destination, field, "a job cannot be polled, since `record` found no value");
        result.summary += &format!("; it cannot be polled, since `record` found no {field}");
    }
}

fn log(policy: &DestinationPolicy, Grant { id, .. }: &Grant, detail: &str, applied: &Applied) {
    let (destination, state) = (&*policy.name, applied.after.state());
    if applied.refusal.is_some() {
        tracing::info!(%id, destination, detail, %state, "an attempt ended after its message had moved on");
    } else if applied.steps.iter().any(|step| step.kind == StepKind::LateResponse) {
        tracing::info!(%id, destination, detail, %state, "a late answer came");
    } else if state == State::Unknown {
        tracing::warn!(%id, destination, detail, "an attempt is unknown");
    } else if state == State::Queued {
        tracing::warn!(%id, destination, detail, "a message is queued again");
    } else {
        tracing::debug!(%id, destination, detail, %state, "an attempt ended");
    }
}
