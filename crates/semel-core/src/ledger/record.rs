//! What the ledger holds for one key.

use std::time::Duration;

use super::case::{Cause, OpenCase};
use super::details::Details;
use super::grouping::Grouping;
use super::handled::{Asker, Handled, Invitation};
use super::request::Request;
use super::token::Token;
use crate::identity::name::Name;
use crate::identity::owner::Owner;
use crate::outcome::state::State;
use crate::time::Moment;

/// The latest attempt under a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attempt {
    pub token: Token,
    /// The attempt's number. It counts from 1 for as long as the record is kept, so a person can name
    /// the attempt they mean.
    pub number: u32,
    /// Whether this attempt was sent while an earlier attempt was unknown.
    pub is_repeat: bool,
    pub deadline: Moment,
    /// Until this moment the receiver could still be working, so "it did not happen" is not believed. A
    /// remote job becomes unknown at this moment.
    pub settles_at: Moment,
}

/// What only a message has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Delivery {
    pub destination: String,
    /// When the message was first due, or was last requeued.
    pub queued_at: Moment,
    /// The number of attempts since `queued_at` that count against `retry.attempts`.
    pub tries: u32,
    /// Whether a remote job was started since `queued_at`, which rules out sending the message again.
    pub accepted: bool,
    pub grouping: Grouping,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub name: Name,
    /// The state as it was last written. Read it through [`Record::state_at`].
    pub state: State,
    pub request: Request,
    pub attempt: Attempt,
    /// The status of the response that settled the key, which is kept after that response has expired.
    /// While the key is unknown, it is the status of the latest attempt's response. For a job it is the
    /// exit code.
    pub status: Option<u16>,
    /// When the key was last claimed while it was free.
    pub started_at: Moment,
    /// When `state` was last written.
    pub changed_at: Moment,
    /// When background work should next look at an open record.
    pub due_at: Option<Moment>,
    pub expires_at: Option<Moment>,
    /// How many steps the record's history has.
    pub steps: u32,
    pub delivery: Option<Delivery>,
    pub case: Option<OpenCase>,
    pub details: Details,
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

    /// Whether a repeat that ends by `deadline` is safe, because the receiver will still remember the key.
    /// `window` is how long it remembers one.
    pub(super) fn may_repeat(&self, window: Option<Duration>, deadline: Moment) -> bool {
        window.is_some_and(|window| deadline <= self.started_at + window)
    }

    /// The message's destination, or an empty string if the record is not a message.
    pub fn destination(&self) -> &str {
        self.delivery.as_ref().map_or("", |delivery| &delivery.destination)
    }

    /// The key as a receiver gets it.
    pub fn sent_key(&self) -> String {
        self.details.sent_key.clone().unwrap_or_else(|| self.name.full_key())
    }

    /// Whether a stored response belongs to the record as it reads at `now`.
    pub fn shows_response(&self, now: Moment) -> bool {
        match self.state_at(now) {
            State::Done | State::Answered | State::Rejected => true,
            State::Accepted | State::Failed | State::Unknown => {
                self.delivery.is_some() && self.status.is_some()
            }
            _ => false,
        }
    }
}

/// These methods are about a record that is a message.
impl Record {
    pub fn grouping(&self) -> &Grouping {
        self.delivery.as_ref().map_or(&Grouping::Unread, |delivery| &delivery.grouping)
    }

    /// Whether the message waits for its group to release it.
    pub fn is_waiting(&self) -> bool {
        matches!(self.grouping(), Grouping::Waiting(_))
    }

    /// The group whose other messages wait for this one, if there is such a group.
    pub fn heads_group(&self) -> Option<&str> {
        self.grouping().group().filter(|_| self.state.is_lasting() && !self.is_waiting())
    }

    /// Whether the message's receiver has ever started a job for it.
    pub fn was_accepted(&self) -> bool {
        self.delivery.as_ref().is_some_and(|delivery| delivery.accepted)
    }

    /// Whether this is a message that has gone out, and whose outcome is not known.
    pub fn may_be_delivered(&self, state: State) -> bool {
        self.delivery.is_some() && matches!(state, State::Unknown | State::Accepted)
    }

    /// Whether a message that reads as `state` may have had its effect. A person can give one up
    /// without knowing that it has not, and only then is it rejected with no response.
    pub fn is_in_doubt(&self, state: State) -> bool {
        state == State::Unknown
            || (state == State::Rejected && self.status.is_none() && self.attempt.number > 0)
    }

    /// Whether this is a webhook's event that waits for a person to say whether it is a repeat.
    pub fn is_held(&self) -> bool {
        self.case.as_ref().is_some_and(|case| case.cause == Cause::Conflict)
    }

    /// The number of the replay that made this record, if it is a copy of a webhook's event.
    pub fn replay(&self) -> Option<u32> {
        self.details.event.as_ref()?.replay
    }

    /// Whether the message is still to be sent, and no attempt has begun.
    pub fn is_unsent(&self) -> bool {
        self.attempt.number == 0 && (self.state == State::Queued || self.is_held())
    }
}

/// These methods are about the requests that the app has handled under a gateway key.
impl Record {
    /// Whether the key, which reads as `state`, rests on a response that proves nothing. A person may then
    /// settle or free it, or send its request under a new key.
    pub fn is_unproven(&self, state: State) -> bool {
        let latest = self.details.handled.last();
        match state {
            State::Answered => true,
            State::Rejected => latest.is_some_and(|it| it.invitation != Invitation::Final),
            _ => false,
        }
    }

    /// Whether the request whose fields the record holds has had its effect, or may have.
    pub fn latest_may_happen(&self, state: State) -> bool {
        let was_redirected = self.details.handled.iter().any(Handled::is_redirect);
        let latest =
            self.details.handled.last().filter(|_| state == State::Answered && !was_redirected);
        latest.map_or(state, |it| it.state).may_happen()
    }

    /// Whether the key's latest attempt was a changed request that is known to have had no effect.
    pub fn has_withdrawn_change(&self) -> bool {
        self.details.displaced.is_some() && !self.state.is_open()
    }

    /// The response that an attempt got, if the key remembers it.
    pub fn handled_by(&self, token: Token) -> Option<&Handled> {
        self.details.handled.iter().find(|it| it.token == token)
    }

    /// Gives who made the request of this attempt, if the key knows.
    pub fn asker(&self, token: Token) -> Option<Asker> {
        let key = self.name.id();
        let owner = match &self.name.caller {
            Some(caller) => Owner::of_caller(key, caller),
            None => self.handled_by(token).map_or(self.request.owner, |it| it.owner)?,
        };
        Some(Asker { key, owner })
    }

    /// The strongest outcome of the requests that the key remembers.
    pub(super) fn strongest(&self) -> Option<State> {
        let states = self.details.handled.iter().map(|it| it.state);
        states.max_by_key(|state| *state == State::Answered)
    }
}
