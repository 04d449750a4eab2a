//! The reverse proxy, in two halves with the guard between them.
//!
//! The front half cleans a request before the guard reads it, so that no client can have the
//! guard's own headers dropped by naming them in `Connection`. The back half sends it to the app.

mod forwarded;
mod websocket;

use std::fmt;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use http::{HeaderValue, Method, Request, Response, StatusCode, Version, header};
use http_body::Body as _;
use semel::gateway::{Guard, Guarded};
use semel::internal::{Inbox, Problem, SendError, Sender, drop_hop_by_hop};
use semel::{Body, Invalid};
use tokio::sync::OwnedSemaphorePermit;
use tower::{Layer, ServiceExt};

use self::forwarded::Forwarded;
use self::websocket::Handshake;
use crate::config::{GatewayConfig, Network, Origin};
use crate::listener::{Handler, Site};

/// The app.
#[derive(Clone)]
pub(crate) struct Upstream {
    origin: Arc<Origin>,
    sender: Sender,
    keep_host: bool,
}

impl Upstream {
    pub(crate) fn new(
        origin: Origin,
        ca_file: Option<&Path>,
        keep_host: bool,
    ) -> Result<Self, Invalid> {
        Ok(Self { sender: Sender::new(&origin.0, ca_file)?, origin: origin.into(), keep_host })
    }

    async fn send(self, mut request: Request<Body>) -> Result<Response<Body>, SendError> {
        if !self.keep_host {
            request.headers_mut().remove(header::HOST);
        }
        // Left alone, a GET whose body has no stated length would be sent without that body.
        if !request.body().is_end_stream()
            && !request.headers().contains_key(header::CONTENT_LENGTH)
        {
            request
                .headers_mut()
                .insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        let handshake = Handshake::resume(&mut request);
        let mut answer = self.sender.send(request).await?;
        drop_hop_by_hop(answer.headers_mut());
        *answer.version_mut() = Version::HTTP_11;
        if let Some(handshake) = handshake {
            handshake.complete(&mut answer);
        }
        Ok(answer)
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.0.to_string().trim_end_matches('/').fmt(f)
    }
}

/// All that answers on the `listen` address.
#[derive(Clone)]
struct Doors {
    inbox: Option<Arc<Inbox>>,
    guarded: Option<Guarded>,
}

pub(crate) struct Proxy {
    doors: Doors,
    trusted_proxies: Vec<Network>,
}

impl Proxy {
    /// Each has its own connections to the app.
    pub(crate) fn new(
        gateway: Option<(&GatewayConfig, &Guard)>,
        inbox: Option<Arc<Inbox>>,
    ) -> Self {
        let guarded = gateway.map(|(config, guard)| {
            let upstream =
                Upstream { sender: config.upstream.sender.apart(), ..config.upstream.clone() };
            guard.layer(tower::service_fn(move |request| upstream.clone().send(request)))
        });
        Self {
            doors: Doors { inbox, guarded },
            trusted_proxies: gateway.map(|(it, _)| it.trusted_proxies.clone()).unwrap_or_default(),
        }
    }
}

impl Site for Proxy {
    fn admit(&self, peer: IpAddr, place: OwnedSemaphorePermit) -> impl Handler + use<> {
        Front {
            doors: self.doors.clone(),
            forwarded: Forwarded::new(peer, &self.trusted_proxies),
            place: place.into(),
        }
    }
}

/// The proxy as one client's connection sees it.
struct Front {
    doors: Doors,
    forwarded: Forwarded,
    /// A WebSocket goes on holding it.
    place: Arc<OwnedSemaphorePermit>,
}

impl Handler for Front {
    fn handle(&self, mut request: Request<Body>) -> impl Future<Output = Response<Body>> + use<> {
        Handshake::set_aside(&mut request, &self.place);
        // A request that names its host in its first line overrules its `Host` header.
        let named = request.uri().authority().and_then(|host| host.as_str().parse().ok());
        let headers = request.headers_mut();
        drop_hop_by_hop(headers);
        // Trailers come after the headers have been cleaned. Undeclared, they are not sent on.
        headers.remove(header::TRAILER);
        if let Some(host) = named {
            headers.insert(header::HOST, host);
        }
        self.forwarded.apply(headers);

        let tunnel = request.method() == Method::CONNECT;
        let Doors { inbox, guarded } = self.doors.clone();
        async move {
            if tunnel {
                let mut refusal = Response::default();
                *refusal.status_mut() = StatusCode::NOT_IMPLEMENTED;
                return refusal;
            }
            let request = match inbox {
                None => request,
                Some(inbox) => match inbox.receive(request) {
                    Ok(answer) => return Box::pin(answer).await,
                    Err(request) => request,
                },
            };
            let Some(guarded) = guarded else { return Problem::route_missing().document() };
            let Ok(answer) = guarded.oneshot(request).await;
            answer
        }
    }
}
