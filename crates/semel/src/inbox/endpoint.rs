//! One source's requests: verify, store each event, and only then respond.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::request::Parts;
use http::{Method, Request, Response};
use metrics::Counter;
use parking_lot::Mutex;
use semel_core::webhook::{Provider, WebhookRequest};
use semel_core::{InvalidSettings, Scope};

use super::certificates::Certificates;
use super::deduplicator::Deduplicator;
use super::fan_out::FanOut;
use super::live::Live;
use super::settler::Settler;
use super::step::EventResult;
use crate::capacity::{
    Budget, BytePermit, Connections, Holder, Part, Place, Shares, key_of, workspace,
};
use crate::http::body::Body;
use crate::http::client::SOURCE_HEADER;
use crate::http::code::Code;
use crate::http::problem::Problem;
use crate::http::upload::{Uploads, discard, no_memory};
use crate::ledger::Ledger;
use crate::ledger::counters::Stopped;
use crate::ledger::{MAX_PAYLOAD, Result, SMALL_BODY};
use crate::policy::settings::{Checked, MIB};
use crate::relay::Settings;
use crate::webhook::{Event, Refusal, Source, Verified};

pub(super) const MAX_IN_FLIGHT: usize = 4096;
/// The largest body from a provider that sends large events.
const MAX_LARGE_EVENT: usize = 25 * MIB;
const MAX_UPLOAD_TIME: Duration = Duration::from_secs(30);
/// The memory of a request that is being stored, besides its connection and a large body.
pub(super) const REQUEST_COST: usize = 16 * 1024;
/// The memory of an event in a batch, besides its body.
const EVENT_COST: usize = 512;
/// How many events of one batch are stored at once. Events that wait together share a commit.
const STORED_AT_ONCE: usize = 256;
/// How many kinds of left-out content are logged for one source.
const MAX_NOTED: usize = 256;
/// These refusals are counted from zero, since an alert on an increase needs the zero before it.
const FAULTS: [Code; 5] = [
    Code::SignatureMissing,
    Code::SignatureInvalid,
    Code::SignatureStale,
    Code::Overloaded,
    Code::StoreUnavailable,
];

/// What all sources' requests share.
pub(super) struct Shared {
    pub(super) ledger: Ledger,
    /// The memory for bodies.
    pub(super) bodies: Budget,
    /// Each request holds a place, within the share of its source.
    pub(super) places: Arc<Shares>,
    pub(super) connections: Connections,
}

impl Shared {
    fn place_for(&self, source: &str) -> Option<Place> {
        let holder = || Holder { path: key_of(source), ..Holder::default() };
        self.places.take(|taken| (holder(), self.free_besides(taken)))
    }

    fn free_besides(&self, taken: usize) -> usize {
        MAX_IN_FLIGHT.saturating_sub(taken).min(self.connections.free_for_requests(taken))
    }

    /// Slow uploads give way before they have used up their source's share.
    fn is_crowded(&self) -> bool {
        let taken = self.places.taken();
        self.free_besides(taken) < taken / 4
    }

    /// Each event of a batch has a copy of the envelope, so together they can be far larger than the request.
    fn charge_for(&self, events: &[Event], len: usize) -> Result<Option<BytePermit>, Problem> {
        let size: usize = events.iter().map(|it| it.posting.body.len() + EVENT_COST).sum();
        let excess = Some(size.saturating_sub(len)).filter(|it| *it > SMALL_BODY);
        excess.map(|it| self.bodies.try_take(it).ok_or_else(no_memory)).transpose()
    }
}

/// Receives the requests of one source.
pub(super) struct Endpoint {
    name: Arc<str>,
    provider: Arc<Provider>,
    deduplicator: Deduplicator,
    certificates: Certificates,
    pub(super) live: Option<Arc<Live>>,
    acknowledged: Counter,
    new: Counter,
    held: Counter,
    repeats: Counter,
    ignored: Counter,
    /// What has been left out of requests, which is logged only the first time.
    left_out: Mutex<HashSet<String>>,
}

impl Endpoint {
    pub(super) fn new(name: &str, source: &Source, settings: &Settings) -> Checked<Self> {
        let name: Arc<str> = name.into();
        let events = |result| metrics::counter!("semel_inbox_events_total", "source" => name.clone(), "result" => result);
        let scope = Scope::source(&name).map_err(|rule| InvalidSettings::new("name", rule))?;
        let provider = Arc::new(Provider::new(source)?);
        let settler =
            source.settles.as_ref().map(|it| Settler::new(&name, it, settings)).transpose()?;
        FAULTS.into_iter().for_each(|code| requests(&name, code.as_str()).increment(0));
        let live = provider.has_live_requests().then(|| Live::new(scope.clone(), source, settings));
        Ok(Self {
            deduplicator: Deduplicator {
                scope,
                provider: provider.clone(),
                fan_out: FanOut::new(source, settings)?,
                settler,
                keep_bodies: source.keep_bodies,
            },
            certificates: Certificates::default(),
            live: live.transpose()?.map(Arc::new),
            provider,
            acknowledged: requests(&name, "acknowledged"),
            new: events("new"),
            held: events("held"),
            repeats: events("repeat"),
            ignored: events("ignored"),
            left_out: Mutex::default(),
            name,
        })
    }

    pub(super) fn max_body(&self) -> usize {
        if self.provider.sends_large_events() { MAX_LARGE_EVENT } else { MAX_PAYLOAD }
    }

    pub(super) async fn receive(
        self: Arc<Self>,
        shared: Arc<Shared>,
        request: Request<Body>,
    ) -> Response<Body> {
        let busy = || Problem::new(Code::Overloaded, "Too many webhooks are under way.");
        let Some(place) = shared.place_for(&self.name) else {
            let (head, body) = request.into_parts();
            discard(&head, body);
            return self.refuse(busy());
        };
        // The work has a task of its own, so that a sender which gives up waiting loses nothing.
        let work = tokio::spawn(async move {
            let result = self.take_in(&shared, request).await;
            drop(place);
            result.map_or_else(|problem| self.refuse(problem), |response| response.map(Body::from))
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
        let uploads = Uploads::new(self.max_body(), MAX_UPLOAD_TIME, shared.bodies.clone());
        let read = uploads.read(&head, &mut body, || shared.is_crowded()).await;
        let body = read.inspect_err(|_| discard(&head, body))?;
        if head.method == Method::GET
            && let Some(response) = self.provider.respond_to_get(&without_body(&head))
        {
            return response.inspect(|_| self.acknowledged.increment(1)).map_err(problem);
        }
        Problem::unless_method(&head, Method::POST)?;
        // An event that the relay sent back here would be taken for a repeat, and read as delivered.
        if head.headers.get(SOURCE_HEADER).is_some_and(|source| *source == *self.name) {
            let fault = "This source's destination leads back to it. Point that at the app.";
            return Err(Problem::new(Code::RequestInvalid, fault));
        }
        let len = body.len();
        let Verified { mut events, answer, mut ignored, drops_query, .. } =
            self.verify(&uploads, head, body).await?;
        ignored.extend(events.extract_if(.., |event| !self.deduplicator.has_use_for(event)));
        if let Some(live) = &self.live
            && let Some(event) = events.iter().chain(&ignored).find(|it| it.needs_reply())
        {
            let to = self.deduplicator.fan_out.destinations(event.kind()).next();
            let passing = live.pass(&shared.ledger, to.filter(|_| ignored.is_empty()), event);
            let (reply, result) = Box::pin(passing).await?;
            self.count(&shared.ledger, result);
            self.acknowledged.increment(1);
            return Ok(reply);
        }
        let _memory = shared.charge_for(&events, len)?;
        // A store makes copies of a body as it writes it, so the largest bodies take turns.
        let _room = if len > MAX_PAYLOAD { workspace(Part::Inbox, len).await } else { None };

        let stored = stream::iter(events).map(|event| self.store(&shared.ledger, event));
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

    async fn verify(
        &self,
        uploads: &Uploads,
        head: Parts,
        body: Bytes,
    ) -> Result<Verified, Problem> {
        let (len, provider) = (body.len(), self.provider.clone());
        let query = head.uri.query().unwrap_or_default().into();
        let posting = WebhookRequest { query, headers: head.headers, body };
        let certificate = match provider.certificate_url(&posting).map_err(problem)? {
            Some(url) => Some(Box::pin(self.certificates.get(&url)).await?),
            None => None,
        };
        let verify = move || {
            let now = SystemTime::now().into();
            provider.verify_with(certificate.as_deref(), &posting, now).map_err(problem)
        };
        uploads.parse(len, verify).await
    }

    fn count(&self, ledger: &Ledger, result: EventResult) {
        match result {
            EventResult::New => self.new.increment(1),
            EventResult::Held => self.held.increment(1),
            EventResult::Repeat => {
                self.repeats.increment(1);
                ledger.counters().count(Stopped::Webhook);
            }
        }
    }

    async fn store(&self, ledger: &Ledger, event: Event) -> Result<()> {
        let ((id, result), source) = (self.deduplicator.store(ledger, &event).await?, &*self.name);
        self.count(ledger, result);
        let is_new = result != EventResult::Repeat;
        if is_new && !event.has_id() && !self.provider.place().id.is_empty() {
            tracing::warn!(%id, source, "an event has no id, so it is known only by its bytes");
        }
        tracing::debug!(%id, source, event = %event.key, kind = event.kind(), is_new, "took in an event");
        Ok(())
    }
}

fn without_body(head: &Parts) -> WebhookRequest {
    let query = head.uri.query().unwrap_or_default().into();
    WebhookRequest { query, headers: head.headers.clone(), body: Bytes::new() }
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
