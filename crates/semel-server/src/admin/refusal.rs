//! Why a request to the admin port is refused. `/v1` answers with its document, and the console with a page.

use std::fmt::Display;

use axum::response::{IntoResponse, Response};
use semel::StoreError;
use semel::internal::{AppealError, Code, DeskError, Problem};

/// The error's own words name a flag.
pub(super) const UNCHECKED: &str =
    "It may have had its effect. Once you have made sure that it did not, mark it as checked.";

pub(super) struct Refusal(pub(super) Box<Problem>);

impl Refusal {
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

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        self.0.document().into_response()
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self(problem.into())
    }
}

impl From<AppealError> for Refusal {
    fn from(error: AppealError) -> Self {
        Problem::from(error).into()
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        DeskError::from(error).into()
    }
}

impl From<DeskError> for Refusal {
    fn from(error: DeskError) -> Self {
        let code = match error {
            DeskError::Invalid(_) => Code::RequestInvalid,
            DeskError::NoRecord => Code::RecordMissing,
            DeskError::NoCase => Code::CaseMissing,
            DeskError::NoDestination(_) => Code::DestinationMissing,
            DeskError::Changed => Code::RecordChanged,
            DeskError::Store(_) => Code::StoreUnavailable,
            DeskError::Unchecked => return Self::new(Code::DecisionRefused, UNCHECKED),
            _ => Code::DecisionRefused,
        };
        Self::new(code, error)
    }
}
