//! An event that comes again, and faults of the store, the app and Semel itself.

use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::Signal;
use semel_tests::{App, Relays, Semel, mysql, psql, until};
use serde_json::json;
use sqlx::Connection;
use tokio::time::sleep;

use crate::{PLAIN, all_delivered, delivered, event, inbox, pause, post, settings};

/// Holds back every write to the ledger until what it gives is dropped.
pub(crate) async fn stall(semel: &Semel) -> Box<dyn std::any::Any> {
    let store = semel.store();
    if store.starts_with("postgres") {
        let mut db = sqlx::PgConnection::connect(&store).await.unwrap();
        let lock = sqlx::raw_sql("BEGIN; LOCK semel.records IN EXCLUSIVE MODE");
        lock.execute(&mut db).await.unwrap();
        return Box::new(db);
    }
    if store.starts_with("mysql") {
        let mut db = sqlx::MySqlConnection::connect(&store).await.unwrap();
        sqlx::raw_sql("LOCK TABLES semel_records READ").execute(&mut db).await.unwrap();
        return Box::new(db);
    }
    let db = rusqlite::Connection::open(semel.path("semel.db")).unwrap();
    db.execute_batch("BEGIN IMMEDIATE").unwrap();
    Box::new(db)
}

async fn set_down(semel: &Semel, is_down: bool) {
    match semel.store() {
        store if store.starts_with("postgres") => {
            let [from, to] = if is_down { ["semel", "gone"] } else { ["gone", "semel"] };
            psql(&store, &format!("ALTER SCHEMA {from} RENAME TO {to}")).await;
        }
        store if store.starts_with("mysql") => {
            // A table that went missing would be taken for a restore.
            let [from, to] = if is_down { ["route", "gone"] } else { ["gone", "route"] };
            mysql(&store, &format!("ALTER TABLE semel_records RENAME COLUMN {from} TO {to}")).await;
        }
        _ => semel.set_disk_full(is_down),
    }
}

#[tokio::test]
async fn one_event_at_two_nodes_with_a_slow_store_is_acknowledged_after_the_commit_and_delivered_once()
 {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    let other = inbox.twin().await;
    let stalled = stall(&inbox).await;
    let first = event(&inbox, "1").start();
    sleep(Duration::from_millis(40)).await;
    let second = event(&inbox, "1").to(other.address).start();
    sleep(Duration::from_secs(3)).await;
    assert!(!first.is_finished() && !second.is_finished());

    drop(stalled);
    for answer in [first.await, second.await] {
        assert_eq!(answer.unwrap().unwrap().status, 200);
    }
    assert_eq!(delivered(&inbox, &app).await, ["it:1"]);
}

#[tokio::test]
async fn a_resent_event_that_spells_its_numeric_id_anew_is_delivered_once() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    for json in [r#"{"id":70,"type":"paid"}"#, r#"{"id":70.0,"type":"paid"}"#] {
        assert_eq!(post(&inbox, json).send().await.status, 200);
    }
    assert_eq!(delivered(&inbox, &app).await, ["it:70"]);
}

#[tokio::test]
async fn a_resent_event_whose_id_is_an_object_or_an_array_is_delivered_once() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    for id in [r#"{"a":"x","b":70}"#, r#"{ "b": 70.0, "a": "\u0078" }"#, "[1,2]", "[1, 2]", "[2,1]"]
    {
        assert_eq!(post(&inbox, &format!(r#"{{"id":{id}}}"#)).send().await.status, 200);
    }
    assert_eq!(delivered(&inbox, &app).await.len(), 3);
}

#[tokio::test]
async fn copies_that_race_across_nodes_are_each_acknowledged_and_delivered_once() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    let other = inbox.twin().await;
    let copy =
        |n: usize| event(&inbox, &format!("{}", n / 10)).to([inbox.address, other.address][n % 2]);
    let copies: Vec<_> = (0..200).map(copy).collect();
    assert!(join_all(copies.iter().map(|it| it.send())).await.iter().all(|it| it.status == 200));
    assert_eq!(delivered(&inbox, &app).await.len(), 20);
    let new = r#"semel_inbox_events_total{source="it",result="new"}"#;
    assert_eq!(inbox.metric(new).await + other.metric(new).await, 20.0);
}

#[tokio::test]
async fn a_sender_that_gives_up_waiting_and_never_retries_loses_nothing() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    let stalled = stall(&inbox).await;
    let impatient = event(&inbox, "1").start();
    sleep(Duration::from_secs(1)).await;
    impatient.abort();
    sleep(Duration::from_millis(200)).await;
    drop(stalled);
    app.has_writes(1).await;
}

#[tokio::test]
async fn a_repeat_adds_nothing_while_the_first_is_queued_or_under_way_or_long_after() {
    let mut app = App::start();
    let file = format!("keep_keys = '1ms'\n{}", settings(&app, PLAIN));
    let inbox = Relays::start(&file, &[]).await;
    let repeat = async || {
        let respelled = post(&inbox, r#"{ "type": "p\u0061id", "id": 1 }"#);
        assert_eq!(
            [event(&inbox, "1").send().await.status, respelled.send().await.status],
            [200; 2]
        );
    };
    app.stop().await;
    repeat().await;
    app.script(&["x-hold: after"]);
    app.listen();
    app.has_orders(1).await;
    repeat().await;
    app.release();

    let is_swept = async || inbox.command(&["messages", "show", "1", "--payload"]).await.is_err();
    until("the payload has expired", is_swept).await;
    repeat().await;
    assert_eq!(delivered(&inbox, &app).await, ["it:1"]);
    let record = &inbox.json(&["messages", "list"]).await[0];
    let time = |name| humantime::parse_rfc3339(record[name].as_str().unwrap()).unwrap();
    assert!(time("expires_at") > time("queued_at") + Duration::from_secs(34 * 24 * 60 * 60));
}

#[tokio::test]
async fn with_the_store_down_the_sender_is_told_to_try_again() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    set_down(&inbox, true).await;
    assert_eq!(event(&inbox, "1").send().await.gist(), "503 store_unavailable");
    set_down(&inbox, false).await;
    assert_eq!(event(&inbox, "1").send().await.status, 200);
    assert_eq!(delivered(&inbox, &app).await, ["it:1"]);
}

#[tokio::test]
async fn an_event_that_was_acknowledged_just_before_a_kill_is_delivered_after_the_restart() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    pause(&inbox).await;
    assert_eq!(event(&inbox, "1").send().await.status, 200);
    let inbox = inbox.restart(Signal::KILL).await;
    inbox.command(&["destinations", "resume", "app"]).await.unwrap();
    assert_eq!(delivered(&inbox, &app).await, ["it:1"]);
}

#[tokio::test]
async fn an_app_that_hangs_holds_up_no_acknowledgement() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    app.script(&["x-hold: before"; 100]);
    for id in 0..100 {
        assert_eq!(event(&inbox, &id.to_string()).send().await.status, 200);
    }
    assert_eq!(app.orders(), 0);
    app.release();
    assert_eq!((all_delivered(&inbox).await, app.orders()), (100, 100));
}

#[tokio::test]
async fn a_delivery_that_may_have_happened_is_repeated_only_to_an_app_that_drops_repeats() {
    for (idempotent, writes, state) in [("false", 1, "unknown"), ("true", 2, "done")] {
        let app = App::start();
        app.script(&["x-status: 500"]);
        let inbox = Relays::start(&settings(&app, PLAIN).replace("false", idempotent), &[]).await;
        event(&inbox, "1").send().await;
        let has_ended = async || {
            let event = &inbox.json(&["messages", "list"]).await[0];
            event["state"] == state && event["due_at"].is_null()
        };
        until("the event is left alone", has_ended).await;
        assert_eq!(event(&inbox, "1").send().await.status, 200);
        assert_eq!((app.writes(), app.last().header("idempotency-key")), (writes, "it:1"));
    }
}

#[tokio::test]
async fn ids_are_each_sources_own_and_any_id_gives_a_key() {
    let app = App::start();
    let inbox = inbox(&app, &format!("{PLAIN}[source.other]\ndeliver_to = 'app'\n{PLAIN}")).await;
    let other = inbox.call("POST", "/.semel/webhooks/other").header("authorization", "token-hush");
    other.json(r#"{"id":"1"}"#).send().await;
    let ids = [
        json!("1"),
        json!(1),
        json!("สั่ง"),
        json!("x".repeat(300)),
        json!("a\r\nb\0"),
        json!("\"q\" "),
    ];
    for id in ids.iter().chain(&ids) {
        assert_eq!(post(&inbox, &json!({ "id": id }).to_string()).send().await.status, 200);
    }
    let keys = delivered(&inbox, &app).await;
    assert!(keys.len() == 6 && keys.contains(&"other:1".into()), "{keys:?}");
    assert_eq!(inbox.json(&["messages", "show", "other:1"]).await[0]["scope"], "source:other");
}

#[tokio::test]
async fn an_id_past_the_limit_goes_by_its_digest() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    for len in [190, 191, 190, 191] {
        assert_eq!(event(&inbox, &"a".repeat(len)).send().await.status, 200);
    }
    let [within, beyond] = &delivered(&inbox, &app).await[..] else { panic!("{:?}", app.seen()) };
    assert_eq!(*within, format!("it:{}", "a".repeat(190)));
    assert!(beyond.starts_with("it:sha256:"), "{beyond}");
}

#[tokio::test]
async fn an_event_waits_while_the_relay_lacks_its_source() {
    let mut app = App::start();
    app.stop().await;
    let file = settings(&app, PLAIN).replace("retry.first", "retry.attempts = 999\nretry.max");
    let mut inbox = Relays::start(&file, &[]).await;
    event(&inbox, "1").send().await;
    for file in [file.split("[source").next().unwrap(), &file] {
        std::fs::write(inbox.path("semel.toml"), file).unwrap();
        inbox = inbox.restart(Signal::TERM).await;
        if !file.contains("source") {
            app.listen();
            until("it is tried", async || inbox.log().contains("has no [source.it]")).await;
            assert_eq!(app.writes(), 0);
        }
    }
    assert_eq!(delivered(&inbox, &app).await, ["it:1"]);
}
