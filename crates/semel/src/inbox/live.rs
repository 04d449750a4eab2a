//! Passing a request that needs a live reply to the app, once, and giving its sender that reply.
//!
//! Such a request is never queued or retried, since an authorization or a command that comes after its
//! sender has given up does harm. It is a claim, as a request at the gateway is: a repeat gets the stored
//! reply, and an attempt that stays unknown opens a case.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode};
use semel_core::ledger::{self, Cause, Finish, RefusalReason, State};
use semel_core::webhook::Event;
use semel_core::{Caller, Name, Scope, Verdict};
use tokio::time::{Instant, sleep};

use super::step::EventResult;
use crate::http::code::Code;
use crate::http::problem::Problem;
use crate::ledger::grant::Grant;
use crate::ledger::{Applied, LazyBody, Ledger, StoreError, StoredBody, new_token};
use crate::policy::settings::Checked;
use crate::relay::Settings;
use crate::relay::live::LiveDestination;
use crate::webhook::Source;

/// A repeat asks this often whether the first request has its reply.
const POLL_EVERY: Duration = Duration::from_millis(50);
const REVIEW_EVERY: Duration = Duration::from_secs(2);
const MAX_REVIEWS: u32 = 256;

/// Passes on one source's live requests.
pub(super) struct Live {
    scope: Scope,
    destinations: HashMap<String, LiveDestination>,
}

/// A request's way through the ledger.
struct Passage<'a> {
    ledger: &'a Ledger,
    destination: &'a LiveDestination,
    event: &'a Event,
}

impl Live {
    pub(super) fn new(scope: Scope, source: &Source, settings: &Settings) -> Checked<Self> {
        let names = source.subscriptions().iter().map(|it| &it.to);
        let each = names.map(|name| Ok((name.clone(), LiveDestination::new(name, settings)?)));
        Ok(Self { scope, destinations: each.collect::<Checked<_>>()? })
    }

    /// Gives the app's reply. `to` is the first destination that wants the request, if any does.
    pub(super) async fn pass(
        &self,
        ledger: &Ledger,
        to: Option<&str>,
        event: &Event,
    ) -> Result<(Response<Bytes>, EventResult), Problem> {
        let Some((to, destination)) = to.and_then(|it| self.destinations.get_key_value(it)) else {
            let detail = "This request needs the app's own reply, and no destination of the source \
                          takes it. Allow its type in `types` and `deliver_to`, or point it at the app.";
            return Err(Problem::new(Code::RequestInvalid, detail));
        };
        if !ledger.open_cases(Cause::Paused, Some(to)).await.map_err(unstored)?.0.is_empty() {
            let detail = format!("This request needs the app's own reply, and {to} is paused.");
            return Err(Problem::new(Code::UpstreamUnavailable, detail));
        }
        let key = match event.is_always_new() {
            true => event.key_with(new_token().map_err(unstored)?),
            false => event.id.clone(),
        };
        let name =
            Name { scope: self.scope.clone(), caller: Caller::new("live request").ok(), key };
        Passage { ledger, destination, event }.claim(name).await
    }

    /// Opens the cases of attempts that stay unknown, those of a node that has died among them.
    pub(super) async fn keep_reviewing(&self, ledger: &Ledger) {
        let review = Arc::new(ledger::Event::Review { patience: None });
        loop {
            for record in ledger.due(self.scope.clone(), MAX_REVIEWS).await.unwrap_or_default() {
                _ = ledger.apply(record.name.id(), review.clone(), None).await;
            }
            sleep(REVIEW_EVERY).await;
        }
    }
}

impl Passage<'_> {
    /// Makes the attempt, or else waits for the one that is under way. That ends by its deadline.
    async fn claim(&self, name: Name) -> Result<(Response<Bytes>, EventResult), Problem> {
        let (id, token) = (name.id(), new_token().map_err(unstored)?);
        let claim = Arc::new(ledger::Event::Claim(self.destination.claim(name, self.event, token)));
        loop {
            let asked_at = Instant::now();
            let applied = match self.ledger.apply(id, claim.clone(), None).await {
                Ok(applied) => applied,
                Err(error) => {
                    let (ledger, withdrawal) = (self.ledger.clone(), Finish::withdrawal(token));
                    let withdrawal = ledger::Event::Finish(withdrawal).into();
                    tokio::spawn(async move { ledger.apply(id, withdrawal, None).await });
                    return Err(unstored(error));
                }
            };
            let grant = Grant::new(id, token, &applied, asked_at);
            if let Some((grant, record)) = grant.as_ref().zip(applied.after.record.as_ref()) {
                return Ok((self.attempt(record, grant).await?, EventResult::New));
            }
            if applied.after.state() != State::Running {
                return Ok((self.earlier_reply(*applied).await?, EventResult::Repeat));
            }
            sleep(POLL_EVERY).await;
        }
    }

    async fn attempt(
        &self,
        record: &ledger::Record,
        grant: &Grant,
    ) -> Result<Response<Bytes>, Problem> {
        let (finish, response) = self.destination.send(record, self.event, grant).await;
        let code = match finish.judgement.verdict {
            Verdict::NotDone => Code::UpstreamUnavailable,
            _ => Code::UpstreamFailed,
        };
        let detail = format!("This request needs the app's own reply, and {}.", finish.detail);
        let reply =
            reply(finish.status, response.clone()).ok_or_else(|| Problem::new(code, detail));
        // The sender has only seconds, so a store that fails now does not keep the reply from it.
        let (ledger, id, finish) = (self.ledger.clone(), grant.id, ledger::Event::Finish(finish));
        if ledger.apply(id, finish.clone().into(), response.clone()).await.is_err() {
            tokio::spawn(async move { ledger.apply_with_retry(id, finish, response).await });
        }
        reply
    }

    async fn earlier_reply(&self, applied: Applied) -> Result<Response<Bytes>, Problem> {
        let (state, Applied { refusal, after, .. }) = (applied.after.state(), applied);
        let record = after.record.filter(|_| state.is_replayed());
        let (code, detail) = match record {
            _ if refusal == Some(RefusalReason::OtherRequest) => {
                (Code::KeyReused, "Another request that needs a live reply came under this id.")
            }
            None => (Code::OutcomeUnknown, "The app may have had this, so it is not sent again."),
            Some(record) => {
                let response = match after.response {
                    LazyBody::Large(_) => {
                        let whole = self.ledger.response(record.name.id(), record.attempt.token);
                        whole.await.map_err(unstored)?
                    }
                    kept => kept.small(),
                };
                if let Some(reply) = reply(record.status, response) {
                    return Ok(reply);
                }
                (Code::UpstreamFailed, "The app has had this, and its reply is not kept.")
            }
        };
        Err(Problem::new(code, detail))
    }
}

fn reply(status: Option<u16>, stored: Option<StoredBody>) -> Option<Response<Bytes>> {
    let (status, stored) = (StatusCode::from_u16(status?).ok()?, stored?);
    let mut response = Response::new(stored.body.clone());
    (*response.status_mut(), *response.headers_mut()) = (status, stored.header_map());
    Some(response)
}

fn unstored(_: StoreError) -> Problem {
    Problem::new(Code::StoreUnavailable, "The store failed, so the app was not asked.")
}
