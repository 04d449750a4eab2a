//! The requests that the app has handled under one gateway key, and the changed request that may follow.
//!
//! A refusal, a redirect or a page may come after a write, so the request that got it never runs again.
//! Some of these responses invite a correction. The key then remembers each request with its response,
//! and its state is the strongest of their outcomes.

use serde::{Deserialize, Serialize};

use super::token::Token;
use crate::identity::caller::Caller;
use crate::identity::fingerprint::Fingerprint;
use crate::identity::key::Key;
use crate::identity::name::{Id, Name};
use crate::identity::owner::Owner;
use crate::identity::proofs::FormTokenDigests;
use crate::identity::scope::Scope;
use crate::identity::tag::Tag;
use crate::outcome::state::State;

/// How many different requests may have a response under one key.
pub const MAX_REQUESTS: usize = 16;

/// A request that has had a response, which is answered or rejected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handled {
    /// The token of the attempt that got the response.
    pub token: Token,
    pub fingerprint: Option<Fingerprint>,
    pub owner: Option<Owner>,
    pub state: State,
    pub status: Option<u16>,
    pub invitation: Invitation,
    pub proofs: FormTokenDigests,
    /// Whether a later request has run, so that this response is kept under [`response_name`].
    pub is_set_aside: bool,
}

/// Which changed requests a response lets run under its key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Invitation {
    /// No changed request may run, and the outcome is certain: a rule, the app or a lookup stated it.
    Final,
    /// No changed request may run, but a person may send the request under a new key, or free this one.
    None,
    /// Any changed request may run.
    AnyChange,
    /// A request may run if it goes to the URL with this [`Tag::of_url`].
    Url(Tag),
}

/// The name of the record that keeps an attempt's response once the key's own record cannot.
pub fn response_name(token: Token) -> Name {
    Name { scope: Scope::Response, caller: None, key: Key::of_digest(&token.0) }
}

/// Who made a request under a key, as a digest by which an erasure can find its response.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Asker {
    pub key: Id,
    pub owner: Owner,
}

impl Asker {
    pub fn is(&self, caller: &Caller) -> bool {
        self.owner == Owner::of_caller(self.key, caller)
    }
}

impl Handled {
    /// Whether the request's response sent the client on to another URL.
    pub fn is_redirect(&self) -> bool {
        matches!(self.invitation, Invitation::Url(_))
    }

    pub(super) fn invites_any(&self) -> bool {
        self.is_redirect() || self.invitation == Invitation::AnyChange
    }
}
