//! `semel serve`: starting the parts, and stopping them without leaving an attempt unknown.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use semel::Ledger;
use semel::gateway::Guard;
use semel::internal::Missing;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::config::{Address, Config, ServeFlags};
use crate::listener::Listener;
use crate::proxy::Proxy;
use crate::signals::Signals;
use crate::{admin, telemetry};

/// Connections that the kernel holds until they are accepted. The usual 128 drops a burst.
const BACKLOG: u32 = 4096;
/// How long the store may take to close, after the drain.
const CLOSE_TIME: Duration = Duration::from_secs(3);

pub(crate) async fn run(flags: &ServeFlags) -> Result<()> {
    let config = Config::load(flags)?;
    telemetry::start_logs(config.log_level, config.log_format);
    let mut signals = Signals::listen()?;
    // Each client may hold a connection to the app as well as its own.
    let files = 2 * u64::from(config.max_connections) + 1024;
    if rlimit::increase_nofile_limit(files).is_ok_and(|allowed| allowed < files) {
        tracing::warn!(needed = files, "the limit on open files is too low for max_connections");
    }

    let server = Server::start(&config).await?;
    let Config { upstream, store, drain, .. } = &config;
    let (listen, admin, store) = (server.listen, server.admin, &store.location);
    tracing::info!(%listen, %admin, %upstream, %store, version = env!("CARGO_PKG_VERSION"), "serving");

    signals.next().await;
    tracing::info!(limit = ?drain, "draining");
    tokio::select! {
        () = server.stop(*drain) => tracing::info!("stopped"),
        _ = signals.next() => tracing::warn!("stopped at once; attempts under way will read as unknown"),
    }
    Ok(())
}

pub(crate) struct Server {
    pub(crate) listen: SocketAddr,
    admin: SocketAddr,
    ledger: Ledger,
    guard: Guard,
    stop: CancellationToken,
    connections: JoinHandle<()>,
}

impl Server {
    pub(crate) async fn start(config: &Config) -> Result<Self> {
        let (socket, admin_socket) = (bind("listen", config.listen)?, bind("admin", config.admin)?);
        let (listen, admin) = (socket.local_addr()?, admin_socket.local_addr()?);
        let metrics = telemetry::start_metrics()?;
        let ledger = config.store.location.open(Missing::Create, config.store.retention).await?;
        let guard = Guard::new(ledger.clone(), &config.gateway)?;

        let stop = CancellationToken::new();
        let router = admin::router(ledger.clone(), metrics, stop.clone());
        tokio::spawn(axum::serve(admin_socket, router).into_future());
        let listener = Listener {
            socket,
            proxy: Proxy::new(config, &guard),
            max_connections: config.max_connections,
            idle_timeout: config.idle_timeout,
        };
        let connections = tokio::spawn(listener.run(stop.clone()));
        Ok(Self { listen, admin, ledger, guard, stop, connections })
    }

    /// Takes no new connection, and gives those under way until `drain` to finish.
    pub(crate) async fn stop(self, drain: Duration) {
        self.stop.cancel();
        // Connections first, so that a request which has just been read is not turned away.
        let finished = self.connections.then(|_| self.guard.drain());
        if timeout(drain, finished).await.is_err() {
            tracing::warn!("the drain ran out of time; attempts under way will read as unknown");
        }
        _ = timeout(CLOSE_TIME, self.ledger.close()).await;
    }
}

fn bind(flag: &str, Address(address): Address) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen()
        .with_context(|| format!("cannot listen on {address} (--{flag} chooses another address)"))
}
