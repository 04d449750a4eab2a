//! An SMTP server's URL.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use http::uri::Authority;
use percent_encoding::percent_decode_str;
use semel_core::Invalid;

const SUBMISSION_PORT: u16 = 587;
const SUBMISSIONS_PORT: u16 = 465;

#[derive(Clone)]
pub(in crate::relay) struct Server {
    pub(super) host: String,
    pub(super) port: u16,
    /// Whether the scheme is `smtps://`, which has TLS from the first byte.
    pub(super) starts_in_tls: bool,
    /// The readings of the URL's login, if it has one. A `%41` in it may be an escape, or may be
    /// three characters of a password that was pasted as it is.
    pub(super) logins: Vec<Login>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Login {
    pub(super) user: String,
    /// This is empty if the URL names only a user, as it does for OAuth 2.
    pub(super) password: String,
}

impl Server {
    pub(in crate::relay) fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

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
    let (login, authority) =
        rest.rsplit_once('@').map_or((None, rest), |(login, it)| (Some(login), it));
    let logins = match login {
        Some(login) => {
            let login = login.trim_end_matches(['\r', '\n']);
            readings(login.split_once(':').unwrap_or((login, "")))
        }
        None => Vec::new(),
    };
    let authority: Authority = authority.trim_end_matches('/').parse().ok()?;
    let port =
        if authority.as_str() == authority.host() { usual_port } else { authority.port_u16()? };
    let host = Some(authority.host().trim_matches(['[', ']'])).filter(|host| !host.is_empty())?;
    Some(Server { host: host.to_ascii_lowercase(), port, starts_in_tls, logins })
}

fn readings((user, password): (&str, &str)) -> Vec<Login> {
    let decoded = |text: &str| {
        let text = percent_decode_str(text).decode_utf8().unwrap_or(text.into());
        text.trim_end_matches(['\r', '\n']).to_owned()
    };
    let login = |password| Login { user: decoded(user), password };
    let mut logins = vec![login(decoded(password)), login(password.to_owned())];
    logins.dedup();
    logins
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}
