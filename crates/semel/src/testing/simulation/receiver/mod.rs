//! The app and the destinations, behind a network that fails. They write the log that is judged.

mod call;
mod handler;
mod responses;

use std::io;

use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{DuplexStream, duplex};

use self::call::Call;
pub(super) use self::handler::Memory;
use self::responses::{Kind, with_header};
use super::faults::Fault;
use super::world::{SETTLE_AFTER, TICK, TIMEOUT, linger, spawn, strikes, with};

pub(crate) const HOST: &str = "simulation.invalid";

/// An error cuts the connection.
type Received = io::Result<Response<String>>;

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

async fn receive(request: Request<Incoming>) -> Received {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    if head.method == Method::GET {
        return Ok(look_up(&head.uri.path()[1..]).await);
    }
    let call = Call::read(&head, str::from_utf8(&body).unwrap());

    // As the promises require, it is over within `settle_after`.
    let is_late = strikes(Fault::EffectIsLate, 0.1);
    // The messages of a group take long enough that two at once would be seen.
    let is_grouped = with(|world| world.evidence.of(&call.intent).handover.is_some());
    let usual = if is_grouped { TIMEOUT / 2 } else { 2 * TICK };
    linger(0..if is_late { SETTLE_AFTER - 3 * TICK } else { usual }).await;
    cut_if(Fault::CutBeforeEffect)?;
    let mut response = with(|world| handler::handle(world, &call));

    if strikes(Fault::ResponseIsLate, 0.1) {
        linger(TIMEOUT / 2..2 * (TIMEOUT + SETTLE_AFTER)).await;
    }
    cut_if(Fault::CutAfterEffect)?;
    if response.status().is_success() && strikes(Fault::ErrorAfterEffect, 0.06) {
        response = Kind::Status(500).response(&call, response.into_body());
    }
    let hints = [(Fault::RetryIsAskedFor, "true"), (Fault::RetryIsForbidden, "false")];
    let is_error = response.status().as_u16() >= 400;
    let hint = hints.into_iter().find(|(fault, _)| is_error && strikes(*fault, 0.1));
    Ok(hint.iter().fold(response, |it, (_, hint)| with_header(it, "stripe-should-retry", hint)))
}

fn cut_if(fault: Fault) -> io::Result<()> {
    if strikes(fault, 0.06) { Err(io::ErrorKind::ConnectionReset.into()) } else { Ok(()) }
}

/// A lookup speaks for the whole key, so it finds the effect of any of its requests.
async fn look_up(id: &str) -> Response<String> {
    let found = with(|world| {
        let id = id.parse().unwrap();
        world.first_effect(id)?;
        Some(world.log_finding(&world.intents[&id].clone()))
    });
    linger(0..if strikes(Fault::ResponseIsLate, 0.1) { TIMEOUT } else { TICK }).await;
    let missing = Response::builder().status(404).body(String::new()).unwrap();
    match found {
        _ if strikes(Fault::LookupFails, 0.2) => missing,
        Some(body) => with_header(Response::new(body), "semel-outcome", "done"),
        None => with_header(missing, "semel-outcome", "not-done"),
    }
}
