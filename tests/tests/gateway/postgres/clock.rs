//! A server's clock that differs after a failover, or jumps under an app that sweeps by itself.

use rustix::process::Signal;
use semel_tests::{App, Clock, Postgres, Semel, psql, until};

use super::fixtures::either;
use super::node;

const DAY: i64 = 24 * 60 * 60;
const FORTY_DAYS: i64 = 40 * DAY;

#[tokio::test]
async fn a_failover_to_a_server_whose_clock_is_ahead_frees_no_key() {
    let (app, clock) = (App::start(), Clock::ahead_by(0));
    let primary = Postgres::stopped().with_clock(&clock);
    primary.start("").await;
    let standby = primary.synchronous_standby("standby").await;
    let semel = node(&app, &either(&primary.url(), &standby.url()), "").await;
    semel.order("k").send().await;

    primary.crash().await;
    clock.set_ahead_by(FORTY_DAYS);
    standby.promote().await;
    until("the node has moved", async || semel.order("new").send().await.status == 201).await;
    assert_eq!(semel.order("k").send().await.gist(), "201 done replayed");
    assert_eq!((app.orders(), semel.metric("semel_clock_jumps_total").await), (2, 1.0));
}

#[tokio::test]
async fn an_apps_own_sweep_proves_nothing_by_the_time_since_the_last_node_and_then_goes_on() {
    let (app, clock) = (App::start(), Clock::ahead_by(0));
    let server = Postgres::stopped().with_clock(&clock);
    server.start("").await;
    let url = server.url();
    let mut semel = node(&app, &url, "").await;
    let is_watched = "SELECT value::jsonb -> 'is_watched' FROM semel.kv WHERE key = 'clock'";
    until("the node keeps the time", async || psql(&url, is_watched).await == "true").await;
    psql(&url, "SELECT semel.claim('orders', '', 'k'); SELECT semel.finish('orders', '', 'k')")
        .await;
    semel.signal(Signal::KILL);
    semel.exit().await;

    clock.set_ahead_by(FORTY_DAYS);
    for sql in
        ["SELECT semel.sweep() > 0", "SELECT first FROM semel.claim('orders', '', 'k')"].repeat(2)
    {
        assert_eq!(psql(&url, sql).await, "f", "{sql}");
    }
    assert_eq!(weeks_until_swept(&url, &clock, 41 * DAY).await, 5);
}

/// Sweeps at the time `from` and then each week, and gives after how many weeks something was removed.
async fn weeks_until_swept(url: &str, clock: &Clock, from: i64) -> i64 {
    for week in 0..10 {
        clock.set_ahead_by(from + week * 7 * DAY + week);
        if psql(url, "SELECT semel.sweep()").await != "0" {
            return week;
        }
    }
    panic!("nothing expired");
}

async fn with_no_node(clock: &Clock) -> Postgres {
    let server = Postgres::stopped().with_clock(clock);
    server.start("").await;
    semel::Ledger::open(&server.url()).await.unwrap().close().await;
    server
}

/// Says whether the claim was the first.
async fn claim(url: &str, key: &str) -> bool {
    let sql = format!(
        "SELECT 'ran', semel.finish('orders', '', '{key}') FROM semel.claim('orders', '', '{key}') WHERE first"
    );
    psql(url, &sql).await.starts_with("ran")
}

#[tokio::test]
async fn with_no_node_a_step_that_is_undone_frees_no_claim_and_delays_no_expiry() {
    let clock = Clock::ahead_by(0);
    let server = with_no_node(&clock).await;
    let url = server.url();
    assert!(claim(&url, "k").await);
    clock.set_ahead_by(FORTY_DAYS);
    assert!(claim(&url, "other").await);
    for _ in 0..2 {
        assert!(!claim(&url, "k").await);
        assert_eq!(psql(&url, "SELECT semel.sweep()").await, "0");
    }
    assert_eq!(weeks_until_swept(&url, &clock, 60).await, 5);
}

#[tokio::test]
async fn with_no_node_a_clock_that_is_corrected_frees_no_claim() {
    let clock = Clock::ahead_by(-400 * DAY);
    let server = with_no_node(&clock).await;
    let url = server.url();
    assert!(claim(&url, "k").await);
    for seconds in [0, 60 * 60] {
        clock.set_ahead_by(seconds);
        assert_eq!(psql(&url, "SELECT semel.sweep()").await, "0");
        assert!(!claim(&url, "k").await);
    }
    assert_eq!(weeks_until_swept(&url, &clock, DAY).await, 5);
}

#[tokio::test]
async fn with_no_node_and_no_sweep_a_claim_expires_while_others_are_made() {
    let clock = Clock::ahead_by(0);
    let server = with_no_node(&clock).await;
    let url = server.url();
    for week in 0..=5 {
        clock.set_ahead_by(week * (7 * DAY + 60));
        assert_eq!(claim(&url, "k").await, week % 5 == 0, "week {week}");
        assert!(claim(&url, &week.to_string()).await);
    }
}

#[tokio::test]
async fn with_no_node_a_step_frees_no_key_of_a_message_and_hides_no_claim() {
    let (app, clock) = (App::start(), Clock::ahead_by(0));
    let server = with_no_node(&clock).await;
    let url = server.url();
    let settings = "destination.app = { url = 'APP', idempotent = false }";
    let mut semel = Semel::start_with(&app, settings, "", &[("SEMEL_STORE", &url)]).await;
    let send = "SELECT semel.send('app', 'k', '{}')";
    assert_eq!(psql(&url, send).await, "t");
    until("it is done", async || psql(&url, "SELECT state FROM semel.records").await == "done")
        .await;
    assert!(claim(&url, "k").await);
    semel.signal(Signal::KILL);
    semel.exit().await;

    // This sweep takes the time over from the node.
    clock.set_ahead_by(60 * 60);
    assert_eq!(psql(&url, "SELECT semel.sweep()").await, "0");
    clock.set_ahead_by(FORTY_DAYS);
    assert_eq!(psql(&url, send).await, "f");
    assert_eq!(psql(&url, "SELECT semel.cancel('app', 'k')").await, "too_late");
    assert_eq!(psql(&url, "SELECT semel.forget('orders', '', 'k')").await, "t");
}
