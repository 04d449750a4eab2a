//! The ledger: what a record holds, what can happen to it, and the table that joins the two.
//!
//! A store loads a record, calls [`decide`] with its own clock, and writes what comes back, as one
//! atomic step. No store holds a rule of its own.

mod action;
mod attempt;
mod case;
mod delivery;
mod edit;
mod event;
mod history;
mod news;
mod record;
mod suspicion;
mod transition;

pub use action::{Action, Version};
pub use case::{Case, CaseStep, Cause, Note, OpenCase, Party};
pub use edit::{Bodies, Change, MAX_ROUTINE_STEPS};
pub use event::{
    Claim, Enqueue, Event, Finding, Finish, Mark, News, Requeue, Take, Terms, Witness,
};
pub use history::{Step, StepKind};
pub use record::{Attempt, Delivery, Fields, Options, Record, Request, State, Token};
pub use suspicion::{Citation, Orders, Ruling, Suspicion};
pub use transition::{Decision, Refusal, decide};

crate::deserialize_from_str!(Action, Cause, Party, State, Version);
