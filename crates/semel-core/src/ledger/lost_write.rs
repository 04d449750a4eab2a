//! The rows of the transition table for a message of which the database has lost a write.
//!
//! | From | To |
//! |---|---|
//! | queued, failed | unknown, and left to a person |
//! | running, unknown | the same, but not ruled out for a while |

use std::time::Duration;

use super::decision::Decision;
use super::edit::Edit;
use super::history::StepKind;
use crate::outcome::state::State::{Failed, Queued, Unknown};

/// A lost attempt is taken to be under way for this long. Its own limits were lost with it.
const LOST_ATTEMPT_TIME: Duration = Duration::from_secs(15 * 60);

impl Edit<'_> {
    /// No repeat and no lookup is tried, since the key that the lost attempt sent was lost too.
    pub(super) fn allow_for_lost_attempt(mut self) -> Decision {
        let attempt = &mut self.record.attempt;
        attempt.settles_at = attempt.settles_at.max(self.now + LOST_ATTEMPT_TIME);
        if matches!(self.record.state, Queued | Failed) {
            self.enter(Unknown);
            let detail = "the database lost a write, which may have been an attempt to send this";
            self.note(StepKind::Deadline, detail);
            self.stop_looking();
        }
        self.write()
    }
}
