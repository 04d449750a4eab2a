//! PayPal signs a transmission's id and time, the webhook's id and the body's CRC-32, with the key of
//! a certificate whose URL comes in the request.

use std::net::IpAddr;
use std::time::Duration;

use http::HeaderName;

use super::certificate::Certificate;
use super::headers::{only_text, set};
use super::scheme::TimeFormat;
use super::signature_keys::Encoding;
use super::verifier::Verifier;
use crate::outbound::template::parse_http_url;
use crate::settings::{Checked, InvalidSettings, require};
use crate::text::Invalid;
use crate::time::Moment;
use crate::webhook::posting::WebhookRequest;
use crate::webhook::refusal::Refusal;
use crate::webhook::secret::Secret;
use crate::webhook::source::Source;

static SIGNATURE: HeaderName = HeaderName::from_static("paypal-transmission-sig");
const ID: HeaderName = HeaderName::from_static("paypal-transmission-id");
const TIME: HeaderName = HeaderName::from_static("paypal-transmission-time");
const CERTIFICATE_URL: HeaderName = HeaderName::from_static("paypal-cert-url");
const MAX_NAME_LEN: usize = 128;

pub(super) struct PayPal {
    webhook_ids: Vec<Secret>,
    /// The certificates of the settings. If there are any, none is fetched.
    pinned: Vec<Certificate>,
    /// The URLs, each ending in a slash, of the folders that a certificate may be in.
    folders: Vec<String>,
    /// PayPal does not promise a new time for a resend, so the time counts only if the settings say so.
    tolerance: Option<Duration>,
}

impl PayPal {
    pub(super) fn new(base: &Source, source: &Source) -> Checked<Self> {
        let Source { certificate, certificate_urls, .. } = source;
        let is_one = certificate.is_empty() || certificate_urls.is_empty();
        require(is_one, "certificate_urls", "has no use, since `certificate` is set")?;
        let expected = "expected the text of an RSA certificate in PEM, as ${file:PATH} gives it";
        let pinned = certificate.iter().map(|it| Certificate::from_pem(it)).collect::<Option<_>>();
        let urls = if certificate_urls.is_empty() { base } else { source }.certificate_urls.iter();
        Ok(Self {
            webhook_ids: source.secret.clone(),
            pinned: pinned.ok_or_else(|| InvalidSettings::new("certificate", expected))?,
            folders: urls.map(|url| folder(url)).collect::<Checked<_>>()?,
            tolerance: source.tolerance,
        })
    }

    /// Gives the text that is signed, for each of the webhook's ids.
    fn signed_texts(&self, posting: &WebhookRequest) -> Result<Vec<String>, Refusal> {
        let (id, time) = (only_text(&posting.headers, &ID)?, only_text(&posting.headers, &TIME)?);
        let checksum = crc32fast::hash(&posting.body);
        let text = |Secret(webhook): &Secret| format!("{id}|{time}|{webhook}|{checksum}");
        Ok(self.webhook_ids.iter().map(text).collect())
    }
}

impl Verifier for PayPal {
    fn verify(&self, posting: &WebhookRequest, now: Moment) -> Result<(), Refusal> {
        first_verdict(self.pinned.iter().map(|it| self.verify_with(it, posting, now)))
    }

    fn verify_with(
        &self,
        certificate: &Certificate,
        posting: &WebhookRequest,
        now: Moment,
    ) -> Result<(), Refusal> {
        let signature = Encoding::Base64.decode(only_text(&posting.headers, &SIGNATURE)?);
        let (signature, texts) = (signature.ok_or(Refusal::Mismatch)?, self.signed_texts(posting)?);
        first_verdict(texts.iter().map(|text| certificate.verify(&signature, text, now)))?;
        let time = only_text(&posting.headers, &TIME)?;
        self.tolerance.map_or(Ok(()), |it| TimeFormat::Rfc3339.check(time, now, it))
    }

    fn fetches_certificates(&self) -> bool {
        self.pinned.is_empty()
    }

    /// The URL is compared as text, and its last part can hold nothing that leads elsewhere.
    fn certificate_url(&self, posting: &WebhookRequest) -> Result<Option<String>, Refusal> {
        if !self.fetches_certificates() {
            return Ok(None);
        }
        only_text(&posting.headers, &SIGNATURE)?;
        let url = only_text(&posting.headers, &CERTIFICATE_URL)?;
        let is_plain = |name: &str| {
            (1..=MAX_NAME_LEN).contains(&name.len())
                && name.starts_with(|it: char| it.is_ascii_alphanumeric())
                && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
        };
        match self.folders.iter().any(|folder| url.strip_prefix(folder).is_some_and(is_plain)) {
            true => Ok(Some(url.into())),
            false => Err(Refusal::Untrusted("is at a URL that `certificate_urls` does not allow")),
        }
    }

    fn sign(&self, posting: &mut WebhookRequest, now: Moment) -> Result<(), Invalid> {
        posting.headers.remove(&SIGNATURE);
        let Some(certificate) = self.pinned.first().filter(|_| !self.lacks_private_key()) else {
            return Ok(());
        };
        set(&mut posting.headers, &ID, &format!("trial-{}", now.unix_millis()))?;
        set(&mut posting.headers, &TIME, &now.to_string())?;
        let texts = self.signed_texts(posting).map_err(|why| Invalid::new(why.to_string()))?;
        let signature = texts.first().and_then(|text| certificate.key.sign(&[text.as_bytes()]));
        let signature = Encoding::Base64.encode(&signature.unwrap_or_default());
        set(&mut posting.headers, &SIGNATURE, &signature)
    }

    fn header(&self) -> Option<&HeaderName> {
        Some(&SIGNATURE)
    }

    fn lacks_private_key(&self) -> bool {
        self.pinned.first().is_none_or(|it| it.key.lacks_private_key())
    }

    fn use_private_key(&mut self, der: &[u8]) -> Result<(), Invalid> {
        let unpinned = || Invalid::new("set `certificate` to the test pair's certificate first");
        self.pinned.first_mut().ok_or_else(unpinned)?.key.use_private_key(der)
    }
}

/// Succeeds if any check does, and otherwise gives the refusal that says most.
fn first_verdict(checks: impl Iterator<Item = Result<(), Refusal>>) -> Result<(), Refusal> {
    let rank = |check: &Result<(), Refusal>| (check.is_err(), *check == Err(Refusal::Mismatch));
    checks.min_by_key(rank).unwrap_or(Err(Refusal::Mismatch))
}

/// Whoever can alter a certificate on its way can sign events, so it must come over TLS or from this host.
fn folder(text: &str) -> Checked<String> {
    let url = parse_http_url(text).map_err(|why| InvalidSettings::new("certificate_urls", why))?;
    let address = url.host().and_then(|it| it.trim_matches(['[', ']']).parse::<IpAddr>().ok());
    let is_safe = url.scheme_str() == Some("https") || address.is_some_and(|it| it.is_loopback());
    require(is_safe, "certificate_urls", "must start with https://")?;
    let is_folder = !text.contains(['?', '#', '*']);
    require(is_folder, "certificate_urls", "expected the URL of a folder, with no query or *")?;
    Ok(format!("{}/", text.trim().trim_end_matches('/')))
}

#[cfg(test)]
mod tests {
    use crate::webhook::{Provider, Source, WebhookRequest};

    fn is_allowed(url: &str) -> bool {
        let provider = Provider::new(&Source::new("paypal", "WH1".parse().unwrap())).unwrap();
        let mut posting = WebhookRequest::default();
        posting.headers.insert("paypal-transmission-sig", "AA==".parse().unwrap());
        posting.headers.insert("paypal-cert-url", url.parse().unwrap());
        provider.certificate_url(&posting).is_ok_and(|it| it.as_deref() == Some(url))
    }

    #[test]
    fn only_a_plain_name_in_one_of_paypals_folders_may_be_fetched() {
        for host in ["api.paypal.com", "api-m.paypal.com", "api.sandbox.paypal.com"] {
            assert!(is_allowed(&format!("https://{host}/v1/notifications/certs/CERT-36-fc")));
        }
        for url in [
            "http://api.paypal.com/v1/notifications/certs/CERT-1",
            "https://api.paypal.com.example/v1/notifications/certs/CERT-1",
            "https://api.paypal.com@shop.example/v1/notifications/certs/CERT-1",
            "https://api.paypal.com:444/v1/notifications/certs/CERT-1",
            "https://shop.example/https://api.paypal.com/v1/notifications/certs/CERT-1",
            "https://api.paypal.com/v1/notifications/certs/..",
            "https://api.paypal.com/v1/notifications/certs/a/../../uploads/1",
            "https://api.paypal.com/v1/notifications/certs/a%2F..",
            "https://api.paypal.com/v1/notifications/certs/CERT-1?next=1",
            "https://api.paypal.com/v1/notifications/certs/",
        ] {
            assert!(!is_allowed(url), "{url}");
        }
    }
}
