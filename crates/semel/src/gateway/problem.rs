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

use super::page::Page;
use super::replay::REPLAYED;
use crate::Body;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    KeyMissing,
    KeyInvalid,
    BodyTooComplex,
    CallerMissing,
    BodyIncomplete,
    InProgress,
    OutcomeUnknown,
    KeyVoid,
    BodyTooLarge,
    KeyReused,
    CallerChanged,
    UpstreamFailed,
    UpstreamUnavailable,
    StoreUnavailable,
    Overloaded,
    AnswerNotKept,
    TokenInvalid,
    RequestInvalid,
    MessageMissing,
    RouteMissing,
    MethodNotAllowed,
    RateLimited,
    SignatureMissing,
    SignatureInvalid,
    SignatureStale,
    BodyMalformed,
    SuspectedDuplicate,
    OrderMissing,
    AppealMissing,
    RoleInsufficient,
    RecordMissing,
    CaseMissing,
    DestinationMissing,
    RecordChanged,
    DecisionRefused,
}

/// What a client should do next. Stripe's SDKs, and those made like them, read it from a header.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Retry,
    Stop,
}

impl Code {
    /// The code, its usual status, its title, the next step, and its `type` in Stripe's vocabulary.
    #[rustfmt::skip]
    fn facts(self) -> (&'static str, u16, &'static str, Next, &'static str) {
        use Next::{Retry, Stop};
        let (request, key, server) = ("invalid_request_error", "idempotency_error", "api_error");
        match self {
            Self::KeyMissing          => ("key_missing",          400, "The request has no key",          Stop,  key),
            Self::KeyInvalid          => ("key_invalid",          400, "The request's key is not valid",  Stop,  key),
            Self::BodyTooComplex      => ("body_too_complex",     400, "The request is too complex",      Stop,  request),
            Self::CallerMissing       => ("caller_missing",       401, "You are not signed in",           Stop,  request),
            Self::BodyIncomplete      => ("body_incomplete",      408, "The request did not arrive whole", Retry, request),
            Self::InProgress          => ("in_progress",          409, "This is still being worked on",   Retry, key),
            Self::OutcomeUnknown      => ("outcome_unknown",      409, "We do not know yet whether this went through", Retry, server),
            Self::KeyVoid             => ("key_void",             410, "This was cancelled",              Stop,  key),
            Self::BodyTooLarge        => ("body_too_large",       413, "The request is too large",        Stop,  request),
            Self::KeyReused           => ("key_reused",           422, "This was sent before with other details", Stop, key),
            Self::CallerChanged       => ("caller_changed",       422, "This was sent before under another sign-in", Stop, key),
            Self::UpstreamFailed      => ("upstream_failed",      502, "The service did not answer",      Stop,  server),
            Self::UpstreamUnavailable => ("upstream_unavailable", 503, "The service cannot be reached",   Retry, server),
            Self::StoreUnavailable    => ("store_unavailable",    503, "The service is unavailable",      Retry, server),
            Self::Overloaded          => ("overloaded",           503, "The service is busy",             Retry, server),
            Self::AnswerNotKept       => ("answer_not_kept",      200, "This was already handled",        Stop,  key),
            Self::TokenInvalid        => ("token_invalid",        401, "The token is missing or wrong",   Stop,  request),
            Self::RequestInvalid      => ("request_invalid",      400, "The request is not valid",        Stop,  request),
            Self::MessageMissing      => ("message_missing",      404, "There is no such message",        Stop,  request),
            Self::RouteMissing        => ("route_missing",        404, "Semel has no such route",         Stop,  request),
            Self::MethodNotAllowed    => ("method_not_allowed",   405, "The route takes another method",  Stop,  request),
            Self::RateLimited         => ("rate_limited",         429, "There are too many requests",     Retry, request),
            Self::SignatureMissing    => ("signature_missing",    401, "The webhook is not signed",       Stop,  request),
            Self::SignatureInvalid    => ("signature_invalid",    401, "The webhook's signature is wrong", Stop, request),
            Self::SignatureStale      => ("signature_stale",      401, "The webhook's signature is too old", Stop, request),
            Self::BodyMalformed       => ("body_malformed",       400, "The webhook's body is malformed", Stop,  request),
            Self::SuspectedDuplicate  => ("suspected_duplicate",  409, "Is this the same order?",         Stop,  key),
            Self::OrderMissing        => ("order_missing",        404, "There is no such order",          Stop,  request),
            Self::AppealMissing       => ("appeal_missing",       404, "There is no such appeal",         Stop,  request),
            Self::RoleInsufficient    => ("role_insufficient",    403, "The token's role forbids this",   Stop,  request),
            Self::RecordMissing       => ("record_missing",       404, "There is no such record",         Stop,  request),
            Self::CaseMissing         => ("case_missing",         404, "There is no such case",           Stop,  request),
            Self::DestinationMissing  => ("destination_missing",  404, "There is no such destination",    Stop,  request),
            Self::RecordChanged       => ("record_changed",       409, "This has changed meanwhile",      Stop,  request),
            Self::DecisionRefused     => ("decision_refused",     409, "That cannot be decided now",      Stop,  request),
        }
    }

    pub fn as_str(self) -> &'static str {
        self.facts().0
    }

    pub fn status(self) -> StatusCode {
        self.facts().1.try_into().unwrap_or_default()
    }

    pub fn title(self) -> &'static str {
        self.facts().2
    }
}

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
        Self::new(Code::BodyTooComplex, format!("Refused: {fault}."))
    }
}
