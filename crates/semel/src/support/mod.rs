//! What the people who settle cases can do. The command line, `/v1` and the console all come here.

mod consequence;
mod decision;
mod destinations;
mod dossier;
mod erasure;
mod repeats;
mod subject;

use semel_core::Invalid;
use semel_core::ledger::State;
use semel_core::time::Moment;

pub use self::decision::{Choice, Seen, Word};
pub use self::destinations::{SeenPause, Standing};
pub use self::dossier::{Dossier, Exhibit};
pub use self::erasure::Erasure;
pub use self::subject::Subject;
use crate::{Ledger, StoreError};

/// Of what a person writes, in characters.
pub const MAX_NOTE: usize = 4000;

#[derive(Debug, Clone)]
pub struct Desk(pub Ledger);

#[derive(Debug, Clone, thiserror::Error)]
pub enum DeskError {
    #[error("{0}")]
    Invalid(#[from] Invalid),
    #[error(
        "there is no such record; a key that is not-done may have none, and a case's id is not its record's"
    )]
    NoRecord,
    #[error("there is no such case, or it is no longer kept")]
    NoCase,
    #[error("the ledger knows no destination {0:?}")]
    NoDestination(String),
    #[error("it has changed meanwhile; look at it again")]
    Changed,
    #[error("{0}")]
    Unfit(&'static str),
    #[error("the key is {0}, and cannot be settled in that way")]
    Settled(State),
    #[error("the message is {0}, and cannot be requeued")]
    NotRequeued(State),
    #[error(
        "the message is unknown or was given up by hand, so it may have had its effect; once you have \
         made sure that it did not, add --checked"
    )]
    Unchecked,
    #[error(
        "the latest attempt is number {0}; once you have checked that one, name it with --attempt"
    )]
    OtherAttempt(u32),
    #[error(
        "the receiver could still be working on it until {0}; check after that, then try again"
    )]
    TooEarly(Moment),
    #[error("the order {0} is {1}; a duplicate and its original must both be done")]
    OrderNotDone(String, State),
    #[error(
        "another case has that original as a duplicate of one of the others, so no order would stand"
    )]
    Circular,
    #[error("the store failed, so look again to see whether anything changed: {0}")]
    Store(#[from] StoreError),
}

/// Gives it as it is stored. A browser sends each line break as two characters.
fn written(text: &str) -> Result<String, Invalid> {
    let text = text.trim().replace("\r\n", "\n");
    if text.chars().count() > MAX_NOTE || text.contains('\0') {
        return Err(Invalid::new(format!("a note is at most {MAX_NOTE} characters, with no NUL")));
    }
    Ok(text)
}

/// The same for the reason that goes with a decision, which may be left out.
fn reason(text: &str) -> Result<String, Invalid> {
    written(if text.trim().is_empty() { "by hand" } else { text })
}
