//! A message as an HTTP request.

use std::time::{SystemTime, UNIX_EPOCH};

use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, Method, Request};
use semel_core::ledger::Record;
use semel_core::{judge_delivery, sign_webhook};
use tokio::time::Instant;
use tower::BoxError;

use super::courier::{Plan, Transport};
use super::ending::Ending;
use super::{Destination, SigningSecret};
use crate::lookup::{check_placeholders, sender_for, url_for};
use crate::sender::{ID_HEADER, KEY_HEADER, SendBy, Sender};
use crate::settings::{Checked, require};
use crate::store::Payload;
use crate::{Body, UrlTemplate};

const WEBHOOK_ID: HeaderName = HeaderName::from_static("webhook-id");
const WEBHOOK_TIMESTAMP: HeaderName = HeaderName::from_static("webhook-timestamp");
const WEBHOOK_SIGNATURE: HeaderName = HeaderName::from_static("webhook-signature");

pub(super) struct Caller {
    url: UrlTemplate,
    method: Method,
    headers: HeaderMap,
    secrets: Vec<SigningSecret>,
    sender: Sender,
}

impl Caller {
    pub(super) fn new(url: &UrlTemplate, settings: &Destination) -> Checked<Self> {
        let Destination { from, to, starttls, headers, .. } = settings;
        for (key, is_set) in
            [("from", from.is_some()), ("to", !to.is_empty()), ("starttls", starttls.is_some())]
        {
            require(!is_set, key, "is for mail, and this url is HTTP")?;
        }
        check_placeholders(url, &settings.record, false)?;
        require(
            url.placeholders().all(|name| name != "caller"),
            "url",
            "a message has no {caller}",
        )?;
        let method = settings.method.clone().unwrap_or(Method::POST);
        let writes = [Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
        require(writes.contains(&method), "method", "expected POST, PUT, PATCH or DELETE")?;
        let signed = [WEBHOOK_ID, WEBHOOK_TIMESTAMP, WEBHOOK_SIGNATURE];
        for own in [KEY_HEADER, ID_HEADER, CONTENT_LENGTH, TRANSFER_ENCODING, CONNECTION]
            .iter()
            .chain(&signed)
        {
            require(!headers.contains_key(own), "headers", format!("Semel sets {own} itself"))?;
        }
        Ok(Self {
            url: url.clone(),
            method,
            headers: headers.clone(),
            secrets: settings.secret.clone(),
            sender: sender_for(url, settings.ca_file.as_deref())?,
        })
    }

    fn request(&self, record: &Record, payload: Payload) -> Result<Request<Body>, BoxError> {
        let id = record.name.id().to_string();
        let mut headers = payload.header_map();
        headers.extend(self.headers.clone());
        headers.insert(CONTENT_LENGTH, payload.body.len().into());
        headers.insert(KEY_HEADER, record.name.key.to_header().parse()?);
        headers.insert(ID_HEADER, id.parse()?);
        if !self.secrets.is_empty() {
            let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
            let signature = sign_webhook(&self.secrets, &id, now, &payload.body);
            headers.insert(WEBHOOK_ID, id.parse()?);
            headers.insert(WEBHOOK_TIMESTAMP, now.into());
            headers.insert(WEBHOOK_SIGNATURE, signature.parse()?);
        }
        let mut request = Request::new(payload.body.into());
        *request.method_mut() = self.method.clone();
        (*request.uri_mut(), *request.headers_mut()) = (url_for(&self.url, record)?, headers);
        Ok(request)
    }
}

#[async_trait::async_trait]
impl Transport for Caller {
    async fn deliver(
        &self,
        plan: &Plan,
        record: &Record,
        payload: Payload,
        deadline: Instant,
    ) -> Ending {
        let mut request = match self.request(record, payload) {
            Ok(request) => request,
            Err(why) => return Ending::unsendable(why),
        };
        request.extensions_mut().insert(SendBy(deadline));
        let response = match self.sender.send_own(request).await {
            Ok(response) => response,
            Err(error) => return Ending::unanswered(error.verdict(), error),
        };
        let received = plan.receiver.read(response, deadline + plan.terms.settle_after).await;
        let judgement = judge_delivery(&plan.rules, received.status(), &received.content());
        Ending::of_answer(plan, &received, judgement, format!("the receiver {received}"))
    }
}
