//! Every ledger in `tests/fixtures` was written by a release, and must open whole in each later one.
//!
//! Never change one. For a new schema, run this test on each store with `SEMEL_NEW_FIXTURE` set to the
//! name of a new folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use semel_tests::manual::ROOT;
use semel_tests::{App, Call, Semel, new_store, until};
use serde_json::{Value, json};

const TOKEN: &str = "a-token-for-fixtures";
const SETTINGS: &str = "
    keep_keys = '1000y'
    keep_bodies = '1000y'
    destination.warehouse = { url = 'APP', idempotent = false, retry.attempts = 1, record.order = '/order' }
    destination.paused = { url = 'APP', idempotent = false }
    source.cards = { provider = 'unverified', id = '/id', deliver_to = 'warehouse' }";
const GATEWAY: &str = "
    caller.header = 'X-User'
    timeout = '5s'
    settle_after = '0s'
    [[gateway.route]]
    match = '/orders'
    record = { sku = '/sku', order = 'answer:/order' }
    [[gateway.route]]
    match = '/guests'
    anonymous = true";

struct Ledger {
    app: App,
    semel: Semel,
}

impl Ledger {
    async fn open(store: &str) -> Self {
        let app = App::start();
        let semel = Semel::start_with(
            &app,
            SETTINGS,
            GATEWAY,
            &[("SEMEL_STORE", store), ("SEMEL_ADMIN_TOKEN", TOKEN)],
        )
        .await;
        Self { app, semel }
    }

    fn v1(&self, method: &str, path: &str) -> Call {
        Call::new(self.semel.admin, method, &format!("/v1/{path}"))
            .header("authorization", &format!("Bearer {TOKEN}"))
    }

    /// Makes every kind of record, or meets it again. Gives what each caller is told.
    async fn act(&self) -> Vec<String> {
        let order = |key| self.semel.order(key).header("x-user", "7");
        let own = |path, body: Value| {
            self.semel.call("POST", path).header("x-user", "7").json(&body.to_string())
        };
        let message = |to: &str, key| {
            self.v1("POST", &format!("messages/{to}?wait=1s")).key(key).json(r#"{"order": "ก-1"}"#)
        };
        own("/.semel/abandon", json!({ "key": "void" })).send().await;
        let mut told = Vec::new();
        for call in [
            order("done").json(r#"{"sku": "ชา", "amount": 1250.00, "id": 12345678901234567890}"#),
            order("form").form("sku=tea&item[]=1&item[]=2"),
            order("large").header("x-size", "9000"),
            order("rejected").header("x-refuse", "402"),
            order("unknown").header("x-status", "500"),
            order("void"),
            self.semel
                .call("POST", "/guests")
                .key("shared")
                .header("cookie", "b=2; a=1")
                .json("{}"),
            self.semel.call("POST", "/.semel/webhooks/cards").json(r#"{"id": "evt_1"}"#),
        ] {
            let answer = call.send().await;
            let is_the_apps = answer.status < 300 || answer.status == 402;
            told.push(format!(
                "{} {:.80}",
                answer.header("semel-outcome"),
                if is_the_apps { answer.text() } else { "" }
            ));
        }
        until("the event is delivered", async || {
            self.all("records").await.iter().any(|it| it["key"] == "evt_1" && it["state"] == "done")
        })
        .await;
        self.app.script(&["x-status: 201", "x-refuse: 429"]);
        for call in [
            message("warehouse", "done"),
            message("warehouse", "failed"),
            message("paused", "queued"),
        ] {
            told.push(call.send().await.header("semel-outcome").into());
        }
        let appeal = json!({ "orders": [{ "key": "done" }, { "key": "form" }], "reason": "二重" });
        told.push(own("/.semel/appeals", appeal).send().await.json()["id"].to_string());
        told
    }

    /// Gives whether the claim was a duplicate, the value's owner, and whether the message was new.
    async fn transact(&self, owner: &str) -> (bool, String, bool) {
        macro_rules! transact {
            ($pool:ty) => {{
                let pool = <$pool>::connect(&self.semel.store()).await.unwrap();
                let claim = semel::once("orders", 7, "claimed").request(&json!({ "b": 1.50, "a": "é" })).record("sku", "tea");
                let outcome = claim.keep_forever().run(&pool, async |_| Ok::<_, semel::once::Error>(41)).await.unwrap();
                assert_eq!(outcome.value, 41);
                let mut db = pool.acquire().await.unwrap();
                let owner = semel::bind(&mut *db, "slip", "ref-1", owner).await.unwrap();
                let is_new = semel::send(&mut *db, "paused", "sent", &json!({ "n": 1 })).await.unwrap();
                drop(db);
                pool.close().await;
                (outcome.duplicate, owner, is_new)
            }};
        }
        if self.semel.store().starts_with("postgres") {
            transact!(sqlx::PgPool)
        } else {
            transact!(sqlx::SqlitePool)
        }
    }

    /// Reads each record or case whole.
    async fn all(&self, kind: &str) -> Vec<Value> {
        let mut all = Vec::new();
        for item in self.v1("GET", &format!("{kind}?limit=200")).send().await.json()["items"]
            .as_array()
            .unwrap()
        {
            all.push(
                self.v1("GET", &format!("{kind}/{}", item["id"].as_str().unwrap()))
                    .send()
                    .await
                    .json(),
            );
        }
        all
    }

    async fn shown(&self) -> Value {
        json!({ "records": self.all("records").await, "cases": self.all("cases").await })
    }
}

/// Later releases may add members, and offer other decisions in other words.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(then)) => {
            then.iter().all(|(name, it)| name == "decisions" || holds(&now[name], it))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(a, b)| holds(a, b))
        }
        _ => now == then,
    }
}

pub(crate) fn postgres(program: &str, args: &[&str]) -> String {
    let output = Command::new(Path::new(ROOT).join("scripts/postgres"))
        .args(["run", program])
        .args(args)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Gives the store's file in a fixture's folder, and an empty store of that kind.
pub(crate) async fn places(folder: &Path, scratch: &Path) -> (PathBuf, String) {
    match new_store().await {
        url if url.starts_with("postgres") => (folder.join("postgres.sql"), url),
        // No release has had a ledger in MySQL, so a run on that has only SQLite's to upgrade.
        _ => (
            folder.join("sqlite.ledger"),
            scratch.join(semel_tests::SQLITE.1).display().to_string(),
        ),
    }
}

/// Gives the store's file in a fixture's folder, and a new store that holds a copy of it.
pub(crate) async fn restore(folder: &Path, scratch: &Path) -> (PathBuf, String) {
    let (file, store) = places(folder, scratch).await;
    if store.contains("://") {
        postgres(
            "psql",
            &["-Xq", "--set=ON_ERROR_STOP=1", "--file", file.to_str().unwrap(), &store],
        );
    } else {
        std::fs::copy(&file, &store).unwrap();
    }
    (file, store)
}

/// Runs the SQL that suits the kind of store.
pub(crate) async fn execute(store: &str, on_sqlite: &str, on_postgres: &str) {
    if store.contains("://") {
        semel_tests::psql(store, on_postgres).await;
    } else {
        rusqlite::Connection::open(store).unwrap().execute_batch(on_sqlite).unwrap();
    }
}

async fn write(folder: &Path) {
    let scratch = tempfile::tempdir().unwrap();
    let (file, store) = places(folder, scratch.path()).await;
    let mut ledger = Ledger::open(&store).await;
    ledger.semel.command(&["destinations", "pause", "paused"]).await.unwrap();
    let told = ledger.act().await;
    assert_eq!(ledger.transact("first").await, (false, "first".into(), true));
    let appeal = ledger.v1("GET", "cases?cause=appeal").send().await.json();
    ledger
        .semel
        .command(&["cases", "note", appeal["items"][0]["id"].as_str().unwrap(), "a note"])
        .await
        .unwrap();
    until("the unknown has its case", async || ledger.all("cases").await.len() == 4).await;

    let expected = json!({ "told": told, "shown": ledger.shown().await });
    ledger.semel.signal(Signal::TERM);
    ledger.semel.exit().await;
    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(file.with_extension("json"), format!("{expected}\n")).unwrap();
    if store.contains("://") {
        let dump = postgres("pg_dump", &["--no-owner", "--inserts", &store]);
        // Lines that start with a backslash are commands that not every psql has.
        std::fs::write(
            file,
            dump.split_inclusive('\n').filter(|line| !line.starts_with('\\')).collect::<String>(),
        )
        .unwrap();
    } else {
        std::fs::copy(store, file).unwrap();
    }
}

#[tokio::test]
async fn a_ledger_of_each_release_shows_all_that_it_did_and_runs_nothing_again() {
    let fixtures = Path::new(ROOT).join("tests/fixtures");
    if let Ok(name) = std::env::var("SEMEL_NEW_FIXTURE") {
        write(&fixtures.join(name)).await;
    }
    let folders: Vec<_> = fixtures.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let scratch = tempfile::tempdir().unwrap();
        let (file, store) = restore(&folder, scratch.path()).await;
        let expected: Value =
            std::fs::read_to_string(file.with_extension("json")).unwrap().parse().unwrap();

        let ledger = Ledger::open(&store).await;
        let shown = ledger.shown().await;
        assert!(holds(&shown, &expected["shown"]), "{file:?} shows {shown}");
        assert_eq!(json!(ledger.act().await), expected["told"]);
        assert_eq!(ledger.transact("second").await, (true, "first".into(), false));
        assert_eq!(
            ledger.v1("GET", "records?q=%E0%B8%8A%E0%B8%B2").send().await.json()["items"][0]["key"],
            "done"
        );
        assert_eq!(ledger.app.writes(), 0);

        ledger.semel.command(&["destinations", "resume", "paused"]).await.unwrap();
        ledger.app.has_writes(2).await;
        assert!(ledger.app.seen().iter().any(|it| it.body == r#"{"order": "ก-1"}"#));
        let mut keys: Vec<_> =
            ledger.app.seen().iter().map(|it| it.header("idempotency-key").to_owned()).collect();
        keys.sort();
        assert_eq!(keys, ["queued", "sent"]);
    }
}
