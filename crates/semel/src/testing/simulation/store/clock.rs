//! The store's clock, which is stepped, and the ledger's time as the app tells it from that.

use semel_core::time::Moment;

use super::Database;
use crate::store::clock::{AppTimes, Mark};
use crate::store::kv::CLOCK;
use crate::testing::simulation::faults::{Fault, Situation};
use crate::testing::simulation::world::World;

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;

pub(super) fn step(world: &mut World) {
    // People and the checker go by the true time, so the ledger's time has to begin with that.
    if world.store.mark().is_some() && world.strikes(Fault::ClockSteps, 0.004) {
        let size = world.random.choice([0, MINUTE, 60 * MINUTE, 40 * DAY]).unwrap();
        world.store.skew = Some(if world.random.bool() { size } else { -size });
    }
    let AppTimes { now, proven, .. } = world.store.app_times(world.now);
    if now != proven && !world.store.situations.contains(&Situation::TimeWasNotMeasured) {
        world.comes_to(Situation::TimeWasNotMeasured);
    }
}

impl Database {
    pub(super) fn wall(&self, now: u64) -> Moment {
        Moment::from_unix_millis(self.clock(now).unix_millis() + self.skew.unwrap_or(0))
    }

    pub(super) fn app_times(&self, now: u64) -> AppTimes {
        let wall = self.wall(now);
        self.mark().unwrap_or(Mark::first(wall, None)).app_times(wall, None).0
    }

    /// Leaves the ledger as if a node had kept its time and swept it for the last `passed` milliseconds.
    pub(in crate::testing::simulation) fn note_watched(&mut self, passed: u64, now: u64) {
        if let Some(mut mark) = self.mark() {
            mark.at += passed as i64;
            self.tables.kv.insert(CLOCK.into(), serde_json::to_string(&mark).unwrap());
        }
        self.sweep(self.app_times(now).proven);
    }

    fn mark(&self) -> Option<Mark> {
        self.tables.kv.get(CLOCK).map(|text| Mark::parse(text).unwrap())
    }
}
