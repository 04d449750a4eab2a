//! Semel's own answers: what happened, whether the effect ran, and what to do next.

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use http::header::{self, HeaderName, HeaderValue};
use http::request::Parts;
use http::{Method, Response, StatusCode};
use semel_core::ledger::State;
use semel_core::{Id, OUTCOME_HEADER, TooComplex};
use serde_json::{Value, json};

pub use super::code::Code;
use super::code::Next;
use super::page::Page;
use super::replay::REPLAYED;
use crate::Body;

#[derive(Debug)]
pub struct Problem {
    pub code: Code,
    status: Option<StatusCode>,
    pub detail: Cow<'static, str>,
    /// The state of this request's key.
    outcome: Option<State>,
    /// The state of the other request that holds the key.
    earlier: Option<State>,
    id: Option<Id>,
    allow: Option<Method>,
    /// The earlier order that this one is like, and for a page, the form that would confirm this one.
    similar: Option<Box<(Value, Option<Value>)>>,
}

impl Problem {
    pub fn refused(code: Code, why: impl std::fmt::Display) -> Self {
        Self::new(code, format!("Refused: {why}."))
    }
    /// The outcome starts as unknown: that this request was refused says nothing of an earlier try.
    pub fn new(code: Code, detail: impl Into<Cow<'static, str>>) -> Self {
        let (detail, outcome) = (detail.into(), Some(State::Unknown));
        Self {
            code,
            status: None,
            detail,
            outcome,
            earlier: None,
            id: None,
            allow: None,
            similar: None,
        }
    }

    pub(super) fn status(self, status: StatusCode) -> Self {
        Self { status: Some(status), ..self }
    }

    pub fn outcome(self, state: State) -> Self {
        Self { outcome: Some(state), ..self }
    }

    pub fn without_outcome(self) -> Self {
        Self { outcome: None, ..self }
    }

    pub(super) fn about(self, id: Id) -> Self {
        Self { id: Some(id), ..self }
    }

    pub fn route_missing() -> Self {
        Self::new(Code::RouteMissing, "No route or webhook source has this path.")
    }

    pub(crate) fn unless_method(head: &Parts, method: Method) -> Result<(), Self> {
        if head.method == method {
            return Ok(());
        }
        let problem = Self::new(Code::MethodNotAllowed, format!("This route takes {method}."));
        Err(Self { allow: Some(method), ..problem })
    }

    pub fn appeal_missing() -> Self {
        Self::new(Code::AppealMissing, "This caller has no appeal with this id.").without_outcome()
    }

    pub(super) fn suspected_duplicate(similar: Value, form: Option<Value>) -> Self {
        let detail = format!(
            "This request was not sent, since it is like the one with the key {}, from {}, which is {}. \
             If it is a new order, send it again with that key as Semel-Confirm.",
            similar["key"],
            similar["at"].as_str().unwrap_or_default(),
            similar["state"].as_str().unwrap_or_default(),
        );
        Self {
            similar: Some((similar, form).into()),
            ..Self::new(Code::SuspectedDuplicate, detail)
        }
    }

    pub(super) fn in_progress() -> Self {
        let detail = "The first request with this key is still running. Retry with the same key.";
        Self::new(Code::InProgress, detail).outcome(State::Running)
    }

    pub(super) fn timed_out(timeout: Duration) -> Self {
        let detail = format!(
            "The app did not answer within {timeout:?}, and may still act. Retry with the same key."
        );
        Self::new(Code::OutcomeUnknown, detail).status(StatusCode::GATEWAY_TIMEOUT)
    }

    pub(super) fn not_stored() -> Self {
        let detail = "The outcome could not be recorded yet. Retry with the same key.";
        Self::new(Code::OutcomeUnknown, detail).status(StatusCode::GATEWAY_TIMEOUT)
    }

    pub(super) fn still_unknown() -> Self {
        let detail = "An earlier request with this key may have run, so this one was not sent. \
                      Retry later with the same key; a new key could repeat the effect.";
        Self::new(Code::OutcomeUnknown, detail)
    }

    pub(super) fn key_void() -> Self {
        let detail = "This key was abandoned and will never run. Send the request with a new key.";
        Self::new(Code::KeyVoid, detail).outcome(State::Void)
    }

    pub fn key_reused(earlier: State) -> Self {
        let detail = format!(
            "This key was used for a different request, which is {earlier}. This one was not sent. \
             A retry must repeat the request exactly; a new request needs a new key."
        );
        Self { earlier: Some(earlier), ..Self::new(Code::KeyReused, detail).without_outcome() }
    }

    pub(super) fn caller_changed(earlier: State) -> Self {
        let detail = format!(
            "This key was used with other credentials, and that request is {earlier}. This one was \
             not sent. Only those credentials can see the answer."
        );
        Self { earlier: Some(earlier), ..Self::new(Code::CallerChanged, detail).without_outcome() }
    }

    pub(super) fn upstream_unavailable() -> Self {
        let detail = "The app could not be reached, and this request was not sent. Retry shortly.";
        Self::new(Code::UpstreamUnavailable, detail)
    }

    pub(super) fn store_unavailable() -> Self {
        let detail =
            "The ledger cannot be used, so this request was not sent. Retry with the same key.";
        Self::new(Code::StoreUnavailable, detail)
    }

    pub(super) fn answer_not_kept(state: State) -> Self {
        let detail = format!(
            "The first request with this key is {state}, but its answer is not kept. It will not run \
             again; do not repeat it with a new key unless you mean to."
        );
        Self::new(Code::AnswerNotKept, detail).outcome(state)
    }

    pub fn document(self) -> Response<Body> {
        self.respond(None)
    }

    /// As a page if one is given, and otherwise as a problem document.
    pub(super) fn respond(self, page: Option<&Page>) -> Response<Body> {
        let (code, _, title, next, kind) = self.code.facts();
        let status = self.status.unwrap_or(self.code.status());
        let optional = [
            ("outcome", self.outcome.map(|state| state.to_string())),
            ("earlier", self.earlier.map(|state| state.to_string())),
            ("id", self.id.map(|id| id.to_string())),
        ];
        let mut problem = json!({ "status": status.as_u16(), "code": code, "title": title, "detail": self.detail });
        for (name, value) in optional.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            problem[name] = value.into();
        }
        let (similar, form) = self.similar.map(|it| *it).unzip();
        if let Some(similar) = similar {
            problem["similar"] = similar;
        }

        let html = page.and_then(|page| page.render(&problem, form.flatten()));
        let (media_type, text) =
            html.map(|html| ("text/html; charset=utf-8", html)).unwrap_or_else(|| {
                problem["error"] = json!({ "type": kind, "code": code, "message": self.detail });
                ("application/problem+json", problem.to_string())
            });

        let bodiless = matches!(status.as_u16(), 204 | 205 | 304);
        let mut response =
            Response::new(if bodiless { Body::default() } else { Bytes::from(text).into() });
        *response.status_mut() = status;
        let mut set =
            |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
        set(header::CONTENT_TYPE, media_type);
        set(header::CACHE_CONTROL, "no-store");
        let should_retry = if next == Next::Retry { "true" } else { "false" };
        set(HeaderName::from_static("stripe-should-retry"), should_retry);
        set(HeaderName::from_static("x-should-retry"), should_retry);
        if next == Next::Retry {
            set(header::RETRY_AFTER, "1");
        }
        if let Some(outcome) = self.outcome {
            set(OUTCOME_HEADER, outcome.as_str());
        }
        if let Some(method) = self.allow.and_then(|method| method.as_str().parse().ok()) {
            response.headers_mut().insert(header::ALLOW, method);
        }
        if self.code == Code::AnswerNotKept {
            response.headers_mut().insert(REPLAYED.0, REPLAYED.1);
        }
        response
    }
}

impl From<TooComplex> for Problem {
    fn from(fault: TooComplex) -> Self {
        Self::refused(Code::BodyTooComplex, fault)
    }
}
