//! What the relay asks of every transport.

use semel_core::ledger::{Fields, Record};
use semel_core::{Invalid, Name};
use tokio::time::Instant;

use crate::ledger::StoredBody;
use crate::relay::delivery_result::DeliveryResult;
use crate::relay::destination_policy::DestinationPolicy;
use crate::relay::room::Room;

#[async_trait::async_trait]
pub(in crate::relay) trait Transport: Send + Sync {
    /// Makes one attempt at a message whose claim is on disk. It never retries, and never writes to
    /// the ledger.
    ///
    /// - It puts what it will send in `room`, before it waits for the receiver.
    /// - It sends nothing that could take effect after `deadline`.
    /// - It gives not-done only if the message certainly had no effect, and unknown if in doubt.
    /// - If it has sent nothing, it says so as soon as it is polled past `deadline`.
    /// - Otherwise it waits for the response until it is dropped, since a late response still
    ///   settles the message.
    async fn deliver(
        &self,
        policy: &DestinationPolicy,
        record: &Record,
        payload: StoredBody,
        room: Room,
        deadline: Instant,
    ) -> DeliveryResult;

    /// Whether [`check`](Self::check) can refuse anything.
    fn checks_payloads(&self) -> bool {
        false
    }

    /// Says at hand-over why the payload, with the fields that were given beside it, could never be
    /// sent. It may take as long as encoding it does.
    fn check(
        &self,
        _: &DestinationPolicy,
        _: &Name,
        _: Fields,
        _payload: StoredBody,
    ) -> Result<(), Invalid> {
        Ok(())
    }
}
