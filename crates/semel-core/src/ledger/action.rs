//! What a person can decide on a record, and the version of it that they saw.

use std::fmt;
use std::str::FromStr;

use super::{Record, State, Step, StepKind};
use crate::digest::Digest;
use crate::{Invalid, Scope};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Done,
    NotDone,
    SendAgain,
    Rejected,
    Duplicate,
    NotDuplicate,
}

impl Action {
    pub const ALL: [Self; 6] = [
        Self::Done,
        Self::NotDone,
        Self::SendAgain,
        Self::Rejected,
        Self::Duplicate,
        Self::NotDuplicate,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::NotDone => "not-done",
            Self::SendAgain => "send-again",
            Self::Rejected => "rejected",
            Self::Duplicate => "duplicate",
            Self::NotDuplicate => "not-duplicate",
        }
    }
}

impl FromStr for Action {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        crate::text::one_of(&Self::ALL, Self::as_str, text)
    }
}

impl Step {
    /// What a person decided, if this step of a record in `scope` is a decision.
    pub fn action(&self, scope: &Scope) -> Option<Action> {
        match (self.kind, self.state, scope) {
            (StepKind::Requeued, _, _) => Some(Action::SendAgain),
            (StepKind::Person, State::Done, Scope::Suspicion) => Some(Action::Duplicate),
            (StepKind::Person, _, Scope::Suspicion) => Some(Action::NotDuplicate),
            (StepKind::Person, State::Done, _) => Some(Action::Done),
            (StepKind::Person, State::Rejected, _) => Some(Action::Rejected),
            (StepKind::Person, _, _) => Some(Action::NotDone),
            _ => None,
        }
    }
}

/// It changes with each attempt, state and step of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version {
    /// How long the history was, so that what has happened since can be read there.
    pub steps: u32,
    digest: u64,
}

impl Version {
    /// `state` is what the record reads as.
    pub fn of(record: &Record, state: State) -> Self {
        let mut digest = Digest::new("semel version");
        digest.item(record.name.id().0).item(record.attempt.token.0).item(state.as_str());
        Self { steps: record.steps, digest: u64::from_be_bytes(digest.finish()) }
    }

    /// The version of a record together with one that it cites.
    pub fn citing(self, cited: Self) -> Self {
        Self { digest: self.digest ^ cited.digest.wrapping_add(cited.steps.into()), ..self }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}", self.steps, self.digest)
    }
}

impl FromStr for Version {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parts = text.trim().split_once('-');
        let read = |(steps, digest): (&str, &str)| {
            Some(Self { steps: steps.parse().ok()?, digest: u64::from_str_radix(digest, 16).ok()? })
        };
        parts
            .and_then(read)
            .ok_or_else(|| Invalid::new("expected the version that a record was shown with"))
    }
}
