//! A source's secret, which is never shown.

use std::fmt;
use std::str::FromStr;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use serde_with::DeserializeFromStr;
use sha2::{Digest, Sha256};

use super::posting::WebhookRequest;
use super::refusal::Refusal;
use crate::request::selector::Selector;
use crate::text::Invalid;

/// A signing secret, token or public key, as the provider's dashboard shows it. Make one with
/// [`str::parse`]. Neither `Debug` nor an error shows it.
#[derive(Clone, PartialEq, Eq, DeserializeFromStr)]
pub struct Secret(pub(super) String);

impl FromStr for Secret {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim() {
            "" => Err(Invalid::new("a secret cannot be empty")),
            text => Ok(Self(text.into())),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").finish_non_exhaustive()
    }
}

/// Refuses a request that does not have one of `secrets` at `place`.
pub(super) fn check_token(
    request: &WebhookRequest,
    place: &Selector,
    secrets: &[Secret],
) -> Result<(), Refusal> {
    let missing = || Refusal::Unsigned(format!("token in {place}"));
    let given = request.content().value(place).ok_or_else(missing)?;
    // Digests are compared, so that the time does not give away a token's length either.
    let given = Sha256::digest(given);
    let is_given =
        |Secret(it): &Secret| verify_slices_are_equal(&Sha256::digest(it), &given).is_ok();
    if secrets.iter().any(is_given) { Ok(()) } else { Err(Refusal::Mismatch) }
}
