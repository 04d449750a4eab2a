//! Why a request to the admin port is refused. `/v1` responds with a problem document, and the
//! console with a page.

use std::fmt::Display;

use axum::Json;
use axum::response::{IntoResponse, Response};
use semel::StoreError;
use semel::http::{Code, Problem};
use semel::similar::AppealError;
use semel::support::SupportError;

/// The words for [`SupportError::Unchecked`], whose own message names a flag of the command line.
pub(super) const UNCHECKED: &str =
    "It may have had its effect. Once you have made sure that it did not, mark it as checked.";

/// What a route of `/v1` gives.
pub(super) type JsonResult<T> = Result<Json<T>, AdminError>;

pub(super) struct AdminError(pub(super) Box<Problem>);

impl AdminError {
    pub(super) fn new(code: Code, detail: impl Display) -> Self {
        Problem::new(code, sentence(detail)).without_outcome().into()
    }

    pub(super) fn invalid(why: impl Display) -> Self {
        Self::new(Code::RequestInvalid, why)
    }
}

pub(super) fn sentence(words: impl Display) -> String {
    let mut text = format!("{}.", words.to_string().trim_end_matches('.'));
    text.get_mut(..1).map(str::make_ascii_uppercase);
    text
}

impl IntoResponse for AdminError {
    fn into_response(self) -> Response {
        self.0.document().into_response()
    }
}

impl From<Problem> for AdminError {
    fn from(problem: Problem) -> Self {
        Self(problem.into())
    }
}

impl From<AppealError> for AdminError {
    fn from(error: AppealError) -> Self {
        Problem::from(error).into()
    }
}

impl From<StoreError> for AdminError {
    fn from(error: StoreError) -> Self {
        SupportError::from(error).into()
    }
}

impl From<SupportError> for AdminError {
    fn from(error: SupportError) -> Self {
        let code = match error {
            SupportError::Invalid(_) => Code::RequestInvalid,
            SupportError::NoRecord | SupportError::NoReplay => Code::RecordMissing,
            SupportError::NoCase => Code::CaseMissing,
            SupportError::NoDestination(_) => Code::DestinationMissing,
            SupportError::Changed => Code::RecordChanged,
            SupportError::Store(_) => Code::StoreUnavailable,
            SupportError::Unchecked => return Self::new(Code::DecisionRefused, UNCHECKED),
            _ => Code::DecisionRefused,
        };
        Self::new(code, error)
    }
}
