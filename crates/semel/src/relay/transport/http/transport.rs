//! Sending one request, and judging its response.

use std::sync::Arc;

use http::Request;
use semel_core::ledger::{Fields, Record};
use semel_core::webhook::WebhookRequest;
use semel_core::{
    Basis, Content, Invalid, Name, ReceiverKind, UrlTemplate, Verdict, judge_delivery,
};
use tokio::time::Instant;

use super::encoder::{Encoder, MessageKeys};
use super::request::RequestTemplate;
use crate::http::client::{SendBy, Sender};
use crate::http::receive::Received;
use crate::ledger::StoredBody;
use crate::policy::lookup::sender_for;
use crate::policy::settings::Checked;
use crate::relay::deadline::build_before;
use crate::relay::delivery_result::DeliveryResult;
use crate::relay::destination_policy::DestinationPolicy;
use crate::relay::room::Room;
use crate::relay::secrets::Secrets;
use crate::relay::settings::Destination;
use crate::relay::sources::EventSigners;
use crate::relay::transport::interface::Transport;

pub(in crate::relay::transport) struct HttpTransport {
    template: RequestTemplate,
    encoder: Option<Arc<Encoder>>,
    takes_events: bool,
    signers: Arc<EventSigners>,
    sender: Sender,
}

impl HttpTransport {
    pub(in crate::relay::transport) fn new(
        url: &UrlTemplate,
        settings: &Destination,
        signers: Arc<EventSigners>,
    ) -> Checked<Self> {
        Ok(Self {
            template: RequestTemplate::new(url, settings)?,
            encoder: Encoder::new(url, settings)?.map(Arc::new),
            takes_events: settings.takes_events(),
            signers,
            sender: sender_for(url, &settings.network()?)?,
        })
    }

    /// Gives an app's message as the receiver takes it. An error is the result of the attempt.
    async fn encode(
        &self,
        record: &Record,
        payload: StoredBody,
        deadline: Instant,
    ) -> Result<WebhookRequest, Box<DeliveryResult>> {
        let (mut headers, body, query) = (payload.header_map(), payload.body, String::new());
        let Some(encoder) = self.encoder.clone() else {
            return Ok(WebhookRequest { query, headers, body });
        };
        let keys = MessageKeys { own: record.name.key.to_string(), sent: record.sent_key() };
        let len = body.len();
        let encode = move || {
            let body = encoder.encode(&mut headers, body, &keys).map_err(|it| it.to_string())?;
            Ok(WebhookRequest { query, headers, body })
        };
        let encoded = build_before(deadline, "encoding the payload", len, encode).await;
        Ok(encoded.map_err(DeliveryResult::unsent)?.map_err(DeliveryResult::unsendable)?)
    }

    /// Gives a provider's event with a new signature. An error is the result of the attempt.
    fn sign(&self, source: &str, event: StoredBody) -> Result<WebhookRequest, Box<DeliveryResult>> {
        if !self.takes_events {
            let why =
                "a provider's event goes as it came, so `encode` and `key_field` cannot apply";
            return Err(DeliveryResult::unsendable(why).into());
        }
        // The event is retried, since another relay may have the source, or this relay after a restart.
        let unknown = || DeliveryResult::unsent(format!("this relay has no [source.{source}]"));
        let signed = self.signers.sign(source, event).ok_or_else(unknown)?;
        Ok(signed.map_err(DeliveryResult::unsendable)?)
    }
}

#[async_trait::async_trait]
impl Transport for HttpTransport {
    async fn deliver(
        &self,
        policy: &DestinationPolicy,
        record: &Record,
        payload: StoredBody,
        room: Room,
        deadline: Instant,
    ) -> DeliveryResult {
        let source = record.name.source();
        let posting = match source {
            None => self.encode(record, payload, deadline).await,
            Some(source) => self.sign(source, payload),
        };
        let is_idempotent = policy.limits.idempotent_for.is_some();
        let (head, body) = match posting.map(|it| self.template.fill(record, it, is_idempotent)) {
            Ok(Ok(request)) => request.into_parts(),
            Ok(Err(why)) => return DeliveryResult::unsendable(why),
            Err(result) => return *result,
        };
        let mut request = match room.fill(body, deadline).await {
            Ok(body) => Request::from_parts(head, body),
            Err(result) => return *result,
        };
        let token = match policy.access.token(deadline).await {
            Ok(token) => token,
            Err(error) => return DeliveryResult::without_token(error),
        };
        // An event's request carries its source's token, which the response may quote.
        let query = request.uri().query().unwrap_or_default();
        let secrets =
            source.map(|_| Secrets::of_request(query, request.headers())).unwrap_or_default();
        request.headers_mut().extend(policy.access.headers(token.as_deref()));
        request.extensions_mut().insert(SendBy(deadline));
        let response = match self.sender.send_own(request).await {
            Ok(response) => response,
            Err(error) => return DeliveryResult::without_response(error.verdict(), error),
        };
        let refusal = policy.access.note_status(token.as_deref(), response.status());
        let received = policy.receiver.read(response, deadline + policy.limits.settle_after).await;
        let result = judge(policy, record, &received).hiding(token.as_deref());
        DeliveryResult { response: result.response.map(|it| secrets.mask(it)), ..result }
            .after_refusal(refusal, record)
    }

    fn checks_payloads(&self) -> bool {
        self.encoder.is_some()
    }

    fn check(
        &self,
        policy: &DestinationPolicy,
        name: &Name,
        mut fields: Fields,
        payload: StoredBody,
    ) -> Result<(), Invalid> {
        let Some(encoder) = &self.encoder else { return Ok(()) };
        let (mut headers, body) = (payload.header_map(), payload.body);
        fields.extend(policy.recorder.of_request(&Content::request(&headers, "", Some(&body))));
        let keys = MessageKeys { own: name.key.to_string(), sent: name.key.to_string() };
        encoder.encode(&mut headers, body, &keys)?;
        self.template.check_fields(&fields, encoder.is_strict())
    }
}

fn judge(policy: &DestinationPolicy, record: &Record, received: &Received) -> DeliveryResult {
    let receiver = match (policy.limits.idempotent_for, record.name.source()) {
        (None, _) => ReceiverKind::Plain,
        (Some(_), None) => ReceiverKind::Idempotent,
        (Some(_), Some(_)) => ReceiverKind::IdempotentHandler,
    };
    let (status, content, preset) = (received.status(), received.content(), &policy.preset);
    let (judgement, forbids_retry) =
        judge_delivery(&policy.rules, preset.receiver(receiver, status), status, &content);
    let is_open = judgement.verdict == Verdict::Unknown && judgement.basis != Basis::Rule;
    let forbids_retry = forbids_retry || (is_open && preset.is_dead_end(status, &content));
    let advice = if forbids_retry { ", and said that a repeat would change nothing" } else { "" };
    let summary = format!("the receiver {received}{advice}");
    DeliveryResult {
        forbids_retry,
        ..DeliveryResult::of_response(policy, received, judgement, summary)
    }
}
