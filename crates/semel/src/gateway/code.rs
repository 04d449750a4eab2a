//! The codes of Semel's own answers, on every port.

use http::StatusCode;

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
pub(super) enum Next {
    Retry,
    Stop,
}

impl Code {
    /// The code, its usual status, its title, the next step, and its `type` in Stripe's vocabulary.
    #[rustfmt::skip]
    pub(super) fn facts(self) -> (&'static str, u16, &'static str, Next, &'static str) {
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
