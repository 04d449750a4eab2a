//! Claiming a request's key, and carrying out each step until the request may run or has its reply.

use std::sync::Arc;
use std::time::Duration;

use semel_core::ledger::{Claim, Comparison, Event, Handled, Record, RefusalReason, State, Token};
use semel_core::{Id, RequestKind};
use tokio::time::{Instant, sleep, timeout_at};

use super::buffered::BufferedRequest;
use super::places::Applicant;
use super::reply::Reply;
use super::resend::Resend;
use super::route_policy::RoutePolicy;
use super::shared::Gateway;
use super::step::{Conflict, RequestFacts, Step, next_step};
use super::{lookup, replay, set_aside};
use crate::http::code::Code;
use crate::http::page::is_navigation;
use crate::http::problem::Problem;
use crate::ledger::counters::Stopped;
use crate::ledger::grant::Grant;
use crate::ledger::{Applied, LazyBody, StoreError};

/// How often a duplicate looks again when the first attempt belongs to another process.
const POLL_EVERY: Duration = Duration::from_millis(100);

/// How the claiming of a key ended.
pub(super) enum ClaimResult {
    /// The request holds its key, and is to be sent.
    Granted { grant: Grant, record: Box<Record>, kind: RequestKind },
    /// The request is not to be sent, and gets this reply.
    Denied(Reply),
}

/// One request that is trying to claim its key.
pub(super) struct Claimant<'a> {
    gateway: &'a Gateway,
    policy: &'a RoutePolicy,
    id: Id,
    request: &'a BufferedRequest,
    /// This is always a claim. It is kept as the ledger takes it, which spares each request a copy.
    event: Arc<Event>,
    /// Whether a claim went unacknowledged, so that it may be on disk all the same.
    pub(super) in_doubt: bool,
}

impl<'a> Claimant<'a> {
    pub(super) fn new(
        gateway: &'a Gateway,
        policy: &'a RoutePolicy,
        id: Id,
        request: &'a BufferedRequest,
        claim: Claim,
    ) -> Self {
        Self { gateway, policy, id, request, event: Event::Claim(claim).into(), in_doubt: false }
    }

    pub(super) fn asked(&self) -> &Claim {
        let Event::Claim(claim) = &*self.event else { unreachable!("the event is a claim") };
        claim
    }

    fn comparison_mut(&mut self) -> &mut Comparison {
        let Event::Claim(claim) = Arc::make_mut(&mut self.event) else {
            unreachable!("the event is a claim")
        };
        &mut claim.comparison
    }

    /// Only a request that `has_place` may wait for another's attempt.
    pub(super) async fn claim(
        &mut self,
        kind: RequestKind,
        has_place: bool,
    ) -> Result<ClaimResult, StoreError> {
        let Self { gateway, policy, id, .. } = *self;
        let wait_until = Instant::now() + self.request.wait(policy);
        let is_navigation = is_navigation(&self.request.head.headers);
        let mut may_look_up = policy.lookup.is_some();
        let mut waiter_permit = None;

        // Every round starts from the store, since what was true before a wait may not be after it.
        let reply = loop {
            let (mut applied, asked_at) = self.write_claim().await?;
            let grant = Grant::new(id, self.asked().token, &applied, asked_at);
            let refusal = grant.is_none().then(|| applied.refusal.unwrap_or(RefusalReason::Stale));
            let (state, seen) = (applied.after.state(), &mut applied.after);
            let response = std::mem::replace(&mut seen.response, LazyBody::Nothing);
            let is_unproven = seen.record.as_ref().is_some_and(|it| it.is_unproven(state));
            let may_wait = has_place && Instant::now() < wait_until;
            let facts =
                RequestFacts { claim: self.asked(), kind, is_navigation, may_wait, may_look_up };

            match next_step(facts, refusal, seen.record.as_ref(), seen.now) {
                Step::Run(kind) => {
                    let missing = || StoreError::damaged("the claim is missing");
                    let record = seen.record.take().map(Box::new);
                    let (grant, record) = grant.zip(record).ok_or_else(missing)?;
                    return Ok(ClaimResult::Granted { grant, record, kind });
                }
                Step::Replay(record) => {
                    gateway.ledger.counters().count(Stopped::Request);
                    break replay::of_record(gateway, record, response, state).await;
                }
                Step::ReplayHandled(record, handled) => {
                    let replay = self.replay_handled(record, handled, response, state);
                    let replayed = Box::pin(replay).await;
                    break replayed.map_err(|problem| self.offer_new_key(problem, is_unproven));
                }
                Step::ReplayAwaited(token) => {
                    match Box::pin(self.replay_awaited(token, state)).await {
                        Some(reply) => break reply,
                        None => self.comparison_mut().awaited = None,
                    }
                }
                Step::SetAside(record, token) => {
                    match Box::pin(self.set_aside(record, token, response)).await {
                        Ok(()) => self.comparison_mut().set_aside = Some(token),
                        Err(problem) => break Err(problem),
                    }
                }
                Step::Wait(token) => {
                    let (head, caller) = (&*self.request.head, self.asked().name.caller.as_ref());
                    waiter_permit =
                        waiter_permit.or_else(|| Applicant { gateway, head, caller }.waiter());
                    if waiter_permit.is_none() {
                        break Err(self.refuse(Conflict::InProgress, state));
                    }
                    self.comparison_mut().awaited = Some(token);
                    _ = timeout_at(wait_until, self.attempt_may_have_ended()).await;
                }
                Step::LookUp(record) => {
                    may_look_up = false;
                    Box::pin(lookup::ask(gateway, policy, record, seen.now)).await;
                }
                Step::Refuse(conflict) => {
                    break Err(self.offer_new_key(self.refuse(conflict, state), is_unproven));
                }
                Step::Inconsistent => {
                    let fault = format!("a claim met a {state} key with the refusal {refusal:?}");
                    return Err(StoreError::damaged(fault));
                }
            }
        };
        Ok(ClaimResult::Denied(reply.unwrap_or_else(|problem| Reply::Refused(problem.about(id)))))
    }

    /// Gives what the store decided, and the time at which it was asked.
    async fn write_claim(&mut self) -> Result<(Box<Applied>, Instant), StoreError> {
        let (ledger, event) = (&self.gateway.ledger, self.event.clone());
        let apply = async || {
            let asked_at = Instant::now();
            ledger.apply(self.id, event.clone(), None).await.map(|applied| (applied, asked_at))
        };
        // If only the acknowledgement was lost, the second try finds its own token and goes on.
        match apply().await {
            Ok(applied) => Ok(applied),
            Err(error) => {
                tracing::debug!(id = %self.id, %error, "a claim was not acknowledged; asking again");
                self.in_doubt = true;
                apply().await
            }
        }
    }

    async fn attempt_may_have_ended(&self) {
        match self.gateway.attempts.end_of(self.id) {
            Some(end) => end.wait().await,
            None => sleep(POLL_EVERY).await,
        }
    }

    async fn set_aside(
        &self,
        record: &Record,
        token: Token,
        kept: LazyBody,
    ) -> Result<(), Problem> {
        let response = replay::load(self.gateway, record, kept).await?;
        set_aside::for_repeats(self.gateway, record, token, response).await
    }

    async fn replay_handled(
        &self,
        record: &Record,
        handled: &Handled,
        kept: LazyBody,
        state: State,
    ) -> Result<Reply, Problem> {
        self.gateway.ledger.counters().count(Stopped::Request);
        if handled.is_set_aside {
            replay::of_set_aside(self.gateway, handled.token, handled.status, state).await
        } else {
            replay::of_record(self.gateway, record, kept, state).await
        }
    }

    /// Gives `None` if the app gave the awaited attempt no response, as when it was never sent.
    async fn replay_awaited(&self, token: Token, state: State) -> Option<Result<Reply, Problem>> {
        let (record, kept) = match set_aside::read(self.gateway, token).await {
            Ok(seen) => (seen.record?, seen.response),
            Err(problem) => return Some(Err(problem)),
        };
        self.gateway.ledger.counters().count(Stopped::Request);
        let replayed = replay::of_record(self.gateway, &record, kept, state).await;
        Some(replayed.map_err(|problem| match problem.code {
            Code::AnswerNotKept => problem.awaited_in_vain(),
            _ => problem,
        }))
    }

    /// Words a conflict for the client, and counts the request if it is a duplicate that was stopped.
    fn refuse(&self, conflict: Conflict, state: State) -> Problem {
        let (problem, is_duplicate) = match conflict {
            Conflict::CallerChanged => (Problem::caller_changed(state), false),
            Conflict::KeyReused => (Problem::key_reused(state), false),
            Conflict::KeyVoid => (Problem::key_void(), false),
            Conflict::ProofsChanged => (Problem::proofs_changed(state), true),
            Conflict::InProgress => (Problem::in_progress(), true),
            Conflict::OutcomeUnknown => (Problem::still_unknown(), true),
        };
        if is_duplicate {
            self.gateway.ledger.counters().count(Stopped::Request);
        }
        problem
    }

    /// Offers a person a new key, so that nobody is stuck behind a response that proves nothing.
    fn offer_new_key(&self, problem: Problem, is_unproven: bool) -> Problem {
        let is_final =
            matches!(problem.code, Code::KeyReused | Code::CallerChanged | Code::AnswerNotKept);
        if !(is_unproven && is_final) {
            return problem;
        }
        let form = Resend::of(&self.gateway.plan.cors, self.request)
            .zip(self.asked().request.fingerprint.as_ref())
            .and_then(|(form, print)| form.under_new_key(self.policy, self.request, print));
        problem.unproven().with_form(form.and_then(Resend::into_json))
    }
}
