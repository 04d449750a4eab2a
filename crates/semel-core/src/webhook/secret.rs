//! A source's secret, which is never shown.

use std::fmt;
use std::str::FromStr;

use serde_with::DeserializeFromStr;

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
