//! The keys of senders that sign with a private key of their own.

use aws_lc_rs::digest::{self, SHA256};
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, ED25519, EcdsaKeyPair, Ed25519KeyPair,
    ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, RsaKeyPair,
    VerificationAlgorithm,
};

use crate::text::Invalid;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub(super) enum KeyKind {
    #[strum(serialize = "P-256")]
    P256,
    Ed25519,
    #[strum(serialize = "RSA")]
    Rsa,
}

/// Public keys of one kind, and the private key of a pair that stands in for the sender's in a trial.
pub(crate) struct PublicKeys {
    kind: KeyKind,
    keys: Vec<ParsedPublicKey>,
    private: Option<Box<PrivateKey>>,
}

enum PrivateKey {
    P256(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

impl PublicKeys {
    /// Each key is raw, or a SubjectPublicKeyInfo. Gives `None` if one is not of this kind.
    pub(super) fn new(kind: KeyKind, keys: &[Vec<u8>]) -> Option<Self> {
        let algorithm: &'static dyn VerificationAlgorithm = match kind {
            KeyKind::P256 => &ECDSA_P256_SHA256_ASN1,
            KeyKind::Ed25519 => &ED25519,
            KeyKind::Rsa => &RSA_PKCS1_2048_8192_SHA256,
        };
        let keys = keys.iter().map(|key| ParsedPublicKey::new(algorithm, key).ok());
        Some(Self { kind, keys: keys.collect::<Option<_>>()?, private: None })
    }

    /// Whether any key made any of `signatures` over `pieces`, taken as one text.
    pub(super) fn made_any(&self, signatures: &[Vec<u8>], pieces: &[&[u8]]) -> bool {
        let mut pairs = self.keys.iter().flat_map(|key| signatures.iter().map(move |it| (key, it)));
        // Ed25519 signs the text itself, and the others sign its digest.
        if self.kind == KeyKind::Ed25519 {
            let text = pieces.concat();
            return pairs.any(|(key, signature)| key.verify_sig(&text, signature).is_ok());
        }
        let digest = sha256(pieces);
        pairs.any(|(key, signature)| key.verify_digest_sig(&digest, signature).is_ok())
    }

    pub(super) fn sign(&self, pieces: &[&[u8]]) -> Option<Vec<u8>> {
        Some(match self.private.as_deref()? {
            PrivateKey::P256(key) => key.sign_digest(&sha256(pieces)).ok()?.as_ref().into(),
            PrivateKey::Ed25519(key) => key.try_sign(&pieces.concat()).ok()?.as_ref().into(),
            PrivateKey::Rsa(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign_digest(&RSA_PKCS1_SHA256, &sha256(pieces), &mut signature).ok()?;
                signature
            }
        })
    }

    pub(super) fn lacks_private_key(&self) -> bool {
        self.private.is_none()
    }

    pub(super) fn use_private_key(&mut self, der: &[u8]) -> Result<(), Invalid> {
        let read = match self.kind {
            KeyKind::P256 => {
                EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_ASN1_SIGNING, der)
                    .map(PrivateKey::P256)
            }
            KeyKind::Ed25519 => Ed25519KeyPair::from_pkcs8(der).map(PrivateKey::Ed25519),
            KeyKind::Rsa => RsaKeyPair::from_pkcs8(der)
                .or_else(|_| RsaKeyPair::from_der(der))
                .map(PrivateKey::Rsa),
        };
        let wrong = |_| Invalid::new(format!("it is no {} private key", self.kind));
        self.private = Some(read.map_err(wrong)?.into());
        Ok(())
    }
}

fn sha256(pieces: &[&[u8]]) -> digest::Digest {
    let mut context = digest::Context::new(&SHA256);
    pieces.iter().for_each(|piece| context.update(piece));
    context.finish()
}
