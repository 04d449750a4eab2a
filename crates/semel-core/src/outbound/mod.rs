//! What an outgoing call is made from: its provider's terms, its URL, headers and body, its signature,
//! and its schedule of retries.

pub(crate) mod payload;
#[cfg(feature = "webhooks")]
pub(crate) mod preset;
pub(crate) mod retry;
pub(crate) mod signature;
pub(crate) mod template;
