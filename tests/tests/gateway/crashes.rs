//! Real signals: `kill -9`, a pause, and a request to stop.

use std::collections::HashSet;

use futures_util::future::join_all;
use rustix::process::Signal;
use semel_tests::{App, Call, Semel, until};

use crate::LOOKUP;

async fn killed_after_the_effect(app: &App, settings: &str) -> Semel {
    let mut semel = Semel::start(app, &format!("timeout = '2s'\n{settings}")).await;
    let first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;
    semel.crash_and_restart().await;
    first.abort();
    semel
}

#[tokio::test]
async fn a_kill_between_the_effect_and_its_answer_is_unknown_and_never_run_again() {
    let app = App::start();
    let semel = killed_after_the_effect(&app, "").await;
    assert_eq!(semel.order("k").send().await.gist(), "409 outcome_unknown unknown");
    assert_eq!(app.writes(), 1);
}

#[tokio::test]
async fn after_such_a_kill_a_lookup_gives_the_retry_its_answer() {
    let app = App::start();
    let semel = killed_after_the_effect(&app, LOOKUP).await;
    let retry = semel.order("k").send().await;
    assert_eq!((retry.gist().as_str(), retry.text()), ("200 done replayed", r#"{"order":1}"#));
    assert_eq!(app.writes(), 1);
}

#[tokio::test]
async fn after_such_a_kill_a_lookup_settles_the_key_with_no_retry() {
    let app = App::start();
    let semel = killed_after_the_effect(&app, LOOKUP).await;
    semel.reaches("k", "done").await;
    assert_eq!(semel.steps("k").await, ["deadline", "lookup"]);
}

/// Sends new keys from 16 clients until the gateway is gone. Gives each key, with its response if any.
async fn load(order: Call, label: usize) -> Vec<(String, Option<semel_tests::Response>)> {
    let client = async |client| {
        let mut sent = Vec::new();
        for number in 0..2000 {
            let key = format!("{label}-{client}-{number}");
            let answer = order.clone().key(&key).try_send().await.filter(|answer| answer.whole);
            let gone = answer.is_none();
            sent.push((key, answer));
            if gone {
                break;
            }
        }
        sent
    };
    join_all((0..16).map(client)).await.into_iter().flatten().collect()
}

#[tokio::test]
async fn kills_under_load_lose_no_answer_and_repeat_no_effect() {
    let app = App::start();
    let mut semel = Semel::start(&app, "wait = '0s'").await;
    let mut sent = Vec::new();
    for round in 0..5 {
        let before = app.orders();
        let clients = load(semel.call("POST", "/orders"), round);
        let kill = async {
            app.has_orders(before + 40).await;
            semel.crash_and_restart().await;
        };
        sent.extend(tokio::join!(clients, kill).0);
    }

    let mut caught_midway = 0;
    for (key, first) in sent {
        let retry = semel.call("POST", "/orders").key(&key).send().await;
        match first {
            Some(first) => {
                assert_eq!((retry.gist(), retry.body), ("201 done replayed".into(), first.body))
            }
            None => caught_midway += usize::from(retry.status == 409),
        }
    }
    let ids = app.order_ids();
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len(), "an order was made twice");
    assert!(caught_midway > 0, "no kill landed inside an attempt");
}

/// Holding SQLite's write lock here makes sure that the process is not stopped while it holds it.
async fn pause_between_writes(semel: &Semel) {
    let _lock = semel.path("semel.db").exists().then(|| crate::sqlite_faults::lock(semel));
    semel.pause().await;
}

#[tokio::test]
async fn a_paused_process_cannot_overwrite_its_successor() {
    let app = App::start();
    let paused = Semel::start(&app, "timeout = '1s'\nsettle_after = '2s'").await;
    let successor = paused.twin().await;
    let first = paused.order("k").header("x-hold", "before").header("x-refuse", "422").start();
    app.has_writes(1).await;
    pause_between_writes(&paused).await;
    app.release();

    let freed = async || successor.keys(&["settle", "k", "--as", "not-done"]).await.is_ok();
    until("the key can be freed", freed).await;
    assert_eq!(successor.order("k").send().await.gist(), "201 done");
    paused.signal(Signal::CONT);
    first.await.unwrap();
    assert_eq!(paused.order("k").send().await.gist(), "201 done replayed");
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn a_success_that_came_during_a_long_pause_takes_back_a_key_that_was_freed() {
    let app = App::start();
    let paused = Semel::start(&app, "timeout = '1s'\nsettle_after = '1s'").await;
    let other = paused.twin().await;
    let first = paused.order("k").header("x-hold", "before").start();
    app.has_writes(1).await;
    pause_between_writes(&paused).await;
    app.release();
    let freed = async || other.keys(&["settle", "k", "--as", "not-done"]).await.is_ok();
    until("the key can be freed", freed).await;
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;

    paused.signal(Signal::CONT);
    let told = first.await.unwrap().unwrap().gist();
    assert!(!told.ends_with("not-done"), "{told}");
    paused.logs("an answer came after its key had been settled otherwise").await;
    assert_eq!(other.order("k").send().await.gist(), "201 done replayed");
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn a_stop_under_load_finishes_what_is_under_way_and_leaves_nothing_unknown() {
    let app = App::start();
    let mut semel = Semel::start(&app, "").await;
    let held = semel.order("held").header("x-hold", "before").start();
    let abandoned = semel.order("hung up").header("x-hold", "before").start();
    app.has_writes(2).await;
    abandoned.abort();

    let stop = async {
        app.has_orders(100).await;
        semel.signal(Signal::TERM);
        semel.logs("draining").await;
        assert_eq!(Call::new(semel.admin, "GET", "/readyz").send().await.status, 503);
        assert_eq!(Call::new(semel.admin, "GET", "/healthz").send().await.status, 200);
    };
    let (sent, ()) = tokio::join!(load(semel.call("POST", "/orders"), 0), stop);
    app.release();
    assert_eq!(held.await.unwrap().unwrap().gist(), "201 done");
    assert!(semel.exit().await.success());
    assert!(!semel.path("semel.db-wal").exists(), "the log was not folded into the file");

    let answers: Vec<_> = sent.iter().filter_map(|(_, answer)| answer.as_ref()).collect();
    assert!(answers.iter().all(|answer| answer.gist() == "201 done"));
    assert_eq!(app.orders(), answers.len() + 2);
    let ledger = semel.keys(&["list", "--json", "--limit", "100000"]).await.unwrap();
    assert!(ledger.lines().all(|record| record.contains(r#""state":"done""#)));
    assert_eq!(ledger.lines().count(), app.orders());
}

#[tokio::test]
async fn a_stop_waits_for_an_attempt_whose_client_has_gone() {
    let app = App::start();
    let mut semel = Semel::start(&app, "timeout = '1s'").await;
    assert_eq!(semel.order("k").header("x-hold", "after").send().await.status, 504);
    semel.signal(Signal::TERM);
    semel.logs("draining").await;
    app.release();
    assert!(semel.exit().await.success());
    assert_eq!(semel.show("k").await["state"], "done");
}

#[tokio::test]
async fn a_stop_does_not_wait_past_the_drain_and_frees_nothing() {
    let app = App::start();
    let mut semel = Semel::start_with(&app, "drain = '200ms'", "timeout = '1h'", &[]).await;
    let _first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;
    semel.signal(Signal::TERM);
    assert_eq!(semel.exit().await.code(), Some(1));
    semel.logs("ran out of time").await;
    assert_eq!(semel.show("k").await["state"], "running");
}

#[tokio::test]
async fn a_second_signal_ends_the_drain_with_a_failure() {
    let app = App::start();
    let mut semel = Semel::start(&app, "timeout = '1h'").await;
    let _first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;
    semel.signal(Signal::TERM);
    semel.logs("draining").await;
    semel.signal(Signal::TERM);
    assert_eq!(semel.exit().await.code(), Some(1));
    semel.logs("stopped at once").await;
}
