//! One attempt: send the request, judge the response, and store the outcome before telling anyone.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use http::{Request, StatusCode};
use semel_core::ledger::{Asker, Event, Finish, FollowUp, FormTokenDigests, State, StepKind};
use semel_core::{Id, Key, RequestKind, Verdict, judge_response};
use tokio::time::{Instant, timeout_at};

use super::app::App;
use super::buffered::BufferedRequest;
use super::forms::submission::Submission;
use super::invitation::SentRequest;
use super::reply::{Reply, ReplySender};
use super::route_policy::RoutePolicy;
use super::secrets::quotes_secret;
use super::shared::Gateway;
use super::{replay, set_aside, streaming};
use crate::http::body::Body;
use crate::http::client::{SendBy, SendError};
use crate::http::code::Code;
use crate::http::listen::listen;
use crate::http::problem::Problem;
use crate::http::receive::Received;
use crate::ledger::Applied;
use crate::ledger::CALL_TIMEOUT;
use crate::ledger::grant::Grant;

/// The right to send a request, with what its response is judged by.
pub(super) struct Attempt {
    pub(super) grant: Grant,
    pub(super) asked_by: Option<Asker>,
    pub(super) kind: RequestKind,
    pub(super) url: String,
    pub(super) proofs: FormTokenDigests,
    /// The stored response must not quote any of these.
    pub(super) secrets: Vec<Vec<u8>>,
}

/// Makes the attempt and replies to `client`. It may go on long after the reply, until a late
/// response has come and the outcome is on disk.
pub(super) async fn make(
    gateway: &Gateway,
    policy: &RoutePolicy,
    attempt: Attempt,
    app: App,
    request: BufferedRequest,
    client: &mut ReplySender,
) {
    let grant @ &Grant { id, deadline, .. } = &attempt.grant;
    let key = request.key.clone();
    let (form, started) = (request.submission.clone(), Instant::now());
    let request = request.into_request(id, policy);
    let least = form.as_ref().map_or(started, |_| started + Submission::LISTEN_FOR);
    let listen_until = least.max(deadline + policy.settle_after);
    // Rules may need the whole of a page, however slowly it comes.
    let hold_for = (form.is_some() && policy.rules.is_empty()).then_some(Submission::HOLD_PAGE_FOR);
    // If the last attempt's entry is still there, duplicates wake with it and then poll.
    let mut work = gateway.attempts.begin(id).ok();

    let mut exchange = pin!(exchange(gateway, app, request, deadline, listen_until, hold_for));
    let result = match timeout_at(deadline, &mut exchange).await {
        Ok(result) => result,
        Err(_) => {
            let detail = format!("no answer within {:?}", policy.timeout);
            tracing::warn!(%id, route = %policy.name, detail, "an attempt is unknown");
            // One try is enough: past its deadline a running record reads as unknown anyway.
            let timed_out = Event::Finish(grant.finish(Verdict::Unknown, detail));
            _ = Box::pin(gateway.ledger.apply(id, Arc::new(timed_out), None)).await;
            // A form's client and its repeats wait on, as they would without Semel.
            if form.is_none() {
                work = None;
                client.refuse(Problem::timed_out(policy.timeout).about(id));
            }
            exchange.await
        }
    };
    policy.counters.attempt_seconds.record(started.elapsed());

    let finish = judge(policy, &attempt, &key, &result);
    let response = result.as_ref().ok().and_then(|received| match form {
        Some(form) => form.seal(received),
        None => received.to_store(&policy.unstored_headers),
    });
    let response = response.filter(|it| !quotes_secret(it, finish.status, &attempt.secrets));
    let (verdict, detail) = (finish.judgement.verdict, finish.detail.clone());
    if verdict == Verdict::NotDone && finish.status.is_some() {
        let (asked_by, status) = (attempt.asked_by, finish.status);
        Box::pin(set_aside::for_waiters(gateway, grant.token, asked_by, status, response.clone()))
            .await;
    }
    let mut storing = pin!(gateway.ledger.apply_with_retry(id, Event::Finish(finish), response));
    let patience = deadline.max(Instant::now() + CALL_TIMEOUT);
    let applied = match timeout_at(patience, &mut storing).await {
        Ok(applied) => applied,
        Err(_) => {
            tracing::error!(%id, ?verdict, detail, "an outcome cannot be stored yet; trying on");
            work = None;
            client.refuse(Problem::not_stored().about(id));
            storing.await
        }
    };
    drop(work);
    // The record still says that it is running, so it becomes unknown and is never run again on a guess.
    let applied = match applied {
        Ok(applied) => applied,
        Err(error) => {
            tracing::error!(%id, ?verdict, detail, %error, "an outcome cannot be stored");
            return client.refuse(Problem::not_stored().about(id));
        }
    };
    report(policy, id, verdict, &detail, &applied);

    let is_forgotten = || applied.after.record.is_none() || gateway.ledger.may_have_forgotten(id);
    let state = match applied.after.state() {
        // A failover can lose the claim while the app is at work.
        State::NotDone if verdict != Verdict::NotDone && is_forgotten() => State::Unknown,
        state => state,
    };
    // If another attempt has settled the key meanwhile, the client gets that attempt's response.
    if !client.has_sent()
        && state.is_replayed()
        && state != verdict.into()
        && let Some(record) =
            applied.after.record.as_ref().filter(|it| grant.is_answered_otherwise(it))
    {
        client.send(Box::pin(replay::of_another_attempt(gateway, record)).await);
    }
    match result {
        Ok(received) => {
            let (response, pump) = streaming::first_response(received, state);
            client.send(Reply::Ran(response));
            if let Some(pump) = pump {
                Box::pin(pump.run(listen_until)).await;
            }
        }
        Err(SendError::NeverWritten(_)) => {
            tracing::warn!(%id, route = %policy.name, detail, "the app is unavailable");
            client.refuse(Problem::upstream_unavailable().about(id).outcome(state));
        }
        Err(SendError::Broken(_)) => {
            let detail = "The app gave no answer, and may have acted. Retry with the same key.";
            let problem =
                Problem::new(Code::OutcomeUnknown, detail).status(StatusCode::BAD_GATEWAY);
            client.refuse(problem.about(id).outcome(state));
        }
    }
}

async fn exchange(
    gateway: &Gateway,
    app: App,
    mut request: Request<Body>,
    deadline: Instant,
    listen_until: Instant,
    hold_for: Option<Duration>,
) -> Result<Received, SendError> {
    // The process may have been paused since its claim. A sender checks again once it has connected.
    SendBy(deadline).check()?;
    request.extensions_mut().insert(SendBy(deadline));

    let call = pin!(AssertUnwindSafe(app(request)).catch_unwind());
    let response = listen(listen_until, call)
        .await
        .ok_or_else(|| SendError::Broken("there was still no answer after settle_after".into()))?
        .map_err(|_| SendError::Broken("the handler panicked".into()))?
        .map_err(|error| error.downcast().map_or_else(SendError::Broken, |error| *error))?;
    let hold_for = hold_for.filter(|_| response.body().declared_len().is_none());
    let read_until = hold_for.map_or(listen_until, |it| Instant::now() + it);
    Ok(gateway.receiver.read(response, read_until).await)
}

/// Gives the outcome to write.
fn judge(
    policy: &RoutePolicy,
    Attempt { grant, kind, url, proofs, .. }: &Attempt,
    key: &Key,
    result: &Result<Received, SendError>,
) -> Finish {
    let received = match result {
        Ok(received) => received,
        Err(error) => return grant.finish(error.verdict(), error.to_string()),
    };
    let content = received.content();
    let judgement = judge_response(&policy.rules, *kind, received.status(), &content);
    let invitation = SentRequest { key, places: &policy.key, url }.invitation(judgement, received);
    let has_lookup = policy.lookup.is_some();
    Finish {
        judgement,
        status: Some(received.status().as_u16()),
        follow_up: invitation.map(|invitation| FollowUp {
            invitation,
            proofs: *proofs,
            has_lookup,
        }),
        fields: policy.recorder.of_response(&content),
        ..grant.finish(judgement.verdict, format!("the app {received}"))
    }
}

/// Logs and counts how the attempt ended.
fn report(policy: &RoutePolicy, id: Id, verdict: Verdict, detail: &str, applied: &Applied) {
    let (route, state) = (policy.name.clone(), applied.after.state());
    let took = |kind| applied.steps.iter().any(|step| step.kind == kind);
    let lost_success = verdict == Verdict::Done && applied.after.record.is_none();
    if took(StepKind::Contradiction) || lost_success {
        metrics::counter!("semel_gateway_contradictions_total").increment(1);
        tracing::error!(%id, %route, ?verdict, detail, %state, "an answer came after its key had been settled otherwise");
    } else if took(StepKind::LateResponse) {
        tracing::info!(%id, %route, detail, %state, "a late answer came");
    } else if state == State::Unknown {
        tracing::warn!(%id, %route, detail, "an attempt is unknown");
    }
    policy.counters.count_attempt(verdict);
}
