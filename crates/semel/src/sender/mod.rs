//! Sends HTTP requests to one origin, and knows whether a failed one was ever written.
//!
//! General clients cannot say that, and many retry or follow redirects by themselves. This one
//! does neither: it sends again only a request of which not a byte has left.

mod connect;
mod pool;
mod punctual;

use std::path::Path;
use std::sync::Arc;

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Request, Response, Uri};
use semel_core::{Invalid, Verdict};
use tokio::time::Instant;
use tower::BoxError;

use self::connect::Connector;
use self::pool::Pool;
use crate::Body;

pub(crate) const KEY_HEADER: HeaderName = HeaderName::from_static("idempotency-key");
pub(crate) const ID_HEADER: HeaderName = HeaderName::from_static("semel-id");
/// Tells the app which source an event is from.
pub(crate) const SOURCE_HEADER: HeaderName = HeaderName::from_static("semel-source");

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// The only failure that proves that the effect did not happen.
    #[error("nothing was sent: {0}")]
    NeverWritten(BoxError),
    #[error("the connection broke: {0}")]
    Broken(BoxError),
}

impl SendError {
    pub(crate) fn verdict(&self) -> Verdict {
        match self {
            Self::NeverWritten(_) => Verdict::NotDone,
            Self::Broken(_) => Verdict::Unknown,
        }
    }
}

/// As a request's extension: the moment after which it must not be written.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SendBy(pub(crate) Instant);

impl SendBy {
    pub(crate) fn check(self) -> Result<(), SendError> {
        if Instant::now() < self.0 { Ok(()) } else { Err(Self::missed()) }
    }

    fn missed() -> SendError {
        SendError::NeverWritten("the attempt's time ran out first".into())
    }
}

/// Clones share one pool of connections.
#[derive(Clone)]
pub struct Sender(Arc<Shared>);

struct Shared {
    connector: Connector,
    host: HeaderValue,
    pool: Arc<Pool>,
}

impl Sender {
    /// A sender to the scheme, host and port of `url`. It trusts the certificates in `ca_file`
    /// besides the system's.
    pub fn new(url: &Uri, ca_file: Option<&Path>) -> Result<Self, Invalid> {
        let connector = Connector::new(url, ca_file)?;
        let host = url.authority().and_then(|authority| authority.as_str().parse().ok());
        let host = host.ok_or_else(|| Invalid::new("the URL has no host"))?;
        Ok(Self(Arc::new(Shared { connector, host, pool: Arc::default() })))
    }

    /// A sender to the same origin with a pool of its own. A connection runs on the runtime that made it,
    /// so one that another thread borrows wakes both.
    pub fn apart(&self) -> Self {
        let Shared { connector, host, .. } = &*self.0;
        Self(Arc::new(Shared {
            connector: connector.clone(),
            host: host.clone(),
            pool: Arc::default(),
        }))
    }

    /// Sends the path and query of `request`, with its own `Host` header if it has one.
    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<Body>, SendError> {
        let Shared { connector, host, pool } = &*self.0;
        request.headers_mut().entry(header::HOST).or_insert_with(|| host.clone());
        *request.version_mut() = http::Version::HTTP_11;
        if request.uri().authority().is_some() {
            *request.uri_mut() =
                request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
        }
        let send_by = request.extensions().get::<SendBy>().copied();

        // Each turn uses up one idle connection, or is the last.
        loop {
            let (mut connection, reused) = match pool.take() {
                Some(idle) => (idle, true),
                // Boxed: a TLS handshake is large, and would otherwise be part of every request.
                None => {
                    let connecting = Box::pin(connector.connect(send_by.map(|it| it.0)));
                    (connecting.await.map_err(SendError::NeverWritten)?, false)
                }
            };
            send_by.map_or(Ok(()), SendBy::check)?;
            connection.watch.begin(send_by);
            match connection.http.try_send_request(request).await {
                Ok(response) => return Ok(response.map(|body| pool.lend(connection, body))),
                Err(mut error) => match error.take_message() {
                    Some(unwritten) if reused => request = unwritten,
                    Some(_) => return Err(SendError::NeverWritten(error.into_error().into())),
                    None if connection.watch.has_withheld_all() => return Err(SendBy::missed()),
                    None => return Err(SendError::Broken(error.into_error().into())),
                },
            }
        }
    }

    pub(crate) async fn get(
        &self,
        url: Uri,
        headers: HeaderMap,
    ) -> Result<Response<Body>, SendError> {
        let mut request = Request::new(Body::default());
        (*request.uri_mut(), *request.headers_mut()) = (url, headers);
        self.send_own(request).await
    }

    /// Sends a request of Semel's own, whose answer rules must be able to read.
    pub(crate) async fn send_own(
        &self,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, SendError> {
        let agent = HeaderValue::from_static(concat!("semel/", env!("CARGO_PKG_VERSION")));
        request.headers_mut().entry(header::USER_AGENT).or_insert(agent);
        request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        self.send(request).await
    }
}

/// Removes the headers that speak of one connection, as RFC 9110 lists them.
pub fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let is_hop_by_hop = |name: &&HeaderName| {
        matches!(
            name.as_str(),
            "connection"
                | "keep-alive"
                | "proxy-authenticate"
                | "proxy-authorization"
                | "proxy-connection"
                | "te"
                | "transfer-encoding"
                | "upgrade"
        )
    };
    let mut names: Vec<HeaderName> = headers.keys().filter(is_hop_by_hop).cloned().collect();
    if names.is_empty() {
        return;
    }
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    names.extend(
        listed.flat_map(|list| list.split(',')).filter_map(|name| name.trim().parse().ok()),
    );
    // Whoever it was meant for, a request that loses its key can run twice.
    names.retain(|name| name != KEY_HEADER);
    // A length beside a transfer coding did not frame this message, and must not frame the next.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        names.push(header::CONTENT_LENGTH);
    }
    for name in names {
        headers.remove(name);
    }
}
