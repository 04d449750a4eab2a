//! The start of an SMTP session: the greeting, `EHLO`, TLS and the login.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::ServerName;
use semel_core::InvalidSettings;
use tokio::time::Instant;

use super::connection::{Connection, Tls};
use super::reply::Reply;
use super::server::{Login, Server};
use crate::http::client::proxy::Proxy;
use crate::policy::settings::{Checked, require};
use crate::relay::auth::AccessToken;
use crate::relay::settings::Destination;

/// A command that is longer than this, less its line break, may not be read whole.
const MAX_COMMAND: usize = 510;

pub(super) struct Connector {
    server: Server,
    proxy: Option<Proxy>,
    /// The mailbox to log in to with an access token.
    token_user: String,
    /// The means to start TLS, or `None` if TLS is never used.
    tls: Option<Tls>,
    requires_starttls: bool,
    /// The index of the login that last worked. It is tried first, since servers count failed logins.
    good_login: AtomicUsize,
}

/// A connection on which a mail may begin.
pub(super) struct Session {
    pub(super) connection: Connection,
    /// The reply to `EHLO`.
    pub(super) extensions: Reply,
}

/// Why there is no session. None of these is about the mail itself.
#[derive(Debug, thiserror::Error)]
pub(super) enum SessionError {
    /// The server refuses this client for good.
    #[error("{0}")]
    Refused(String),
    /// The server refuses the access token.
    #[error("{0}")]
    TokenRefused(String),
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Connector {
    /// `from` is the address of the destination's own sender.
    pub(super) fn new(
        server: &Server,
        settings: &Destination,
        from: Option<&str>,
    ) -> Checked<Self> {
        let in_tls = "is for smtp://; smtps:// has TLS from the start";
        require(!server.starts_in_tls || settings.starttls.is_none(), "starttls", in_tls)?;
        let (login, uses_tokens) = (server.logins.first(), settings.oauth2.is_some());
        let has_password = login.is_some_and(|it| !it.password.is_empty());
        require(!(uses_tokens && has_password), "url", "has a password, and oauth2 needs none")?;
        let unusable = "has a user and no password; write smtp://user:password@host, or add oauth2";
        require(uses_tokens || login.is_none() || has_password, "url", unusable)?;
        let token_user = login.map(|it| it.user.as_str()).or(from).unwrap_or_default();
        let is_named = !token_user.is_empty() && !token_user.contains(char::is_control);
        let unnamed = "needs the mailbox to log in to: set `from`, or write smtp://user@host";
        require(!uses_tokens || is_named, "oauth2", unnamed)?;
        let network = settings.network()?;
        // The loopback of a proxy is across the network.
        let is_local = server.is_loopback() && network.proxy.is_none();
        let prepare_tls = || -> Checked<Tls> {
            let config = network.tls().map_err(|why| InvalidSettings::new("ca_file", why))?;
            let name = ServerName::try_from(server.host.clone());
            Ok((Arc::new(config).into(), name.map_err(|why| InvalidSettings::new("url", why))?))
        };
        Ok(Self {
            server: server.clone(),
            proxy: settings.proxy.clone(),
            token_user: token_user.into(),
            tls: (settings.starttls != Some(false)).then(prepare_tls).transpose()?,
            requires_starttls: settings.starttls.unwrap_or(!is_local),
            good_login: AtomicUsize::new(0),
        })
    }

    /// Opens a session. `name` is the domain by which this client introduces itself.
    pub(super) async fn connect(
        &self,
        name: &str,
        token: Option<&AccessToken>,
        deadline: Instant,
    ) -> Result<Session, SessionError> {
        let Server { host, port, starts_in_tls, .. } = &self.server;
        let mut connection = Connection::open(host, *port, self.proxy.as_ref(), deadline).await?;
        if let Some(tls) = self.tls.as_ref().filter(|_| *starts_in_tls) {
            connection = connection.encrypt(tls).await?;
        }
        require_success("the connection", connection.greeting().await?)?;
        let mut extensions = hello(&mut connection, name).await?;

        if let Some(tls) = self.tls.as_ref().filter(|_| !starts_in_tls) {
            if extensions.offers("STARTTLS") {
                let reply = connection.command("STARTTLS", "STARTTLS").await?;
                if !reply.code.is_success() {
                    let why = format!("the server answered STARTTLS with {reply}");
                    return Err(SessionError::Unavailable(why));
                }
                connection = connection.encrypt(tls).await?;
                extensions = hello(&mut connection, name).await?;
            } else if self.requires_starttls {
                return Err(SessionError::Unavailable("the server does not offer STARTTLS".into()));
            }
        }
        let mut session = Session { connection, extensions };
        match token {
            Some(token) => present_token(&mut session, &self.token_user, token).await?,
            None => self.log_in(&mut session).await?,
        }
        Ok(session)
    }

    async fn log_in(&self, session: &mut Session) -> Result<(), SessionError> {
        let (logins, first) = (&self.server.logins, self.good_login.load(Relaxed));
        let Some(login) = logins.get(first) else { return Ok(()) };
        let result = authenticate(session, login).await;
        let other = (first + 1) % logins.len();
        if other == first || !matches!(result, Err(SessionError::Refused(_))) {
            return result;
        }
        authenticate(session, &logins[other]).await.or(result)?;
        self.good_login.store(other, Relaxed);
        Ok(())
    }
}

async fn hello(connection: &mut Connection, name: &str) -> Result<Reply, SessionError> {
    let reply = connection.command("EHLO", &format!("EHLO {name}")).await?;
    // These codes say that the server does not know the command.
    if !matches!(reply.code.as_u16(), 500 | 502) {
        return require_success(&format!("EHLO {name}"), reply);
    }
    require_success(
        &format!("HELO {name}"),
        connection.command("HELO", &format!("HELO {name}")).await?,
    )
}

async fn authenticate(
    Session { connection, extensions }: &mut Session,
    Login { user, password }: &Login,
) -> Result<(), SessionError> {
    let offers = |name| offers_mechanism(extensions, name);
    let (first, responses) = if offers("PLAIN") {
        let both = STANDARD.encode(format!("\0{user}\0{password}"));
        (format!("AUTH PLAIN {both}"), vec![both])
    } else if offers("LOGIN") {
        ("AUTH LOGIN".to_owned(), vec![STANDARD.encode(user), STANDARD.encode(password)])
    } else {
        let why = "the URL has a login, and the server offers neither AUTH PLAIN nor AUTH LOGIN";
        let advice = if offers("XOAUTH2") { "; it offers XOAUTH2, so set oauth2" } else { "" };
        return Err(no_mechanism(extensions, format!("{why}{advice}")));
    };
    exchange(connection, &first, responses).await
}

/// Logs in by XOAUTH2. A server that refuses the token first sends its reason as a challenge, which
/// takes an empty response.
async fn present_token(
    Session { connection, extensions }: &mut Session,
    user: &str,
    token: &AccessToken,
) -> Result<(), SessionError> {
    if !offers_mechanism(extensions, "XOAUTH2") {
        let why = "the destination has oauth2, and the server does not offer AUTH XOAUTH2";
        return Err(no_mechanism(extensions, why.into()));
    }
    let login = STANDARD.encode(format!("user={user}\x01auth=Bearer {}\x01\x01", token.expose()));
    let (first, responses) = match format!("AUTH XOAUTH2 {login}") {
        whole if whole.len() <= MAX_COMMAND => (whole, vec![String::new()]),
        _ => ("AUTH XOAUTH2".into(), vec![login, String::new()]),
    };
    exchange(connection, &first, responses).await.map_err(|error| match error {
        SessionError::Refused(why) => SessionError::TokenRefused(why),
        other => other,
    })
}

fn offers_mechanism(extensions: &Reply, name: &str) -> bool {
    extensions.parameters("AUTH").any(|it| it.eq_ignore_ascii_case(name))
}

/// A server that offers other ways to log in needs other settings. One that offers none may be in
/// trouble for a while.
fn no_mechanism(extensions: &Reply, why: String) -> SessionError {
    match extensions.parameters("AUTH").next() {
        Some(_) => SessionError::Refused(why),
        None => SessionError::Unavailable(why),
    }
}

/// Sends the command `first`, and then one of `responses` for each challenge.
async fn exchange(
    connection: &mut Connection,
    first: &str,
    responses: Vec<String>,
) -> Result<(), SessionError> {
    let mut reply = connection.command("AUTH", first).await?;
    for response in responses {
        if reply.code == 334 {
            reply = connection.command("AUTH", &response).await?;
        }
    }
    // The server's words are left out, since they could quote the login.
    require_success("the login", Reply { lines: Vec::new(), ..reply }).map(drop)
}

/// Passes on a reply that lets the session go on.
fn require_success(about: &str, reply: Reply) -> Result<Reply, SessionError> {
    let why = format!("the server answered {about} with {reply}");
    match reply.code.as_u16() {
        200..=299 => Ok(reply),
        500..=599 => Err(SessionError::Refused(why)),
        _ => Err(SessionError::Unavailable(why)),
    }
}
