//! One attempt: send the request, judge what comes back, and put that on disk before telling anyone.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use http::{Request, StatusCode};
use semel_core::ledger::{Event, Finish, State, StepKind};
use semel_core::{Id, Verdict, judge_answer};
use tokio::time::{Instant, timeout_at};

use super::admission::{Client, Reply};
use super::layer::App;
use super::plan::Policy;
use super::problem::{Code, Problem};
use super::{Gateway, replay};
use crate::Body;
use crate::grant::Grant;
use crate::ledger::CALL_TIMEOUT;
use crate::receive::Received;
use crate::sender::{SendBy, SendError};
use crate::store::{Answer, Applied};

pub(super) async fn make(
    gateway: &Gateway,
    policy: &Policy,
    grant: Grant,
    app: App,
    request: Request<Body>,
    client: &mut Client,
) {
    let Grant { id, deadline, .. } = grant;
    let listen_until = deadline + policy.settle_after;
    let started = Instant::now();
    // If the last attempt's entry is still there, duplicates wake with it and then poll.
    let mut work = gateway.attempts.begin(id).ok();

    let mut exchange = pin!(exchange(gateway, app, request, deadline, listen_until));
    let ending = match timeout_at(deadline, &mut exchange).await {
        Ok(ending) => ending,
        Err(_) => {
            let detail = format!("no answer within {:?}", policy.timeout);
            tracing::warn!(%id, route = %policy.name, detail, "an attempt is unknown");
            // One try is enough: past its deadline a running record reads as unknown anyway.
            let timed_out = Event::Finish(grant.finish(Verdict::Unknown, detail));
            _ = gateway.ledger.apply(id, Arc::new(timed_out), None).await;
            work = None;
            client.refuse(Problem::timed_out(policy.timeout).about(id));
            exchange.await
        }
    };
    policy.counters.attempt_seconds.record(started.elapsed());

    let (finish, answer) = judge(policy, &grant, &ending);
    let (verdict, detail) = (finish.judgement.verdict, finish.detail.clone());
    let mut storing = pin!(gateway.ledger.insist(id, Event::Finish(finish), answer));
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
    report(policy, id, verdict, &detail, &applied);

    let state = applied.after.state();
    // Another attempt has settled the key meanwhile. This one's refusal or error is not its answer.
    if client.is_waiting()
        && state.is_replayed()
        && state != verdict.into()
        && let Some(record) = applied.after.record.as_ref().filter(|it| grant.is_for(it))
    {
        client.tell(Box::pin(replay::of_another_attempt(gateway, record)).await);
    }
    match ending {
        Ok(received) => {
            let (answer, rest) = received.into_response(state);
            client.tell(Reply::Ran(answer));
            if let Some(rest) = rest {
                rest.pump(listen_until).await;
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
) -> Result<Received, SendError> {
    // The process may have been paused since its claim. A sender checks again once it has connected.
    SendBy(deadline).check()?;
    request.extensions_mut().insert(SendBy(deadline));

    let call = AssertUnwindSafe(app(request)).catch_unwind();
    let response = timeout_at(listen_until, call)
        .await
        .map_err(|_| SendError::Broken("there was still no answer after settle_after".into()))?
        .map_err(|_| SendError::Broken("the handler panicked".into()))?
        .map_err(|error| error.downcast().map_or_else(SendError::Broken, |error| *error))?;
    Ok(gateway.receiver.read(response, listen_until).await)
}

fn judge(
    policy: &Policy,
    grant: &Grant,
    ending: &Result<Received, SendError>,
) -> (Finish, Option<Answer>) {
    let received = match ending {
        Ok(received) => received,
        Err(error) => {
            return (grant.finish(error.verdict(), error.to_string()), None);
        }
    };
    let content = received.content();
    let judgement = judge_answer(&policy.rules, received.status(), &content);
    let finish = Finish {
        judgement,
        status: Some(received.status().as_u16()),
        fields: policy.recorder.of_answer(&content),
        ..grant.finish(judgement.verdict, format!("the app {received}"))
    };
    (finish, received.to_store(&policy.unstored_headers))
}

fn report(policy: &Policy, id: Id, verdict: Verdict, detail: &str, applied: &Applied) {
    let (route, state) = (policy.name.clone(), applied.after.state());
    let took = |kind| applied.steps.iter().any(|step| step.kind == kind);
    let lost_success = verdict == Verdict::Done && applied.after.record.is_none();
    if took(StepKind::Contradiction) || lost_success {
        metrics::counter!("semel_gateway_contradictions_total").increment(1);
        tracing::error!(%id, %route, ?verdict, detail, %state, "an answer came after its key had been settled otherwise");
    } else if took(StepKind::LateAnswer) {
        tracing::info!(%id, %route, detail, %state, "a late answer came");
    } else if state == State::Unknown {
        tracing::warn!(%id, %route, detail, "an attempt is unknown");
    }
    policy.counters.count_attempt(verdict);
}
