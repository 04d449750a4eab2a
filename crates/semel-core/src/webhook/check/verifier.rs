//! What every way of proving a request must be able to do.

use http::HeaderName;

use super::certificate::Certificate;
use crate::request::selector::ValueLocation;
use crate::text::Invalid;
use crate::time::Moment;
use crate::webhook::posting::WebhookRequest;
use crate::webhook::refusal::Refusal;

pub(crate) trait Verifier: Send + Sync {
    fn verify(&self, posting: &WebhookRequest, now: Moment) -> Result<(), Refusal>;

    /// Whether requests are verified with certificates that have to be fetched.
    fn fetches_certificates(&self) -> bool {
        false
    }

    /// The URL of the certificate that a request needs, if the settings allow that URL.
    fn certificate_url(&self, _: &WebhookRequest) -> Result<Option<String>, Refusal> {
        Ok(None)
    }

    /// Verifies with the certificate that is at [`Self::certificate_url`].
    fn verify_with(
        &self,
        _: &Certificate,
        posting: &WebhookRequest,
        now: Moment,
    ) -> Result<(), Refusal> {
        self.verify(posting, now)
    }

    fn sign(&self, posting: &mut WebhookRequest, now: Moment) -> Result<(), Invalid>;

    /// The header that holds the proof, if one does.
    fn header(&self) -> Option<&HeaderName> {
        None
    }

    /// Whether the proof is in that place.
    fn is_in(&self, place: &ValueLocation) -> bool {
        matches!(place, ValueLocation::Header(name) if Some(name) == self.header())
    }

    /// The other headers without which a request cannot be signed again.
    fn needs(&self) -> Vec<HeaderName> {
        Vec::new()
    }

    fn signs_url(&self) -> bool {
        false
    }

    fn lacks_private_key(&self) -> bool {
        false
    }

    fn use_private_key(&mut self, _der: &[u8]) -> Result<(), Invalid> {
        Err(Invalid::new("this source has no private key"))
    }
}
