//! `semel serve`: starting the parts, and stopping them without leaving an attempt unknown.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::{OptionFuture, join};
use semel::Ledger;
use semel::gateway::Guard;
use semel::internal::{Inbox, Missing};
use semel::relay::Relay;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::field::display;

use crate::config::{Address, Config, ServeFlags};
use crate::listener::{Listener, Worker};
use crate::proxy::Proxy;
use crate::signals::Signals;
use crate::workers::Workers;
use crate::{admin, telemetry};

/// Connections that the kernel holds until they are accepted. The usual 128 drops a burst.
const BACKLOG: u32 = 4096;
/// How long the admin port and then the store may take to close, after the drain.
const API_CLOSE_TIME: Duration = Duration::from_secs(1);
const CLOSE_TIME: Duration = Duration::from_secs(3);

pub(crate) async fn run(flags: &ServeFlags) -> Result<()> {
    let config = Config::load(flags)?;
    telemetry::start_logs(config.log_level, config.log_format);
    let mut signals = Signals::listen()?;
    // Each client may hold a connection to the app as well as its own.
    let files = 2 * u64::from(config.max_connections) + u64::from(admin::MAX_CONNECTIONS) + 1024;
    if rlimit::increase_nofile_limit(files).is_ok_and(|allowed| allowed < files) {
        tracing::warn!(needed = files, "the limit on open files is too low for max_connections");
    }

    let server = Server::start(&config).await?;
    let Config { gateway, store, drain, relay, .. } = &config;
    let (listen, upstream) =
        (server.listen.map(display), gateway.as_ref().map(|it| display(&it.upstream)));
    let (admin, store, destinations) = (server.admin, &store.location, relay.destinations.len());
    tracing::info!(listen, %admin, upstream, destinations, %store, version = env!("CARGO_PKG_VERSION"), "serving");

    signals.next().await;
    tracing::info!(limit = ?drain, "draining");
    tokio::select! {
        () = server.stop(*drain) => tracing::info!("stopped"),
        _ = signals.next() => tracing::warn!("stopped at once; attempts under way will read as unknown"),
    }
    Ok(())
}

pub(crate) struct Server {
    /// `None` without a gateway or a source.
    pub(crate) listen: Option<SocketAddr>,
    admin: SocketAddr,
    ledger: Ledger,
    guard: Option<Guard>,
    connections: Option<JoinHandle<()>>,
    relay: Relay,
    api: JoinHandle<()>,
    stop: CancellationToken,
    drained: CancellationToken,
    /// Attempts run on them, so they last until the drain is over.
    _workers: Option<Workers>,
}

impl Server {
    pub(crate) async fn start(config: &Config) -> Result<Self> {
        let Config { gateway, relay, max_connections, idle_timeout, .. } = config;
        let has_sources = !relay.sources.is_empty();
        let socket = (gateway.is_some() || has_sources)
            .then(|| bind("listen", config.listen))
            .transpose()?;
        let admin_socket = bind("admin", config.admin)?;
        let listen = socket.as_ref().map(TcpListener::local_addr).transpose()?;
        let admin = admin_socket.local_addr()?;
        let metrics = telemetry::start_metrics()?;
        let ledger =
            config.store.location.open(Missing::Create, config.store.options.clone()).await?;
        let (stop, drained) = (CancellationToken::new(), CancellationToken::new());

        let guard = gateway.as_ref().map(|it| Guard::new(ledger.clone(), &it.guard)).transpose()?;
        let inbox =
            has_sources.then(|| Inbox::new(ledger.clone(), relay).map(Arc::new)).transpose()?;
        let workers = socket.is_some().then(Workers::start).transpose()?;
        let connections = socket.zip(workers.as_ref()).map(|(socket, workers)| {
            let (max_connections, idle_timeout) = (*max_connections, *idle_timeout);
            let proxy = || Proxy::new(gateway.as_ref().zip(guard.as_ref()), inbox.clone());
            let workers =
                workers.handles().iter().map(|it| Worker::new(it.clone(), proxy())).collect();
            tokio::spawn(
                Listener { socket, workers, max_connections, idle_timeout }.run(stop.clone()),
            )
        });
        // With no destination it still notices the messages that nobody serves.
        let relay = Relay::start(ledger.clone(), relay)?;
        let watching = semel::similar::watch(ledger.clone(), &config.similar)?;
        tokio::spawn(stop.clone().run_until_cancelled_owned(watching));
        let router = admin::router(config, ledger.clone(), metrics, stop.clone());
        let api = Listener {
            socket: admin_socket,
            workers: vec![Worker::new(Handle::current(), router)],
            max_connections: admin::MAX_CONNECTIONS,
            idle_timeout: *idle_timeout,
        };
        let api = tokio::spawn(api.run(drained.clone()));
        Ok(Self {
            listen,
            admin,
            ledger,
            guard,
            connections,
            relay,
            api,
            stop,
            drained,
            _workers: workers,
        })
    }

    /// Takes no new connection or message, and gives those under way until `drain` to finish.
    pub(crate) async fn stop(self, drain: Duration) {
        self.stop.cancel();
        let requests = async {
            self.guard.iter().for_each(Guard::end_streams);
            // Connections first, so that a request which has just been read is not turned away.
            OptionFuture::from(self.connections).await;
            OptionFuture::from(self.guard.as_ref().map(Guard::drain)).await;
        };
        if timeout(drain, join(requests, self.relay.drain())).await.is_err() {
            tracing::warn!("the drain ran out of time; attempts under way will read as unknown");
        }
        // The admin port is last: the requests that were draining may have handed over messages.
        self.drained.cancel();
        _ = timeout(API_CLOSE_TIME, self.api).await;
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
