//! The course of a keyed request: claim its key, compare it with earlier orders, and send it.

use std::pin::pin;
use std::sync::Arc;

use semel_core::ledger::{Claim, Event, Finish, Record, State};
use semel_core::{Id, Verdict};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::app::App;
use super::attempt::{self, Attempt};
use super::buffered::BufferedRequest;
use super::claim::{ClaimResult, Claimant};
use super::intake::KeyedRequest;
use super::places::{Applicant, over_share};
use super::reply::{Reply, ReplySender};
use super::route_policy::RoutePolicy;
use super::shared::Gateway;
use super::suspect::{self, Comparable};
use crate::http::code::Code;
use crate::http::problem::Problem;
use crate::ledger::counters::Stopped;
use crate::ledger::grant::Grant;
use crate::ledger::{CALL_TIMEOUT, new_token};

/// Gives the reply to a keyed request. `permit` is held until the request's last write is
/// on disk.
pub(super) async fn serve(
    gateway: Arc<Gateway>,
    policy: Arc<RoutePolicy>,
    app: App,
    keyed: Box<KeyedRequest>,
    permit: OwnedSemaphorePermit,
) -> Reply {
    let KeyedRequest { id, name, summary, comparison, kind, secrets, request, comparable } = *keyed;
    let token = match new_token() {
        Ok(token) => token,
        Err(error) => {
            tracing::error!(%error, "cannot start an attempt");
            return Reply::Refused(Problem::store_unavailable().about(id));
        }
    };
    let place = Applicant { gateway: &gateway, head: &request.head, caller: name.caller.as_ref() }
        .guarded();
    if place.is_none()
        && let Err(problem) = Box::pin(require_repeat(&gateway, id)).await
    {
        return Reply::Refused(problem.about(id));
    }
    let claim = Claim {
        name,
        request: summary,
        token,
        timeout: request.timeout(&policy),
        settle_after: policy.settle_after,
        idempotent_for: policy.idempotent_for,
        comparison,
        keep: None,
    };

    let mut claimant = Claimant::new(&gateway, &policy, id, &request, claim);
    let claimed = claimant.claim(kind, place.is_some()).await;
    let in_doubt = claimant.in_doubt;
    let reply = match claimed {
        Ok(ClaimResult::Granted { grant, record, kind }) => {
            let comparison = &claimant.asked().comparison;
            let (url, proofs) = (comparison.url.clone(), comparison.proofs);
            let caller = record.name.caller.as_ref();
            let applicant = Applicant { gateway: &gateway, head: &request.head, caller };
            let place = place.unwrap_or_else(|| applicant.granted());
            let (mut client, reply) = ReplySender::new();
            // The attempt has its own task, so that it goes on after the reply or without a client.
            // The future is boxed first, since spawning copies its argument several times.
            tokio::spawn(Box::pin(async move {
                let asked_by = record.asker(token);
                // A repeat of an unknown attempt is not compared again.
                let compared =
                    comparable.filter(|_| !record.attempt.is_repeat).map(|it| (record, it));
                let attempt = Attempt { grant, asked_by, kind, url, proofs, secrets };
                run(&gateway, &policy, attempt, app, request, compared, &mut client).await;
                drop((place, permit));
            }));
            return reply.await;
        }
        Ok(ClaimResult::Denied(reply)) => reply,
        Err(_) if gateway.ledger.may_have_forgotten(id) => {
            Reply::Refused(Problem::may_be_forgotten().about(id))
        }
        Err(_) => Reply::Refused(Problem::store_unavailable().about(id)),
    };
    // A claim that may be on disk is withdrawn, since its request was never sent.
    if in_doubt {
        tokio::spawn(async move {
            _ = gateway
                .ledger
                .apply_with_retry(id, Event::Finish(Finish::withdrawal(token)), None)
                .await;
            drop(permit);
        });
    }
    reply
}

/// A request that has no place may go on only if its key has an answer for it. A claim would otherwise
/// be written for each request of a flood, only to be withdrawn.
async fn require_repeat(gateway: &Gateway, id: Id) -> Result<(), Problem> {
    match gateway.ledger.read(id).await.map_err(|_| Problem::store_unavailable())?.state() {
        State::NotDone | State::Unknown => Err(over_share()),
        _ => Ok(()),
    }
}

/// Sends a request that holds its key, unless it looks like an earlier order.
async fn run(
    gateway: &Gateway,
    policy: &RoutePolicy,
    attempt: Attempt,
    app: App,
    request: BufferedRequest,
    compared: Option<(Box<Record>, Box<Comparable>)>,
    client: &mut ReplySender,
) {
    if let Some((order, comparable)) = compared
        && let Err(problem) =
            Box::pin(suspect::check(gateway, policy, &order, &request, *comparable)).await
    {
        return Box::pin(hold_back(gateway, &attempt.grant, problem, client)).await;
    }
    attempt::make(gateway, policy, attempt, app, request, client).await;
}

/// Frees the key of a request that is not to be sent, and only then tells its client.
async fn hold_back(gateway: &Gateway, grant: &Grant, problem: Problem, client: &mut ReplySender) {
    if problem.code == Code::SuspectedDuplicate {
        gateway.ledger.counters().count(Stopped::Similar);
    }
    let detail = format!("nothing was sent: {}", problem.code.as_str());
    let finish = Event::Finish(grant.finish(Verdict::NotDone, detail));
    let mut freeing = pin!(gateway.ledger.apply_with_retry(grant.id, finish, None));
    match timeout(CALL_TIMEOUT, &mut freeing).await {
        Ok(Ok(applied)) => client.refuse(problem.about(grant.id).outcome(applied.after.state())),
        Ok(Err(_)) => client.refuse(Problem::store_unavailable().about(grant.id)),
        Err(_) => {
            client.refuse(Problem::store_unavailable().about(grant.id));
            _ = freeing.await;
        }
    }
}
