//! A record's history: each step off the plain path of claim, then answer.

use std::str::FromStr;

use super::State;
use crate::Invalid;
use crate::time::Moment;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub at: Moment,
    pub kind: StepKind,
    /// The record's state after the step.
    pub state: State,
    /// The person who took it.
    pub by: Option<String>,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    /// The key was claimed again.
    Retry,
    /// An attempt ended.
    Answer,
    /// An attempt's deadline passed with no word from its holder.
    Deadline,
    /// An attempt ended after it had become unknown.
    LateAnswer,
    /// An attempt ended after the ledger had moved on, and disagrees with it.
    Contradiction,
    Lookup,
    Person,
    /// Nothing more will happen by itself.
    Waiting,
    Abandoned,
    Requeued,
    Webhook,
    /// Two orders that a rule finds alike have both happened, or may have.
    Flagged,
    Confirmed,
    Appeal,
}

impl StepKind {
    const NAMES: [(Self, &str); 14] = [
        (Self::Retry, "retry"),
        (Self::Answer, "answer"),
        (Self::Deadline, "deadline"),
        (Self::LateAnswer, "late-answer"),
        (Self::Contradiction, "contradiction"),
        (Self::Lookup, "lookup"),
        (Self::Person, "person"),
        (Self::Waiting, "waiting"),
        (Self::Abandoned, "abandoned"),
        (Self::Requeued, "requeued"),
        (Self::Webhook, "webhook"),
        (Self::Flagged, "flagged"),
        (Self::Confirmed, "confirmed"),
        (Self::Appeal, "appeal"),
    ];

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

impl FromStr for StepKind {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let found = Self::NAMES.into_iter().find(|(_, name)| *name == text);
        found.map(|(kind, _)| kind).ok_or_else(|| Invalid::new("no such kind of step"))
    }
}
