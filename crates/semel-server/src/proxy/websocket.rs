//! Carrying a WebSocket between a client and the app.
//!
//! No other upgrade is passed on: a tunnel such as `h2c` would carry writes past the guard.

use std::sync::Arc;

use http::header::{CONNECTION, HeaderMap, HeaderValue, UPGRADE};
use http::{Method, Request, Response, StatusCode};
use hyper::body::Body as _;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use semel::Body;
use tokio::sync::OwnedSemaphorePermit;

/// A client's wish for a WebSocket, kept in the request's extensions while its headers are cleaned.
#[derive(Clone)]
pub(super) struct Handshake {
    client: OnUpgrade,
    place: Arc<OwnedSemaphorePermit>,
}

impl Handshake {
    pub(super) fn set_aside(request: &mut Request<Body>, place: &Arc<OwnedSemaphorePermit>) {
        let wanted = request.headers().get(UPGRADE);
        if request.method() == Method::GET
            && request.body().is_end_stream()
            && wanted.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
        {
            let client = hyper::upgrade::on(&mut *request);
            request.extensions_mut().insert(Self { client, place: place.clone() });
        }
    }

    pub(super) fn resume<B>(request: &mut Request<B>) -> Option<Self> {
        let handshake = request.extensions_mut().remove()?;
        announce(request.headers_mut());
        Some(handshake)
    }

    /// If the app agreed, joins the two connections until either ends.
    pub(super) fn complete<B>(self, answer: &mut Response<B>) {
        if answer.status() != StatusCode::SWITCHING_PROTOCOLS {
            return;
        }
        announce(answer.headers_mut());
        let app = hyper::upgrade::on(answer);
        tokio::spawn(async move {
            if let Ok((client, app)) = tokio::try_join!(self.client, app) {
                let (mut client, mut app) = (TokioIo::new(client), TokioIo::new(app));
                _ = tokio::io::copy_bidirectional(&mut client, &mut app).await;
            }
            drop(self.place);
        });
    }
}

fn announce(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}
