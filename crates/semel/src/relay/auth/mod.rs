//! The credentials with which a destination is called: a provider's API key, or OAuth 2 tokens.
//!
//! A token lives only in memory. Nothing here is stored or logged.

mod credential;
mod oauth2;
mod token_endpoint;
mod tokens;

pub use self::credential::Credential;
pub use self::oauth2::OAuth2;
pub(super) use self::token_endpoint::TokenError;
pub(super) use self::tokens::{AccessToken, Refusal, TokenSource};
