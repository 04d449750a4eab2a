//! Secrets as keys, and signatures as text.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde::Deserialize;

use super::public_keys::{KeyKind, PublicKeys};
use crate::settings::{Checked, InvalidSettings};
use crate::text::Invalid;
use crate::webhook::secret::Secret;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Algorithm {
    HmacSha1,
    #[default]
    HmacSha256,
    HmacSha512,
    /// The signature is in DER, and the secret is the public key.
    EcdsaP256Sha256,
    /// The secret is the public key.
    Ed25519,
    /// The padding is that of PKCS #1 v1.5, and the secret is the public key.
    RsaSha256,
}

impl Algorithm {
    /// The kind of the sender's key pair, or `None` if both sides share one secret.
    pub(super) fn key_kind(self) -> Option<KeyKind> {
        match self {
            Self::HmacSha1 | Self::HmacSha256 | Self::HmacSha512 => None,
            Self::EcdsaP256Sha256 => Some(KeyKind::P256),
            Self::Ed25519 => Some(KeyKind::Ed25519),
            Self::RsaSha256 => Some(KeyKind::Rsa),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Encoding {
    Hex,
    Base64,
    Base64url,
}

impl Encoding {
    pub(crate) fn encode(self, bytes: &[u8]) -> String {
        match self {
            Self::Hex => hex::encode(bytes),
            Self::Base64 => STANDARD.encode(bytes),
            Self::Base64url => URL_SAFE_NO_PAD.encode(bytes),
        }
    }

    pub(super) fn decode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Hex => hex::decode(text).ok(),
            Self::Base64 => STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok(),
            Self::Base64url => URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok(),
        }
    }

    fn decode_lines(self, text: &str) -> Option<Vec<u8>> {
        self.decode(&text.split_whitespace().collect::<String>())
    }
}

/// The keys that check and make signatures, one for each secret and in the secrets' order.
pub(crate) enum SignatureKeys {
    Shared(Vec<hmac::Key>),
    Public(PublicKeys),
}

impl SignatureKeys {
    /// With no `encoding`, a shared key is the secret's text, and a public key is in base64.
    pub(super) fn new(
        algorithm: Algorithm,
        secrets: &[Secret],
        prefix: &str,
        encoding: Option<Encoding>,
    ) -> Checked<Self> {
        let wrong = |expected| InvalidSettings::new("secret", expected);
        if let Some(kind) = algorithm.key_kind() {
            let der = |Secret(text): &Secret| {
                let text = text.strip_prefix(prefix).unwrap_or(text);
                from_pem(text).or_else(|| encoding.unwrap_or(Encoding::Base64).decode_lines(text))
            };
            let keys = secrets.iter().map(der).collect::<Option<Vec<_>>>();
            let form = if encoding == Some(Encoding::Hex) { "hexadecimal" } else { "base64" };
            let expected = format!("expected the provider's {kind} public key, in {form} or PEM");
            let keys = keys.and_then(|keys| PublicKeys::new(kind, &keys));
            return keys.map(Self::Public).ok_or_else(|| InvalidSettings::new("secret", expected));
        }
        let bytes = |Secret(text): &Secret| {
            let text = text.strip_prefix(prefix).unwrap_or(text);
            encoding.map_or(Some(text.into()), |it| it.decode(text)).filter(|it| !it.is_empty())
        };
        let expected = match encoding {
            Some(Encoding::Hex) => "expected the provider's key, in hexadecimal",
            Some(_) => "expected the provider's signing secret, in base64",
            None => "has nothing after its prefix",
        };
        let keys = secrets.iter().map(bytes).collect::<Option<Vec<_>>>();
        Ok(Self::hmac(algorithm, keys.ok_or_else(|| wrong(expected))?))
    }

    pub(crate) fn hmac(algorithm: Algorithm, keys: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let algorithm = match algorithm {
            Algorithm::HmacSha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            Algorithm::HmacSha512 => hmac::HMAC_SHA512,
            _ => hmac::HMAC_SHA256,
        };
        Self::Shared(keys.into_iter().map(|key| hmac::Key::new(algorithm, &key)).collect())
    }

    /// Whether any key made any of `signatures` over `pieces`, taken as one text.
    pub(super) fn made_any(&self, signatures: &[Vec<u8>], pieces: &[&[u8]]) -> bool {
        match self {
            Self::Shared(_) => self.sign(pieces).iter().any(|right| {
                signatures.iter().any(|given| verify_slices_are_equal(right, given).is_ok())
            }),
            Self::Public(keys) => keys.made_any(signatures, pieces),
        }
    }

    /// Makes one signature with each key that can make one.
    pub(crate) fn sign(&self, pieces: &[&[u8]]) -> Vec<Vec<u8>> {
        match self {
            Self::Shared(keys) => {
                let tag = |key| {
                    let mut context = hmac::Context::with_key(key);
                    pieces.iter().for_each(|piece| context.update(piece));
                    context.sign().as_ref().to_vec()
                };
                keys.iter().map(tag).collect()
            }
            Self::Public(keys) => keys.sign(pieces).into_iter().collect(),
        }
    }

    pub(super) fn lacks_private_key(&self) -> bool {
        matches!(self, Self::Public(keys) if keys.lacks_private_key())
    }

    pub(super) fn use_private_key(&mut self, der: &[u8]) -> Result<(), Invalid> {
        match self {
            Self::Public(keys) => keys.use_private_key(der),
            Self::Shared(_) => {
                Err(Invalid::new("this source signs with its secret, and takes no private key"))
            }
        }
    }
}

/// Gives the bytes of the first block of a PEM text, which is the third of the parts between dashes.
pub(super) fn from_pem(text: &str) -> Option<Vec<u8>> {
    Encoding::Base64.decode_lines(text.split("-----").nth(2)?)
}
