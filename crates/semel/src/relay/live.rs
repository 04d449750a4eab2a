//! Sending a webhook's request to its destination while the sender waits, with no queue and no retry.

use std::sync::Arc;

use semel_core::Verdict;
use semel_core::ledger::{Claim, Comparison, Finish, Record, Request, Token};
use semel_core::webhook::Event;
use semel_core::{InvalidSettings, Name};
use tokio::time::timeout_at;

use super::delivery_result::DeliveryResult;
use super::destination_policy::DestinationPolicy;
use super::room::Room;
use super::settings::Settings;
use super::sources::{EventSigners, payload_of};
use super::transport::{Transport, for_destination};
use crate::ledger::StoredBody;
use crate::ledger::grant::Grant;
use crate::policy::settings::Checked;

/// A destination with its URL, headers, signatures and rules, as its relay has them.
pub(crate) struct LiveDestination {
    policy: DestinationPolicy,
    transport: Box<dyn Transport>,
}

impl LiveDestination {
    pub(crate) fn new(name: &str, settings: &Settings) -> Checked<Self> {
        let missing = || InvalidSettings::new("deliver_to", "there is no such destination");
        let destination = settings.destinations.get(name).ok_or_else(missing)?;
        let mut policy = DestinationPolicy::new(name, destination, settings)?;
        policy.keeps_headers = true;
        let signers = Arc::new(EventSigners::new(settings)?);
        Ok(Self { policy, transport: for_destination(destination, &signers)? })
    }

    /// The claim never allows a second attempt after an unknown one, since by then nobody waits for it.
    pub(crate) fn claim(&self, name: Name, event: &Event, token: Token) -> Claim {
        let DestinationPolicy { limits, recorder, .. } = &self.policy;
        let request = Request {
            fingerprint: Some(event.fingerprint.clone()),
            route: self.policy.name.as_ref().into(),
            fields: recorder.of_request(&event.posting.content()),
            ..Request::default()
        };
        Claim {
            name,
            request,
            token,
            timeout: limits.timeout,
            settle_after: limits.settle_after,
            idempotent_for: None,
            comparison: Comparison::default(),
            keep: None,
        }
    }

    /// Makes the attempt that `grant` allows. Gives how it ended, and the response if one came whole.
    pub(crate) async fn send(
        &self,
        record: &Record,
        event: &Event,
        grant: &Grant,
    ) -> (Finish, Option<StoredBody>) {
        let (payload, deadline) = (payload_of(&event.posting), grant.deadline);
        let sent = self.transport.deliver(&self.policy, record, payload, Room::default(), deadline);
        let result = timeout_at(deadline, sent).await.unwrap_or_else(|_| {
            DeliveryResult::without_response(Verdict::Unknown, "there was no answer in time")
        });
        let verdict = match result.judgement.verdict {
            Verdict::Done | Verdict::Accepted => Verdict::Done,
            Verdict::NotDone | Verdict::Pause => Verdict::NotDone,
            Verdict::Rejected => Verdict::Rejected,
            _ => Verdict::Unknown,
        };
        let finish = grant.finish(verdict, result.redacted());
        (Finish { status: result.status, fields: result.fields, ..finish }, result.response)
    }
}
