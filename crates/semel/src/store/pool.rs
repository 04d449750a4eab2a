//! The connections that a store opens for the engine, and which calls each one takes.

use semel_core::Id;

#[cfg(any(feature = "mysql", feature = "postgres"))]
use super::error::Result;
use super::seam::Store;

pub(crate) struct Pool {
    /// They are closed from the last to the first.
    pub(crate) connections: Vec<Box<dyn Store>>,
    /// Gives the index of a call's connection. Its last argument is the number of connections.
    pub(crate) route: fn(Purpose, Access, usize) -> usize,
    /// One commit has at most this many writes.
    pub(crate) max_commit: usize,
    /// One load has at most this many records.
    pub(crate) max_load: usize,
}

/// One commit or load on a server has at most this many records.
#[cfg(any(feature = "mysql", feature = "postgres"))]
pub(super) const MAX_BATCH: usize = 256;

#[cfg(any(feature = "mysql", feature = "postgres"))]
impl Pool {
    /// Gives `size` connections to a server, and one more for searches. Each must connect when it is first used, which
    /// the one for searches may never be.
    pub(super) fn of_server(
        size: usize,
        link: impl Fn() -> Result<Box<dyn Store>>,
    ) -> Result<Self> {
        // A record's calls always take the same connection, so a node's calls about it arrive in order.
        let route = |purpose, _, connections: usize| match purpose {
            Purpose::Background => 0,
            Purpose::Queue => 1,
            Purpose::Bulk => 2,
            Purpose::Search => 3,
            Purpose::Record(id) => 4 + usize::from(id.0[0]) % (connections - 4),
        };
        let connections = (0..=size).map(|_| link()).collect::<Result<_>>()?;
        Ok(Self { connections, route, max_commit: MAX_BATCH, max_load: MAX_BATCH })
    }
}

/// Calls with different purposes should not wait for one another.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Purpose {
    /// The call is about one record, and a request or an attempt is waiting for it.
    Record(
        #[cfg_attr(
            not(any(feature = "mysql", feature = "postgres")),
            allow(dead_code, reason = "SQLite has one lane")
        )]
        Id,
    ),
    /// The call finds due messages, stores an attempt's response, or stops a destination.
    Queue,
    /// The call reads a large body, or is a question of a lookup that cannot be batched. Its connection never
    /// writes, so replays take it too while their own waits for a sync.
    Bulk,
    /// The call is a count, a sweep or anything else that can wait.
    Background,
    /// The call is a search that may read a large part of the ledger.
    Search,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}
