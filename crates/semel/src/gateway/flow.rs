//! What a keyed request gets: an attempt of its own, the first one's answer, or the truth about it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use semel_core::ledger::{Claim, Event, Finish, Record, Refusal, State, Token};
use semel_core::{Id, Verdict};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::admission::{Client, Reply};
use super::intake::{Held, Keyed};
use super::layer::App;
use super::plan::Policy;
use super::problem::{Code, Problem};
use super::suspect::Comparable;
use super::{Gateway, attempt, lookup, replay, suspect};
use crate::StoreError;
use crate::grant::Grant;
use crate::ledger::{CALL_TIMEOUT, new_token};
use crate::store::Snapshot;
use crate::tally::Stopped;

/// How often a duplicate looks again when the first attempt belongs to another process.
const POLL_EVERY: Duration = Duration::from_millis(100);

enum Turn {
    /// With the record, if it is to be compared with others.
    Granted(Grant, Option<Box<Record>>),
    Answered(Reply),
}

/// `place` is held until the last write for this request is on disk.
pub(super) async fn serve(
    gateway: Arc<Gateway>,
    policy: Arc<Policy>,
    app: App,
    Keyed { id, name, summary, request, comparable }: Keyed,
    place: OwnedSemaphorePermit,
) -> Reply {
    let token = match new_token() {
        Ok(token) => token,
        Err(error) => {
            tracing::error!(%error, "cannot start an attempt");
            return Reply::Refused(Problem::store_unavailable().about(id));
        }
    };
    let claim = Arc::new(Event::Claim(Claim {
        name,
        request: summary,
        token,
        timeout: policy.timeout,
        settle_after: policy.settle_after,
        idempotent_for: policy.idempotent_for,
    }));

    let mut contender =
        Contender { gateway: &gateway, policy: &policy, id, token, claim, in_doubt: false };
    let reply = match contender.take_turn().await {
        Ok(Turn::Granted(grant, record)) => {
            let (mut client, reply) = Client::new();
            // In a task of its own, so that it goes on after the reply, and even if nobody polls for that.
            // Boxed first, since spawning copies its argument several times.
            tokio::spawn(Box::pin(async move {
                let compared = record.zip(comparable);
                run(&gateway, &policy, grant, app, request, compared, &mut client).await;
                drop(place);
            }));
            return reply.await;
        }
        Ok(Turn::Answered(Reply::Refused(problem))) => Reply::Refused(problem.about(id)),
        Ok(Turn::Answered(reply)) => reply,
        Err(_) => Reply::Refused(Problem::store_unavailable().about(id)),
    };
    if contender.in_doubt {
        tokio::spawn(async move {
            gateway.ledger.insist(id, Event::Finish(Finish::withdrawal(token)), None).await;
            drop(place);
        });
    }
    reply
}

/// Sends a request that holds its key, unless it looks like an earlier one.
async fn run(
    gateway: &Gateway,
    policy: &Policy,
    grant: Grant,
    app: App,
    request: Held,
    compared: Option<(Box<Record>, Box<Comparable>)>,
    client: &mut Client,
) {
    if let Some((order, comparable)) = compared
        && let Err(problem) = Box::pin(suspect::check(gateway, policy, &order, *comparable)).await
    {
        if problem.code == Code::SuspectedDuplicate {
            gateway.ledger.count(Stopped::Similar);
        }
        return Box::pin(hold_back(gateway, &grant, problem, client)).await;
    }
    let request = request.into_request(grant.id);
    attempt::make(gateway, policy, grant, app, request, client).await;
}

/// Frees the key of a request that is not to be sent, and only then says so.
async fn hold_back(gateway: &Gateway, grant: &Grant, problem: Problem, client: &mut Client) {
    let detail = format!("nothing was sent: {}", problem.code.as_str());
    let finish = Event::Finish(grant.finish(Verdict::NotDone, detail));
    let mut freeing = pin!(gateway.ledger.insist(grant.id, finish, None));
    match timeout(CALL_TIMEOUT, &mut freeing).await {
        Ok(applied) => client.refuse(problem.about(grant.id).outcome(applied.after.state())),
        Err(_) => {
            client.refuse(Problem::store_unavailable().about(grant.id));
            freeing.await;
        }
    }
}

/// A request on its way to a claim or an answer.
struct Contender<'a> {
    gateway: &'a Gateway,
    policy: &'a Policy,
    id: Id,
    token: Token,
    claim: Arc<Event>,
    /// A claim went unacknowledged, and may be on disk all the same.
    in_doubt: bool,
}

impl Contender<'_> {
    async fn take_turn(&mut self) -> Result<Turn, StoreError> {
        let Self { gateway, policy, id, .. } = *self;
        let wait_until = Instant::now() + policy.wait;
        let mut place = None;
        let mut lookup = policy.lookup.as_ref();

        // Every turn starts from the store: what was true before a wait need not be true after it.
        let problem = loop {
            let (refusal, seen) = match self.claim().await? {
                Ok(turn) => return Ok(turn),
                Err(refused) => refused,
            };
            match (refusal, seen.state(), &seen.record) {
                (Refusal::OtherOwner, earlier, _) => break Problem::caller_changed(earlier),
                (Refusal::OtherRequest, earlier, _) => break Problem::key_reused(earlier),
                (_, State::Done | State::Rejected, Some(record)) => {
                    gateway.ledger.count(Stopped::Request);
                    match replay::answer(gateway, record, seen.answer).await {
                        Ok(reply) => return Ok(Turn::Answered(reply)),
                        Err(problem) => break problem,
                    }
                }
                (_, State::Running, _) => {
                    place = place.or_else(|| gateway.waiters.try_acquire().ok());
                    if place.is_none() || Instant::now() >= wait_until {
                        break Problem::in_progress();
                    }
                    _ = timeout_at(wait_until, change(gateway, id)).await;
                }
                (_, State::Unknown, Some(record)) => match lookup.take() {
                    Some(_) => Box::pin(lookup::ask(gateway, policy, record, seen.now)).await,
                    None => break Problem::still_unknown(),
                },
                (_, State::Void, _) => break Problem::key_void(),
                (_, state, _) => return Err(StoreError::new(format!("a {state} key was refused"))),
            }
        };
        if matches!(problem.code, Code::InProgress | Code::OutcomeUnknown) {
            gateway.ledger.count(Stopped::Request);
        }
        Ok(Turn::Answered(Reply::Refused(problem)))
    }

    async fn claim(&mut self) -> Result<Result<Turn, (Refusal, Snapshot)>, StoreError> {
        let ledger = &self.gateway.ledger;
        let apply = async || {
            let asked_at = Instant::now();
            ledger.apply(self.id, self.claim.clone(), None).await.map(|applied| (applied, asked_at))
        };
        // If only the acknowledgement was lost, the second try finds its own token and goes on.
        let (applied, asked_at) = match apply().await {
            Ok(applied) => applied,
            Err(error) => {
                tracing::debug!(id = %self.id, %error, "a claim was not acknowledged; asking again");
                self.in_doubt = true;
                apply().await?
            }
        };
        let Some(grant) = Grant::new(self.id, self.token, &applied, asked_at) else {
            return Ok(Err((applied.refusal.unwrap_or(Refusal::Stale), applied.after)));
        };
        // A repeat of an unknown attempt was compared before the first.
        let is_compared = |it: &Record| !self.policy.similar.is_empty() && !it.attempt.is_repeat;
        Ok(Ok(Turn::Granted(grant, applied.after.record.filter(is_compared).map(Box::new))))
    }
}

/// Ends when the running attempt may have.
async fn change(gateway: &Gateway, id: Id) {
    match gateway.attempts.end_of(id) {
        Some(end) => end.wait().await,
        None => sleep(POLL_EVERY).await,
    }
}
