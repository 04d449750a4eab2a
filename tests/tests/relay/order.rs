//! Ordering groups, named at hand-over or found by `order_by`.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use futures_util::future::{join, join_all};
use parking_lot::Mutex;
use rustix::process::Signal;
use semel::{Ledger, Message};
use semel_tests::manual::{example, shell};
use semel_tests::{App, Relays, new_database, patiently, psql, until};
use serde_json::{Value, json};
use sqlx::PgPool;

use crate::{ONCE, REPEATABLE, keys};

const BY_ORDER: &str = "order_by = '/order'\n";

/// Hands over a message for an order. With `order_by`, only its payload says which.
async fn send(relays: &Relays, settings: &str, key: &str, order: u32) {
    let path =
        if settings.contains(BY_ORDER) { "app".into() } else { format!("app?group={order}") };
    relays.send(&path, key, &json!({ "order": order }).to_string()).await;
}

/// Waits until a message of a new group is done. The relays have then seen all that was committed before it.
async fn let_another_group_pass(relays: &Relays, key: &str) {
    relays.send(&format!("app?group={key}"), key, "{}").await;
    assert_eq!(relays.end(&format!("app/{key}")).await, "done 1");
}

async fn on_postgres(app: &App, settings: &str) -> (Relays, PgPool) {
    let url = new_database().await;
    let file = format!("[destination.app]\nurl = 'http://{}/hooks'\n{settings}", app.address);
    (Relays::start(&file, &[("SEMEL_STORE", &url)]).await, PgPool::connect(&url).await.unwrap())
}

#[tokio::test]
async fn a_retry_keeps_its_place_and_other_orders_do_not_wait() {
    for settings in [REPEATABLE.to_owned(), format!("{REPEATABLE}{BY_ORDER}")] {
        let app = App::start();
        let relays = Relays::to(&app, &settings).await;
        app.script(&["", "x-refuse: 502", "x-hold: before"]);
        for key in ["create", "update", "cancel"] {
            send(&relays, &settings, key, 1).await;
        }
        app.has_writes(3).await;
        send(&relays, &settings, "other", 2).await;
        assert_eq!(relays.end("app/other").await, "done 1");
        let last = relays.message("app/cancel").await;
        assert_eq!(
            json!([last["state"], last["group"], last["waiting"]]),
            json!(["queued", "1", true])
        );

        app.release();
        assert_eq!(relays.end("app/cancel").await, "done 1");
        assert_eq!(keys(&app), ["create", "update", "update", "other", "cancel"]);
    }
}

#[tokio::test]
async fn a_head_that_is_unknown_or_has_failed_holds_up_its_group_until_it_is_settled() {
    for (fault, cause, decision, sent) in [
        ("x-status: 500", "unknown", &["settle", "a", "--as", "done"][..], &["b", "c"][..]),
        ("x-refuse: 429", "failed", &["settle", "a", "--as", "rejected"], &["b", "c"]),
        ("x-refuse: 429", "failed", &["requeue", "a"], &["a", "b", "c"]),
    ] {
        let app = App::start();
        let relays = Relays::to(&app, &format!("{ONCE}retry.attempts = 1")).await;
        app.script(&[fault]);
        send(&relays, ONCE, "a", 7).await;
        relays.has_cases(&[cause]).await;
        for (key, words) in [("b", "1 message waits"), ("c", "2 messages wait")] {
            send(&relays, ONCE, key, 7).await;
            let summary = relays.has_cases(&[cause]).await[0]["summary"].to_string();
            assert!(summary.contains(&format!("{words} behind it in the group 7")), "{summary}");
        }
        let_another_group_pass(&relays, "other").await;
        assert_eq!(keys(&app), ["a", "other"]);
        assert_eq!(relays.json(&["messages", "list", "--state", "queued"]).await.len(), 2);

        relays.command(&[&["messages"], decision].concat()).await.unwrap();
        assert_eq!(relays.end("app/c").await, "done 1");
        assert_eq!(keys(&app)[2..], *sent);
    }
}

#[tokio::test]
async fn order_by_holds_for_a_providers_events_and_for_large_payloads() {
    let app = App::start();
    let source =
        "[source.shop]\ndeliver_to = 'app'\nprovider = 'token'\nsecret = 'token-hush'\nid = '/id'";
    let relays = Relays::to(&app, &format!("{ONCE}{BY_ORDER}{source}")).await;
    app.script(&["x-hold: before"]);
    for (id, order, padding) in [("a", 1, 0), ("b", 1, 100_000), ("c", 1, 0), ("other", 2, 0)] {
        let event = json!({ "id": id, "order": order, "note": "x".repeat(padding) });
        let call =
            relays.call("POST", "/.semel/webhooks/shop").header("authorization", "token-hush");
        assert_eq!(call.json(&event.to_string()).send().await.status, 200);
        app.has_writes(1).await;
    }
    app.has_orders(1).await;
    assert_eq!(keys(&app), ["shop:a", "shop:other"]);
    app.release();
    app.has_orders(4).await;
    assert_eq!(keys(&app)[2..], ["shop:b", "shop:c"]);
}

#[tokio::test]
async fn order_by_holds_for_what_sql_staged_before_any_relay_ran_even_behind_a_delay() {
    let (app, url) = (App::start(), new_database().await);
    Ledger::open(&url).await.unwrap().close().await;
    let stage = r#"SELECT semel.send('app', 'delayed', '{"order": 0}', '1 hour');
        SELECT semel.send('app', 'named', '{}', "group" => '0');
        SELECT semel.send('app', n::text, jsonb_build_object('order', n % 30)) FROM generate_series(1, 600) n"#;
    psql(&url, stage).await;
    let file = format!("[destination.app]\nurl = 'http://{}/'\n{ONCE}{BY_ORDER}", app.address);
    let _relays = Relays::start(&file, &[("SEMEL_STORE", &url)]).await;
    app.has_orders(580).await;
    psql(&url, "SELECT semel.reschedule('app', 'delayed', now())").await;
    app.has_orders(602).await;

    let mut sent = keys(&app);
    assert_eq!(sent.drain(580..582).collect::<Vec<_>>(), ["delayed", "named"]);
    let mut numbers: Vec<u32> = sent.iter().map(|key| key.parse().unwrap()).collect();
    numbers.sort_by_key(|number| number % 30);
    assert!(numbers.is_sorted_by_key(|number| (number % 30, *number)), "{numbers:?}");
}

#[tokio::test]
async fn a_late_commit_waits_for_the_message_in_flight_and_no_transaction_waits_for_another() {
    let app = App::start();
    let (relays, pool) = on_postgres(&app, ONCE).await;
    app.script(&["x-hold: before"]);
    let mut slow = pool.begin().await.unwrap();
    Message::new("app", "early", &()).group("g").send(&mut *slow).await.unwrap();
    let db = &mut *pool.acquire().await.unwrap();
    let quick = Message::new("app", "quick", &()).group("g").send(db);
    patiently("the second transaction ends", quick).await.unwrap();
    app.has_writes(1).await;

    slow.commit().await.unwrap();
    let_another_group_pass(&relays, "other").await;
    assert_eq!(keys(&app), ["quick", "other"]);
    app.release();
    assert_eq!(relays.end("app/early").await, "done 1");
}

/// A receiver that drops repeats, and notes what it has in hand.
#[derive(Default)]
struct Log {
    at_work: Vec<u64>,
    effects: Vec<u64>,
    side_by_side: bool,
}

async fn work_on(State(log): State<Arc<Mutex<Log>>>, Json(number): Json<u64>) -> Json<Value> {
    {
        let mut log = log.lock();
        if log.effects.contains(&number) {
            return Json(json!({}));
        }
        log.side_by_side |= log.at_work.iter().any(|other| *other != number);
        log.at_work.push(number);
    }
    tokio::time::sleep(Duration::from_millis(5)).await;
    let mut log = log.lock();
    log.at_work.retain(|other| *other != number);
    if !log.effects.contains(&number) {
        log.effects.push(number);
    }
    Json(json!({}))
}

#[tokio::test]
async fn overlapping_transactions_are_delivered_one_at_a_time_by_three_nodes_of_which_one_dies() {
    const WRITERS: u64 = 4;
    const EACH: u64 = 25;
    let log = Arc::<Mutex<Log>>::default();
    let app =
        App::with(Router::new().route("/stream", post(work_on)).with_state(log.clone()), None);
    let (url, address) = (new_database().await, app.address);
    let file =
        format!("[destination.app]\nurl = 'http://{address}/stream'\n{REPEATABLE}timeout = '2s'");
    let relays = Relays::start(&file, &[("SEMEL_STORE", &url)]).await;
    let (doomed, pool) = (relays.twin().await, PgPool::connect(&url).await.unwrap());

    let write = async |writer: u64| {
        let mut spans = Vec::new();
        for number in (0..EACH).map(|step| step * WRITERS + writer) {
            let (began, mut tx) = (Instant::now(), pool.begin().await.unwrap());
            let message = Message::new("app", &number.to_string(), &number).group("one");
            message.send(&mut *tx).await.unwrap();
            if number == 0 {
                until("later ones are delivered", async || log.lock().effects.len() >= 20).await;
            }
            tokio::time::sleep(Duration::from_millis(number * 7 % 11)).await;
            tx.commit().await.unwrap();
            spans.push((number, (began, Instant::now())));
        }
        spans
    };
    let kill = async {
        until("some are delivered", async || log.lock().effects.len() >= 30).await;
        doomed.signal(Signal::KILL);
    };
    let (spans, ()) = join(join_all((0..WRITERS).map(write)), kill).await;
    let spans: BTreeMap<_, _> = spans.into_iter().flatten().collect();
    until("all are delivered", async || log.lock().effects.len() == spans.len()).await;

    let Log { effects, side_by_side, .. } = &*log.lock();
    assert!(!side_by_side);
    assert_eq!(effects.iter().collect::<HashSet<_>>(), spans.keys().collect());
    for (place, first) in effects.iter().enumerate() {
        let overtaken = effects[place..].iter().find(|later| spans[later].1 < spans[first].0);
        assert_eq!(overtaken, None, "{first} went too early");
    }
}

#[tokio::test]
async fn the_manuals_examples_keep_order_and_cancel_the_reminder() {
    let (app, url) = (App::start(), new_database().await);
    let file = example("order-by-settings").replace("127.0.0.1:3000", &app.address.to_string());
    let relays = Relays::start(&file, &[("SEMEL_STORE", &url)]).await;
    psql(&url, &example("group-sql")).await;
    shell(&relays, &example("group-by-http")).await;
    app.has_orders(3).await;
    assert_eq!(keys(&app), ["create-1041", "update-1041", "ship-1041"]);

    assert!(psql(&url, &example("cancel-sql")).await.contains("cancelled"));
    let printed = shell(&relays, &example("cancel-by-http")).await;
    assert!(printed.contains(r#""result":"rescheduled""#), "{printed}");
    assert!(printed.contains(r#""result":"cancelled""#), "{printed}");
}
