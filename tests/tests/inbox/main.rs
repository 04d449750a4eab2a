//! The real binary as an inbox. Vendors' own SDKs sign what it gets and check what it delivers, and
//! events are counted at the app.

mod batches;
mod commands;
mod conflicts;
mod fan_out;
mod handshakes;
mod live;
mod manual;
mod no_id;
mod providers;
mod public_keys;
mod refusals;
mod repeats;
mod replays;
mod schemes;
mod settings;
mod settles;
mod shared_ids;
mod upgrade;
mod vendors;

use semel_tests::{App, Call, Relays, psql, until};

/// This source takes a JSON event with its id and a token, for tests that are not about signatures.
const PLAIN: &str = "provider = 'token'\nsecret = 'token-hush'\nid = '/id'\ntype = '/type'\n";

/// `source` is the table of the source `it`, which delivers to `app`.
async fn inbox(app: &App, source: &str) -> Relays {
    Relays::start(&settings(app, source), &[]).await
}

fn settings(app: &App, source: &str) -> String {
    format!(
        "[destination.app]\nurl = 'http://{}/hooks'\nidempotent = false\nretry.first = '20ms'\n\
         [source.it]\ndeliver_to = 'app'\n{source}",
        app.address
    )
}

/// Makes an event for a [`PLAIN`] source.
fn event(inbox: &Relays, id: &str) -> Call {
    post(inbox, &format!(r#"{{"id":"{id}","type":"paid"}}"#))
}

fn post(inbox: &Relays, json: &str) -> Call {
    inbox.call("POST", "/.semel/webhooks/it").header("authorization", "token-hush").json(json)
}

/// Waits until every stored event has been delivered, and gives how many there are.
async fn all_delivered(inbox: &Relays) -> usize {
    let list = async || inbox.json(&["messages", "list", "--limit", "9999"]).await;
    until("every event is done", async || list().await.iter().all(|it| it["state"] == "done"))
        .await;
    list().await.len()
}

async fn pause(inbox: &Relays) {
    inbox.pause_destination("app").await;
}

/// Gives the `Idempotency-Key` of each delivery, sorted.
async fn delivered(inbox: &Relays, app: &App) -> Vec<String> {
    all_delivered(inbox).await;
    let mut keys: Vec<_> =
        app.seen().iter().map(|it| it.header("idempotency-key").into()).collect();
    keys.sort();
    keys
}

/// Has the store refuse each new record for which the SQL `condition` holds, until this is called with `FALSE`.
/// That leaves the ledger as a crash at that write would.
async fn refuse_records(inbox: &Relays, condition: &str) {
    let store = inbox.store();
    if store.starts_with("postgres") {
        let sql = format!(
            "ALTER TABLE semel.records DROP CONSTRAINT IF EXISTS fault,
             ADD CONSTRAINT fault CHECK (NOT ({condition})) NOT VALID"
        );
        psql(&store, &sql).await;
        return;
    }
    if store.starts_with("mysql") {
        let condition = condition.replace("key", "`key`");
        let sql = format!(
            "DROP TRIGGER IF EXISTS fault;
             DELIMITER //
             CREATE TRIGGER fault BEFORE INSERT ON semel_records FOR EACH ROW
             IF (SELECT {condition} FROM (SELECT NEW.destination AS destination, NEW.caller AS caller, NEW.key AS `key`) made)
             THEN SIGNAL SQLSTATE '23000'; END IF //"
        );
        semel_tests::mysql(&store, &sql).await;
        return;
    }
    let sql = format!(
        "DROP TRIGGER IF EXISTS fault;
         CREATE TRIGGER fault AFTER INSERT ON semel_ledger
         WHEN EXISTS (SELECT 1 FROM semel_ledger WHERE seq = NEW.seq AND {condition})
         BEGIN SELECT RAISE(ABORT, 'a fault'); END"
    );
    let file = inbox.path(store.trim_start_matches("sqlite://"));
    rusqlite::Connection::open(file).unwrap().execute_batch(&sql).unwrap();
}
