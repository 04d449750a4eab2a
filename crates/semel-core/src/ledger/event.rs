//! What can happen to a record.

use std::time::Duration;

use super::citation::Citation;
use super::claim::Claim;
use super::event_details::EventDetails;
use super::handled::{Asker, Invitation};
use super::request::Fields;
use super::ruling::Ruling;
use super::token::Token;
use super::version::Version;
use crate::identity::fingerprint::Fingerprint;
use crate::identity::name::Name;
use crate::identity::proofs::FormTokenDigests;
use crate::outbound::retry::Retry;
use crate::outcome::state::State;
use crate::outcome::verdict::{Judgement, Verdict};
use crate::time::Moment;

/// Sending an event again, because the store's acknowledgement was lost, is always safe.
#[derive(Debug, Clone)]
pub enum Event {
    Claim(Claim),
    Finish(Finish),
    Settle(Resolution),
    /// The client gives up a key that has not run.
    Abandon {
        name: Name,
        token: Token,
    },
    /// Background work takes a due record, and books the next look so that no other node takes it.
    Review {
        /// How long past `settles_at` to keep looking. It is `None` where there is no lookup.
        patience: Option<Duration>,
    },
    Enqueue(Enqueue),
    JoinGroup(JoinGroup),
    /// The app takes a message back. Its key stays used.
    Cancel,
    /// The app has a queued message sent no sooner than this.
    Reschedule(Moment),
    Take(Take),
    Requeue(Requeue),
    SetRegister(SetRegister),
    DuplicateReview(DuplicateReview),
    ApplyWebhook(WebhookOutcome),
    SetAside(SetAside),
    /// Applies the inner event, unless the record has changed since a person saw it.
    IfUnchanged(Version, Box<Event>),
    Arrive(Arrival),
    /// A person erases the data of a record that is settled and has no case. Its key stays used.
    Erase {
        by: String,
    },
    /// A person erases a caller's data from a report, whatever its state. The new payload comes with this.
    Redact(Box<Redaction>),
    /// The record and its response are kept for at least this much longer, unless they have expired.
    Retain(Duration),
    /// The database has lost a write to the record, which may have been the start of an attempt.
    LostWrite,
}

/// The new form of a report, which applies only if the report is still as it was read.
#[derive(Debug, Clone)]
pub struct Redaction {
    /// The report had this state, attempt and fingerprint when it was read.
    pub seen: (State, Token, Option<Fingerprint>),
    pub fields: Fields,
    /// A relay that has read the old payload cannot take a message that has this new fingerprint.
    pub fingerprint: Fingerprint,
}

/// The holder of a claim says how its attempt ended, on time or late.
#[derive(Debug, Clone)]
pub struct Finish {
    pub token: Token,
    /// The record's `started_at` when the claim was granted, if the holder learned it. Attempts
    /// that repeat one another share it.
    pub started_at: Option<Moment>,
    pub judgement: Judgement,
    pub status: Option<u16>,
    pub fields: Fields,
    /// What was seen, in plain words for the history.
    pub detail: String,
    /// The terms on which a message is sent. Without them, a message that is not done has failed.
    pub limits: Option<DeliveryLimits>,
    /// How long the receiver asked to be left alone.
    pub retry_after: Option<Duration>,
    /// Whether the receiver said that sending the message again would change nothing.
    pub forbids_retry: bool,
    /// What may follow the response. Only a gateway request that is answered, or rejected by default,
    /// has this.
    pub follow_up: Option<FollowUp>,
}

/// What may follow a response that does not prove whether the effect happened.
#[derive(Debug, Clone, Copy)]
pub struct FollowUp {
    pub invitation: Invitation,
    /// The proofs of the request that got the response.
    pub proofs: FormTokenDigests,
    /// Whether a lookup can find out what happened.
    pub has_lookup: bool,
}

/// Keeps an attempt's response in a record of its own. Its body comes with the event.
#[derive(Debug, Clone)]
pub struct SetAside {
    pub token: Token,
    pub asked_by: Option<Asker>,
    pub status: Option<u16>,
    pub keep: Duration,
}

impl Finish {
    /// Ends an attempt that got no response to judge.
    pub fn without_response(token: Token, verdict: Verdict, detail: String) -> Self {
        Self {
            token,
            started_at: None,
            judgement: Judgement::by_default(verdict),
            status: None,
            fields: Fields::new(),
            detail,
            limits: None,
            retry_after: None,
            forbids_retry: false,
            follow_up: None,
        }
    }

    /// Takes back a claim that may be on disk, and under which nothing was sent.
    pub fn withdrawal(token: Token) -> Self {
        let detail = "nothing was sent: the store did not confirm the claim";
        Self::without_response(token, Verdict::NotDone, detail.into())
    }
}

/// Someone other than its holder says what became of an unknown attempt.
#[derive(Debug, Clone)]
pub struct Resolution {
    /// The attempt that the lookup or the person looked into.
    pub token: Token,
    pub resolved_by: ResolvedBy,
    pub verdict: Verdict,
    /// A time, on the store's clock, before the lookup or the person looked. A slow "not found" proves
    /// nothing about work that ended while it was on its way.
    pub looked_at: Moment,
    pub status: Option<u16>,
    pub fields: Fields,
    pub detail: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ResolvedBy {
    Lookup {
        /// A look this long past `settles_at` is the last before a person is asked.
        patience: Duration,
        /// The terms on which the message is sent, if the record is a message.
        limits: Option<DeliveryLimits>,
    },
    Person {
        name: String,
        /// Where to report the outcome of a message that no relay has taken yet, and that so has no
        /// `report_to` of its own.
        report_to: Option<String>,
        /// Whether the person has made sure that a message which may have had its effect has not.
        checked: bool,
    },
}

/// Hands over a message. Its payload comes with the event.
#[derive(Debug, Clone)]
pub struct Enqueue {
    pub name: Name,
    pub destination: String,
    pub fingerprint: Option<Fingerprint>,
    /// Tells the owner of a lost acknowledgement that the message is its own.
    pub token: Token,
    pub delay: Duration,
    /// The values to find the message by.
    pub fields: Fields,
    /// The ordering group that the app names.
    pub group: Option<String>,
}

impl Enqueue {
    /// A message that is due at once, with no fingerprint, no fields and no group.
    pub fn new(name: Name, destination: &str, token: Token) -> Self {
        let (fingerprint, delay, fields, group) = Default::default();
        Self { name, destination: destination.into(), fingerprint, token, delay, fields, group }
    }
}

/// A relay has read a queued message's payload for its destination's `order_by`.
#[derive(Debug, Clone)]
pub struct JoinGroup {
    /// The fingerprint of the payload that the relay read.
    pub fingerprint: Option<Fingerprint>,
    /// This is `None` if the payload has no such value.
    pub group: Option<String>,
}

/// A relay takes a due message, to do what is due: an attempt, a lookup or a call for a person.
#[derive(Debug, Clone)]
pub struct Take {
    pub token: Token,
    /// The attempt that the record had when the relay read it. A later one may have stopped the destination.
    pub seen: Token,
    /// The fingerprint of the payload that the relay holds. The key may have expired and been used
    /// again since.
    pub fingerprint: Option<Fingerprint>,
    /// The fields that are recorded from the payload.
    pub fields: Fields,
    pub report_to: Option<String>,
    /// The key to send in place of the message's own. Only the first attempt can choose one.
    pub distinct_key: Option<String>,
    pub limits: DeliveryLimits,
    /// How long past `settles_at` to keep looking, or `None` if there is no lookup.
    pub patience: Option<Duration>,
}

/// How a destination's messages are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeliveryLimits {
    pub timeout: Duration,
    pub settle_after: Duration,
    /// How long after the first attempt the receiver drops repeats of a key, if it does.
    pub idempotent_for: Option<Duration>,
    pub job_timeout: Duration,
    pub retry: Retry,
}

/// A person has a message sent again.
#[derive(Debug, Clone)]
pub struct Requeue {
    /// The attempt that the person saw.
    pub token: Token,
    pub by: String,
    pub note: String,
    /// Whether the person has made sure that an unknown attempt did not happen.
    pub checked: bool,
}

/// A provider's webhook says what became of a message. The webhook's body comes with the event, and is
/// kept as the response.
#[derive(Debug, Clone)]
pub struct WebhookOutcome {
    pub verdict: Verdict,
    pub fields: Fields,
    pub detail: String,
    pub limits: DeliveryLimits,
}

/// Replaces the list of orders that are alike, if that is still as it was read.
#[derive(Debug, Clone)]
pub struct SetRegister {
    pub name: Name,
    pub token: Token,
    /// The token of the list that was read. It is `None` if there was none.
    pub seen: Option<Token>,
    /// Each order's id, with its scope.
    pub orders: Fields,
    pub keep: Duration,
}

/// A verified event asks for a key. Its body comes with the arrival.
#[derive(Debug, Clone)]
pub struct Arrival {
    pub name: Name,
    pub token: Token,
    pub fingerprint: Fingerprint,
    pub handling: Handling,
    pub details: EventDetails,
    /// The key to send in place of the event's own.
    pub sent_key: Option<String>,
}

/// What becomes of an event whose key is free.
#[derive(Debug, Clone)]
pub enum Handling {
    Deliver {
        destination: String,
    },
    /// The event waits in a case until a person has it delivered or gives it up.
    Hold {
        destination: String,
        reason: String,
    },
    /// The event goes to no destination, and is kept so that a resend of it is recognized.
    RecordOnly {
        /// What came of the event, in words.
        detail: String,
    },
}

#[derive(Debug, Clone)]
pub enum DuplicateReview {
    Flag(Citation),
    Confirm(Citation),
    Appeal {
        citation: Citation,
        detail: String,
    },
    /// Background work has read the cited orders. `token` is the record's, from before it did.
    Look {
        token: Token,
        found: Orders,
    },
    Decide {
        ruling: Option<Ruling>,
        by: String,
        note: String,
    },
}

#[derive(Debug, Clone)]
pub enum Orders {
    UnderWay,
    /// The orders have happened, or may have. `detail` says so to a person.
    Happened {
        detail: String,
        is_sure: bool,
    },
    /// One of the orders had no effect. If `is_sure` is false, that order was refused, and a person may
    /// yet find that it happened.
    CameToNothing {
        is_sure: bool,
    },
}
