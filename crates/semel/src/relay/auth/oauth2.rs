//! The settings of OAuth 2's client credentials grant.

use semel_core::{UrlTemplate, one_or_many};
use serde::Deserialize;

use super::credential::Credential;

/// The client credentials with which a destination gets its access tokens.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"a table such as { token_url = "…", client_id = "…", client_secret = "…" }"#
)]
#[non_exhaustive]
pub struct OAuth2 {
    /// Where tokens come from. A provider that uses OAuth 2 has a default.
    pub token_url: Option<UrlTemplate>,
    /// The name under which the provider knows this client.
    pub client_id: String,
    /// The client's secret.
    pub client_secret: Credential,
    /// The scopes to ask for.
    #[serde(default, deserialize_with = "one_or_many")]
    pub scope: Vec<String>,
    /// The API that the token is for, where the issuer asks for that.
    pub audience: Option<String>,
}

impl OAuth2 {
    /// Client credentials with no `token_url` and no scope.
    pub fn new(client_id: impl Into<String>, client_secret: Credential) -> Self {
        let client_id = client_id.into();
        Self { token_url: None, client_id, client_secret, scope: Vec::new(), audience: None }
    }
}
