//! Reading a `mysql://` URL. No error and no display shows its password.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use semel_core::Invalid;
use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};

const POOL_SIZES: RangeInclusive<usize> = 4..=64;
/// Frameworks add these for their own drivers, and none of them bears on safety.
const IGNORED: [&str; 6] =
    ["charset", "collation", "timezone", "connection_limit", "pool_timeout", "serverVersion"];

/// A MySQL or MariaDB database, and how to log in to it.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    host: String,
    port: u16,
    socket: Option<PathBuf>,
    user: String,
    password: Option<String>,
    database: String,
    tls: Tls,
    ca: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    server_name: Option<String>,
    pub(super) pool_size: usize,
}

/// `VERIFY_CA` is left out. The driver always trusts the system's issuers too, so it would take any public certificate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
enum Tls {
    Disabled,
    Preferred,
    Required,
    VerifyIdentity,
}

impl Url {
    /// Reads relative paths as starting from `folder`.
    pub(in crate::store) fn relative_to(mut self, folder: &Path) -> Self {
        let paths = [&mut self.socket, &mut self.ca, &mut self.certificate, &mut self.key];
        paths.into_iter().flatten().for_each(|path| *path = folder.join(&path));
        self
    }

    /// The driver reads certificate files once for each of these, so a renewed one needs no restart.
    pub(super) fn options(&self) -> MySqlConnectOptions {
        let mut options = MySqlConnectOptions::new()
            .host(&self.host)
            .port(self.port)
            .username(&self.user)
            .database(&self.database)
            .pipes_as_concat(false)
            .no_engine_substitution(false)
            .disable_statement_logging()
            .ssl_mode(match self.tls {
                Tls::Disabled => MySqlSslMode::Disabled,
                Tls::Preferred => MySqlSslMode::Preferred,
                Tls::Required => MySqlSslMode::Required,
                Tls::VerifyIdentity => MySqlSslMode::VerifyIdentity,
            });
        options = self.password.iter().fold(options, |it, password| it.password(password));
        options = self.server_name.iter().fold(options, |it, name| it.tls_sni_servername(name));
        options = self.socket.iter().fold(options, MySqlConnectOptions::socket);
        options = self.ca.iter().fold(options, MySqlConnectOptions::ssl_ca);
        options = self.certificate.iter().fold(options, MySqlConnectOptions::ssl_client_cert);
        self.key.iter().fold(options, MySqlConnectOptions::ssl_client_key)
    }

    fn set(&mut self, name: &str, value: &str, tls: &mut Option<Tls>) -> Result<(), Invalid> {
        match name {
            "ssl-mode" | "sslmode" => {
                *tls = Some(value.parse().map_err(|_| {
                    Invalid::new(
                        "ssl-mode must be DISABLED, PREFERRED, REQUIRED or VERIFY_IDENTITY",
                    )
                })?);
            }
            "ssl-ca" => self.ca = Some(value.into()),
            "ssl-cert" => self.certificate = Some(value.into()),
            "ssl-key" => self.key = Some(value.into()),
            "tls-sni-servername" => self.server_name = Some(value.into()),
            "socket" => self.socket = Some(value.into()),
            "pool_size" => {
                let size = value.parse().ok().filter(|size| POOL_SIZES.contains(size));
                self.pool_size = size.ok_or_else(|| Invalid::new("pool_size must be 4 to 64"))?;
            }
            _ if IGNORED.contains(&name) => {}
            _ => {
                return Err(Invalid::new(format!(
                    "the store's URL has the parameter {name}, which Semel cannot follow; it takes ssl-mode, \
                     ssl-ca, ssl-cert, ssl-key, tls-sni-servername, socket and pool_size"
                )));
            }
        }
        Ok(())
    }
}

impl FromStr for Url {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let malformed = || {
            Invalid::new(
                "the store's URL must be mysql://USER:PASSWORD@HOST/DATABASE, with the password percent-encoded",
            )
        };
        let decoded = |part| {
            percent_decode_str(part).decode_utf8().map(String::from).map_err(|_| malformed())
        };
        let parsed = url::Url::parse(text).map_err(|_| malformed())?;
        let database = parsed.path().trim_start_matches('/');
        // A password with a bare `/`, `?` or `#` would be taken for a host and a database, and be shown.
        let has_late_login = parsed[url::Position::BeforePath..].contains('@');
        if has_late_login || database.is_empty() || parsed.username().is_empty() {
            return Err(malformed());
        }
        let mut url = Self {
            host: parsed.host_str().ok_or_else(malformed)?.into(),
            port: parsed.port().unwrap_or(3306),
            socket: None,
            user: decoded(parsed.username())?,
            password: parsed.password().map(decoded).transpose()?,
            database: decoded(database)?,
            tls: Tls::Preferred,
            ca: None,
            certificate: None,
            key: None,
            server_name: None,
            pool_size: *POOL_SIZES.start(),
        };
        let mut tls = None;
        parsed.query_pairs().try_for_each(|(name, value)| url.set(&name, &value, &mut tls))?;
        url.tls = match (tls, url.ca.is_some() || url.server_name.is_some()) {
            (None | Some(Tls::VerifyIdentity), true) => Tls::VerifyIdentity,
            (Some(_), true) => {
                return Err(Invalid::new(
                    "ssl-ca and tls-sni-servername need ssl-mode=VERIFY_IDENTITY, or they would check nothing",
                ));
            }
            (tls, false) => tls.unwrap_or(Tls::Preferred),
        };
        if url.certificate.is_some() != url.key.is_some() {
            return Err(Invalid::new("a client certificate needs both ssl-cert and ssl-key"));
        }
        Ok(url)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.socket {
            Some(socket) => write!(f, "mysql://[{}]/{}", socket.display(), self.database),
            None => write!(f, "mysql://{}:{}/{}", self.host, self.port, self.database),
        }
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
