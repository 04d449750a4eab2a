//! TLS for the connections that Semel makes.

mod client;
#[cfg(any(feature = "postgres", feature = "relay"))]
mod identity;
#[cfg(feature = "postgres")]
mod trust;

#[cfg(feature = "_http")]
pub(crate) use self::client::{Result, client, system_verifier};
#[cfg(any(feature = "postgres", feature = "relay"))]
pub(crate) use self::identity::Identity;
#[cfg(feature = "postgres")]
pub(crate) use self::trust::Trust;
