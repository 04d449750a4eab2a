//! What a store is asked to find or count.

use semel_core::ledger::{Cause, State};
use semel_core::time::Moment;
use semel_core::{Id, Scope};

/// A record to load.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Wanted {
    pub(crate) id: Id,
    /// A store that keeps apps' claims in a table of their own looks there only if this is set.
    #[cfg_attr(
        not(any(feature = "mysql", feature = "postgres")),
        allow(dead_code, reason = "SQLite has one table")
    )]
    pub(crate) may_be_claim: bool,
}

/// Asks for the records whose `due_at` has come: up to `limit` for each destination and state, in that order.
#[derive(Debug, Clone, Default)]
pub(crate) struct DueQuery {
    /// The empty name stands for the records that are no messages.
    pub(crate) destinations: Vec<String>,
    /// These are states as they were last written.
    pub(crate) states: &'static [State],
    pub(crate) scope: Option<Scope>,
    /// Records that became due before this time are left out.
    pub(crate) since: Option<Moment>,
    /// Without this, the record that has been due for longest comes first.
    pub(crate) newest_first: bool,
    pub(crate) skip: Vec<Id>,
    pub(crate) limit: u32,
    /// A payload that is longer than this is measured and not read.
    pub(crate) max_body: usize,
}

/// Asks for the queued messages whose grouping is unread, due or not: up to `limit` for each destination, in the order
/// of their rows' numbers.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "relay"), allow(dead_code, reason = "only a relay asks"))]
pub(crate) struct UnreadQuery {
    pub(crate) destinations: Vec<String>,
    pub(crate) limit: u32,
    /// A payload that is longer than this is measured and not read.
    pub(crate) max_body: usize,
}

/// Asks a store to look at some of a destination's changed groups.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "relay"), allow(dead_code, reason = "only a relay asks"))]
pub(crate) struct Release {
    pub(crate) destination: String,
    /// With this, no message is released whose row has a higher number than that of a queued, unread message.
    pub(crate) stops_at_unread: bool,
    /// At most this many entries are taken off the list of changed groups.
    pub(crate) limit: u32,
}

/// Which cases to list. Every part that is set must hold.
#[derive(Debug, Clone, Default)]
pub struct CaseFilter {
    pub id: Option<Id>,
    pub record: Option<Id>,
    /// Only the cases that are older than this one are listed.
    pub after: Option<Id>,
    pub closed_too: bool,
    pub cause: Option<Cause>,
    pub destination: Option<String>,
    pub limit: u32,
}

#[derive(Debug, Clone)]
pub(crate) enum Count {
    /// Counts the messages that do not expire, by destination and state. It takes as long as they are many.
    Messages,
    /// Counts the changed groups of each of these destinations that has any, and stops at one.
    #[cfg_attr(not(feature = "relay"), allow(dead_code, reason = "only a relay asks"))]
    AnyChangedGroup(Vec<String>),
    /// Counts the messages that wait in one group.
    Waiting {
        destination: String,
        group: String,
    },
    /// Finds when the first of a destination's messages is due, for each of the states queued, running and unknown.
    NextDue(String),
    /// Counts the keys of a scope that are unknown, or are running and due.
    UnknownKeys(Scope),
    /// Counts open cases, by cause.
    OpenCases,
    /// Counts the claims without a caller in a scope, and stops at one.
    AnySharedClaim(Scope),
    Bindings,
    /// Counts the bytes that the ledger takes up.
    Bytes,
    /// Counts the bytes of each settled record's response and payload, for up to `limit` of those that expire
    /// before this time, the latest first. The result of an app's claim is part of its key, and is left out.
    Bodies {
        before: Moment,
        limit: u32,
    },
}

/// One group of what was counted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Counted {
    /// This is a destination or a cause, or is empty where there are no groups.
    pub(crate) name: String,
    /// Only messages have a state, which is given as its column has it.
    pub(crate) state: Option<String>,
    pub(crate) count: u64,
    /// For messages, this is the earliest `queued_at`. For a body, it is the expiry. Otherwise it is a due time.
    pub(crate) oldest: Option<Moment>,
}
