//! What the ledger holds for one key.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::OpenCase;
use compact_str::CompactString;

use crate::settings::{Checked, require};
use crate::time::Moment;
use crate::{Fingerprint, Invalid, InvalidSettings, Name, Owner, Scope, Verdict};

/// What is known of a key's effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    NotDone,
    Running,
    Unknown,
    Done,
    Rejected,
    /// Abandoned by its client, so that a request still in transit cannot run.
    Void,
    /// A message that has not had its effect, and will be sent when it is due.
    Queued,
    /// A message whose receiver has started a job for it.
    Accepted,
    /// A message that has not had its effect, and is not sent again unless a person says so.
    Failed,
}

impl State {
    pub const ALL: [Self; 9] = [
        Self::NotDone,
        Self::Running,
        Self::Unknown,
        Self::Done,
        Self::Rejected,
        Self::Void,
        Self::Queued,
        Self::Accepted,
        Self::Failed,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotDone => "not-done",
            Self::Running => "running",
            Self::Unknown => "unknown",
            Self::Done => "done",
            Self::Rejected => "rejected",
            Self::Void => "void",
            Self::Queued => "queued",
            Self::Accepted => "accepted",
            Self::Failed => "failed",
        }
    }

    /// Whether the outcome is still to be learned.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Accepted | Self::Unknown)
    }

    /// Whether a record in this state never expires.
    pub fn is_lasting(self) -> bool {
        self.is_open() || self == Self::Failed
    }

    /// Whether the effect has happened, or still may.
    pub fn may_happen(self) -> bool {
        self.is_open() || self == Self::Done
    }

    /// Whether repeats get the first answer.
    pub fn is_replayed(self) -> bool {
        matches!(self, Self::Done | Self::Rejected)
    }
}

impl From<Verdict> for State {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Done => Self::Done,
            Verdict::Rejected => Self::Rejected,
            Verdict::NotDone | Verdict::Pause => Self::NotDone,
            Verdict::Accepted => Self::Accepted,
            Verdict::Unknown => Self::Unknown,
        }
    }
}

impl FromStr for State {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        crate::text::one_of(&Self::ALL, Self::as_str, text)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Random bytes that name one attempt. Every write about an attempt is conditional on them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token(pub [u8; 16]);

/// Values that settings chose to record, by name.
pub type Fields = BTreeMap<String, String>;

/// What is kept of a request: no body and no credentials.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Request {
    pub fingerprint: Option<Fingerprint>,
    /// `None` where the caller is part of the record's name, which already keeps others out.
    pub owner: Option<Owner>,
    /// A label for people. Nothing is decided by it.
    pub route: CompactString,
    pub method: CompactString,
    pub path: CompactString,
    pub fields: Fields,
    /// The destination that is told of the outcome.
    pub report_to: Option<String>,
}

/// The latest attempt under a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attempt {
    pub token: Token,
    /// Counts from 1 for as long as the record is kept, so a person can name the attempt they mean.
    pub number: u32,
    /// Whether it was sent while an earlier attempt was unknown.
    pub is_repeat: bool,
    pub deadline: Moment,
    /// Until then the receiver could still be working, so "it did not happen" is not believed.
    /// For a remote job, when it becomes unknown.
    pub settles_at: Moment,
}

/// What only a message has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Delivery {
    pub destination: String,
    /// When it was first due, or was last requeued.
    pub queued_at: Moment,
    /// The attempts since then that count against `retry.attempts`.
    pub tries: u32,
    /// Whether a remote job was started since then, which rules out sending it again.
    pub accepted: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub name: Name,
    /// The state as it was last written. Read it through [`Record::state_at`].
    pub state: State,
    pub request: Request,
    pub attempt: Attempt,
    /// The status of the answer that settled the key, which it outlives; while the key is unknown,
    /// that of the latest attempt's answer. For a job, its exit code.
    pub status: Option<u16>,
    /// When the key was last claimed while it was free.
    pub started_at: Moment,
    /// When `state` was last written.
    pub changed_at: Moment,
    /// When background work should next look at an open record.
    pub due_at: Option<Moment>,
    pub expires_at: Option<Moment>,
    /// How many steps its history has.
    pub steps: u32,
    pub delivery: Option<Delivery>,
    pub case: Option<OpenCase>,
}

impl Record {
    /// The state as it reads at `now`. Time alone makes two changes, and needs no write for them:
    /// an attempt past its deadline is unknown, and a key past its retention is free.
    pub fn state_at(&self, now: Moment) -> State {
        match self.state {
            State::Running if now >= self.attempt.deadline => State::Unknown,
            _ if self.expires_at.is_some_and(|expiry| now >= expiry) => State::NotDone,
            state => state,
        }
    }

    /// Empty for a record that is no message.
    pub fn destination(&self) -> &str {
        self.delivery.as_ref().map_or("", |delivery| &delivery.destination)
    }

    /// Whether a stored answer belongs to the record as it reads at `now`.
    pub fn shows_answer(&self, now: Moment) -> bool {
        match self.state_at(now) {
            State::Done | State::Rejected => true,
            State::Accepted | State::Failed | State::Unknown => {
                self.delivery.is_some() && self.status.is_some()
            }
            _ => false,
        }
    }
}

/// What applies to a whole ledger. Start from [`Options::default`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How long a key stays used, from when it was settled. The default is 35 days.
    pub keep_keys: Duration,
    /// How long an answer and a payload are kept, at most `keep_keys`. The default is 3 days.
    pub keep_bodies: Duration,
    /// The destination that hears each case open and close.
    pub report_cases_to: Option<String>,
    /// After a report of cases, how long further ones with that cause are gathered into the next. The
    /// default is 5 minutes.
    pub group_cases_for: Duration,
    /// Where people reach the admin port, such as `https://semel.example`, for links in those reports.
    pub console_url: Option<String>,
    /// The destination that hears each decision of a person. By default it is the one that the record's
    /// outcome is reported to.
    pub report_decisions_to: Option<String>,
}

impl Options {
    /// Errors name the key as the `semel` command's file has it.
    #[doc(hidden)]
    pub fn check(&self) -> Checked {
        require(
            !self.keep_keys.is_zero(),
            "keep_keys",
            "must be above zero, or every repeat would run",
        )?;
        for (key, name) in [
            ("cases.report_to", &self.report_cases_to),
            ("cases.decisions_to", &self.report_decisions_to),
        ] {
            name.as_deref()
                .map(Scope::destination)
                .transpose()
                .map_err(|rule| InvalidSettings::new(key, rule))?;
        }
        require(
            self.group_cases_for <= Duration::from_secs(24 * 60 * 60),
            "cases.group_for",
            "must be at most 24 h",
        )
    }
}

impl Default for Options {
    fn default() -> Self {
        const DAY: Duration = Duration::from_secs(24 * 60 * 60);
        Self {
            keep_keys: 35 * DAY,
            keep_bodies: 3 * DAY,
            report_cases_to: None,
            group_cases_for: Duration::from_secs(5 * 60),
            console_url: None,
            report_decisions_to: None,
        }
    }
}
