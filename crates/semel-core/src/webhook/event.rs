//! The events of a request that has been verified.

use bytes::Bytes;
use http::{HeaderMap, Response};

use super::identity::{CONTENT_AT, KnownKeyAction, key_of};
use super::posting::WebhookRequest;
use crate::digest::Digest;
use crate::identity::fingerprint::Fingerprint;
use crate::identity::key::Key;
use crate::ledger::token::Token;

/// A request that has passed its provider's check.
#[derive(Debug)]
#[non_exhaustive]
pub struct Verified {
    /// The events of the wanted types. A handshake has none.
    pub events: Vec<Event>,
    /// The response to send to the provider once every event is safely stored or handled.
    pub answer: Response<Bytes>,
    /// The events of other types.
    pub ignored: Vec<Event>,
    /// Whether the request has a query parameter that its events do not.
    #[doc(hidden)]
    pub drops_query: bool,
}

/// One event, as if its provider had sent it alone.
#[derive(Debug, Clone)]
pub struct Event {
    /// What an app claims, which cannot depend on the events that came before.
    #[doc(hidden)]
    pub id: Key,
    /// The provider's id or the digest of the bytes, which the first event to bring it is stored under.
    #[doc(hidden)]
    pub key: Key,
    #[doc(hidden)]
    pub fingerprint: Fingerprint,
    /// What the inbox does with other content under the same id or, where there is no id, with equal
    /// bytes.
    pub(super) treatment: KnownKeyAction,
    pub(super) has_id: bool,
    pub(super) kind: Option<String>,
    pub(super) needs_reply: bool,
    /// The event as a request, with the provider's own headers and none that could pass its check
    /// again.
    #[doc(hidden)]
    pub posting: WebhookRequest,
}

impl Event {
    /// The event's id, which is the same for every resend and is a valid key for `once`. It is the
    /// provider's id, or else `sha256:` and a digest. Where a provider gives one id to several events,
    /// as GitHub does, a digest of the content follows it. With [`Repeats::Deliver`], an event that has
    /// no id gets a new one each time.
    ///
    /// [`Repeats::Deliver`]: super::Repeats::Deliver
    pub fn id(&self) -> &str {
        self.id.as_str()
    }

    /// The event's fingerprint, which is the same for every resend and different for another event
    /// under the same id. Give it to `Once::request`, which then refuses such an event and does not
    /// take it for a repeat.
    pub fn fingerprint(&self) -> String {
        hex::encode(&self.fingerprint.0)
    }

    /// Whether the provider gave an id. If it did not, [`Self::id`] is made from the event's bytes.
    pub fn has_id(&self) -> bool {
        self.has_id
    }

    /// The event's type, such as `invoice.paid`.
    pub fn kind(&self) -> Option<&str> {
        self.kind.as_deref()
    }

    /// Whether the sender waits for the app's own reply, as Slack does after a command. Respond to
    /// such a request with that reply, and not with [`Verified::answer`].
    pub fn needs_reply(&self) -> bool {
        self.needs_reply
    }

    /// The provider's own headers, without the signature.
    pub fn headers(&self) -> &HeaderMap {
        &self.posting.headers
    }

    /// The request's body. If that was a batch, it now holds this event alone.
    pub fn body(&self) -> &Bytes {
        &self.posting.body
    }
}

#[doc(hidden)]
impl Event {
    /// What to do with this event, given the fingerprint of the one that has its key.
    pub fn treatment_beside(&self, known: &Fingerprint) -> KnownKeyAction {
        let is_same_content = known.0.get(CONTENT_AT..) == self.fingerprint.0.get(CONTENT_AT..);
        match (self.has_id, is_same_content) {
            (false, _) | (true, false) => self.treatment,
            (true, true) if *known == self.fingerprint => KnownKeyAction::Drop,
            // Only the type differs, and no provider is known to give two types one id.
            (true, true) => KnownKeyAction::Hold,
        }
    }

    /// The key under which this event and its resends go when another event has their id.
    pub fn own_key(&self) -> Key {
        let mut digest = Digest::new("semel event variant");
        digest.item(&self.fingerprint.0);
        self.key_with(Token(digest.finish()))
    }

    /// The key of one among several events that have this event's key.
    pub fn key_with(&self, suffix: Token) -> Key {
        key_of(&format!("{}~{}", self.key, hex::encode(suffix.0)))
    }

    /// Whether every request that brings these bytes is an event of its own.
    pub fn is_always_new(&self) -> bool {
        !self.has_id && self.treatment == KnownKeyAction::Deliver
    }
}
