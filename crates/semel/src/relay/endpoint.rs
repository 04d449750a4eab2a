//! A destination's URL, whose scheme chooses its transport.

use std::str::FromStr;

use semel_core::{Invalid, UrlTemplate};
use serde_with::DeserializeFromStr;

#[cfg(feature = "smtp")]
use super::transport::smtp::server::Server;

/// An HTTP or HTTPS URL, or with the feature `smtp`, one such as `smtps://user:password@host`. Make
/// one with [`str::parse`]. Neither `Debug` nor an error shows it.
///
/// An HTTP URL may use `{id}`, `{key}` and fields that are recorded from the payload.
#[derive(Debug, Clone, DeserializeFromStr)]
pub struct Endpoint(pub(super) Target);

/// The parsed URL, with one variant for each transport.
#[derive(Debug, Clone)]
pub(super) enum Target {
    Http(UrlTemplate),
    #[cfg(feature = "smtp")]
    Smtp(Server),
}

impl Endpoint {
    /// Gives the host, the port and the path, without a login or a query. The path may be a secret.
    #[doc(hidden)]
    pub fn receiver(&self) -> Option<String> {
        match &self.0 {
            Target::Http(url) => Some(url.origin()? + url.fill(|_| Some("-")).ok()?.path()),
            #[cfg(feature = "smtp")]
            Target::Smtp(server) => Some(server.address()),
        }
    }
}

impl FromStr for Endpoint {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_mail = text.trim().get(..4).is_some_and(|start| start.eq_ignore_ascii_case("smtp"));
        let target = match is_mail {
            #[cfg(feature = "smtp")]
            true => Target::Smtp(text.parse()?),
            #[cfg(not(feature = "smtp"))]
            true => return Err(Invalid::new("mail needs the feature `smtp`")),
            false => Target::Http(text.parse()?),
        };
        Ok(Self(target))
    }
}
