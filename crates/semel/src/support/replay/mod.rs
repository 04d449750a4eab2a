//! Delivering a source's stored events again, as after a bug in their handler.
//!
//! - A replay is known by what it selects, so asking for it twice finds the first. Another replay leaves
//!   out the events that an earlier one has sent.
//! - Each event is replayed as a new message, whose name holds the replay's number. So work that is done
//!   twice, after a crash or by two nodes at once, sends nothing twice.
//! - That message has the event's own key. A handler that has claimed the key drops it, until the claim
//!   is forgotten.

mod entry;
mod plan;
mod replayer;
mod scan;

pub use self::entry::{Replay, ReplayCounts};
pub use self::plan::{ReplayPlan, ReplayRequest};
pub use self::replayer::Replayer;
