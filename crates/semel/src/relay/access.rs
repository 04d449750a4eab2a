//! How a destination's requests get to their server, and with which credentials.

use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use semel_core::InvalidSettings;
use tokio::time::Instant;

use super::auth::{AccessToken, Refusal, TokenError, TokenSource};
use super::settings::Destination;
use crate::http::client::Network;
use crate::policy::settings::{Checked, require};
use crate::tls::Identity;

/// What proves to a destination who is calling, besides its own `headers`.
pub(super) enum Access {
    Open,
    ApiKey(HeaderName, HeaderValue),
    OAuth2(TokenSource),
}

impl Access {
    pub(super) fn new(settings: &Destination) -> Checked<Self> {
        let Destination { preset, api_key, oauth2, headers, .. } = settings;
        let signs = "is the provider's API key here, and so is one string";
        require(preset.is_none() || settings.secret.is_empty(), "secret", signs)?;
        let access = match (api_key, oauth2) {
            (None, None) => return Ok(Self::Open),
            (Some(_), Some(_)) => {
                return Err(InvalidSettings::new("secret", "set either this or oauth2"));
            }
            (Some(key), None) => {
                let Some(place) = preset.as_ref().and_then(|it| it.api_key.as_ref()) else {
                    let why = match preset {
                        Some(_) => "this provider takes oauth2 = { client_id, client_secret }",
                        None => {
                            "a secret that signs is at least 24 bytes in base64, such as `openssl rand \
                             -base64 32` prints; an API key needs `provider`, or goes in `headers`"
                        }
                    };
                    return Err(InvalidSettings::new("secret", why));
                };
                let value = key.to_header(place.scheme.as_deref());
                Self::ApiKey(place.header.clone(), value)
            }
            (None, Some(oauth2)) => {
                let path = preset.as_ref().and_then(|it| it.token_path.as_ref());
                let origin = settings.http_url().and_then(|url| url.origin());
                let url = origin.zip(path).and_then(|(origin, path)| (origin + path).parse().ok());
                let tokens = TokenSource::new(oauth2, url, &settings.network()?);
                Self::OAuth2(tokens.map_err(|error| error.inside("oauth2"))?)
            }
        };
        match access.header_name().filter(|name| headers.contains_key(name)) {
            Some(name) => Err(InvalidSettings::new(
                "headers",
                format!("`secret` or `oauth2` sets {name} already"),
            )),
            None => Ok(access),
        }
    }

    pub(super) fn header_name(&self) -> Option<HeaderName> {
        match self {
            Self::Open => None,
            Self::ApiKey(name, _) => Some(name.clone()),
            Self::OAuth2(_) => Some(AUTHORIZATION),
        }
    }

    /// Gives the token for one request, if the destination uses tokens.
    pub(super) async fn token(
        &self,
        deadline: Instant,
    ) -> Result<Option<Arc<AccessToken>>, TokenError> {
        let Self::OAuth2(tokens) = self else { return Ok(None) };
        tokens.token(deadline).await.map(Some)
    }

    /// The header that holds the API key or the token.
    pub(super) fn headers(&self, token: Option<&AccessToken>) -> HeaderMap {
        let header = match self {
            Self::ApiKey(name, value) => Some((name.clone(), value.clone())),
            _ => token.map(|token| (AUTHORIZATION, token.to_header())),
        };
        header.into_iter().collect()
    }

    /// Notes how a receiver has taken a token, and says what it means if it was refused.
    pub(super) fn note(&self, token: Option<&AccessToken>, is_refused: bool) -> Option<Refusal> {
        let (Self::OAuth2(tokens), Some(token)) = (self, token) else { return None };
        if !is_refused {
            tokens.note_accepted();
        }
        is_refused.then(|| tokens.note_refused(token))
    }

    /// Works as [`note`](Self::note) does, for an HTTP response.
    pub(super) fn note_status(
        &self,
        token: Option<&AccessToken>,
        status: StatusCode,
    ) -> Option<Refusal> {
        self.note(token, status == StatusCode::UNAUTHORIZED)
    }
}

impl Destination {
    /// The way of each of the destination's connections, be it for a message, a lookup or a token.
    pub(super) fn network(&self) -> Checked<Network<'_>> {
        let Self { ca_file, client_cert, client_key, proxy, .. } = self;
        require(client_key.is_none() || client_cert.is_some(), "client_key", "needs client_cert")?;
        let load = |certificate: &std::path::PathBuf| {
            let key = client_key.as_ref().unwrap_or(certificate).clone();
            Identity { certificate: certificate.clone(), key }.load()
        };
        let certificate = client_cert.as_ref().map(load).transpose();
        Ok(Network {
            ca_file: ca_file.as_deref(),
            client_certificate: certificate
                .map_err(|it| InvalidSettings::new("client_cert", it))?,
            proxy: proxy.as_ref(),
        })
    }
}
