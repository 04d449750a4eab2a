//! Relays that are killed, paused or stopped, and a store that fails under them.

use rustix::process::Signal;
use semel_tests::{App, Postgres, Relays, SQLITE, until};

use crate::{LOOKUP, ONCE, REPEATABLE, keys};

fn settings(app: &App, more: &str) -> String {
    format!("[destination.app]\nurl = 'http://{}/hooks'\n{more}", app.address)
}

#[tokio::test]
async fn a_kill_between_sending_and_recording_repeats_the_call_only_where_that_is_safe() {
    let with_lookup = format!("{ONCE}{LOOKUP}");
    for (settings, end, calls) in
        [(REPEATABLE, "done 2", 2), (ONCE, "unknown 1 case", 1), (&with_lookup, "done 1", 1)]
    {
        let app = App::start();
        let relays = Relays::to(&app, &format!("{settings}timeout = '2s'")).await;
        app.script(&["x-hold: after"]);
        relays.send("app", "k", "{}").await;
        app.has_orders(1).await;
        let relays = relays.restart(Signal::KILL).await;
        assert_eq!(
            (relays.end("app/k").await.as_str(), keys(&app)),
            (end, vec!["k".to_owned(); calls])
        );
    }
}

#[tokio::test]
async fn a_relay_that_was_paused_past_its_deadline_cannot_undo_what_another_did() {
    for (kind, calls) in [(REPEATABLE, 2), (ONCE, 1)] {
        let app = App::start();
        let mut relays =
            Relays::alone(&settings(&app, &format!("{kind}timeout = '2s'")), &[]).await;
        app.script(&["x-hold: before; x-refuse: 429"]);
        relays.send("app", "k", "{}").await;
        app.has_writes(1).await;
        relays.pause().await;
        let twin = relays.twin().await;
        let sleeper = std::mem::replace(&mut relays.first, twin);

        if relays.end("app/k").await == "unknown 1 case" {
            assert_eq!(kind, ONCE);
            relays.command(&["messages", "settle", "k", "--as", "done"]).await.unwrap();
        }
        let mut sleeper = sleeper;
        app.release();
        sleeper.signal(Signal::CONT);
        sleeper.signal(Signal::TERM);
        assert!(sleeper.exit().await.success());
        let message = relays.message("app/k").await;
        assert_eq!(
            (&message["state"], &message["attempts"], app.writes()),
            (&"done".into(), &calls.into(), calls)
        );
    }
}

#[tokio::test]
async fn a_success_that_came_during_a_long_pause_still_settles_its_message() {
    let app = App::start();
    let limits = format!("{ONCE}timeout = '1s'\nsettle_after = '1s'");
    let relays = Relays::alone(&settings(&app, &limits), &[]).await;
    app.script(&["x-hold: before"]);
    relays.send("app", "k", "{}").await;
    app.has_writes(1).await;
    relays.pause().await;
    app.release();
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;

    relays.signal(Signal::CONT);
    until("it is done", async || relays.message("app/k").await["state"] == "done").await;
    assert_eq!(app.writes(), 1);
}

#[tokio::test]
async fn a_backoff_survives_a_restart() {
    let app = App::start();
    let relays = Relays::to(&app, "idempotent = false\nretry.first = '1h'").await;
    app.script(&["x-refuse: 429"]);
    relays.send("app", "k", "{}").await;
    let waiting = relays.message_where("app/k", |it| it["steps"] == 1).await;
    let relays = relays.restart(Signal::KILL).await;
    relays.send("app", "next", "{}").await;
    assert_eq!(relays.end("app/next").await, "done 1");
    assert_eq!(
        (relays.message("app/k").await, keys(&app)),
        (waiting, vec!["k".into(), "next".into()])
    );

    relays.command(&["messages", "requeue", "k"]).await.unwrap();
    assert_eq!(relays.end("app/k").await, "done 2");
}

#[tokio::test]
async fn a_stop_finishes_the_attempt_under_way_and_starts_no_other() {
    let app = App::start();
    let mut relays = Relays::alone(&settings(&app, &format!("{ONCE}concurrency = 1")), &[]).await;
    app.script(&["x-hold: after"]);
    relays.send("app", "a", "{}").await;
    app.has_orders(1).await;
    relays.signal(Signal::TERM);
    relays.logs("draining").await;
    relays.send("app", "b", "{}").await;
    app.release();
    assert!(relays.first.exit().await.success());
    let states: Vec<_> =
        relays.json(&["messages", "list"]).await.iter().map(|it| it["state"].clone()).collect();
    assert_eq!((states, app.writes()), (vec!["queued".into(), "done".into()], 1));
}

#[tokio::test]
async fn with_the_disk_full_nothing_is_acknowledged_or_sent_and_an_answer_is_held() {
    let app = App::start();
    let relays = Relays::alone(&settings(&app, &format!("{ONCE}concurrency = 1")), &[SQLITE]).await;
    app.script(&["x-hold: after"]);
    relays.send("app", "a", "{}").await;
    app.has_orders(1).await;
    relays.send("app", "b", "{}").await;
    relays.set_disk_full(true);
    app.release();
    let refused = relays.api("POST", "app").key("c").json("{}").send().await;
    assert_eq!(refused.gist(), "503 store_unavailable unknown");
    until("claims have failed", async || relays.metric("semel_store_errors_total").await > 6.0)
        .await;
    assert_eq!(app.writes(), 1);

    relays.set_disk_full(false);
    assert_eq!([relays.end("app/a").await, relays.end("app/b").await], ["done 1", "done 1"]);
    assert_eq!(keys(&app), ["a", "b"]);
}

#[tokio::test]
async fn relays_carry_on_after_the_database_has_crashed() {
    let (app, server) = (App::start(), Postgres::stopped());
    server.start("").await;
    let relays = Relays::start(&settings(&app, ONCE), &[("SEMEL_STORE", &server.url())]).await;
    app.script(&["x-hold: after"]);
    relays.send("app", "a", "{}").await;
    app.has_orders(1).await;
    server.crash().await;
    app.release();
    relays.logs("the store failed").await;

    server.start("").await;
    assert_eq!(relays.end("app/a").await, "done 1");
    relays.send("app", "b", "{}").await;
    assert_eq!(
        (relays.end("app/b").await.as_str(), keys(&app)),
        ("done 1", vec!["a".into(), "b".into()])
    );
}

#[tokio::test]
async fn relays_work_behind_pgbouncer() {
    let (app, server) = (App::start(), Postgres::stopped());
    server.start("").await;
    let relays =
        Relays::start(&settings(&app, ONCE), &[("SEMEL_STORE", &server.bouncer().await)]).await;
    app.script(&["x-refuse: 429; x-say: retry-after=1", "x-status: 500"]);
    relays.send("app", "k", "{}").await;
    assert_eq!((relays.end("app/k").await.as_str(), app.orders()), ("unknown 2 case", 1));
}
