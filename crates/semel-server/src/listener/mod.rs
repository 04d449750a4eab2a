//! Accepting clients' connections, within limits on their number and their slowness.

mod stall;

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use http::{Request, Response};
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use semel::Body;
use semel::internal::{Code, Problem};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::stall::Impatient;

/// Bounds a request's headers, and what one connection buffers in each direction.
const MAX_BUFFER: usize = 64 * 1024;
/// Connections past the limit that are being told so. Any more are closed without a word.
const MAX_REFUSALS: usize = 256;
const REFUSAL_TIME: Duration = Duration::from_secs(1);
/// An error of `accept`, such as too many open files, would otherwise come back at once.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// What answers on a port.
pub(crate) trait Site {
    /// Gives what answers one connection's requests, which must keep its `place` under the limit.
    fn admit(&self, peer: IpAddr, place: OwnedSemaphorePermit) -> impl Handler + use<Self>;
}

pub(crate) trait Handler: Send + Sync + 'static {
    fn handle(
        &self,
        request: Request<Body>,
    ) -> impl Future<Output = Response<Body>> + Send + use<Self>;
}

pub(crate) struct Listener<S> {
    pub(crate) socket: TcpListener,
    /// At least one.
    pub(crate) workers: Vec<Worker<S>>,
    pub(crate) max_connections: u32,
    pub(crate) idle_timeout: Duration,
}

/// A thread that serves connections, with a site that no other uses.
pub(crate) struct Worker<S> {
    runtime: Handle,
    site: S,
    connections: TaskTracker,
}

impl<S> Worker<S> {
    pub(crate) fn new(runtime: Handle, site: S) -> Self {
        Self { runtime, site, connections: TaskTracker::new() }
    }

    async fn finish(&self) {
        self.connections.close();
        self.connections.wait().await;
    }
}

impl<S: Site + 'static> Listener<S> {
    /// Serves until `stop`, and then until each connection has finished the request that it is on.
    pub(crate) async fn run(self, stop: CancellationToken) {
        let Self { socket, workers, max_connections, idle_timeout } = self;
        let places = Arc::new(Semaphore::new(max_connections as usize));
        let refusals = Arc::new(Semaphore::new(MAX_REFUSALS));

        while let Some(accepted) = stop.run_until_cancelled(socket.accept()).await {
            let (stream, peer) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::error!(%error, "cannot accept a connection");
                    sleep(PAUSE_AFTER_ERROR).await;
                    continue;
                }
            };
            if let Ok(place) = places.clone().try_acquire_owned()
                && let Some(worker) = workers.iter().min_by_key(|it| it.connections.len())
            {
                let (handler, stop) = (worker.site.admit(peer.ip(), place), stop.child_token());
                let stream = stream.into_std();
                let serving = async move {
                    match stream.and_then(TcpStream::from_std) {
                        Ok(stream) => serve(stream, handler, idle_timeout, stop).await,
                        Err(error) => tracing::error!(%error, "cannot take on a connection"),
                    }
                };
                worker.connections.spawn_on(serving, &worker.runtime);
                continue;
            }
            metrics::counter!("semel_connections_refused_total").increment(1);
            if let Ok(turn) = refusals.clone().try_acquire_owned() {
                tokio::spawn(timeout(REFUSAL_TIME, refuse(stream)).map(|_| drop(turn)));
            }
        }
        drop(socket);
        join_all(workers.iter().map(Worker::finish)).await;
    }
}

async fn serve(
    stream: TcpStream,
    handler: impl Handler,
    idle_timeout: Duration,
    stop: CancellationToken,
) {
    _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(idle_timeout));
    let service = service_fn(|request: Request<Incoming>| {
        let request = request.map(|body| match body.is_end_stream() {
            true => Body::default(),
            false => Body::new(Impatient::new(body, idle_timeout)),
        });
        handler.handle(request).map(Ok::<_, Infallible>)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(idle_timeout)
        .max_buf_size(MAX_BUFFER)
        .serve_connection(TokioIo::new(Box::pin(stream)), service)
        .with_upgrades();
    let mut connection = pin!(connection);
    let ended = tokio::select! {
        ended = &mut connection => ended,
        () = stop.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!(%error, "a client's connection ended badly");
    }
}

/// Answers one request with 503, without looking at it.
async fn refuse(stream: TcpStream) {
    let problem = || Problem::new(Code::Overloaded, "Too many connections are open.");
    let refusal = |_| std::future::ready(Ok::<_, Infallible>(problem().document()));
    let mut http = http1::Builder::new();
    let connection = http.keep_alive(false).max_buf_size(MAX_BUFFER);
    _ = connection.serve_connection(TokioIo::new(stream), service_fn(refusal)).await;
}
