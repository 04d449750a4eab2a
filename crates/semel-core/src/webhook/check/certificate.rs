//! The X.509 certificate in which a provider publishes its RSA key.

use std::ops::RangeInclusive;

use x509_cert::der::{Decode, Encode};
use x509_cert::time::Time;

use super::public_keys::{KeyKind, PublicKeys};
use super::signature_keys::from_pem;
use crate::time::Moment;
use crate::webhook::refusal::Refusal;

/// A certificate is trusted for where it came from: the settings, or a URL that they allow. Its issuer
/// is not checked.
pub struct Certificate {
    pub(super) key: PublicKeys,
    valid: RangeInclusive<Moment>,
}

impl Certificate {
    /// Reads the first certificate of a chain. Gives `None` unless it has an RSA key.
    pub fn from_pem(text: &str) -> Option<Self> {
        let fields = x509_cert::Certificate::from_der(&from_pem(text)?).ok()?.tbs_certificate;
        let key = fields.subject_public_key_info.to_der().ok()?;
        let moment = |time: Time| Moment::from_unix_millis(0) + time.to_unix_duration();
        Some(Self {
            key: PublicKeys::new(KeyKind::Rsa, &[key])?,
            valid: moment(fields.validity.not_before)..=moment(fields.validity.not_after),
        })
    }

    pub fn is_valid_at(&self, now: Moment) -> bool {
        self.valid.contains(&now)
    }

    /// Refuses a signature that was not made over `text` with this certificate's key, while it is valid.
    pub(super) fn verify(&self, signature: &[u8], text: &str, now: Moment) -> Result<(), Refusal> {
        match (self.key.made_any(&[signature.into()], &[text.as_bytes()]), self.is_valid_at(now)) {
            (false, _) => Err(Refusal::Mismatch),
            (true, false) => Err(Refusal::Untrusted("has expired, or is not valid yet")),
            (true, true) => Ok(()),
        }
    }
}
