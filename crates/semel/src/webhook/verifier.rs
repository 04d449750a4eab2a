//! Checking one source's requests inside the app.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use http::{HeaderMap, Response, Uri};
use semel_core::InvalidSettings;
use semel_core::webhook::{Provider, Refusal, Source, Verified, WebhookRequest};

use crate::ledger::new_token;

/// Checks the requests of one [`Source`]. It is cheap to clone.
#[derive(Clone)]
pub struct Verifier(Arc<Provider>);

impl Verifier {
    /// Makes a verifier, which ignores the settings of `source` that are for the inbox. A source
    /// with no `id` needs `repeats`, which decides what [`Event::id`](super::Event::id) is. A verifier
    /// fetches nothing, so PayPal needs `certificate`.
    pub fn new(source: &Source) -> Result<Self, InvalidSettings> {
        let provider = Provider::new(source)?;
        if provider.fetches_certificates() {
            let needed = "is needed, since only the inbox fetches the provider's certificate";
            return Err(InvalidSettings::new("certificate", needed));
        }
        provider.require_repeats().map(|()| Self(provider.into()))
    }

    /// Gives the response to a `GET`, with which a provider such as Meta tests the URL.
    pub fn handshake(&self, uri: &Uri, headers: &HeaderMap) -> Result<Response<Bytes>, Refusal> {
        let none = || Err(Refusal::Malformed("this source has no handshake by GET".into()));
        self.0.respond_to_get(&posting(uri, headers, Bytes::new())).unwrap_or_else(none)
    }

    /// Verifies a request, and gives its events. `body` must be the bytes as they came, since JSON
    /// that was parsed and written again does not verify. Only the query of `uri` is used.
    pub fn verify(
        &self,
        uri: &Uri,
        headers: &HeaderMap,
        body: impl Into<Bytes>,
    ) -> Result<Verified, Refusal> {
        let posting = posting(uri, headers, body.into());
        let mut verified = self.0.verify(&posting, SystemTime::now().into())?;
        for event in verified.events.iter_mut().filter(|event| event.is_always_new()) {
            event.id = event.key_with(new_token().map_err(|_| Refusal::Unavailable)?);
        }
        Ok(verified)
    }
}

fn posting(uri: &Uri, headers: &HeaderMap, body: Bytes) -> WebhookRequest {
    WebhookRequest { query: uri.query().unwrap_or_default().into(), headers: headers.clone(), body }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").finish_non_exhaustive()
    }
}
