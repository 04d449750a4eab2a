//! How a record is named: by scope, caller and key, and by an id made from those.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::digest::Digest;
use crate::{Invalid, Key};

/// The part of Semel that a key belongs to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    Gateway,
    /// The jobs of `semel run`.
    Run,
    /// The lists of orders that are alike.
    Mark,
    /// The questions whether some orders are duplicates.
    Suspicion,
    /// Such as `once:NAME`.
    Other(String),
}

impl Scope {
    /// The keys that an app claims under `name` in its own transactions.
    pub fn once(name: &str) -> Result<Self, Invalid> {
        Ok(Self::Other(format!("once:{}", label(name)?)))
    }

    /// The messages that are handed over for a destination.
    pub fn destination(name: &str) -> Result<Self, Invalid> {
        Ok(Self::Other(format!("destination:{}", label(name)?)))
    }

    /// The events that come from a source of webhooks.
    pub fn source(name: &str) -> Result<Self, Invalid> {
        Ok(Self::Other(format!("source:{}", label(name)?)))
    }

    pub fn is_once(&self) -> bool {
        self.as_str().starts_with("once:")
    }

    pub fn is_destination(&self) -> bool {
        self.as_str().starts_with("destination:")
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Gateway => "gateway",
            Self::Run => "run",
            Self::Mark => "mark",
            Self::Suspicion => "suspicion",
            Self::Other(scope) => scope,
        }
    }
}

fn label(name: &str) -> Result<&str, Invalid> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    if !(1..=64).contains(&name.len()) || !name.bytes().all(allowed) {
        return Err(Invalid::new("a name is 1 to 64 letters, digits, _, . or -"));
    }
    Ok(name)
}

impl From<&str> for Scope {
    fn from(text: &str) -> Self {
        let known = [Self::Gateway, Self::Run, Self::Mark, Self::Suspicion]
            .into_iter()
            .find(|scope| scope.as_str() == text);
        known.unwrap_or_else(|| Self::Other(text.into()))
    }
}

/// A verified user id that survives a new login. Each caller has its own keys.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller(String);

impl Caller {
    const MAX_LEN: usize = 255;

    /// Takes 1 to 255 bytes of text without control characters.
    pub fn new(id: impl Into<String>) -> Result<Self, Invalid> {
        let id = id.into();
        if id.is_empty() || id.len() > Self::MAX_LEN || id.contains(char::is_control) {
            let rule = format!("1 to {} bytes of text without control characters", Self::MAX_LEN);
            return Err(Invalid::new(format!("a caller's id must be {rule}")));
        }
        Ok(Self(id))
    }

    /// The id as it was given.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// What names a record. Names are compared byte for byte.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name {
    pub scope: Scope,
    pub caller: Option<Caller>,
    pub key: Key,
}

impl Name {
    /// The name whose parts a store holds as these three texts.
    pub fn from_stored(scope: &str, caller: &str, key: &str) -> Result<Self, Invalid> {
        let caller = (!caller.is_empty()).then(|| Caller::new(caller)).transpose()?;
        let key = Key::new(key).map_err(|fault| Invalid::new(fault.to_string()))?;
        Ok(Self { scope: scope.into(), caller, key })
    }

    /// The name of a webhook's event, if these can be a source and a key.
    pub fn of_event(source: &str, key: &str) -> Option<Self> {
        Self::from_stored(Scope::source(source).ok()?.as_str(), "", key).ok()
    }

    /// The caller as it is stored and hashed: empty for a key that belongs to no user.
    pub fn caller_text(&self) -> &str {
        self.caller.as_ref().map_or("", Caller::as_str)
    }

    /// The source's name, if this names a webhook's event.
    pub fn source(&self) -> Option<&str> {
        self.scope.as_str().strip_prefix("source:")
    }

    /// The key as a receiver gets it. Two sources may give one id to different events.
    pub fn full_key(&self) -> String {
        self.source()
            .map_or_else(|| self.key.to_string(), |source| format!("{source}:{}", self.key))
    }

    pub fn id(&self) -> Id {
        let mut digest = Digest::new("semel id");
        digest.item(self.scope.as_str()).item(self.caller_text()).item(self.key.as_str());
        let (mut id, rest) =
            (*Id::of_key(self.key.as_str()).start(), digest.finish::<{ 16 - KEY_PART }>());
        id.0[KEY_PART..].copy_from_slice(&rest);
        id
    }
}

/// How many of an id's bytes come from its key alone. They let the index of ids find a key whose
/// caller is not known, which spares every new key the write to a second index.
const KEY_PART: usize = 4;

/// A digest of a [`Name`].
///
/// It is written in hexadecimal, which is safe in a URL, on a command line, and in a unique column
/// whose collation ignores case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub [u8; 16]);

impl Id {
    /// Holds the ids of all records with this key, and few others.
    pub fn of_key(key: &str) -> RangeInclusive<Self> {
        let mut digest = Digest::new("semel key");
        digest.item(key);
        let start = digest.finish::<KEY_PART>();
        let padded = |rest| Self(std::array::from_fn(|at| start.get(at).copied().unwrap_or(rest)));
        padded(0)..=padded(u8::MAX)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl FromStr for Id {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        hex::FromHex::from_hex(text.trim())
            .map(Self)
            .map_err(|_| Invalid::new("an id is 32 hexadecimal digits"))
    }
}

crate::deserialize_from_str!(Id);
