//! `send` inside an app's transaction, and an app that takes reports with `once` and `bind`.

use std::time::{Duration, Instant};

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use futures_util::future::join_all;
use semel::once::Error;
use semel::relay::{Destination, Relay, Settings};
use semel::{Ledger, bind, once, send, send_after};
use semel_tests::{App, Call, Peer, Relays, new_database, psql, until};
use serde_json::{Value, json};
use sqlx::{query, query_scalar};

use crate::{ONCE, bodies, keys, ppay};

macro_rules! suite {
    ($store:ident, $database:ty, $url:expr) => {
        mod $store {
            use super::*;

            type Pool = sqlx::Pool<$database>;

            async fn open() -> (Pool, String, tempfile::TempDir) {
                let folder = tempfile::tempdir().unwrap();
                let url: String = ($url)(folder.path()).await;
                Ledger::open(&url).await.unwrap().close().await;
                (Pool::connect(&url).await.unwrap(), url, folder)
            }

            async fn relays(app: &App, url: &str) -> Relays {
                let settings = format!("[destination.app]\nurl = 'http://{}/'\n{ONCE}", app.address);
                Relays::start(&settings, &[("SEMEL_STORE", url)]).await
            }

            #[tokio::test]
            async fn a_message_is_sent_only_if_its_transaction_commits() {
                let ((pool, url, _folder), app) = (open().await, App::start());
                let relays = relays(&app, &url).await;
                for (key, commits) in [("undone", false), ("kept", true)] {
                    let mut tx = pool.begin().await.unwrap();
                    assert!(send(&mut *tx, "app", key, &json!({ "n": 500, "é": "茶" })).await.unwrap());
                    if commits { tx.commit().await } else { tx.rollback().await }.unwrap();
                }
                assert_eq!(relays.end("app/kept").await, "done 1");
                assert_eq!(bodies(&app, 1).await, [json!({ "n": 500, "é": "茶" })]);
                assert_eq!((app.last().header("content-type"), relays.json(&["messages", "list"]).await.len()), ("application/json", 1));

                let db = &mut *pool.acquire().await.unwrap();
                assert!(!send(db, "app", "kept", &json!({ "é": "茶", "n": 500.0 })).await.unwrap());
                assert!(matches!(send(db, "app", "kept", &1).await, Err(Error::KeyReused)));
                for (destination, key, len) in [("a b", "k", 1), ("app", "", 1), ("app", "k", 10 << 20)] {
                    assert!(matches!(send(db, destination, key, &"x".repeat(len)).await, Err(Error::Invalid(_))));
                }
            }

            #[tokio::test]
            async fn a_webhook_that_comes_three_times_at_once_queues_one_message() {
                let ((pool, url, _folder), app) = (open().await, App::start());
                let relays = relays(&app, &url).await;
                let deliveries = (0..3).map(|number| {
                    once("webhooks", "", "evt_1").run(&pool, async move |tx| send(tx, "app", &format!("mail-{number}"), &()).await)
                });
                assert!(join_all(deliveries).await.iter().all(Result::is_ok));
                app.has_orders(1).await;
                assert_eq!(relays.json(&["messages", "list"]).await.len(), 1);
            }

            #[tokio::test]
            async fn an_app_runs_the_relay_in_its_own_process_and_a_delay_is_kept() {
                let ((pool, url, _folder), app) = (open().await, App::start());
                let mut settings = Settings::default();
                let destination = Destination::new(format!("http://{}/", app.address).parse().unwrap(), false);
                settings.destinations.insert("app".into(), destination);
                let relay = Relay::start(Ledger::open(&url).await.unwrap(), &settings).unwrap();

                let (db, before) = (&mut *pool.acquire().await.unwrap(), Instant::now());
                send_after(db, "app", "later", &(), Duration::from_secs(1)).await.unwrap();
                app.script(&["x-hold: after"]);
                app.has_orders(1).await;
                assert!((app.last().at - before).as_millis() >= 999);
                let mut drain = Box::pin(relay.drain());
                assert!(futures_util::FutureExt::now_or_never(&mut drain).is_none());
                app.release();
                drain.await;
                let shown = semel_tests::run("/".as_ref(), &[], &["messages", "list", "--state", "done", "--store", &url]).await;
                assert!(shown.unwrap().contains("later"));
            }

            /// Marks the order as paid, if the slip is good and has paid for no other.
            async fn take_report(State(pool): State<Pool>, Json(report): Json<Value>) -> Json<bool> {
                let (id, record) = (report["id"].as_str().unwrap(), &report["record"]);
                let paid = once("reports", "", id).run(&pool, async |tx| {
                    let (order, slip) = (record["key"].as_str().unwrap(), record["fields"]["bank_reference"].as_str());
                    let Some(slip) = slip.filter(|_| report["type"] == "outcome" && record["state"] == "done") else { return Ok(false) };
                    let ours = bind(tx, "slip", slip, order).await? == order;
                    if ours {
                        query("INSERT INTO payments VALUES ($1)").bind(order).execute(tx).await?;
                    }
                    Ok::<_, Error>(ours)
                });
                Json(paid.await.unwrap().value)
            }

            #[tokio::test]
            async fn a_slip_pays_once_for_one_order_however_often_that_is_reported() {
                let (pool, url, _folder) = open().await;
                query("CREATE TABLE payments (paid TEXT)").execute(&pool).await.unwrap();
                // The harness has read the body by the time that a route sees the request.
                let shop = App::with(Router::new().route("/stream/reports", post(take_report)).with_state(pool.clone()), None);
                let it = ppay::Setup::for_shop(shop, &url).await;
                let reports = async |count| {
                    let done = ["messages", "list", "--destination", "shop", "--state", "done"];
                    until("the reports are taken", async || it.relays.json(&done).await.len() == count).await;
                    it.relays.json(&done).await
                };
                it.shop.script(&["x-break: head"]);
                it.offer("slips", "order-of-one", b"a").await;
                let first = reports(1).await.remove(0);
                assert_eq!(first["attempts"], 2);

                it.offer("slips", "order-of-another", b"a").await;
                let second = reports(2).await.remove(0);
                let payload = async |it_id: &Value| it.relays.command(&["messages", "show", it_id.as_str().unwrap(), "--payload"]).await.unwrap();
                let refusal = payload(&second["id"]).await;
                assert!(refusal.contains("DUPLICATE_SLIP") && !refusal.contains("order-of-one"), "{refusal}");

                // Were the provider to pass the slip a second time, the binding would still refuse it.
                let passed = payload(&first["id"]).await.replace("order-of-one", "order-of-another").replace(first["key"].as_str().unwrap(), "x");
                assert_eq!(Call::new(it.shop.address, "POST", "/stream/reports").json(&passed).send().await.text(), "false");
                let paid: Vec<String> = query_scalar("SELECT paid FROM payments").fetch_all(&pool).await.unwrap();
                assert_eq!(paid, ["order-of-one"]);
            }
        }
    };
}

suite!(sqlite, sqlx::Sqlite, async |folder: &std::path::Path| format!(
    "sqlite://{}/shop.db",
    folder.display()
));
suite!(postgres, sqlx::Postgres, async |_| new_database().await);

/// SQLite has one writer at a time, so there no message can commit behind a later one.
#[tokio::test]
async fn a_message_that_commits_after_later_ones_is_delivered_even_by_a_busy_relay() {
    let (app, url) = (App::start(), new_database().await);
    let settings =
        format!("[destination.app]\nurl = 'http://{}/'\n{ONCE}rate = '100/s'", app.address);
    let _relays = Relays::start(&settings, &[("SEMEL_STORE", &url)]).await;
    let pool = sqlx::PgPool::connect(&url).await.unwrap();
    let mut slow = pool.begin().await.unwrap();
    send(&mut *slow, "app", "early", &()).await.unwrap();
    psql(&url, "SELECT semel.send('app', n::text, '{}') FROM generate_series(1, 20000) n").await;
    app.has_orders(20).await;
    slow.commit().await.unwrap();
    until("the early one arrives", async || keys(&app).contains(&"early".into())).await;
}

#[tokio::test]
async fn send_works_from_sql_with_its_documented_errors() {
    let (app, url) = (App::start(), new_database().await);
    let settings = format!("[destination.app]\nurl = 'http://{}/'\n{ONCE}", app.address);
    let relays = Relays::start(&settings, &[("SEMEL_STORE", &url)]).await;
    assert_eq!(
        Peer::drive("outbox.py", &url).await,
        json!([true, false, "SE002", "SE001", "SE001", "SE001", "SE001", true])
    );
    assert_eq!(
        (relays.end("app/receipt-1").await.as_str(), bodies(&app, 1).await),
        ("done 1", vec![json!({ "order": 1 })])
    );
    assert_eq!(relays.message("app/reminder-1").await["state"], "queued");
}
