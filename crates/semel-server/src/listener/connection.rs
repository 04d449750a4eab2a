//! Speaking HTTP/1.1 on one client's connection.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use http::header::CONNECTION;
use http::{HeaderValue, Request, StatusCode};
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use semel::Body;
use semel::capacity::Connections;
use semel::http::{Code, MAX_BUFFER, Metered, Paced, Problem};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::handler::Handler;
use super::load::Load;
use super::read_timeout::ReadTimeout;
use super::write_timeout::WriteTimeout;

#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    /// How long a client may send or read nothing.
    pub(crate) idle: Duration,
    /// How long an idle connection stays open after a stop. A request may be on its way, and its
    /// sender could not tell whether a connection that closed under it had delivered it.
    pub(crate) last_request: Duration,
}

/// Serves requests until the connection ends. After `stop`, the next response is the last.
pub(super) async fn serve(
    stream: TcpStream,
    handler: impl Handler,
    port: Connections,
    Timeouts { idle: idle_timeout, last_request }: Timeouts,
    stop: CancellationToken,
) {
    _ = stream.set_nodelay(true);
    let load = &Arc::new(Load::new(port));
    let stream = Metered::new(WriteTimeout::new(stream, idle_timeout, load.clone()));
    // Each poll locks the token, so the connection has one of its own.
    let stop = stop.child_token();
    let is_stopping = &AtomicBool::new(stop.is_cancelled());
    let service = service_fn(|request: Request<Incoming>| {
        load.note_end_of_head();
        let request = request.map(|body| match body.is_end_stream() {
            true => Body::default(),
            false => Body::new(ReadTimeout::new(body, idle_timeout, load.clone())),
        });
        handler.handle(request).map(move |mut response| {
            // The clients of a hung path would otherwise keep the connections that it was denied.
            let is_shed =
                response.status() == StatusCode::SERVICE_UNAVAILABLE && load.port.is_busy();
            if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                load.note_body();
            } else if is_shed || is_stopping.load(Ordering::Relaxed) {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response.map(Paced::from))
        })
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(idle_timeout)
        .max_buf_size(MAX_BUFFER)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let mut connection = pin!(connection);
    let ended = tokio::select! {
        ended = &mut connection => ended,
        () = stop.cancelled() => {
            is_stopping.store(true, Ordering::Relaxed);
            match timeout(last_request, &mut connection).await {
                Ok(ended) => ended,
                Err(_) => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            }
        }
    };
    if let Err(error) = ended {
        tracing::debug!(%error, "a client's connection ended badly");
    }
}

/// Responds to one request with 503, without looking at it.
pub(super) async fn refuse(stream: TcpStream) {
    let problem = || Problem::new(Code::Overloaded, "Too many connections are open.");
    let refusal = |_| std::future::ready(Ok::<_, Infallible>(problem().document()));
    let mut http = http1::Builder::new();
    let connection = http.keep_alive(false).max_buf_size(MAX_BUFFER);
    _ = connection.serve_connection(TokioIo::new(stream), service_fn(refusal)).await;
}
