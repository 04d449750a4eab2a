//! A case: something that needs a person.

use std::str::FromStr;

use super::State;
use crate::digest::Digest;
use crate::time::Moment;
use crate::{Id, Invalid};

/// Why a case was opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// An attempt stays unknown, and Semel has no more ways to find out.
    Unknown,
    /// A message was not delivered.
    Failed,
    /// A message was rejected, and no destination is told of that.
    Rejected,
    /// An attempt's answer disagrees with how its key had been settled.
    Contradiction,
    /// A destination is stopped. It stays so for as long as the case is open.
    Paused,
    /// There are messages for a destination that no relay's settings name.
    Unnamed,
    /// A rule has found two orders alike.
    Duplicate,
    /// A customer says that some orders are duplicates.
    Appeal,
}

impl Cause {
    pub const ALL: [Self; 8] = [
        Self::Unknown,
        Self::Failed,
        Self::Rejected,
        Self::Contradiction,
        Self::Paused,
        Self::Unnamed,
        Self::Duplicate,
        Self::Appeal,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Failed => "failed",
            Self::Rejected => "rejected",
            Self::Contradiction => "contradiction",
            Self::Paused => "paused",
            Self::Unnamed => "unnamed",
            Self::Duplicate => "duplicate",
            Self::Appeal => "appeal",
        }
    }

    /// Whether a record in this state still has what the case was opened for.
    pub(super) fn holds_in(self, state: State) -> bool {
        match self {
            Self::Unknown => matches!(state, State::Running | State::Unknown),
            Self::Duplicate | Self::Appeal => state == State::Unknown,
            Self::Failed => state == State::Failed,
            Self::Rejected => state == State::Rejected,
            Self::Contradiction | Self::Paused | Self::Unnamed => true,
        }
    }
}

impl FromStr for Cause {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        crate::text::one_of(&Self::ALL, Self::as_str, text)
    }
}

/// All that it takes to close a case. A record has at most one that is open.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenCase {
    pub id: Id,
    pub cause: Cause,
    /// Whoever heard it open hears it close, whatever the settings of the process that closes it.
    pub report_to: Option<String>,
}

impl OpenCase {
    /// `unique` must tell it from every other case.
    pub fn new(cause: Cause, unique: &[u8], report_to: Option<String>) -> Self {
        let mut digest = Digest::new("semel case");
        digest.item(unique);
        Self { id: Id(digest.finish()), cause, report_to }
    }
}

/// A case opens or closes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CaseStep {
    pub case: OpenCase,
    pub opens: bool,
    pub at: Moment,
    /// The person who took the step.
    pub by: Option<String>,
    /// What is wrong, or how it ended, in plain words.
    pub detail: String,
}

/// A case as it is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Case {
    pub opened: CaseStep,
    pub closed: Option<CaseStep>,
    /// `None` for a case about a whole destination.
    pub record: Option<Id>,
    /// Empty for a case about a record that is no message.
    pub destination: String,
}

/// What a person wrote on a case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    pub id: Id,
    pub at: Moment,
    pub by: String,
    pub view: Party,
    pub text: String,
}

impl Note {
    /// The same words are the same note, so that one is safe to submit twice.
    pub fn new(at: Moment, by: String, view: Party, text: String) -> Self {
        let mut digest = Digest::new("semel note");
        digest.item(&by).item(view.as_str()).item(&text);
        Self { id: Id(digest.finish()), at, by, view, text }
    }
}

/// Whose view a note gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Party {
    Shop,
    Supplier,
    Buyer,
}

impl Party {
    pub const ALL: [Self; 3] = [Self::Shop, Self::Supplier, Self::Buyer];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Shop => "shop",
            Self::Supplier => "supplier",
            Self::Buyer => "buyer",
        }
    }
}

impl FromStr for Party {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        crate::text::one_of(&Self::ALL, Self::as_str, text)
    }
}
