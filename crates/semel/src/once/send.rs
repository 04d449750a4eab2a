//! Handing over a message inside the app's transaction.

use std::time::Duration;

use serde::Serialize;
use sqlx::Connection;

use super::database::Database;
use crate::ledger::handover::{Handover, message_name};
use crate::ledger::trace::traceparent;
use crate::ledger::{AppError as Error, AppStore, StagedMessage};

/// Hands `payload`, as JSON, to a destination. A relay delivers it if the transaction commits.
///
/// Gives `false`, and hands over nothing, if the destination has a message with this key already,
/// and [`Error::KeyReused`] if that one has another payload. Make the key from what the message is
/// about, such as `receipt-{order}`.
pub fn send<'c, C, P>(
    db: &'c mut C,
    destination: &str,
    key: &str,
    payload: &P,
) -> impl Future<Output = Result<bool, Error>> + Send + use<'c, C, P>
where
    C: Connection<Database: Database<Connection = C>>,
    P: Serialize + ?Sized,
{
    send_after(db, destination, key, payload, Duration::ZERO)
}

/// Works as [`send`] does, with the first attempt no sooner than `delay` from now.
pub fn send_after<'c, C, P>(
    db: &'c mut C,
    destination: &str,
    key: &str,
    payload: &P,
    delay: Duration,
) -> impl Future<Output = Result<bool, Error>> + Send + use<'c, C, P>
where
    C: Connection<Database: Database<Connection = C>>,
    P: Serialize + ?Sized,
{
    Message::new(destination, key, payload).delay(delay).send(db)
}

/// A message with more than [`send`] takes. An argument that is not valid is reported when it is sent.
///
/// ```no_run
/// # async fn refund<C>(tx: &mut C) -> Result<bool, semel::once::Error>
/// # where C: sqlx::Connection<Database: semel::once::Database<Connection = C>> {
/// let message = semel::Message::new("refunds", "refund-1041", &500);
/// message.group("order-1041").record("order", 1041).send(tx).await
/// # }
/// ```
#[derive(Debug)]
#[must_use = "nothing is handed over until it is sent"]
pub struct Message {
    destination: String,
    key: String,
    payload: serde_json::Result<String>,
    handover: Handover,
    traceparent: Option<String>,
}

impl Message {
    /// Takes the same arguments as [`send`].
    pub fn new<P: Serialize + ?Sized>(destination: &str, key: &str, payload: &P) -> Self {
        Self {
            destination: destination.into(),
            key: key.into(),
            payload: serde_json::to_string(payload),
            handover: Handover::default(),
            traceparent: None,
        }
    }

    /// Has the first attempt made no sooner than `delay` from now.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.handover.delay = delay;
        self
    }

    /// Names an ordering group. The destination's messages with this group go one at a time, and one that was
    /// committed before another was handed over goes first.
    pub fn group(mut self, group: impl ToString) -> Self {
        self.handover.group = Some(group.to_string());
        self
    }

    /// Records a value to find the message by, from the moment that it is committed.
    pub fn record(mut self, field: &str, value: impl ToString) -> Self {
        self.handover.fields.insert(field.into(), value.to_string());
        self
    }

    /// Has each HTTP attempt carry this W3C `traceparent`. A value that is not valid is passed over.
    pub fn traceparent(mut self, value: &str) -> Self {
        self.traceparent = traceparent(value).map(str::to_owned);
        self
    }

    /// Hands the message over as [`send`] does. A repeat changes nothing of the first, whatever it comes with.
    pub async fn send<C>(self, db: &mut C) -> Result<bool, Error>
    where
        C: Connection<Database: Database<Connection = C>>,
    {
        let Self { destination, key, payload, handover, traceparent } = self;
        let payload = payload?;
        let name = handover.check(payload.len()).and_then(|()| message_name(&destination, &key));
        let (name, Handover { delay, fields, group }) = (name.map_err(Error::Invalid)?, handover);
        let message =
            StagedMessage { destination, name, payload, delay, fields, group, traceparent };
        <C::Database as AppStore>::send(db, &message).await
    }
}
