//! Impatient customers, an app that hands over messages, and a person who settles cases truthfully.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, join3};
use http::Request;
use http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use semel_checker::{Intent, Word};
use semel_core::ledger::{Cause, Enqueue, Event, Fields, Finding, State, Witness};
use semel_core::{Name, Verdict};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tower::ServiceExt;

use super::node::Door;
use super::world::{Fault, SETTLE_AFTER, TIMEOUT, linger, strikes, token, with};
use super::{FAULTS_END, NODES};
use crate::cases::Cases;
use crate::messages::message_name;
use crate::store::Payload;

pub(super) const ROUTES: [&str; 3] = ["plain", "looked-up", "idempotent"];
pub(super) const DESTINATIONS: [&str; 3] = ["plain-calls", "looked-up-calls", "idempotent-calls"];
const TRIES: usize = 6;
const PATIENCE: u64 = 3 * (TIMEOUT + SETTLE_AFTER);

pub(super) fn name_of(Intent { door, caller, key }: &Intent) -> Name {
    let is_message = DESTINATIONS.contains(door);
    if is_message { message_name(door, key) } else { Name::from_stored("gateway", caller, key) }
        .unwrap()
}

pub(super) async fn act() {
    let (mut orders, mut messages) = (Vec::new(), Vec::new());
    for (door, destination) in ROUTES.into_iter().zip(DESTINATIONS) {
        for number in 0..2 {
            // Both callers use each key.
            for caller in ["7", "8"] {
                orders.push(order(Intent {
                    door,
                    caller: caller.into(),
                    key: format!("{door}-{number}"),
                }));
            }
            messages.push(hand_over(Intent {
                door: destination,
                caller: String::new(),
                key: number.to_string(),
            }));
        }
    }
    join3(join_all(orders), join_all(messages), settle_cases()).await;
}

/// Runs `call` on any node. `None` if that is down, crashes, or takes longer than `patience`.
async fn on_a_node<F>(patience: u64, call: impl FnOnce(Door) -> F) -> Option<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let door = with(|world| world.doors[world.random.usize(..NODES)].clone())?;
    let task = AbortOnDropHandle::new(door.runtime.clone().spawn(call(door)));
    let ended = timeout(Duration::from_millis(patience), task).await.ok()?;
    ended.inspect_err(|error| assert!(error.is_cancelled(), "{error}")).ok()
}

async fn order(intent: Intent) {
    let tabs = with(|world| {
        world.evidence.of(&intent);
        world.random.usize(1..=3)
    });
    linger(0..FAULTS_END / 2).await;
    let tab = async |_| {
        for _ in 0..TRIES {
            linger(0..TIMEOUT).await;
            if matches!(try_once(&intent).await, Some(Word::Done(_) | Word::Never)) {
                return;
            }
        }
    };
    join_all((0..tabs).map(tab)).await;
}

async fn try_once(intent: &Intent) -> Option<Word> {
    let (number, at, gives_up) =
        with(|world| (world.random.u64(..), world.now, world.random.u8(..25) == 0));
    let (path, body) = match gives_up {
        true => (".semel/abandon", format!(r#"{{"key":"{}"}}"#, intent.key)),
        false => (intent.door, "{}".into()),
    };
    let request = Request::post(format!("/{path}"))
        .header(CONTENT_TYPE, "application/json")
        .header("idempotency-key", &intent.key)
        .header("x-caller", &intent.caller)
        .header("x-request", number)
        .body(body)
        .unwrap();
    let send = async |door: Door| {
        let Ok(answer) = door.gateway.oneshot(request).await;
        let (head, body) = answer.into_parts();
        (head.headers, String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap())
    };
    let hangs_up = strikes(Fault::ClientHangsUp, 0.1);
    let patience = if hangs_up { with(|world| world.random.u64(..TIMEOUT / 4)) } else { PATIENCE };
    let (headers, body) = on_a_node(patience, send).await?;

    let word = if gives_up {
        let outcome: serde_json::Value = body.parse().unwrap();
        Word::of_outcome(outcome["state"].as_str()?, None, number, at)?
    } else {
        // Only Semel's own answers have a type.
        let answer = Some(body).filter(|_| !headers.contains_key(CONTENT_TYPE));
        Word::of_outcome(headers.get("semel-outcome")?.to_str().unwrap(), answer, number, at)?
    };
    with(|world| world.evidence.of(intent).words.push(word.clone()));
    Some(word)
}

/// It is handed over twice, as by an app that is unsure of the first time.
async fn hand_over(intent: Intent) {
    with(|world| _ = world.evidence.of(&intent));
    for _ in 0..2 {
        linger(0..FAULTS_END / 2).await;
        let (name, destination, token) = (name_of(&intent), intent.door.into(), token().unwrap());
        let id = name.id();
        let event = Event::Enqueue(Enqueue {
            name,
            destination,
            fingerprint: None,
            token,
            delay: Duration::ZERO,
        });
        let store = async move |door: Door| {
            door.ledger.apply(id, Arc::new(event), Some(Payload::json("{}"))).await
        };
        if let Some(Ok(_)) = on_a_node(PATIENCE, store).await {
            with(|world| world.evidence.of(&intent).words.push(Word::Taken));
        }
    }
}

/// Settles some of the unknowns by the receivers' log, and resumes every paused destination.
async fn settle_cases() {
    while with(|world| world.now < FAULTS_END + SETTLE_AFTER || world.store.has_a_pause()) {
        linger(0..TIMEOUT).await;
        let resume = async |door: Door| {
            let cases = Cases(door.ledger);
            let (paused, now) = cases.open(Cause::Paused, None).await.ok()?;
            cases.close(paused.into_iter().next()?, now, None, "resumed".into()).await.ok()
        };
        on_a_node(PATIENCE, resume).await;

        let Some((id, finding)) = with(|world| {
            let looked_at = world.store.clock(world.now);
            let unknown: Vec<_> =
                world.store.records().filter(|it| it.state == State::Unknown).collect();
            let record = world.random.choice(unknown)?;
            let happened = world.receivers.contains_key(&record.name.id().to_string());
            let finding = Finding {
                token: record.attempt.token,
                witness: Witness::Person { name: "support".into(), report_to: None },
                verdict: if happened { Verdict::Done } else { Verdict::NotDone },
                looked_at,
                status: None,
                fields: Fields::new(),
                detail: "by the receiver's log".into(),
            };
            Some((record.name.id(), finding))
        }) else {
            continue;
        };
        // The ledger may move on while a person thinks.
        linger(0..TIMEOUT).await;
        let settle = async move |door: Door| {
            door.ledger.apply(id, Arc::new(Event::Settle(finding)), None).await
        };
        on_a_node(PATIENCE, settle).await;
    }
}
