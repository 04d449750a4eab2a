//! The receiver of requests and messages. It never dies, and it logs each effect as it makes it. It may
//! refuse or redirect before the effect, or after it.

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
use semel_checker::{Effect, Intent, Said, Sent};
use tokio::net::TcpListener;

use crate::faults::Fault;
use crate::settings::TIMEOUT;
use crate::wire::{call, header};
use crate::{Run, app, load, now};

struct Receiver {
    run: Arc<Run>,
    /// The key of each effect, by the `Semel-Id` that it came with.
    keys: Mutex<HashMap<String, Intent>>,
    /// The responses of the routes that drop repeats, by `Semel-Id` and request.
    responses: Mutex<HashMap<(String, String), (StatusCode, String)>>,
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
            routes.with_state(Arc::new(Receiver {
                run,
                keys: Mutex::default(),
                responses: Mutex::default(),
            })),
        )
        .into_future(),
    );
    Ok(address)
}

/// The gateway has only one upstream, so the receiver stands before the app as a load balancer would.
async fn pass_to_app(port: u16, headers: HeaderMap) -> Response {
    let named = ["semel-id", "x-caller", "idempotency-key"].into_iter();
    let request = named.fold(Request::post(format!("http://127.0.0.1:{port}/once")), |it, name| {
        it.header(name, header(&headers, name))
    });
    call(request, String::new(), 2 * TIMEOUT).await.ok_or(StatusCode::BAD_GATEWAY).into_response()
}

/// A lookup speaks for the whole key, so it finds the effect of any of its requests.
async fn look_up(State(receiver): State<Arc<Receiver>>, Path(id): Path<String>) -> Response {
    match receiver.keys.lock().get(&id) {
        Some(intent) => {
            ([("semel-outcome", "done")], log_response(&receiver.run, intent, None)).into_response()
        }
        None => ([("semel-outcome", "not-done")], StatusCode::NOT_FOUND).into_response(),
    }
}

/// Logs a response that has no effect, and gives its body.
fn log_response(run: &Run, intent: &Intent, to: Option<Sent>) -> String {
    let body = fastrand::u64(..).to_string();
    run.evidence
        .lock()
        .of(intent)
        .responses
        .push(semel_checker::Response { body: body.clone(), to });
    body
}

fn respond(status: StatusCode, body: String) -> Response {
    (status, status.is_redirection().then_some([("location", "/elsewhere")]), body).into_response()
}

async fn receive(
    State(receiver): State<Arc<Receiver>>,
    Path(path): Path<String>,
    headers: HeaderMap,
    _: Bytes,
) -> Response {
    let Receiver { run, keys, responses } = &*receiver;
    let Some(entry_point) =
        load::DOORS.into_iter().chain([app::RECEIPTS]).find(|entry_point| *entry_point == path)
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let strikes = |fault| {
        // A fault is likelier until it has fired, so that a run with few requests has it too.
        let odds = if run.count(fault) == 0 { 20 } else { 200 };
        let strikes = !run.calm.is_cancelled() && fastrand::u8(..odds) == 0;
        strikes.then(|| run.note(fault, 1)).is_some()
    };
    let cut = || Body::from_stream(stream::iter([Err::<Bytes, _>("cut")])).into_response();
    if strikes(Fault::ReceiverRefuses) {
        return StatusCode::TOO_MANY_REQUESTS.into_response();
    } else if strikes(Fault::CutBeforeEffect) {
        // The response is cut off. Its status claims nothing, in case the head gets out.
        return (StatusCode::BAD_GATEWAY, cut()).into_response();
    }

    if strikes(Fault::EffectIsSlow) {
        // A lookup that came meanwhile would not find the effect.
        tokio::time::sleep(TIMEOUT.mul_f32(fastrand::f32())).await;
    }

    let unproven = |refusal, redirect| {
        let statuses = match () {
            () if strikes(refusal) => &[400, 403, 404, 409, 422][..],
            () if strikes(redirect) => &[302, 307],
            () => &[],
        };
        StatusCode::from_u16(*fastrand::choice(statuses)?).ok()
    };
    let intent = Intent {
        entry_point,
        caller: header(&headers, "x-caller").into(),
        key: header(&headers, "idempotency-key").into(),
    };
    let cause = Sent {
        number: header(&headers, "x-request").parse().ok(),
        request: header(&headers, "x-version").into(),
        ..Sent::default()
    };
    if let Some(status) = unproven(Fault::RefusalBeforeEffect, Fault::RedirectBeforeEffect) {
        return respond(status, log_response(run, &intent, Some(cause)));
    }

    let request = (header(&headers, "semel-id").to_owned(), cause.request.clone());
    if let Some((status, receipt)) = responses.lock().get(&request).cloned() {
        return ([("idempotent-replayed", "true")], respond(status, receipt)).into_response();
    }
    let status =
        unproven(Fault::RefusalAfterEffect, Fault::RedirectAfterEffect).unwrap_or(StatusCode::OK);
    let receipt = fastrand::u64(..).to_string();
    run.evidence.lock().of(&intent).effects.push(Effect {
        receipt: receipt.clone(),
        cause,
        since: None,
        at: now(),
        said: match status.as_u16() {
            200 => Said::Success,
            302 | 307 => Said::Nothing,
            _ => Said::RefusalReason,
        },
        // No client follows a redirect here, so a 307 invites none of their requests.
        invites_change: matches!(status.as_u16(), 400 | 403 | 404 | 422),
        compared: None,
    });
    keys.lock().insert(request.0.clone(), intent);
    if entry_point.starts_with("idempotent") {
        responses.lock().insert(request, (status, receipt.clone()));
    }
    if strikes(Fault::CutAfterEffect) {
        return respond(status, String::new()).map(|_| cut().into_body());
    } else if strikes(Fault::ResponseIsLate) {
        tokio::time::sleep(TIMEOUT + Duration::from_millis(fastrand::u64(..200))).await;
    }
    respond(status, receipt)
}
