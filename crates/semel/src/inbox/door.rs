//! One source's requests: verify, store each event, and only then answer.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::request::Parts;
use http::{Method, Request, Response};
use metrics::Counter;
use parking_lot::Mutex;
use semel_core::ledger::{self, Enqueue, State};
use semel_core::{Name, Scope};

use super::Shared;
use super::settler::Settler;
use crate::gateway::problem::{Code, Problem};
use crate::gateway::upload::discard;
use crate::ledger::new_token;
use crate::relay::Settings;
use crate::relay::sources::payload_of;
use crate::sender::SOURCE_HEADER;
use crate::settings::Checked;
use crate::store::Result;
use crate::tally::Stopped;
use crate::webhook::{Event, Refusal, Source, Verified, Verifier};
use crate::{Body, InvalidSettings, Ledger};

/// Longer than other calls may take: some senders never try again, so a late yes beats a no.
const STORE_TIMEOUT: Duration = Duration::from_secs(10);
/// Of one batch. Those that wait together share a commit.
const STORED_AT_ONCE: usize = 256;
const MAX_NOTED: usize = 256;

pub(super) struct Door {
    name: Arc<str>,
    scope: Scope,
    verifier: Verifier,
    deliver_to: Option<String>,
    settler: Option<Settler>,
    acknowledged: Counter,
    new: Counter,
    repeats: Counter,
    ignored: Counter,
    /// What has been left out of requests, which is logged only the first time.
    left_out: Mutex<HashSet<String>>,
}

impl Door {
    pub(super) fn new(name: &str, source: &Source, settings: &Settings) -> Checked<Self> {
        let name: Arc<str> = name.into();
        let events = |result| metrics::counter!("semel_inbox_events_total", "source" => name.clone(), "result" => result);
        Ok(Self {
            scope: Scope::source(&name).map_err(|rule| InvalidSettings::new("name", rule))?,
            verifier: Verifier::new(source)?,
            deliver_to: source.deliver_to.clone(),
            settler: source.settles.as_ref().map(|it| Settler::new(it, settings)).transpose()?,
            acknowledged: requests(&name, "acknowledged"),
            new: events("new"),
            repeats: events("repeat"),
            ignored: events("ignored"),
            left_out: Mutex::default(),
            name,
        })
    }

    pub(super) async fn receive(
        self: Arc<Self>,
        shared: Arc<Shared>,
        request: Request<Body>,
    ) -> Response<Body> {
        let busy = || Problem::new(Code::Overloaded, "Too many webhooks are under way.");
        let Ok(place) = shared.in_flight.clone().try_acquire_owned() else {
            let (head, body) = request.into_parts();
            discard(&head, body);
            return self.refuse(busy());
        };
        // A task of its own, so that a sender which gives up waiting loses nothing.
        let work = tokio::spawn(async move {
            let answer = self.take_in(&shared, request).await;
            drop(place);
            answer.map_or_else(|problem| self.refuse(problem), |answer| answer.map(Body::from))
        });
        work.await.unwrap_or_else(|_| busy().without_outcome().document())
    }

    fn refuse(&self, problem: Problem) -> Response<Body> {
        let (source, reason) = (&*self.name, problem.code.as_str());
        tracing::warn!(source, reason, detail = &*problem.detail, "refused a webhook");
        requests(&self.name, reason).increment(1);
        problem.without_outcome().document()
    }

    async fn take_in(
        &self,
        shared: &Shared,
        request: Request<Body>,
    ) -> Result<Response<Bytes>, Problem> {
        let (head, mut body) = request.into_parts();
        let read = shared.uploads.read(&head, &mut body).await;
        let body = read.inspect_err(|_| discard(&head, body))?;
        Problem::unless_method(&head, Method::POST)?;
        // It would be taken for a repeat, and read as delivered.
        if head.headers.get(SOURCE_HEADER).is_some_and(|source| *source == *self.name) {
            let fault = "This source's destination leads back to it. Point that at the app.";
            return Err(Problem::new(Code::RequestInvalid, fault));
        }
        let Verified { events, answer, ignored, drops_query, .. } =
            self.verify(shared, head, body).await?;

        let stored = stream::iter(events).map(|event| self.keep(&shared.ledger, event));
        stored.buffer_unordered(STORED_AT_ONCE).try_collect::<()>().await.map_err(|_| {
            Problem::new(Code::StoreUnavailable, "The event could not be stored. Send it again.")
        })?;
        self.ignored.increment(ignored.len() as u64);
        for kind in ignored.iter().filter_map(Event::kind) {
            self.note_left_out(format!(
                "events of the type {kind:.100}, which `types` does not name"
            ));
        }
        if drops_query {
            self.note_left_out("query parameters that `query` does not name".into());
        }
        self.acknowledged.increment(1);
        Ok(answer)
    }

    fn note_left_out(&self, what: String) {
        let mut left_out = self.left_out.lock();
        if left_out.len() < MAX_NOTED && left_out.insert(what.clone()) {
            tracing::warn!(
                source = &*self.name,
                what,
                "the app does not get all that a source sends"
            );
        }
    }

    async fn verify(&self, shared: &Shared, head: Parts, body: Bytes) -> Result<Verified, Problem> {
        let (len, verifier) = (body.len(), self.verifier.clone());
        let verify = move || verifier.verify(&head.uri, &head.headers, body).map_err(problem);
        shared.uploads.parse(len, verify).await?
    }

    async fn keep(&self, ledger: &Ledger, event: Event) -> Result<()> {
        let name = Name { scope: self.scope.clone(), caller: None, key: event.key.clone() };
        let (id, token, source) = (name.id(), new_token()?, &*self.name);
        // Before the event is stored: after a crash in between, its resend does this again, which is
        // harmless. A known event must not, since a person may have decided otherwise meanwhile.
        let detail = match &self.settler {
            Some(settler) if ledger.read(id).await?.state() == State::NotDone => {
                settler.settle(ledger, source, &event).await?
            }
            _ => String::new(),
        };
        let entry = match self.deliver_to.clone() {
            Some(destination) => {
                let delay = Duration::ZERO;
                ledger::Event::Enqueue(Enqueue {
                    name,
                    destination,
                    fingerprint: None,
                    token,
                    delay,
                })
            }
            None => ledger::Event::File { name, token, detail },
        };
        let payload = Some(payload_of(&event.posting));
        let applied = ledger.apply_within(STORE_TIMEOUT, id, entry.into(), payload).await?;
        let is_new = applied.refusal.is_none();
        (if is_new { &self.new } else { &self.repeats }).increment(1);
        if !is_new {
            ledger.count(Stopped::Webhook);
        } else if !event.has_id() {
            tracing::warn!(%id, source, "an event has no id, so only the same bytes count as a repeat");
        }
        tracing::debug!(%id, source, event = event.id(), kind = event.kind(), is_new, "took in an event");
        Ok(())
    }
}

fn requests(source: &Arc<str>, result: &'static str) -> Counter {
    metrics::counter!("semel_inbox_requests_total", "source" => source.clone(), "result" => result)
}

fn problem(refusal: Refusal) -> Problem {
    let code = match refusal {
        Refusal::Unsigned(_) => Code::SignatureMissing,
        Refusal::Stale(_) => Code::SignatureStale,
        Refusal::Malformed(_) => Code::BodyMalformed,
        Refusal::TooLarge(_) => Code::BodyTooLarge,
        _ => Code::SignatureInvalid,
    };
    Problem::refused(code, refusal)
}
