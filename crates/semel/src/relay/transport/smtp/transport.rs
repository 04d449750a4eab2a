//! Delivering one mail: building it, opening a session, and running its transaction.

use std::net::IpAddr;
use std::time::Duration;

use semel_core::ledger::Record;
use semel_core::{Encoding, InvalidSettings, Verdict};
use tokio::time::Instant;

use super::address;
use super::email::{Defaults, Email, compose};
use super::server::Server;
use super::session::{Connector, SessionError};
use super::transaction::Transaction;
use crate::ledger::StoredBody;
use crate::policy::settings::{Checked, require};
use crate::relay::deadline::build_before;
use crate::relay::delivery_result::DeliveryResult;
use crate::relay::destination_policy::DestinationPolicy;
use crate::relay::room::Room;
use crate::relay::settings::Destination;
use crate::relay::transport::interface::Transport;

/// Writing stops a tenth of `timeout` before the deadline, or this long if that is less. That leaves
/// time to record a not-done before other nodes take the attempt for unknown.
const MAX_MARGIN: Duration = Duration::from_secs(1);
/// The name for `EHLO` where the sender has no full domain name.
const NAMELESS: &str = "semel.invalid";

pub(in crate::relay::transport) struct SmtpTransport {
    connector: Connector,
    defaults: Defaults,
}

impl SmtpTransport {
    pub(in crate::relay::transport) fn new(
        server: &Server,
        settings: &Destination,
    ) -> Checked<Self> {
        let Destination { method, headers, secret, from, to, .. } = settings;
        for (key, is_set) in [
            ("provider", settings.preset.is_some()),
            ("encode", settings.encode != Encoding::Json),
            ("key_header", settings.key_header.is_some()),
            ("key_field", settings.key_field.is_some()),
            ("max_key_length", settings.max_key_length.is_some()),
            ("method", method.is_some()),
            ("headers", !headers.is_empty()),
            ("secret", !secret.is_empty()),
        ] {
            require(!is_set, key, "is for HTTP, and this url is for mail")?;
        }
        let expected = |key| {
            InvalidSettings::new(key, r#"expected an address such as "Shop <shop@example.com>""#)
        };
        let from = from.as_deref().map(|it| address::one(it).map_err(|_| expected("from")));
        let listed = |text: &String| address::list(text).ok().filter(|list| !list.is_empty());
        let to: Option<Vec<_>> = to.iter().map(listed).collect();
        let defaults =
            Defaults { from: from.transpose()?, to: to.ok_or_else(|| expected("to"))?.concat() };
        let from = defaults.from.as_ref().map(|it| it.email.as_ref());
        Ok(Self { connector: Connector::new(server, settings, from)?, defaults })
    }

    async fn build(
        &self,
        record: &Record,
        StoredBody { body, .. }: StoredBody,
        deadline: Instant,
    ) -> Result<Email, DeliveryResult> {
        let (name, defaults) = (record.name.clone(), self.defaults.clone());
        let (len, build) =
            (body.len(), move || compose(&name, &body, defaults).map_err(|it| it.to_string()));
        let built = build_before(deadline, "building the mail", len, build).await;
        built.map_err(DeliveryResult::unsent)?.map_err(DeliveryResult::unsendable)
    }

    /// The name for `EHLO`, which is the sender's domain. Google's relay asks for that, and turns
    /// away `localhost` and `[127.0.0.1]`. A machine's own name is no better: in a container it is
    /// a random word.
    fn hello_name<'a>(&'a self, email: &'a Email) -> &'a str {
        let senders = self.defaults.from.iter().map(|it| &it.email).chain([&email.sender]);
        let is_full_name = |domain: &&str| {
            domain.contains('.') && !domain.starts_with('[') && domain.parse::<IpAddr>().is_err()
        };
        senders.map(|it| it.domain()).find(is_full_name).unwrap_or(NAMELESS)
    }
}

#[async_trait::async_trait]
impl Transport for SmtpTransport {
    async fn deliver(
        &self,
        policy: &DestinationPolicy,
        record: &Record,
        payload: StoredBody,
        room: Room,
        deadline: Instant,
    ) -> DeliveryResult {
        let deadline = deadline - (policy.limits.timeout / 10).min(MAX_MARGIN);
        #[cfg(all(test, feature = "gateway"))]
        let deadline = crate::testing::simulation::mail::deadline(deadline);
        let mut email = match self.build(record, payload, deadline).await {
            Ok(email) => email,
            Err(result) => return result,
        };
        let len = email.data.len();
        let data = match room.fill(std::mem::take(&mut email.data).into(), deadline).await {
            Ok(data) => data,
            Err(result) => return *result,
        };
        let token = match policy.access.token(deadline).await {
            Ok(token) => token,
            Err(error) => return DeliveryResult::without_token(error),
        };
        let token = token.as_deref();
        match self.connector.connect(self.hello_name(&email), token, deadline).await {
            Ok(session) => {
                policy.access.note(token, false);
                let own_sender = self.defaults.from.as_ref().map(|it| &it.email);
                let has_own_sender = own_sender == Some(&email.sender);
                Transaction { policy, email, len, has_own_sender }
                    .run(session, data)
                    .await
                    .hiding(token)
            }
            Err(error @ SessionError::TokenRefused(_)) => {
                DeliveryResult::unsent(error).after_refusal(policy.access.note(token, true), record)
            }
            Err(SessionError::Refused(why)) => {
                DeliveryResult::without_response(Verdict::Pause, why)
            }
            Err(error) => DeliveryResult::unsent(error),
        }
    }
}
