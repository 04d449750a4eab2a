//! The faults that a campaign causes. Each is counted only once it has been seen to take effect.

mod clock;
mod database;
mod disk;
mod network;
mod processes;
mod reloads;
mod schedule;

use std::time::Duration;

use strum::EnumIter;

pub(crate) use self::schedule::inflict;
use crate::{Options, Store};

/// The longest time between two kills.
const PACE: Duration = Duration::from_millis(500);
/// A fault that has not shown after this long is not counted.
const TIME_TO_SHOW: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
pub(crate) enum Fault {
    NodeKilled,
    AppKilled,
    NodePaused,
    /// A node is paused for longer than `timeout` and `settle_after` together.
    NodePausedLong,
    /// The database restarts. For SQLite, every process that has the file open is killed at once.
    DatabaseRestarted,
    /// The synchronous standby is promoted, and gets a standby of its own.
    Failover,
    /// Another client locks the table of records, or on SQLite the whole file.
    TableLocked,
    DiskFull,
    /// The ledger's machine loses power, and with it writes that were not synced.
    PowerCut,
    /// The connections to the database server and to the app are cut.
    ConnectionsCut,
    /// The same connections carry nothing more, and neither end is told.
    ConnectionsSilent,
    ReloadedBySignal,
    ReloadedByApi,
    BadSettingsBySignal,
    BadSettingsByApi,
    ClockAheadBriefly,
    ClockAheadLastingly,
    ClockBackBriefly,
    ClockBackLastingly,
    CutBeforeEffect,
    CutAfterEffect,
    EffectIsSlow,
    ResponseIsLate,
    ReceiverRefuses,
    RefusalBeforeEffect,
    RefusalAfterEffect,
    RedirectBeforeEffect,
    RedirectAfterEffect,
}

impl Fault {
    /// A campaign fails unless the fault is seen this often.
    pub(crate) fn target(self, store: Store, options: &Options) -> u64 {
        match (self, store) {
            (Self::NodeKilled, _) => options.kills,
            (Self::Failover, Store::Postgres) => options.failovers,
            // The simulated disk does not see the ways in which InnoDB writes.
            (Self::Failover, _) | (Self::PowerCut, Store::Mysql) => 0,
            _ => 1,
        }
    }
}
