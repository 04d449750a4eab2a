//! Making one HTTP/1.1 connection, with TLS where the URL asks for it.

use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use semel_core::Invalid;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, timeout_at};
use tokio_rustls::TlsConnector;
use tower::BoxError;

use super::deadline_stream::{DeadlineStream, Watch};
use super::network::Network;
use super::new_session::NewSession;
use super::proxy::{Proxy, dial};
use crate::http::metered::{MAX_BUFFER, Metered};
use crate::http::paced::Paced;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Connection {
    pub(super) http: SendRequest<Paced>,
    pub(super) watch: Watch,
}

#[derive(Clone)]
pub(super) struct Connector {
    host: String,
    port: u16,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    proxy: Option<Proxy>,
}

impl Connector {
    pub(super) fn new(url: &Uri, network: &Network<'_>) -> Result<Self, Invalid> {
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let secure = url.scheme() == Some(&http::uri::Scheme::HTTPS);
        let tls = secure.then(|| Ok((connector(network)?, ServerName::try_from(host.clone())?)));
        let tls = tls.transpose().map_err(|error: BoxError| Invalid::new(error.to_string()))?;
        let port = url.port_u16().unwrap_or(if secure { 443 } else { 80 });
        Ok(Self { host, port, tls, proxy: network.proxy.cloned() })
    }

    pub(super) async fn connect(&self, by: Option<Instant>) -> Result<Connection, BoxError> {
        let connect = async {
            let watch = Watch::default();
            #[cfg(all(test, feature = "gateway", feature = "smtp"))]
            if self.host == crate::testing::simulation::HOST {
                return handshake(
                    DeadlineStream(crate::testing::simulation::connect()?, watch.clone()),
                    watch,
                )
                .await;
            }
            let stream = dial(&self.host, self.port, self.proxy.as_ref()).await?;
            // The deadline is checked below TLS, because TLS holds bytes back while the socket is
            // full.
            let stream = DeadlineStream(stream, watch.clone());
            match &self.tls {
                Some((tls, name)) => {
                    let stream = tls.connect(name.clone(), stream).await?;
                    handshake(NewSession::new(stream, watch.clone()), watch).await
                }
                None => handshake(stream, watch).await,
            }
        };
        let latest = Instant::now() + CONNECT_TIMEOUT;
        let connected = timeout_at(by.map_or(latest, |by| by.min(latest)), connect).await;
        connected.map_err(|_| "no connection was made in time")?
    }
}

async fn handshake(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    watch: Watch,
) -> Result<Connection, BoxError> {
    let stream = TokioIo::new(Metered::new(stream));
    let (http, connection) =
        http1::Builder::new().max_buf_size(MAX_BUFFER).handshake(stream).await?;
    // The task's result is not needed: a connection's error also reaches the request that it
    // concerns.
    tokio::spawn(connection.with_upgrades());
    Ok(Connection { http, watch })
}

fn connector(network: &Network<'_>) -> Result<TlsConnector, BoxError> {
    let mut config = network.tls()?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
