//! The ledger: what a record holds, what can happen to it, and the table that joins the two.
//!
//! A store loads a record, calls [`decide`] with its own clock, and writes what comes back, as one
//! atomic step. No store holds a rule of its own.

mod event;
mod history;
mod record;
mod transition;

pub use event::{Claim, Event, Finding, Finish, Witness};
pub use history::{Step, StepKind};
pub use record::{Attempt, Fields, Record, Request, Retention, State, Token};
pub use transition::{Change, Decision, MAX_ROUTINE_STEPS, Refusal, decide};
