//! A secret that a provider has issued, which is never shown.

use std::fmt;
use std::str::FromStr;

use http::HeaderValue;
use semel_core::Invalid;
use serde_with::DeserializeFromStr;

/// An API key or a client secret, as the provider's dashboard shows it. Make one with [`str::parse`].
/// Neither `Debug` nor an error shows it.
#[derive(Clone, PartialEq, Eq, DeserializeFromStr)]
pub struct Credential(String);

impl Credential {
    pub(in crate::relay) fn expose(&self) -> &str {
        &self.0
    }

    /// The value of a header that holds the secret after `scheme`, which may have been pasted with it.
    pub(in crate::relay) fn to_header(&self, scheme: Option<&str>) -> HeaderValue {
        let is_scheme = |word: &str| scheme.is_some_and(|it| it.eq_ignore_ascii_case(word));
        let pasted = self.0.split_once(' ').filter(|(first, _)| is_scheme(first));
        let secret = pasted.map_or(self.expose(), |(_, rest)| rest.trim_start());
        let text = scheme.map_or_else(|| secret.to_owned(), |it| format!("{it} {secret}"));
        // Parsing has let through only what a header can hold.
        let mut value = HeaderValue::try_from(text).unwrap_or(HeaderValue::from_static(""));
        value.set_sensitive(true);
        value
    }
}

impl FromStr for Credential {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(Invalid::new("a secret cannot be empty")),
            text if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) => Ok(Self(text.into())),
            _ => Err(Invalid::new("a secret is one line of printable ASCII; copy it again")),
        }
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_as_it_is_pasted() {
        for text in ["sk_1", "\u{feff} sk_1\r\n", "Bearer sk_1", "bearer  sk_1"] {
            assert_eq!(
                text.parse::<Credential>().unwrap().to_header(Some("Bearer")),
                "Bearer sk_1"
            );
        }
        for text in [" ", "sk_1\nsk_2", "sk_\u{200b}1"] {
            assert!(text.parse::<Credential>().is_err());
        }
    }
}
