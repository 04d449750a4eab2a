//! Why a person's request is refused.

use semel_core::Invalid;
use semel_core::ledger::State;
use semel_core::time::Moment;

use crate::ledger::StoreError;

#[derive(Debug, Clone, thiserror::Error)]
pub enum SupportError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(
        "there is no such record; a key that is not-done may have none, and a case's id is not its record's"
    )]
    NoRecord,
    #[error("there is no such case, or it is no longer kept")]
    NoCase,
    #[error("the ledger knows no destination {0:?}")]
    NoDestination(String),
    #[error("the source has no such replay")]
    NoReplay,
    #[error("replay {0} has not finished; resume it first")]
    UnfinishedReplay(u32),
    #[error("it has changed meanwhile; look at it again")]
    Changed,
    #[error("{0}")]
    Unfit(&'static str),
    #[error("the key is {0}, and cannot be settled in that way")]
    Settled(State),
    #[error("the message is {0}, and cannot be requeued")]
    NotRequeued(State),
    #[error(
        "the message may have had its effect; once you have made sure that it did not, add --checked"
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
    #[error(
        "the order {0} is {1}; a duplicate and its original must both be done, so first settle an order that you have found in the app as done"
    )]
    OrderNotDone(String, State),
    #[error(
        "another case has that original as a duplicate of one of the others, so no order would stand"
    )]
    Circular,
    #[error("the store failed, so look again to see whether anything changed: {0}")]
    Store(StoreError),
}

/// With `#[from]`, the store's error would also be the source, and so be printed twice.
impl From<StoreError> for SupportError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}
