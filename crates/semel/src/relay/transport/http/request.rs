//! Turning a message into an HTTP request: its key, its URL, its headers and its signature.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST, TRANSFER_ENCODING,
};
use http::{HeaderMap, HeaderName, Method, Request};
use semel_core::ledger::{Fields, Record};
use semel_core::webhook::WebhookRequest;
use semel_core::{
    Encoding, HeaderTemplates, Invalid, Key, SigningSecret, UrlTemplate, sign_webhook,
};
use tower::BoxError;

use crate::http::client::{ID_HEADER, KEY_HEADER, OTHER_KEY_HEADER, may_carry_key, name_attempt};
use crate::policy::placeholders::{PLACEHOLDERS, PlaceholderValues};
use crate::policy::settings::{Checked, WRITES, require};
use crate::relay::settings::Destination;

const WEBHOOK_ID: HeaderName = HeaderName::from_static("webhook-id");
const WEBHOOK_TIMESTAMP: HeaderName = HeaderName::from_static("webhook-timestamp");
const WEBHOOK_SIGNATURE: HeaderName = HeaderName::from_static("webhook-signature");

/// What all requests to one destination have in common.
pub(super) struct RequestTemplate {
    url: UrlTemplate,
    method: Method,
    /// This is `None` if only the body carries the key.
    key_header: Option<HeaderName>,
    headers: HeaderTemplates,
    secrets: Vec<SigningSecret>,
}

impl RequestTemplate {
    pub(super) fn new(url: &UrlTemplate, settings: &Destination) -> Checked<Self> {
        let Destination { from, to, starttls, headers, .. } = settings;
        for (key, is_set) in
            [("from", from.is_some()), ("to", !to.is_empty()), ("starttls", starttls.is_some())]
        {
            require(!is_set, key, "is for mail, and this url is HTTP")?;
        }
        settings.check_placeholders("url", url.placeholders(), false)?;
        let templates = HeaderTemplates::new(headers);
        settings.check_placeholders("headers", templates.placeholders(), false)?;
        let method = settings.method.clone().unwrap_or(Method::POST);
        require(WRITES.contains(&method), "method", "expected POST, PUT, PATCH or DELETE")?;
        let key_header = settings.header_for_key();
        let framing = [ID_HEADER, CONTENT_LENGTH, TRANSFER_ENCODING, CONNECTION];
        let own = [&framing[..], &[WEBHOOK_ID, WEBHOOK_TIMESTAMP, WEBHOOK_SIGNATURE]].concat();
        let is_taken =
            |name| own.contains(name) || [AUTHORIZATION, CONTENT_TYPE, HOST].contains(name);
        require(!key_header.as_ref().is_some_and(is_taken), "key_header", "has another use")?;
        // A multipart form's type holds its boundary.
        let media_type = (settings.encode == Encoding::Multipart).then_some(CONTENT_TYPE);
        for own in own.iter().chain(&key_header).chain(&media_type).chain([&KEY_HEADER]) {
            require(!headers.contains_key(own), "headers", format!("Semel sets {own} itself"))?;
        }
        let secrets = settings.secret.clone();
        Ok(Self { url: url.clone(), method, key_header, headers: templates, secrets })
    }

    /// Refuses recorded fields that would leave a hole in a header or, with `in_url`, in the URL.
    pub(super) fn check_fields(&self, fields: &Fields, in_url: bool) -> Result<(), Invalid> {
        let value = |name: &str| match PLACEHOLDERS.contains(&name) {
            true => Some("any"),
            false => fields.get(name).map(String::as_str),
        };
        self.headers.fill(value)?;
        if in_url { self.url.fill(value).map(drop) } else { Ok(()) }
    }

    /// Builds the request for one attempt at `record`.
    pub(super) fn fill(
        &self,
        record: &Record,
        posting: WebhookRequest,
        is_idempotent: bool,
    ) -> Result<Request<Bytes>, BoxError> {
        let (WebhookRequest { query, mut headers, body }, name) = (posting, &record.name);
        let key = Key::new(record.sent_key())?;
        let may_carry = |header: &&HeaderName| {
            may_carry_key(body.len(), is_idempotent)
                || ![KEY_HEADER, OTHER_KEY_HEADER].contains(header)
        };
        let key_header = self.key_header.as_ref().filter(may_carry);
        name_attempt(&mut headers, name.id(), (key_header == Some(&KEY_HEADER)).then_some(&key));
        if let Some(header) = key_header.filter(|it| **it != KEY_HEADER) {
            headers.insert(header, key.to_header().parse()?);
        }
        let values = PlaceholderValues::of(record, key.to_string());
        headers.extend(self.headers.fill(|name| values.get(name))?);
        headers.insert(CONTENT_LENGTH, body.len().into());
        if !self.secrets.is_empty() {
            self.sign(&mut headers, &body)?;
        }
        // The URL gets the message's own key, since there the key names what the message is about.
        let values = PlaceholderValues::of(record, name.key.to_string());
        let mut url = self.url.fill(|name| values.get(name))?;
        if !query.is_empty() {
            let separator = if url.query().is_some() { '&' } else { '?' };
            url = format!("{url}{separator}{query}").parse()?;
        }
        let mut request = Request::new(body);
        *request.method_mut() = self.method.clone();
        (*request.uri_mut(), *request.headers_mut()) = (url, headers);
        Ok(request)
    }

    /// Adds a Standard Webhooks signature. An event whose provider signs in the same way keeps that
    /// signature beside the new one.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::fixtures::{destination, message};

    fn request(keys: &str, record: &Record, query: &str) -> Result<Request<Bytes>, BoxError> {
        let settings = destination(&format!("idempotent = false\n{keys}"));
        let template = RequestTemplate::new(settings.http_url().unwrap(), &settings).unwrap();
        let posting =
            WebhookRequest { query: query.into(), body: "{}".into(), ..WebhookRequest::default() };
        template.fill(record, posting, false)
    }

    const BY_ACCOUNT: &str = "url = 'http://127.0.0.1/accounts/{account}'
        headers = { x-account = '{account}' }
        record = { account = '/account' }";

    #[test]
    fn recorded_fields_fill_the_url_escaped_and_the_headers_as_they_are() {
        let mut record = message();
        record.request.fields.insert("account".into(), "a/b".into());
        let request = request(BY_ACCOUNT, &record, "").unwrap();
        assert_eq!(request.uri().path(), "/accounts/a%2Fb");
        assert_eq!(request.headers()["x-account"], "a/b");
    }

    #[test]
    fn a_message_that_lacks_a_placeholders_field_gives_no_request() {
        assert!(request(BY_ACCOUNT, &message(), "").is_err());
    }

    #[test]
    fn headers_get_the_key_as_sent_and_the_url_gets_the_messages_own_key() {
        let mut record = message();
        record.details.sent_key = Some("distinct".into());
        let keys = "url = 'http://127.0.0.1/{key}'\nheaders = { x-ref = '{key}' }";
        let request = request(keys, &record, "").unwrap();
        assert_eq!(request.uri().path(), "/order-1");
        assert_eq!(request.headers()["x-ref"], "distinct");
        assert_eq!(request.headers()[KEY_HEADER], "distinct");
    }

    #[test]
    fn an_events_query_is_added_to_that_of_the_url() {
        let request = request("url = 'http://127.0.0.1/in?a=1'", &message(), "b=2").unwrap();
        assert_eq!(request.uri().query(), Some("a=1&b=2"));
    }
}
