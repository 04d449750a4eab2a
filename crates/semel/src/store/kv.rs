//! The keys of the key-value table, which holds all the ledger's state that belongs to no record.
//!
//! | Key | Value |
//! |---|---|
//! | `setting/NAME` | A setting of the relay that started last. |
//! | `destination/NAME/announced` | When a relay last said that it serves the destination. |
//! | `destination/NAME/hold` | When the destination's hold ends. |
//! | `destination/NAME/health` | When an attempt last got a result, and the failures since, as JSON. |
//! | `destination/NAME/paused`, `…/failing`, `…/unnamed` | The id of the destination's open case with that cause. |
//! | `destination//restored`, `…/lost-writes`, `…/unnamed` | The id of the open case with that cause that is about no one destination. |
//! | `release/NAME` | Any text. PostgreSQL and MySQL rewrite it to let one relay at a time release the destination's messages. |
//! | `restore/pending` | Any text. The ledger has been restored, and its destinations have yet to be paused. |
//! | `restore/loss-pending` | A token that is new with each report. The database has lost writes, and the nodes have yet to act on that. |
//! | `restore/lost/TOKEN` | The ids of the records whose writes one node found to be lost, with spaces between them. |
//! | `restore/node/TOKEN` | A running node's answer to the roll call: the primary on which it last looked for its writes, as JSON. |
//! | `restore/until` | When the ledger last lost writes or was reopened. While it takes no new key, the latest time that there is. |
//! | `held/TOPIC/TIME-KEY` | A case's report, until it is sent with the others of its topic. |
//! | `quiet/TOPIC` | When the topic's next digest may be sent. |
//! | `replay/SOURCE/NUMBER` | Which events a replay of webhooks is for, and how far it has come, as JSON. |
//! | `tally/TIME/KIND` | How many duplicates were stopped in the quarter of an hour from that time. |
//! | `attempts/NAME/TIME` | How the destination's attempts ended in the quarter of an hour from that time, as JSON. |
//! | `batch/TIME-DIGEST` | How far a decision on all that matched a filter has come, as JSON. |
//! | `signed-out/TIME-NONCE` | Any text. A person has ended the sign-in that would have lasted until that time. |
//! | `observed/TIME` | What observing counted in the day from that time, as JSON. |
//! | `swept/SCOPE` | When the latest swept claim without a caller was made. A store's sweep writes this. |
//! | `swept/unrecorded` | When the latest attempt that schema 1 left open began. |
//! | `schema-1/last-record` | On PostgreSQL, the number of the last record that schema 1 made. |
//! | `node/NAME` | What nodes leave for one another: the settings that keys were made under, and a successor's proof. |
//! | `clock` | How the ledger's time stands to the database's clock, as JSON. |
//! | `probe` | Random text, which a readiness probe rewrites. |
//!
//! Times are milliseconds since 1970. In a key they have 15 digits, so that keys sort by time.

use semel_core::time::Moment;

pub(crate) const SETTINGS: &str = "setting/";
pub(crate) const DESTINATIONS: &str = "destination/";
pub(crate) const HELD: &str = "held/";
#[cfg(feature = "relay")]
pub(crate) const QUIET: &str = "quiet/";
#[cfg(feature = "relay")]
pub(crate) const REPLAYS: &str = "replay/";
pub(crate) const TALLIES: &str = "tally/";
pub(crate) const ATTEMPTS: &str = "attempts/";
pub(crate) const BATCHES: &str = "batch/";
pub(crate) const SIGNED_OUT: &str = "signed-out/";
pub(crate) const OBSERVED: &str = "observed/";
pub(crate) const SWEPT: &str = "swept/";
pub(crate) const RESTORE: &str = "restore/";
pub(crate) const RESTORE_PENDING: &str = "restore/pending";
pub(crate) const RESTORE_UNTIL: &str = "restore/until";
pub(crate) const LOSS_PENDING: &str = "restore/loss-pending";
pub(crate) const LOST: &str = "restore/lost/";
pub(crate) const ROLL: &str = "restore/node/";
pub(crate) const CLOCK: &str = "clock";
pub(crate) const PROBE: &str = "probe";

pub(crate) fn sortable(time: Moment) -> String {
    format!("{:015}", time.unix_millis())
}

/// Asks for up to `limit` entries whose keys are at least `from` and less than `until`, byte for byte.
#[derive(Debug, Clone)]
pub(crate) struct KeyRange {
    pub(crate) from: String,
    pub(crate) until: String,
    pub(crate) limit: u32,
}

impl KeyRange {
    /// Covers all keys that start with `prefix`. Keys are printable ASCII, so none has the last byte of `until`.
    pub(crate) fn under(prefix: &str) -> Self {
        Self { from: prefix.into(), until: format!("{prefix}\x7f"), limit: u32::MAX }
    }

    pub(crate) fn only(key: &str) -> Self {
        Self { from: key.into(), until: successor(key), limit: 1 }
    }

    /// Leaves out `key` and all before it.
    pub(crate) fn after(self, key: &str) -> Self {
        Self { from: successor(key), ..self }
    }
}

fn successor(key: &str) -> String {
    format!("{key}\x01")
}
