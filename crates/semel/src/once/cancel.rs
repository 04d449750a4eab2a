//! Cancelling or moving a message inside the app's transaction.

use std::time::SystemTime;

use semel_core::ledger::{Cancellation, Rescheduling};
use sqlx::Connection;

use super::database::Database;
use crate::ledger::cancellation::check_time;
use crate::ledger::{AppError as Error, AppStore, MessageName, message_name};

/// Takes a message back, if it cannot have had an effect and the transaction commits.
///
/// The key stays used, so a late repeat of [`send`](crate::send) hands over nothing.
pub async fn cancel<C>(db: &mut C, destination: &str, key: &str) -> Result<Cancellation, Error>
where
    C: Connection<Database: Database<Connection = C>>,
{
    <C::Database as AppStore>::cancel(db, &named(destination, key)?).await
}

/// Has a queued message's next attempt made no sooner than `at`, if the transaction commits. A time that has
/// passed makes the message due at once.
pub async fn reschedule<C>(
    db: &mut C,
    destination: &str,
    key: &str,
    at: SystemTime,
) -> Result<Rescheduling, Error>
where
    C: Connection<Database: Database<Connection = C>>,
{
    check_time(at).map_err(Error::Invalid)?;
    <C::Database as AppStore>::reschedule(db, &named(destination, key)?, at).await
}

fn named(destination: &str, key: &str) -> Result<MessageName, Error> {
    let name = message_name(destination, key).map_err(Error::Invalid)?;
    Ok(MessageName { destination: destination.into(), name })
}
