//! The receiver of requests and messages. It never dies, and it logs each effect as it makes it.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::stream;
use parking_lot::Mutex;
use semel_checker::{Effect, Intent};
use tokio::net::TcpListener;

use crate::cluster::TIMEOUT;
use crate::faults::Fault;
use crate::wire::{call, header};
use crate::{Run, app, load, now};

struct Receiver {
    run: Arc<Run>,
    /// By the `Semel-Id` that each effect came with.
    receipts: Mutex<HashMap<String, String>>,
}

pub(crate) async fn start(run: Arc<Run>, app: u16) -> Result<SocketAddr> {
    let socket = TcpListener::bind("127.0.0.1:0").await?;
    let address = socket.local_addr()?;
    let routes = Router::new()
        .route("/once", post(move |headers| pass_to_app(app, headers)))
        .route("/{name}", get(look_up).post(receive));
    tokio::spawn(
        axum::serve(
            socket,
            routes.with_state(Arc::new(Receiver { run, receipts: Mutex::default() })),
        )
        .into_future(),
    );
    Ok(address)
}

/// The gateway has only one upstream, so this stands before the app as a load balancer would.
async fn pass_to_app(port: u16, headers: HeaderMap) -> Response {
    let named = ["semel-id", "x-caller", "idempotency-key"].into_iter();
    let request = named.fold(Request::post(format!("http://127.0.0.1:{port}/once")), |it, name| {
        it.header(name, header(&headers, name))
    });
    call(request, String::new(), 2 * TIMEOUT).await.ok_or(StatusCode::BAD_GATEWAY).into_response()
}

async fn look_up(State(receiver): State<Arc<Receiver>>, Path(id): Path<String>) -> Response {
    match receiver.receipts.lock().get(&id) {
        Some(receipt) => ([("semel-outcome", "done")], receipt.clone()).into_response(),
        None => ([("semel-outcome", "not-done")], StatusCode::NOT_FOUND).into_response(),
    }
}

async fn receive(
    State(receiver): State<Arc<Receiver>>,
    Path(path): Path<String>,
    headers: HeaderMap,
    _: Bytes,
) -> Response {
    let Receiver { run, receipts } = &*receiver;
    let Some(door) = load::DOORS.into_iter().chain([app::RECEIPTS]).find(|door| *door == path)
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let strikes = |fault| {
        let strikes = !run.calm.is_cancelled() && fastrand::u8(..200) == 0;
        strikes.then(|| run.note(fault, 1)).is_some()
    };
    let cut = || Body::from_stream(stream::iter([Err::<Bytes, _>("cut")])).into_response();
    if strikes(Fault::ReceiverRefuses) {
        return StatusCode::TOO_MANY_REQUESTS.into_response();
    } else if strikes(Fault::CutBeforeEffect) {
        // With a status that claims nothing, in case the head gets out.
        return (StatusCode::BAD_GATEWAY, cut()).into_response();
    }

    let id = header(&headers, "semel-id");
    let earlier = receipts.lock().get(id).filter(|_| door.starts_with("idempotent")).cloned();
    let receipt = earlier.unwrap_or_else(|| {
        let intent = Intent {
            door,
            caller: header(&headers, "x-caller").into(),
            key: header(&headers, "idempotency-key").into(),
        };
        let (receipt, request) =
            (fastrand::u64(..).to_string(), header(&headers, "x-request").parse().ok());
        run.evidence.lock().of(&intent).effects.push(Effect {
            receipt: receipt.clone(),
            request,
            at: now(),
        });
        receipts.lock().insert(id.into(), receipt.clone());
        receipt
    });
    if strikes(Fault::CutAfterEffect) {
        return cut();
    } else if strikes(Fault::AnswerIsLate) {
        tokio::time::sleep(TIMEOUT + Duration::from_millis(fastrand::u64(..200))).await;
    }
    receipt.into_response()
}
