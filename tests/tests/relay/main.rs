//! The real binary as a relay, and the library's `send`. Effects are counted at the receivers.

mod api;
mod calls;
mod cancelling;
mod commands;
mod crashes;
mod following;
mod mail;
mod manual;
mod order;
mod pace;
mod ppay;
mod providers;
mod reports;
mod sent_keys;
mod settings;
mod transactions;
mod unknowns;
mod verdicts;

use semel_tests::App;
use serde_json::Value;

/// `ONCE` is for a receiver that takes every call as a new one, and `REPEATABLE` for one that drops
/// repeats. Both retry soon.
const ONCE: &str = "idempotent = false\nretry.first = '20ms'\n";
const REPEATABLE: &str = "idempotent = true\nretry.first = '20ms'\n";
/// Finds an order by its `Semel-Id`.
const LOOKUP: &str = "lookup.url = 'APP/attempts/{id}'\n";

/// Gives the `Idempotency-Key` of each write that reached the app.
fn keys(app: &App) -> Vec<String> {
    let writes = app.seen().into_iter().filter(|seen| seen.method != "GET");
    writes.map(|seen| seen.header("idempotency-key").to_owned()).collect()
}

/// Waits for at least `count` writes, and gives the JSON of all.
async fn bodies(app: &App, count: usize) -> Vec<Value> {
    app.has_writes(count).await;
    app.seen().iter().map(|seen| serde_json::from_slice(&seen.body).unwrap()).collect()
}

fn details(message: &Value) -> Vec<&str> {
    message["history"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["detail"].as_str().unwrap())
        .collect()
}
