//! The seam for what an app writes in its own transaction, on its own sqlx connection.
//!
//! An app writes only a claim, a binding, a staged message, or the state and the due time of a message that no relay
//! has in hand. None of that needs a record's value, so these calls do not pass through the engine.

use std::time::{Duration, SystemTime};

use semel_core::Name;
use semel_core::ledger::{Cancellation, Fields, Rescheduling};

use super::app_error::Error;

#[derive(Debug)]
pub struct AppClaim {
    /// This is the name that the app gave to `once`.
    pub(crate) label: String,
    pub(crate) name: Name,
    /// The request is given as JSON.
    pub(crate) request: Option<String>,
    pub(crate) fields: Fields,
    /// With `None`, the claim is kept for ever.
    pub(crate) keep: Option<Duration>,
}

#[derive(Debug)]
pub struct StagedMessage {
    pub(crate) destination: String,
    pub(crate) name: Name,
    /// The payload is given as JSON.
    pub(crate) payload: String,
    pub(crate) delay: Duration,
    pub(crate) fields: Fields,
    pub(crate) group: Option<String>,
    /// This has been checked, and is stored as a header of the payload.
    pub(crate) traceparent: Option<String>,
}

#[derive(Debug)]
pub struct MessageName {
    pub(crate) destination: String,
    pub(crate) name: Name,
}

/// No other crate can name this trait, so none can implement it.
#[async_trait::async_trait]
pub trait AppStore: sqlx::Database {
    const BEGIN: &'static str;
    /// Whether the driver leaves a connection fit for use when a call on it is dropped halfway.
    const SURVIVES_DROP: bool = true;

    /// Gives `None` if the key is now this transaction's, and otherwise the first result, as JSON.
    async fn claim(db: &mut Self::Connection, claim: &AppClaim) -> Result<Option<String>, Error>;

    async fn finish(db: &mut Self::Connection, claim: &AppClaim, result: &str)
    -> Result<(), Error>;

    /// Removes a finished claim, and gives whether there was one.
    async fn forget(db: &mut Self::Connection, label: &str, name: &Name) -> Result<bool, Error>;

    /// Takes a name, a value and an owner, and gives the owner that the value has.
    async fn bind(db: &mut Self::Connection, binding: [&str; 3]) -> Result<String, Error>;

    async fn unbind(db: &mut Self::Connection, binding: [&str; 3]) -> Result<bool, Error>;

    /// Gives `false` if the key has this message already.
    async fn send(db: &mut Self::Connection, message: &StagedMessage) -> Result<bool, Error>;

    /// Makes the message void and due, and lists its group as changed. A relay does the rest.
    async fn cancel(
        db: &mut Self::Connection,
        message: &MessageName,
    ) -> Result<Cancellation, Error>;

    async fn reschedule(
        db: &mut Self::Connection,
        message: &MessageName,
        at: SystemTime,
    ) -> Result<Rescheduling, Error>;
}
