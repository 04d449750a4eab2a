//! Named tokens and their roles. There is no default: with none set, nobody gets in.

use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// An app: it hands over messages, and appeals for its customers.
    Send,
    /// A person: they read the ledger, and decide.
    Support,
    /// Both, and erasure.
    Admin,
}

/// Its error quotes nothing, since a token's value may have been put in its place.
impl std::str::FromStr for Role {
    type Err = semel::Invalid;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "send" => Ok(Self::Send),
            "support" => Ok(Self::Support),
            "admin" => Ok(Self::Admin),
            _ => Err(semel::Invalid::new("expected send, support or admin")),
        }
    }
}

semel_core::deserialize_from_str!(Role);

impl Role {
    pub(super) fn holders(self) -> &'static str {
        match self {
            Self::Send => "a token with the role send or admin",
            Self::Support => "a token with the role support or admin",
            Self::Admin => "a token with the role admin",
        }
    }
}

pub(crate) struct Token {
    /// What the history says of whoever decides with it.
    pub(crate) name: String,
    role: Role,
    /// Of its value.
    digest: [u8; 32],
}

impl Token {
    pub(crate) fn new(name: &str, role: Role, value: &str) -> Self {
        Self { name: name.into(), role, digest: Sha256::digest(value).into() }
    }

    pub(crate) fn is(&self, value: &str) -> bool {
        self.digest.ct_eq(&Sha256::digest(value.trim())).into()
    }

    pub(super) fn may(&self, role: Role) -> bool {
        self.role == role || self.role == Role::Admin
    }

    /// Only this token can make it, so it is void once the token has been changed or removed.
    pub(super) fn sign(&self, text: &str) -> String {
        let mut key = hmac::digest::Key::<Hmac<Sha256>>::default();
        key[..self.digest.len()].copy_from_slice(&self.digest);
        hex::encode(Hmac::<Sha256>::new(&key).chain_update(text).finalize().into_bytes())
    }

    pub(super) fn has_signed(&self, text: &str, signature: &str) -> bool {
        self.sign(text).as_bytes().ct_eq(signature.as_bytes()).into()
    }
}

#[derive(Clone)]
pub(crate) struct Tokens(pub(crate) Vec<Arc<Token>>);

impl Tokens {
    pub(super) fn find(&self, holds: impl Fn(&Token) -> bool) -> Option<Arc<Token>> {
        self.0.iter().find(|token| holds(token)).cloned()
    }
}
