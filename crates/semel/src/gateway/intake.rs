//! Learning what a request is: its key, its caller, its body and its fingerprint.

use std::borrow::Cow;
use std::slice;
use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use http::header::{self, HeaderValue};
use http::request::Parts;
use semel_core::ledger::{self, Fields, State};
use semel_core::similar::Customer;
use semel_core::{
    Content, Fingerprint, Id, InvalidKey, Key, Name, Scope, Selector, Source, Target, TooComplex,
};

use super::Gateway;
use super::plan::Policy;
use super::problem::{Code, Problem};
use super::suspect::{Comparable, confirm_selectors};
use super::upload::discard;
use crate::Body;
use crate::ledger::new_token;
use crate::sender::{ID_HEADER, KEY_HEADER, drop_hop_by_hop};

pub(super) enum Intake {
    Keyed(Keyed),
    Unkeyed(Request<Body>),
}

/// A request that is ready to be claimed and sent.
pub(super) struct Keyed {
    pub(super) id: Id,
    pub(super) name: Name,
    pub(super) summary: ledger::Request,
    pub(super) request: Held,
    /// `None` if no rule compares it with others.
    pub(super) comparable: Option<Box<Comparable>>,
}

/// A request that has been read to its end.
pub(super) struct Held {
    head: Arc<Parts>,
    body: Bytes,
    key: Key,
}

/// `false` if the head alone shows that there is no key.
pub(super) fn may_have_key(policy: &Policy, request: &Request<Body>) -> bool {
    let head = Content::request(request.headers(), request.uri().query().unwrap_or_default(), None);
    key_needs_body(policy, &head) || policy.key.iter().any(|it| head.has(it) != Ok(false))
}

fn key_needs_body(policy: &Policy, head: &Content<'_>) -> bool {
    policy.key.iter().any(|selector| head.needs_body(selector))
}

pub(super) async fn take_in(
    gateway: &Gateway,
    policy: &Arc<Policy>,
    request: Request<Body>,
) -> Result<Intake, Problem> {
    let (head, body) = request.into_parts();
    let mut arrival =
        Arrival { gateway, policy, head: Arc::new(head), unread: Some(body), body: None };

    let key = match arrival.key().await? {
        None if policy.compare_unkeyed => Some(made_up_key()?),
        key => key,
    };
    let Some(key) = key else {
        if policy.require_key {
            let places: Vec<_> = policy.key.iter().map(Selector::to_string).collect();
            let detail =
                format!("This request needs an idempotency key, in {}.", places.join(" or "));
            return Err(Problem::new(Code::KeyMissing, detail).outcome(State::NotDone));
        }
        return Ok(Intake::Unkeyed(arrival.into_request()));
    };

    // Before the body where the key allows, so that a stranger cannot make Semel hold one.
    let visitor = gateway.plan.callers.identify(&arrival.head, policy.anonymous).await?;
    let name = Name { scope: Scope::Gateway, caller: visitor.key_space(), key };
    let id = name.id();
    let (fingerprint, fields) = match arrival.describe(name.key.clone()).await {
        Ok(described) => described,
        Err(problem) => {
            // Without a fingerprint there is no telling whether a used key was used for this request.
            let free = gateway.ledger.read(id).await.is_ok_and(|it| it.state() == State::NotDone);
            return Err(problem.about(id).outcome(if free {
                State::NotDone
            } else {
                State::Unknown
            }));
        }
    };
    let summary = ledger::Request {
        fingerprint: Some(fingerprint),
        owner: gateway.plan.callers.owner(&visitor, id, &arrival.head.headers),
        route: (*policy.name).into(),
        method: arrival.head.method.as_str().into(),
        path: arrival.head.uri.path().into(),
        fields,
        report_to: policy.report_to.clone(),
    };

    let customer = (!policy.similar.is_empty())
        .then(|| gateway.plan.callers.customer(&visitor, &arrival.head.headers));
    // Strangers who cannot be told apart must not be asked about one another's orders.
    let comparable = match customer.filter(|it| *it != Customer::default()) {
        Some(customer) => Some(arrival.comparable(customer).await?.into()),
        None => None,
    };

    let request = Held {
        head: arrival.head.clone(),
        body: arrival.body.take().unwrap_or_default(),
        key: name.key.clone(),
    };
    Ok(Intake::Keyed(Keyed { id, name, summary, request, comparable }))
}

impl Held {
    /// As the app is to get it. A replay never needs that.
    pub(super) fn into_request(self, id: Id) -> Request<Body> {
        let mut request = whole(self.head, self.body);
        let headers = request.headers_mut();
        // A stored answer must be readable by rules, and by whichever client repeats the request.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        for (name, value) in [(KEY_HEADER, &*self.key.to_header()), (ID_HEADER, &id.to_string())] {
            // Both are printable ASCII.
            if let Ok(value) = HeaderValue::from_str(value) {
                headers.insert(name, value);
            }
        }
        request
    }
}

fn whole(head: Arc<Parts>, body: Bytes) -> Request<Body> {
    let mut head = Arc::unwrap_or_clone(head);
    drop_hop_by_hop(&mut head.headers);
    head.headers.remove(header::EXPECT);
    head.headers.insert(header::CONTENT_LENGTH, body.len().into());
    Request::from_parts(head, body.into())
}

/// What a fingerprint leaves out. A retry may carry its key in another place, or quoted, so the
/// key's places are left out too, unless they hold something else: that may be all that tells two
/// requests apart.
fn ignored<'p>(
    policy: &'p Policy,
    content: &Content<'_>,
    key: &Key,
) -> Result<Cow<'p, [Selector]>, TooComplex> {
    let mut ignored = Cow::from(&policy.ignore);
    for place in policy.key.iter().filter(|it| !matches!(it.source(), Source::Header(_))) {
        if content.key(slice::from_ref(place))?.is_none_or(|found| found.as_ref() == Ok(key)) {
            ignored.to_mut().push(place.clone());
        }
    }
    Ok(ignored)
}

/// Whether any of the key's places holds, or may hide, something that an earlier try ran under.
fn may_have_run(policy: &Policy, content: &Content<'_>) -> bool {
    use InvalidKey::{Empty, NotPrintable, TooLong};
    policy.key.chunks(1).any(|place| {
        !matches!(content.key(place), Ok(None | Some(Err(Empty | TooLong | NotPrintable))))
    })
}

fn made_up_key() -> Result<Key, Problem> {
    let key = new_token().ok().and_then(|token| Key::new(format!("unkeyed-{}", Id(token.0))).ok());
    key.ok_or_else(Problem::store_unavailable)
}

struct Arrival<'a> {
    gateway: &'a Gateway,
    policy: &'a Arc<Policy>,
    head: Arc<Parts>,
    unread: Option<Body>,
    body: Option<Bytes>,
}

impl Arrival<'_> {
    async fn key(&mut self) -> Result<Option<Key>, Problem> {
        if key_needs_body(self.policy, &Content::request(&self.head.headers, "", None)) {
            self.read_body().await?;
        }
        let found = self.parse(|policy, _, content| content.key(&policy.key)).await?;
        let fault = match found.transpose() {
            Ok(key) => return Ok(key),
            Err(fault) => fault,
        };
        let may_have_run =
            self.parse(|policy, _, content| Ok(may_have_run(policy, content))).await?;
        let detail = format!("The idempotency key is not valid: {fault}.");
        let outcome = if may_have_run { State::Unknown } else { State::NotDone };
        Err(Problem::new(Code::KeyInvalid, detail).outcome(outcome))
    }

    async fn describe(&mut self, key: Key) -> Result<(Fingerprint, Fields), Problem> {
        self.read_body().await?;
        self.parse(move |policy, head, content| {
            let authority = head.uri.authority().map(|authority| authority.as_str());
            let host = authority.or_else(|| head.headers.get(header::HOST)?.to_str().ok());
            let (method, path) = (head.method.as_str(), head.uri.path());
            let target = Target { method, host: host.unwrap_or_default(), path };
            let ignore = ignored(policy, content, &key)?;
            let print = Fingerprint::of_request(target, content, &ignore, &policy.include)?;
            Ok((print, policy.recorder.of_request(content)))
        })
        .await
    }

    async fn comparable(&mut self, customer: Customer) -> Result<Comparable, Problem> {
        let confirms = self.parse(|_, _, content| content.key(&confirm_selectors())).await?;
        let (headers, body) = (&self.head.headers, self.body.as_ref());
        Ok(Comparable::new(customer, confirms.and_then(Result::ok), headers, body))
    }

    async fn read_body(&mut self) -> Result<(), Problem> {
        let Some(body) = &mut self.unread else { return Ok(()) };
        self.body = Some(self.gateway.uploads.read(&self.head, body).await?);
        self.unread = None;
        Ok(())
    }

    async fn parse<T: Send + 'static>(
        &mut self,
        read: impl FnOnce(&Policy, &Parts, &Content<'_>) -> Result<T, TooComplex> + Send + 'static,
    ) -> Result<T, Problem> {
        let (policy, head, body) = (self.policy.clone(), self.head.clone(), self.body.clone());
        let parse = move || {
            let query = head.uri.query().unwrap_or_default();
            read(&policy, &head, &Content::request(&head.headers, query, body.as_ref()))
        };
        Ok(self.gateway.uploads.parse(self.body.as_ref().map_or(0, Bytes::len), parse).await??)
    }

    fn into_request(mut self) -> Request<Body> {
        let (unread, body) = (self.unread.take(), self.body.take());
        let head = self.head.clone();
        drop(self);
        match body {
            Some(body) => whole(head, body),
            None => Request::from_parts(Arc::unwrap_or_clone(head), unread.unwrap_or_default()),
        }
    }
}

impl Drop for Arrival<'_> {
    fn drop(&mut self) {
        if let Some(body) = self.unread.take() {
            discard(&self.head, body);
        }
    }
}
