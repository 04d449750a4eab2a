//! An app with no protection, which counts its effects and misbehaves on request.
//!
//! Each write makes an order. Headers of the request, which are no part of its fingerprint, steer it:
//!
//! | Header | Effect |
//! |---|---|
//! | `x-refuse: STATUS` | answers that, and makes no order |
//! | `x-hold: before` or `after` | waits for [`App::release`] before or after making the order |
//! | `x-status: STATUS` | makes the order, and answers that |
//! | `x-size: BYTES` | answers with that many bytes, chunked |
//! | `x-break: head` or `body` | makes the order, and breaks the connection there |
//! | `x-say: NAME=VALUE` | adds a header to the response |
//! | `x-json: TEXT` | answers with that body |
//!
//! [`App::script`] adds such headers to the next writes, for a sender that cannot be told to.
//!
//! `GET /attempts/{id}` finds an order by the `Semel-Id` that it came with.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Path, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderName, StatusCode};
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpSocket;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use crate::until;

/// This is a request as the app received it.
#[derive(Debug, Clone)]
pub struct ReceivedRequest {
    pub method: String,
    pub uri: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub peer: SocketAddr,
    pub at: Instant,
}

impl ReceivedRequest {
    /// Gives the header's value, which is empty if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        crate::client::only_header(&self.headers, name)
    }
}

#[derive(Default)]
struct Shared {
    seen: Mutex<Vec<ReceivedRequest>>,
    /// This holds the `Semel-Id` of each order.
    orders: Mutex<Vec<String>>,
    script: Mutex<VecDeque<String>>,
    released: watch::Sender<bool>,
}

pub struct App {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    router: Router,
    tls: Option<TlsAcceptor>,
    server: Option<JoinHandle<()>>,
    /// This socket is bound and never listens, which keeps the port from other tests while the app
    /// is stopped.
    _reserved: TcpSocket,
}

impl App {
    pub fn start() -> Self {
        Self::with(Router::new(), None)
    }

    /// Starts the app with more routes, and over TLS if a configuration is given.
    pub fn with(routes: Router, tls: Option<rustls::ServerConfig>) -> Self {
        let shared = Arc::<Shared>::default();
        let router = Router::new()
            .route("/attempts/{id}", get(attempt))
            .with_state(shared.clone())
            .merge(routes)
            .fallback_service(axum::routing::any(order).with_state(shared.clone()))
            .layer(from_fn_with_state(shared.clone(), note));
        let reserved = bind((Ipv4Addr::LOCALHOST, 0).into());
        let address = reserved.local_addr().unwrap();
        let tls = tls.map(|config| Arc::new(config).into());
        let mut app = Self { address, shared, router, tls, server: None, _reserved: reserved };
        app.listen();
        app
    }

    pub fn listen(&mut self) {
        let listener = bind(self.address).listen(1024).unwrap();
        let (router, tls, shared) = (self.router.clone(), self.tls.clone(), self.shared.clone());
        self.server = Some(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, peer)) = listener.accept().await {
                let (router, tls, shared) = (router.clone(), tls.clone(), shared.clone());
                connections.spawn(async move {
                    match tls {
                        None => serve(stream, peer, router, shared).await,
                        Some(tls) => {
                            serve(tls.accept(stream).await.ok()?, peer, router, shared).await
                        }
                    }
                });
            }
        }));
    }

    /// Closes every connection, and refuses new ones.
    pub async fn stop(&mut self) {
        let server = self.server.take().unwrap();
        server.abort();
        _ = server.await;
    }

    /// Each step steers one write, as in `"x-refuse: 429; x-say: retry-after=2"`.
    pub fn script(&self, steps: &[&str]) {
        self.shared.script.lock().extend(steps.iter().map(|step| step.to_string()));
    }

    /// Lets every request that is held, now or later, go on.
    pub fn release(&self) {
        self.shared.released.send_replace(true);
    }

    /// Counts the effects so far.
    pub fn orders(&self) -> usize {
        self.shared.orders.lock().len()
    }

    pub fn order_ids(&self) -> Vec<String> {
        self.shared.orders.lock().clone()
    }

    pub fn seen(&self) -> Vec<ReceivedRequest> {
        self.shared.seen.lock().clone()
    }

    pub fn last(&self) -> ReceivedRequest {
        self.seen().pop().expect("the app has seen nothing")
    }

    pub fn writes(&self) -> usize {
        self.shared.seen.lock().iter().filter(|seen| seen.method != "GET").count()
    }

    pub async fn has_orders(&self, count: usize) {
        until("the app has made its orders", async || self.orders() >= count).await;
    }

    pub async fn has_writes(&self, count: usize) {
        until("the requests reach the app", async || self.writes() >= count).await;
    }
}

fn bind(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(address).unwrap();
    socket
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    peer: SocketAddr,
    router: Router,
    shared: Arc<Shared>,
) -> Option<()> {
    let service = service_fn(move |mut request: http::Request<_>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        let step = (request.method() != "GET").then(|| shared.script.lock().pop_front()).flatten();
        for (name, value) in
            step.iter().flat_map(|it| it.split("; ")).filter_map(|it| it.split_once(": "))
        {
            request
                .headers_mut()
                .append(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        }
        let breaks = request.headers().get("x-break").is_some_and(|place| place == "head");
        // The work has a task of its own: like most apps, this one works on after its client has
        // gone.
        let work = tokio::spawn(TowerToHyperService::new(router.clone()).call(request));
        async move {
            let Ok(response) = work.await?;
            if breaks { Err(std::io::Error::other("broken on request")) } else { Ok(response) }
        }
    });
    let http = hyper::server::conn::http1::Builder::new();
    http.serve_connection(TokioIo::new(stream), service).with_upgrades().await.ok()
}

/// Keeps each request. Those under `/stream` are passed on unread.
async fn note(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    if request.uri().path().starts_with("/stream") {
        return next.run(request).await;
    }
    let (head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let (method, uri, headers) =
        (head.method.to_string(), head.uri.to_string(), head.headers.clone());
    shared.seen.lock().push(ReceivedRequest {
        method,
        uri,
        headers,
        body: body.clone(),
        peer,
        at: Instant::now(),
    });
    next.run(Request::from_parts(head, body.into())).await
}

async fn order(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, _) = request.into_parts();
    let told = |name| head.headers.get(name).map(|value| value.to_str().unwrap());
    let status = |name| told(name).map(|status| status.parse::<StatusCode>().unwrap());
    let hold = async |when| {
        if told("x-hold") == Some(when) {
            _ = shared.released.subscribe().wait_for(|released| *released).await;
        }
    };

    hold("before").await;
    let mut response = if let Some(status) = status("x-refuse") {
        (status, axum::Json(json!({ "refused": true }))).into_response()
    } else if head.method == "GET" {
        "a page".into_response()
    } else {
        let number = {
            let mut orders = shared.orders.lock();
            orders.push(told("semel-id").unwrap_or_default().into());
            orders.len()
        };
        hold("after").await;
        let location = [("location", format!("/orders/{number}"))];
        let status = status("x-status").unwrap_or(StatusCode::CREATED);
        (status, location, axum::Json(json!({ "order": number }))).into_response()
    };

    if let Some(json) = told("x-json") {
        *response.body_mut() = json.to_owned().into();
    }
    if let Some(size) = told("x-size") {
        let mut bytes: Bytes =
            (0..size.parse().unwrap()).map(|at: usize| b'a' + (at % 26) as u8).collect();
        let pieces = std::iter::from_fn(move || {
            (!bytes.is_empty()).then(|| Ok(bytes.split_to(bytes.len().min(10_000))))
        });
        let cut = stream::iter((told("x-break") == Some("body")).then_some(())).then(async |()| {
            // The wait lets the server write the pieces out before it meets the error.
            tokio::time::sleep(Duration::from_millis(200)).await;
            Err(std::io::Error::other("broken on request"))
        });
        *response.body_mut() = Body::from_stream(stream::iter(pieces).chain(cut));
        response.headers_mut().remove("content-length");
    }
    for said in head.headers.get_all("x-say") {
        let (name, value) = said.to_str().unwrap().split_once('=').unwrap();
        let name: HeaderName = name.parse().unwrap();
        if name == "content-type" {
            response.headers_mut().remove(&name);
        }
        response.headers_mut().append(name, value.parse().unwrap());
    }
    response
}

async fn attempt(State(shared): State<Arc<Shared>>, Path(id): Path<String>) -> Response {
    match shared.orders.lock().iter().position(|order| *order == id) {
        Some(index) => {
            let headers = [("semel-outcome", "done"), ("set-cookie", "service=1")];
            (headers, axum::Json(json!({ "order": index + 1 }))).into_response()
        }
        None => (StatusCode::NOT_FOUND, [("semel-outcome", "not-done")]).into_response(),
    }
}
