//! An SMTP server's URL.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use http::uri::Authority;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::{SUBMISSION_PORT, SUBMISSIONS_PORT};
use percent_encoding::percent_decode_str;

use crate::Invalid;

#[derive(Clone)]
pub(in crate::relay) struct Server {
    pub(super) host: String,
    pub(super) port: u16,
    /// `smtps://`: TLS from the first byte.
    pub(super) starts_in_tls: bool,
    pub(super) login: Option<Credentials>,
}

impl Server {
    pub(super) fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl FromStr for Server {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        parse(text.trim()).ok_or_else(|| {
            Invalid::new(
                "expected smtp://user:password@host:587 or smtps://user:password@host:465, with no \
                 path or query; the login and the port may be left out",
            )
        })
    }
}

/// The login is all that comes before the last `@`, since passwords are pasted in as they are.
fn parse(text: &str) -> Option<Server> {
    let (scheme, rest) = text.split_once("://")?;
    let (starts_in_tls, usual_port) = match scheme.to_ascii_lowercase().as_str() {
        "smtp" => (false, SUBMISSION_PORT),
        "smtps" => (true, SUBMISSIONS_PORT),
        _ => return None,
    };
    let (login, place) =
        rest.rsplit_once('@').map_or((None, rest), |(login, it)| (Some(login), it));
    let decoded =
        |text| percent_decode_str(text).decode_utf8_lossy().trim_end_matches(['\r', '\n']).into();
    let login = match login.map(|login| login.split_once(':')) {
        Some(parts) => {
            Some(parts.map(|(user, password)| Credentials::new(decoded(user), decoded(password)))?)
        }
        None => None,
    };
    let place: Authority = place.trim_end_matches('/').parse().ok()?;
    let port = if place.as_str() == place.host() { usual_port } else { place.port_u16()? };
    let host = Some(place.host().trim_matches(['[', ']'])).filter(|host| !host.is_empty())?;
    Some(Server { host: host.to_ascii_lowercase(), port, starts_in_tls, login })
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}
