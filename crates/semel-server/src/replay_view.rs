//! A replay as `/v1` and the command line give it in JSON.

use semel::support::{Replay, ReplayCounts};
use serde::Serialize;
use utoipa::ToSchema;

/// A replay of a source's events. An event that went to several destinations counts once for each.
#[derive(Serialize, ToSchema)]
#[schema(as = Replay)]
pub(crate) struct ReplayView {
    source: String,
    /// What the app gets in `Semel-Replay`. It is null if the replay has not begun.
    number: Option<u32>,
    /// The state: not-begun (after a dry run, or with nothing to send), begun or finished.
    state: &'static str,
    since: String,
    until: String,
    types: Vec<String>,
    destination: Option<String>,
    by: String,
    note: String,
    /// How many events it sends.
    events: u64,
    /// How many of those it has queued for the relay so far.
    queued: u64,
    /// How many of those lost their bodies before their turn came.
    expired: u64,
    /// How many others cannot be sent, since their bodies are no longer kept.
    gone: u64,
    /// How many others are left out, since they are on their way, held back or were never sent.
    undelivered: u64,
    /// How many others are left out, since types were chosen and theirs is not known.
    untyped: u64,
    /// How many others are left out, since an earlier replay has sent them.
    replayed: u64,
}

impl ReplayView {
    pub(crate) fn new(replay: Replay, has_begun: bool) -> Self {
        let ReplayCounts { events, gone, undelivered, untyped, replayed } = replay.counts;
        Self {
            number: has_begun.then_some(replay.number),
            state: match (has_begun, replay.is_finished) {
                (false, _) => "not-begun",
                (true, false) => "begun",
                (true, true) => "finished",
            },
            since: replay.since.to_string(),
            until: replay.end.to_string(),
            types: replay.types.patterns().to_vec(),
            source: replay.source,
            destination: replay.destination,
            by: replay.by,
            note: replay.note,
            events,
            queued: replay.queued,
            expired: replay.expired,
            gone,
            undelivered,
            untyped,
            replayed,
        }
    }
}
