//! The ledger: what a record holds, what can happen to it, and the table that joins the two.
//!
//! A store loads a record, calls [`decide`] with its own clock, and writes what comes back, as one
//! atomic step. No store holds a rule of its own.

mod action;
mod arrival;
mod attempt;
mod cancellation;
pub(crate) mod case;
mod citation;
mod claim;
mod correction;
pub(crate) mod decision;
mod delivery;
mod details;
mod duplicate_review;
mod edit;
mod erasure;
mod event;
mod event_details;
mod grouping;
mod handled;
pub(crate) mod history;
mod lost_write;
pub(crate) mod options;
pub(crate) mod record;
mod request;
mod retention;
mod review;
mod ruling;
pub(crate) mod summary;
pub(crate) mod token;
mod transition;
mod version;
mod webhook_outcome;

pub use crate::identity::proofs::FormTokenDigests;
pub use crate::outcome::state::State;
pub use action::Action;
pub use cancellation::{Cancellation, Rescheduling};
pub use case::{Case, CaseStep, Cause, Note, OpenCase, Party};
pub use citation::{Alternative, Citation};
pub use claim::{Claim, Comparison};
pub use decision::{BodyChange, Change, Decision, RefusalReason};
pub use details::Details;
pub use edit::{KEEP_EVENTS, MAX_ROUTINE_STEPS};
pub use erasure::ERASED_BY;
pub use event::{
    Arrival, DeliveryLimits, DuplicateReview, Enqueue, Event, Finish, FollowUp, Handling,
    JoinGroup, Orders, Redaction, Requeue, Resolution, ResolvedBy, SetAside, SetRegister, Take,
    WebhookOutcome,
};
pub use event_details::EventDetails;
pub use grouping::{Grouping, check_group, group_of_value};
pub use handled::{Asker, Handled, Invitation, MAX_REQUESTS, response_name};
pub use history::{Step, StepKind};
pub use options::Options;
pub use record::{Attempt, Delivery, Record};
pub use request::{Fields, Request};
pub use ruling::Ruling;
pub use token::Token;
pub use transition::decide;
pub use version::Version;
