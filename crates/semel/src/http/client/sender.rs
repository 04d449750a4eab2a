//! Sending one request over a pooled or a new connection.

use std::path::Path;
use std::sync::Arc;

use http::header::{self, HeaderMap, HeaderValue};
use http::{Request, Response, Uri};
use semel_core::Invalid;

use super::connect::Connector;
use super::error::SendError;
use super::network::Network;
use super::pool::Pool;
use super::send_by::SendBy;
use crate::http::body::Body;
use crate::http::paced::Paced;

/// Sends requests to one origin. Clones share one pool of connections.
#[derive(Clone)]
pub struct Sender(Arc<Shared>);

struct Shared {
    connector: Connector,
    host: HeaderValue,
    pool: Arc<Pool>,
}

impl Sender {
    /// Makes a sender to the scheme, host and port of `url`. It trusts the certificates in
    /// `ca_file` besides the system's.
    pub fn new(url: &Uri, ca_file: Option<&Path>) -> Result<Self, Invalid> {
        Self::over(url, &Network::direct(ca_file))
    }

    pub(crate) fn over(url: &Uri, network: &Network<'_>) -> Result<Self, Invalid> {
        let connector = Connector::new(url, network)?;
        let host = url.authority().and_then(|authority| authority.as_str().parse().ok());
        let host = host.ok_or_else(|| Invalid::new("the URL has no host"))?;
        Ok(Self(Arc::new(Shared { connector, host, pool: Arc::default() })))
    }

    /// Makes a sender to the same origin with a pool of its own, for another thread. A connection
    /// runs on the runtime that made it, so using it from a second thread would wake both threads.
    pub fn with_own_pool(&self) -> Self {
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
        let mut request = request.map(Paced::from);

        // Each iteration either uses up an idle connection or returns, so the loop ends.
        loop {
            let (mut connection, reused) = match pool.take() {
                Some(idle) => (idle, true),
                // The future is boxed, since a TLS handshake is large and would otherwise add to
                // the size of every request's future.
                None => {
                    let connecting = Box::pin(connector.connect(send_by.map(|it| it.0)));
                    (connecting.await.map_err(SendError::NeverWritten)?, false)
                }
            };
            send_by.map_or(Ok(()), SendBy::check)?;
            connection.watch.begin(send_by);
            let mut error = match connection.http.try_send_request(request).await {
                Ok(response) => return Ok(response.map(|body| pool.lend(connection, body))),
                Err(error) => error,
            };
            if let Some(refusal) = connection.watch.refusal() {
                return Err(SendError::NeverWritten(refusal.into()));
            }
            match error.take_message() {
                Some(unwritten) if reused => request = unwritten,
                Some(_) => return Err(SendError::NeverWritten(error.into_error().into())),
                None if connection.watch.has_withheld_all() => return Err(SendBy::missed()),
                None => return Err(SendError::Broken(error.into_error().into())),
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

    /// Sends a request that Semel itself has made. It asks for an uncompressed response, so that
    /// rules can read the body.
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
