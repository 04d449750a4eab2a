//! Clients that double-click, retry on any node, and write down what they are told.

use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::http::Request;
use futures_util::future::join_all;
use semel_checker::{Intent, Word};
use tokio::time::sleep;

use crate::cluster::{Cluster, NODES, TIMEOUT, TOKEN};
use crate::wire::{call, header};
use crate::{Run, now};

/// Routes of the gateway, destinations of the relay, and the inbox's source.
pub(crate) const DOORS: [&str; 8] = [
    "plain",
    "looked-up",
    "idempotent",
    "once",
    "plain-calls",
    "looked-up-calls",
    "idempotent-calls",
    "events",
];
const TRIES: usize = 4;
/// How often an intent comes back long after, when lookups may have freed its key.
const COMES_BACK: f32 = 0.15;

pub(crate) async fn client(run: &Run, cluster: &Cluster, number: usize) {
    let mut unsure = Vec::new();
    for count in (0..).take_while(|_| !run.calm.is_cancelled()) {
        // Three in four go through the gateway, so that the relay can keep up.
        let door = DOORS[fastrand::usize(..4) + if fastrand::u8(..4) == 0 { 4 } else { 0 }];
        let key = format!("{door}-{number}-{count}");
        let intents = match door {
            _ if !unsure.is_empty() && fastrand::f32() < COMES_BACK => {
                vec![unsure.swap_remove(fastrand::usize(..unsure.len()))]
            }
            "events" => vec![Intent { door, caller: String::new(), key: format!("events:{key}") }],
            _ if door.ends_with("-calls") => vec![Intent { door, caller: String::new(), key }],
            _ => ["7", "8"]
                .map(|caller| Intent { door, caller: caller.into(), key: key.clone() })
                .into(),
        };
        for intent in intents {
            run.evidence.lock().of(&intent);
            let tabs = (0..fastrand::u8(1..=3)).map(|_| insist(run, cluster, &intent));
            if !join_all(tabs).await.contains(&true) || fastrand::u8(..20) == 0 {
                unsure.push(intent);
            }
        }
    }
}

/// Gives whether it got a final answer.
async fn insist(run: &Run, cluster: &Cluster, intent: &Intent) -> bool {
    for _ in 0..TRIES {
        if let Some(word) = ask(run, cluster, intent).await {
            let is_final = !matches!(word, Word::NotDone { .. });
            run.evidence.lock().of(intent).words.push(word);
            if is_final {
                return true;
            }
        }
        sleep(Duration::from_millis(fastrand::u64(..40))).await;
    }
    false
}

async fn ask(run: &Run, cluster: &Cluster, Intent { door, caller, key }: &Intent) -> Option<Word> {
    let (node, number, at) = (&cluster.nodes[fastrand::usize(..NODES)], fastrand::u64(..), now());
    let (port, path, body) = match key.strip_prefix("events:") {
        Some(id) => (node.port, ".semel/webhooks/events".into(), format!(r#"{{"id":"{id}"}}"#)),
        None if caller.is_empty() => (node.admin, format!("v1/messages/{door}"), "{}".into()),
        None => (node.port, door.to_string(), "{}".into()),
    };
    let request = Request::post(format!("http://127.0.0.1:{port}/{path}"))
        .header("host", "shop.example")
        .header("authorization", format!("Bearer {TOKEN}"))
        .header("content-type", "application/json")
        .header("idempotency-key", key)
        .header("x-caller", caller)
        .header("x-request", number);
    // Some hang up at once, and few wait for a node that is paused.
    let patience = [Duration::from_millis(2), 2 * TIMEOUT].get(fastrand::usize(..30)).copied();
    let answer = call(request, body, patience.unwrap_or(TIMEOUT / 4)).await?;
    run.answered.fetch_add(1, Ordering::Relaxed);
    if caller.is_empty() {
        return answer.status().is_success().then_some(Word::Taken);
    }
    let is_semels = header(answer.headers(), "content-type") == "application/problem+json";
    let receipt = (!is_semels).then(|| answer.body().trim_matches('"').to_owned());
    Word::of_outcome(header(answer.headers(), "semel-outcome"), receipt, number, at)
}
