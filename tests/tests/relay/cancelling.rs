//! Cancelling and rescheduling, over HTTP and in the app's own transactions.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime};

use futures_util::{StreamExt, stream};
use semel::once::Database;
use semel::{Cancellation, Message, cancel, reschedule};
use semel_tests::{App, Relays, new_database, psql, until};
use serde_json::json;
use sqlx::{PgPool, Pool};

use crate::{ONCE, keys};

/// Gives the status and the result, as in `409 too_late`.
async fn change(relays: &Relays, method: &str, name: &str, at: &str) -> String {
    let call = relays.api(method, name).json(&json!({ "at": at }).to_string());
    let response = call.send().await;
    let json = response.json();
    format!("{} {}", response.status, json["result"].as_str().or(json["code"].as_str()).unwrap())
}

async fn delete(relays: &Relays, name: &str) -> String {
    change(relays, "DELETE", name, "").await
}

#[tokio::test]
async fn a_cancelled_key_stays_used_so_a_late_copy_sends_nothing() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    assert_eq!(delete(&relays, "app/order/7").await, "404 missing");
    relays.send("app?delay=1h", "order/7", "{}").await;
    for _ in 0..2 {
        assert_eq!(delete(&relays, "app/order/7").await, "200 cancelled");
    }
    let late = relays.api("POST", "app").key("order/7").json("{}").send().await;
    assert_eq!(late.gist(), "202 void replayed");
    assert!(relays.command(&["messages", "requeue", "order/7"]).await.is_err());
    assert_eq!(
        change(&relays, "PATCH", "app/order/7", "2020-01-01T00:00:00Z").await,
        "409 too_late"
    );

    relays.send("app", "after", "{}").await;
    assert_eq!(relays.end("app/after").await, "done 1");
    assert_eq!(keys(&app), ["after"]);
}

#[tokio::test]
async fn only_a_message_that_cannot_have_had_an_effect_is_cancelled() {
    let app = App::start();
    let relays = Relays::to(&app, &format!("{ONCE}retry.attempts = 1")).await;
    for (step, end, result, after) in [
        ("", "done 1", "409 too_late", "done 1"),
        ("x-status: 500", "unknown 1 case", "409 too_late", "unknown 1 case"),
        ("x-status: 422", "rejected 1 case", "409 too_late", "rejected 1 case"),
        ("x-refuse: 429", "failed 1 case", "200 cancelled", "void 1"),
    ] {
        let key = end.split(' ').next().unwrap();
        let name = format!("app/{key}");
        app.script(&[step]);
        relays.send("app", key, "{}").await;
        assert_eq!(relays.end(&name).await, end);
        assert_eq!(delete(&relays, &name).await, result);
        assert_eq!(relays.end(&name).await, after);
    }
    relays.has_cases(&["rejected", "unknown"]).await;
}

#[tokio::test]
async fn a_restored_ledger_cannot_vouch_for_a_cancel() {
    async fn in_transaction<DB: Database>(store: &str, key: &str) -> Cancellation {
        let mut db = Pool::<DB>::connect(store).await.unwrap().acquire().await.unwrap();
        cancel(&mut *db, "app", key).await.unwrap()
    }
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    relays.send("app?delay=1h", "k", "{}").await;
    relays.command(&["restore"]).await.unwrap();
    relays.logs("takes no new key").await;
    for key in ["k", "forgotten"] {
        assert_eq!(delete(&relays, &format!("app/{key}")).await, "409 too_late");
        let result = match relays.store() {
            url if url.starts_with("postgres") => in_transaction::<sqlx::Postgres>(&url, key).await,
            url if url.starts_with("mysql") => in_transaction::<sqlx::MySql>(&url, key).await,
            path => in_transaction::<sqlx::Sqlite>(&path, key).await,
        };
        assert_eq!(result, Cancellation::TooLate);
    }
}

#[tokio::test]
async fn a_queued_message_moves_to_a_time_in_any_zone() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    relays.send("app?delay=1h", "k", "{}").await;
    let year =
        relays.message("app/k").await["due_at"].as_str().unwrap()[..4].parse::<u32>().unwrap() + 1;
    for at in ["06-01T09:00:00+07:00", "06-01 02:00:00Z\r\n", "05-31t21:00-05"] {
        assert_eq!(
            change(&relays, "PATCH", "app/k", &format!("{year}-{at}")).await,
            "200 rescheduled"
        );
        assert_eq!(relays.message("app/k").await["due_at"], format!("{year}-06-01T02:00:00.000Z"));
    }
    for at in ["2031-06-01T09:00:00", "tomorrow", "9999-01-01T00:00:00Z"] {
        assert_eq!(change(&relays, "PATCH", "app/k", at).await, "400 request_invalid");
    }
    let past = "1960-01-01T00:00:00Z";
    assert_eq!(change(&relays, "PATCH", "app/other", past).await, "404 missing");
    assert_eq!(change(&relays, "PATCH", "app/k", past).await, "200 rescheduled");
    assert_eq!(relays.end("app/k").await, "done 1");
    assert_eq!(change(&relays, "PATCH", "app/k", past).await, "409 too_late");
}

/// Half of the cancels come over HTTP, and half in a transaction.
async fn race<DB: Database>(relays: &Relays, app: &App) {
    const RACES: u64 = 1000;
    let pool = Pool::<DB>::connect(&relays.store()).await.unwrap();
    let race = async |number: u64| {
        let key = number.to_string();
        relays.send("app", &key, "{}").await;
        tokio::time::sleep(Duration::from_millis(number * 13 % 80)).await;
        let is_cancelled = if number.is_multiple_of(2) {
            let result = delete(relays, &format!("app/{key}")).await;
            assert!(["200 cancelled", "409 too_late"].contains(&&*result), "{result}");
            result == "200 cancelled"
        } else {
            let result = cancel(&mut *pool.acquire().await.unwrap(), "app", &key).await.unwrap();
            assert_ne!(result, Cancellation::Missing);
            result == Cancellation::Cancelled
        };
        (key, is_cancelled)
    };
    let results: Vec<_> = stream::iter(0..RACES).map(race).buffer_unordered(16).collect().await;
    let too_late: HashSet<_> = results.into_iter().filter(|it| !it.1).map(|it| it.0).collect();
    assert!((1..RACES as usize).contains(&too_late.len()), "{} came too late", too_late.len());

    app.has_orders(too_late.len()).await;
    let is_gone =
        async |state| relays.json(&["messages", "list", "--state", state]).await.is_empty();
    until("nothing is left", async || is_gone("queued").await && is_gone("running").await).await;
    assert_eq!((keys(app).into_iter().collect(), app.orders()), (too_late.clone(), too_late.len()));
}

#[tokio::test]
async fn a_cancel_that_races_the_attempt_either_stops_it_or_is_too_late() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    match relays.store() {
        url if url.starts_with("postgres") => race::<sqlx::Postgres>(&relays, &app).await,
        url if url.starts_with("mysql") => race::<sqlx::MySql>(&relays, &app).await,
        _ => race::<sqlx::Sqlite>(&relays, &app).await,
    }
}

#[tokio::test]
async fn a_cancel_that_is_not_yet_committed_holds_up_only_its_own_message_and_group() {
    let (app, url) = (App::start(), new_database().await);
    let file = format!("[destination.app]\nurl = 'http://{}/'\n{ONCE}", app.address);
    let relays = Relays::start(&file, &[("SEMEL_STORE", &url)]).await;
    let pool = PgPool::connect(&url).await.unwrap();
    relays.pause_destination("app").await;
    let db = &mut *pool.acquire().await.unwrap();
    for key in ["first", "undone", "cancelled", "last"] {
        Message::new("app", key, &()).group("g").send(db).await.unwrap();
    }
    psql(&url, "SELECT semel.send('app', n::text, '{}') FROM generate_series(0, 20) n").await;
    let (mut undone, mut kept) = (pool.begin().await.unwrap(), pool.begin().await.unwrap());
    assert_eq!(cancel(&mut *undone, "app", "undone").await.unwrap(), Cancellation::Cancelled);
    for key in ["0", "cancelled"] {
        assert_eq!(cancel(&mut *kept, "app", key).await.unwrap(), Cancellation::Cancelled);
    }
    relays.command(&["destinations", "resume", "app"]).await.unwrap();
    app.has_orders(21).await;

    undone.rollback().await.unwrap();
    assert_eq!(relays.end("app/undone").await, "done 1");
    kept.commit().await.unwrap();
    assert_eq!(relays.end("app/last").await, "done 1");
    assert_eq!(keys(&app)[21..], ["undone", "last"]);
    for name in ["app/0", "app/cancelled"] {
        assert_eq!(relays.end(name).await, "void 0");
    }
}

#[tokio::test]
async fn a_message_that_a_transaction_moves_is_not_sent_before_its_new_time() {
    async fn hurry<DB: Database>(store: &str, at: SystemTime) {
        let mut db = Pool::<DB>::connect(store).await.unwrap().acquire().await.unwrap();
        let moved = reschedule(&mut *db, "app", "k", at).await.unwrap();
        assert_eq!(moved, semel::Rescheduling::Rescheduled);
    }
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    relays.send("app?delay=1h&group=g", "k", "{}").await;
    let (before, at) = (Instant::now(), SystemTime::now() + Duration::from_secs(1));
    match relays.store() {
        url if url.starts_with("postgres") => hurry::<sqlx::Postgres>(&url, at).await,
        url if url.starts_with("mysql") => hurry::<sqlx::MySql>(&url, at).await,
        path => hurry::<sqlx::Sqlite>(&path, at).await,
    }
    app.has_orders(1).await;
    assert!((app.last().at - before).as_millis() >= 998);
}

#[tokio::test]
async fn a_snapshot_that_is_older_than_a_message_does_not_call_it_missing() {
    let url = new_database().await;
    semel::Ledger::open(&url).await.unwrap().close().await;
    let pool = PgPool::connect(&url).await.unwrap();
    for (key, call) in [("a", "cancel('app', 'a')"), ("b", "reschedule('app', 'b', now())")] {
        let mut tx = pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ").await.unwrap();
        let sql = sqlx::AssertSqlSafe(format!("SELECT semel.{call}"));
        assert_eq!(cancel(&mut *tx, "app", key).await.unwrap(), Cancellation::Missing);
        psql(&url, &format!("SELECT semel.send('app', '{key}', '{{}}')")).await;
        let error = sqlx::raw_sql(sql).execute(&mut *tx).await.unwrap_err();
        assert_eq!(error.as_database_error().unwrap().code().unwrap(), "40001");
    }
}
