//! How the ledger's time stands to the database's clock, and how that changes. These are pure steps, and all their
//! numbers are milliseconds. PostgreSQL's `semel._clock` and `semel.sweep` read the same mark.

use std::ops::RangeInclusive;
use std::time::Duration;

use semel_core::time::Moment;
use serde::{Deserialize, Serialize};

use super::monotonic::Uptime;
use crate::store::error::{Result, StoreError};
use crate::store::shift::Shift;

/// A clock that is off by no more than this has only drifted.
pub(super) const TOLERANCE: i64 = 1_000;
/// Whoever sweeps renews a mark that is this old.
const RENEW_AFTER: i64 = 10_000;
/// No node is running once the mark is this old, so no node stamps anything later than this after it.
const WATCHED_FOR: i64 = 15_000;
/// With no node and no uptime, a clock is believed for no longer than this past the last use of the ledger. It is
/// more than a week, so that a weekly job is use enough.
const LONGEST_SILENCE: i64 = 8 * 24 * 60 * 60_000;
/// A clock that has kept its step for this long is taken to be right, and the ledger's time rejoins it.
const REJOIN_AFTER: i64 = 15 * 60_000;
/// While it is ahead, the ledger's time loses this much at each renewal, which is at most one part in a hundred.
const SLOW_BY: i64 = RENEW_AFTER / 100;

/// A reading of the ledger's time, with all that it takes to tell that time from the database's clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Mark {
    /// The ledger's time was this.
    pub(crate) at: i64,
    /// The ledger's time is the database's plus this.
    pub(super) offset: i64,
    /// The proven time is the ledger's less this. It only grows.
    pub(super) lag: i64,
    /// Whether a node keeps the mark. Without one, the database's clock is all that there is to go by.
    is_watched: bool,
    /// The offset last took up a step at this time.
    stepped_at: i64,
    /// The ledger's time last lost some on purpose at this time.
    slowed_at: i64,
    /// Before this time, more time may have passed than the ledger counted, and nobody knows how much.
    uncounted_until: i64,
    /// Before this time lies a stretch that no monotonic clock spans, in which a step back may have gone unseen.
    unmeasured_until: i64,
    /// The machine that made the reading had been up for this long.
    uptime: Option<Uptime>,
}

/// What a reading showed that an operator should hear of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Finding {
    /// The database's clock moved this far forward, or back if the number is negative.
    Jump(i64),
    /// The database's clock shows that this long has passed, and no monotonic clock spans it.
    Unmeasured(i64),
}

/// The times that an app's own transaction needs.
#[cfg(any(test, feature = "once-sqlite"))]
pub(crate) struct AppTimes {
    pub(crate) now: Moment,
    /// An expiry counts from this time.
    pub(crate) proven: Moment,
    /// What is due at once is due no later than this, whatever the clock has done since the mark.
    pub(crate) latest: Moment,
    /// What expires by this time has expired.
    pub(crate) expired_by: Moment,
}

pub(super) fn is_about(time: i64, bounds: &RangeInclusive<i64>) -> bool {
    (bounds.start() - TOLERANCE..=bounds.end() + TOLERANCE).contains(&time)
}

impl Mark {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(StoreError::damaged)
    }

    pub(super) fn shift(&self) -> Shift {
        Shift { offset: self.offset, lag: self.lag, checked_at: Moment::from_unix_millis(self.at) }
    }

    /// Gives the mark for a moment at which the database's clock reads `wall`, and a monotonic clock puts the
    /// ledger's time within `bounds`. `stored` is the ledger's mark, whose offset is preferred so that all agree.
    pub(super) fn measured(
        self,
        (wall, uptime): (i64, Option<Uptime>),
        bounds: &RangeInclusive<i64>,
        stored: &Self,
    ) -> (Self, Option<Finding>) {
        let mut known = [stored.offset, self.offset, 0].into_iter();
        let offset = known.find(|offset| is_about(wall + offset, bounds));
        let offset = offset.unwrap_or(bounds.start().midpoint(*bounds.end()) - wall);
        let (at, step) = (wall + offset, self.offset - offset);
        let has_jumped = step.abs() > TOLERANCE;
        let stepped_at = if has_jumped { at } else { self.stepped_at.max(stored.stepped_at) };
        let (slowed_at, is_watched) = (self.slowed_at.max(stored.slowed_at), stored.is_watched);
        let mark = Self { at, offset, stepped_at, slowed_at, is_watched, uptime, ..self };
        (mark, has_jumped.then_some(Finding::Jump(step)))
    }

    /// Gives the mark for a process that has only this stored one to go by.
    pub(super) fn resumed(self, (wall, uptime): (i64, Option<Uptime>)) -> (Self, Option<Finding>) {
        if let Some((then, now)) = self.uptime.zip(uptime).filter(|(a, b)| a.boot == b.boot) {
            return self.measured((wall, uptime), &then.window.carry(self.at, now.window), &self);
        }
        let (shown, unwatched_from) = (wall + self.offset, self.at + WATCHED_FOR);
        let has_gone_back = shown < self.at - TOLERANCE;
        // A ledger that has never had a mark has only the clock to go by.
        if self.at == 0 || !has_gone_back && shown <= unwatched_from {
            return (Self { at: shown, uptime, ..self }, None);
        }
        if !has_gone_back && !self.is_watched && shown <= self.at + LONGEST_SILENCE {
            return (Self { at: shown, unmeasured_until: shown, uptime, ..self }, None);
        }
        // An offset that puts the ledger ahead is dropped here, since the clock may have been corrected meanwhile.
        let at = if has_gone_back { wall } else { wall.min(shown) }.max(unwatched_from);
        let (offset, lag) = (at - wall, self.lag + at - self.at);
        let mut mark = Self { at, offset, lag, unmeasured_until: at, uptime, ..self };
        if at != shown {
            (mark.stepped_at, mark.uncounted_until) = (at, at);
        }
        let finding = if has_gone_back { Finding::Jump } else { Finding::Unmeasured };
        (mark, Some(finding(shown - self.at)))
    }

    /// Whether stamps that are made by this mark mean the same to whoever goes by `stored`.
    pub(super) fn agrees_with(&self, stored: &Self) -> bool {
        (self.offset, self.lag) == (stored.offset, stored.lag)
    }

    /// Gives what a process that is about to sweep should store in place of `stored`, if that is due.
    pub(super) fn renewed(mut self, stored: &Self, is_node: bool) -> Option<Self> {
        let age = self.at - stored.at;
        self.is_watched = is_node || (stored.is_watched && age <= WATCHED_FOR);
        if age < RENEW_AFTER {
            return (self.is_watched != stored.is_watched).then_some(self);
        }
        if self.at - self.stepped_at >= REJOIN_AFTER {
            let moved = (-self.offset).max(-SLOW_BY);
            self.slowed_at = if moved < 0 { self.at } else { self.slowed_at };
            (self.at, self.offset, self.lag) =
                (self.at + moved, self.offset + moved, self.lag + moved.max(0));
        }
        Some(self)
    }

    /// Gives how much of a receiver's `window` for dropping repeats can be counted on, for a key that was first
    /// sent at `started_at`. Here it is too little time that does harm, so all that may have passed counts.
    pub(super) fn repeat_window(&self, started_at: Moment, window: Duration) -> Option<Duration> {
        let started_at = started_at.unix_millis();
        // A machine that was suspended sees the true time as a step forward.
        let held_back = if started_at <= self.stepped_at { (-self.offset).max(0) } else { 0 };
        let lost = if started_at <= self.slowed_at {
            (self.slowed_at - started_at) / 99 + SLOW_BY
        } else {
            0
        };
        let uncounted = Duration::from_millis((held_back + lost).unsigned_abs());
        let counted = match window {
            Duration::MAX => window,
            _ if started_at < self.uncounted_until => return None,
            // The other half is the margin for a step back that the stretch may hide.
            _ if started_at < self.unmeasured_until => window / 2,
            _ => window,
        };
        counted.checked_sub(uncounted)
    }

    /// Gives the mark with which an app begins a ledger's time.
    #[cfg(any(test, feature = "once-sqlite"))]
    pub(crate) fn first(wall: Moment, uptime: Option<Uptime>) -> Self {
        Self { at: wall.unix_millis(), uptime, ..Self::default() }
    }

    /// Gives an app's times by this stored mark, and any mark that the app is to store in its place. An app leaves
    /// the mark of nodes to them, so where it is in doubt there, it stamps late and frees nothing.
    #[cfg(any(test, feature = "once-sqlite"))]
    pub(crate) fn app_times(
        self,
        wall: Moment,
        uptime: Option<Uptime>,
    ) -> (AppTimes, Option<Self>) {
        let (own, _) = self.resumed((wall.unix_millis(), uptime));
        let renewal = own.renewed(&self, false).or((!own.agrees_with(&self)).then_some(own));
        let renewal = renewal.filter(|_| !self.is_watched);
        let (now, stored) = (renewal.unwrap_or(own).at, renewal.unwrap_or(self));
        let checked_at = if self.is_watched { self.at } else { now };
        let [now, proven, latest, expired_by] =
            [now, now - stored.lag, stored.at + WATCHED_FOR, checked_at - stored.lag]
                .map(Moment::from_unix_millis);
        (AppTimes { now, proven, latest, expired_by }, renewal)
    }
}

#[cfg(test)]
mod tests;
