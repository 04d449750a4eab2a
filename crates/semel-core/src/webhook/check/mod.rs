//! The ways in which a request proves that it is its provider's.

mod adyen;
mod bare_id;
pub(super) mod certificate;
pub(super) mod choice;
mod headers;
mod paypal;
mod public_keys;
mod public_url;
pub(super) mod scheme;
mod shared_token;
pub(super) mod signature_keys;
mod signed;
mod twilio;
mod unverified;
pub(super) mod verifier;
