//! The app and the destinations, behind a network that fails. They write the log that is judged.

use std::collections::BTreeMap;
use std::io;

use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use semel_checker::{Effect, Intent};
use tokio::io::{DuplexStream, duplex};

use super::clients::{DESTINATIONS, ROUTES};
use super::world::{Fault, SETTLE_AFTER, TICK, TIMEOUT, linger, spawn, strikes, with};

pub(crate) const HOST: &str = "simulation.invalid";

/// The receipt of each effect, by the `Semel-Id` that it came with.
pub(super) type Receivers = BTreeMap<String, String>;

/// An error cuts the connection.
type Answer = io::Result<Response<String>>;

pub(crate) fn connect() -> io::Result<DuplexStream> {
    if strikes(Fault::ConnectionRefused, 0.05) {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    let (near, far) = duplex(4096);
    // Like most apps, these work on after their client has gone.
    let service = service_fn(|request| {
        let work = spawn(receive(request));
        async { work.await? }
    });
    let serving =
        http1::Builder::new().auto_date_header(false).serve_connection(TokioIo::new(far), service);
    spawn(serving);
    Ok(near)
}

fn answer(status: u16, header: Option<(&str, &str)>, body: String) -> Answer {
    let head = header
        .into_iter()
        .fold(Response::builder(), |head, (name, value)| head.header(name, value));
    Ok(head.status(status).body(body).unwrap())
}

async fn receive(request: Request<Incoming>) -> Answer {
    let (head, body) = request.into_parts();
    body.collect().await.map_err(io::Error::other)?;
    let path = &head.uri.path()[1..];
    if head.method == Method::GET {
        return look_up(path).await;
    }
    let header = |name| head.headers.get(name).map_or("", |value| value.to_str().unwrap());
    let door = ROUTES.into_iter().chain(DESTINATIONS).find(|door| *door == path).unwrap();
    let intent =
        Intent { door, caller: header("x-caller").into(), key: header("idempotency-key").into() };

    // As the promises require, it is over within `settle_after`.
    let is_late = strikes(Fault::EffectIsLate, 0.1);
    linger(0..if is_late { SETTLE_AFTER - 3 * TICK } else { 2 * TICK }).await;
    for (fault, status, header) in [
        (Fault::ErrorBeforeEffect, 500, None),
        (
            Fault::RateLimited,
            429,
            with(|world| world.random.bool()).then_some(("retry-after", "1")),
        ),
        (Fault::AccountRefused, 401, None),
        (Fault::Declined, 402, None),
    ] {
        if strikes(fault, 0.06) {
            return answer(status, header, String::new());
        }
    }
    if strikes(Fault::CutBeforeEffect, 0.06) {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    let receipt = act(&intent, header("semel-id"), header("x-request").parse().ok());

    if strikes(Fault::AnswerIsLate, 0.1) {
        linger(TIMEOUT / 2..2 * (TIMEOUT + SETTLE_AFTER)).await;
    }
    if strikes(Fault::CutAfterEffect, 0.06) {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    answer(if strikes(Fault::ErrorAfterEffect, 0.06) { 500 } else { 201 }, None, receipt)
}

fn act(intent: &Intent, id: &str, request: Option<u64>) -> String {
    with(|world| {
        if let Some(receipt) =
            world.receivers.get(id).filter(|_| intent.door.starts_with("idempotent"))
        {
            return receipt.clone();
        }
        let (receipt, at) = (format!("receipt {}", world.random.u64(..)), world.now);
        world.evidence.of(intent).effects.push(Effect { receipt: receipt.clone(), request, at });
        world.receivers.insert(id.into(), receipt.clone());
        world.stirred_at = world.stirred_at.max(at);
        receipt
    })
}

async fn look_up(id: &str) -> Answer {
    let found = with(|world| world.receivers.get(id).cloned());
    linger(0..if strikes(Fault::AnswerIsLate, 0.1) { TIMEOUT } else { TICK }).await;
    match found {
        _ if strikes(Fault::LookupFails, 0.2) => answer(404, None, String::new()),
        Some(receipt) => answer(200, Some(("semel-outcome", "done")), receipt),
        None => answer(404, Some(("semel-outcome", "not-done")), String::new()),
    }
}
