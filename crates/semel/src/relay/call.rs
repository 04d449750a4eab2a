//! A message as an HTTP request.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, Method, Request};
use semel_core::ledger::Record;
use semel_core::webhook::Posting;
use semel_core::{Key, Verdict, judge_delivery, sign_webhook};
use tokio::time::Instant;
use tower::BoxError;

use super::courier::{Plan, Transport};
use super::ending::Ending;
use super::sources::Sources;
use super::{Destination, SigningSecret};
use crate::lookup::{sender_for, url_for};
use crate::sender::{ID_HEADER, KEY_HEADER, SendBy, Sender};
use crate::settings::{Checked, WRITES, require};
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
    sources: Arc<Sources>,
    sender: Sender,
}

impl Caller {
    pub(super) fn new(
        url: &UrlTemplate,
        settings: &Destination,
        sources: Arc<Sources>,
    ) -> Checked<Self> {
        let Destination { from, to, starttls, headers, .. } = settings;
        for (key, is_set) in
            [("from", from.is_some()), ("to", !to.is_empty()), ("starttls", starttls.is_some())]
        {
            require(!is_set, key, "is for mail, and this url is HTTP")?;
        }
        settings.check_url(url, false)?;
        let method = settings.method.clone().unwrap_or(Method::POST);
        require(WRITES.contains(&method), "method", "expected POST, PUT, PATCH or DELETE")?;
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
            sources,
            sender: sender_for(url, settings.ca_file.as_deref())?,
        })
    }

    fn request(&self, record: &Record, posting: Posting) -> Result<Request<Body>, BoxError> {
        let (Posting { query, mut headers, body }, name) = (posting, &record.name);
        headers.extend(self.headers.clone());
        headers.insert(CONTENT_LENGTH, body.len().into());
        headers.insert(KEY_HEADER, Key::new(name.full_key())?.to_header().parse()?);
        headers.insert(ID_HEADER, name.id().to_string().parse()?);
        if !self.secrets.is_empty() {
            self.sign(&mut headers, &body)?;
        }
        let mut url = url_for(&self.url, record)?;
        if !query.is_empty() {
            let separator = if url.query().is_some() { '&' } else { '?' };
            url = format!("{url}{separator}{query}").parse()?;
        }
        let mut request = Request::new(body.into());
        *request.method_mut() = self.method.clone();
        (*request.uri_mut(), *request.headers_mut()) = (url, headers);
        Ok(request)
    }

    /// An event that its own provider signs in this way keeps that signature beside the new one.
    fn sign(&self, headers: &mut HeaderMap, body: &[u8]) -> Result<(), BoxError> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let own = text(WEBHOOK_SIGNATURE);
        let (id, time) = match own.and(text(WEBHOOK_ID).zip(text(WEBHOOK_TIMESTAMP))) {
            Some((id, time)) => (id, time.parse()?),
            None => {
                let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
                (text(ID_HEADER).unwrap_or_default(), now)
            }
        };
        let signed = sign_webhook(&self.secrets, id, time, body);
        let signature = format!("{} {signed}", own.unwrap_or_default()).trim_start().parse()?;
        headers.insert(WEBHOOK_ID, id.parse()?);
        headers.insert(WEBHOOK_TIMESTAMP, time.into());
        headers.insert(WEBHOOK_SIGNATURE, signature);
        Ok(())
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
        let posting = match record.name.source() {
            None => Ok(Posting {
                query: String::new(),
                headers: payload.header_map(),
                body: payload.body,
            }),
            Some(source) => match self.sources.sign(source, payload) {
                Some(signed) => signed,
                // Another relay may have it, or this one after a restart.
                None => {
                    let why = format!("nothing was sent: this relay has no [source.{source}]");
                    return Ending::unanswered(Verdict::NotDone, why);
                }
            },
        };
        let mut request = match posting.map_err(Into::into).and_then(|it| self.request(record, it))
        {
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
