//! Steps of the store's clock, which is the node's own on SQLite and the server's on PostgreSQL and MySQL.

use std::time::Duration;

use rustix::process::Signal;
use semel_tests::{App, Clock, MySql, Postgres, Relays, SQLITE, Semel, mysql, psql, until};

use crate::LOOKUP;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const IDEMPOTENT: &str = "[[gateway.route]]\nmatch = 'POST /orders'\nidempotent = true";

enum Server {
    Postgres(Postgres),
    MySql(MySql),
}

/// A node whose store has a clock that the test steps.
struct Stepped {
    node: Relays,
    server: Option<Server>,
    clock: Clock,
}

impl Stepped {
    /// `top` is the top of the settings file, and `gateway` continues that table.
    async fn start(app: &App, top: &str, gateway: &str, ahead_by: i64) -> Self {
        let settings = format!(
            "{top}
            destination.app = {{ url = 'APP/hooks', idempotent = false }}
            [gateway]
            upstream = 'APP'
            wait = '0s'
            {gateway}"
        );
        let settings = settings.replace("APP", &format!("http://{}", app.address));
        let clock = Clock::ahead_by(0);
        let (url, server) = match std::env::var("SEMEL_TEST_STORE").as_deref() {
            Ok("postgres") => {
                let server = Postgres::stopped().with_clock(&clock);
                server.start("").await;
                Some((server.url(), Server::Postgres(server)))
            }
            Ok("mysql") => {
                let server = MySql::stopped().with_clock(&clock);
                server.start(&[]).await;
                Some((server.url(), Server::MySql(server)))
            }
            _ => None,
        }
        .unzip();
        clock.set_ahead_by(ahead_by);
        let node = match &url {
            Some(url) => Relays::alone(&settings, &[("SEMEL_STORE", url)]).await,
            None => Relays::alone(&settings, &[&[SQLITE], &clock.env()[..]].concat()).await,
        };
        let stepped = Self { node, server, clock };
        until("the node keeps the time", async || stepped.mark().await["is_watched"] == true).await;
        stepped
    }

    /// Returns once the node has counted the step.
    async fn step_to(&self, ahead_by: i64) {
        let before = jumps(&self.node).await;
        self.clock.set_ahead_by(ahead_by);
        until("the jump is seen", async || jumps(&self.node).await > before).await;
    }

    /// Runs a statement that gives at most one text. `KV` in it is the key-value table.
    async fn sql(&self, sql: &str) -> String {
        let Some(server) = &self.server else {
            let db = rusqlite::Connection::open(self.node.path("semel.db")).unwrap();
            let found = db.query_row(&sql.replace("KV", "semel_kv"), [], |row| row.get(0));
            return rusqlite::OptionalExtension::optional(found).unwrap().unwrap_or_default();
        };
        match server {
            Server::Postgres(server) => psql(&server.url(), &sql.replace("KV", "semel.kv")).await,
            Server::MySql(server) => {
                mysql(&server.url(), &sql.replace("KV", "semel_kv").replace(" key ", " `key` "))
                    .await
            }
        }
    }

    async fn mark(&self) -> serde_json::Value {
        self.sql("SELECT value FROM KV WHERE key = 'clock'").await.parse().unwrap_or_default()
    }

    /// Kills the node, steps the clock, and starts the node again.
    async fn step_while_down(&mut self, ahead_by: i64, machine: Machine) {
        self.node.signal(Signal::KILL);
        self.node.first.exit().await;
        if machine == Machine::Rebooted {
            self.sql(r#"UPDATE KV SET value = replace(value, '"boot":', '"boot":0,"was":') WHERE key = 'clock'"#).await;
        }
        self.clock.set_ahead_by(ahead_by);
        self.node.first = self.node.twin().await;
    }

    /// Returns once a sweep has run from start to end. It shows that by removing a case that expired long ago.
    async fn has_swept(&self) {
        let (cases, id) = match self.server {
            Some(Server::Postgres(_)) => ("semel.cases", ["'a'", "'epoch'"]),
            Some(Server::MySql(_)) => ("semel_cases", ["RPAD('a', 16, 'a')", "0"]),
            None => ("semel_cases", ["x'61'", "0"]),
        };
        let [id, long_ago] = id;
        self.sql(&format!(
            "INSERT INTO {cases} (id, cause, destination, summary, opened_at, closed_at, expires_at)
             VALUES ({id}, 'unknown', '', 'old', {long_ago}, {long_ago}, {long_ago})"
        ))
        .await;
        let left = format!("SELECT summary FROM {cases} WHERE id = {id}");
        until("a sweep has run", async || self.sql(&left).await.is_empty()).await;
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Machine {
    Same,
    /// Its uptime says nothing of the time since the last mark.
    Rebooted,
}

async fn jumps(node: &Semel) -> f64 {
    node.metric("semel_clock_jumps_total").await
}

async fn is_replayed(node: &Semel, key: &str) {
    assert_eq!(node.order(key).send().await.gist(), "201 done replayed", "for {key}");
}

#[tokio::test]
async fn a_step_forward_ends_no_attempt_on_any_node() {
    let app = App::start();
    let it = Stepped::start(&app, "", LOOKUP, 0).await;
    let earlier = it.node.twin().await;
    let first = it.node.order("k").header("x-hold", "before").start();
    app.has_writes(1).await;

    it.clock.set_ahead_by(3 * MINUTE);
    let (retry, later) = tokio::join!(earlier.order("k").start(), it.node.twin());
    assert_eq!(retry.unwrap().unwrap().gist(), "409 in_progress running");
    for node in [&later, &it.node] {
        assert_eq!(node.order("k").send().await.gist(), "409 in_progress running");
    }
    app.release();
    assert_eq!(first.await.unwrap().unwrap().gist(), "201 done");
    assert_eq!(app.writes(), 1);
}

#[tokio::test]
async fn no_key_or_response_expires_through_a_jump_and_the_jump_is_told() {
    let app = App::start();
    let it = Stepped::start(&app, "", "", 0).await;
    it.node.order("before").send().await;
    assert_eq!(jumps(&it.node).await, 0.0);

    it.clock.set_ahead_by(40 * DAY);
    is_replayed(&it.node, "before").await;
    it.node.order("during").send().await;
    it.has_swept().await;
    let seconds = it.node.logs("clock jumped").await["seconds"].as_f64().unwrap();
    assert!((seconds - (40 * DAY) as f64).abs() < 30.0, "{seconds}");

    it.step_to(0).await;
    it.has_swept().await;
    for key in ["before", "during"] {
        is_replayed(&it.node, key).await;
    }
    assert_eq!((app.orders(), it.node.metric("semel_clock_offset_seconds").await), (2, 0.0));
}

#[tokio::test]
async fn keys_from_a_clock_that_was_behind_outlast_its_correction_and_the_rejoining() {
    let app = App::start();
    let mut it = Stepped::start(&app, "", "", -400 * DAY).await;
    it.node.order("k").send().await;
    it.step_to(0).await;
    it.has_swept().await;
    is_replayed(&it.node, "k").await;

    // The ledger is left as if the step were long past.
    it.node.signal(Signal::KILL);
    it.node.first.exit().await;
    let mut mark = it.mark().await;
    mark["stepped_at"] = 0.into();
    mark["at"] = (mark["at"].as_i64().unwrap() - 10_000).into();
    mark["uptime"] = ().into();
    it.sql(&format!("UPDATE KV SET value = '{mark}' WHERE key = 'clock'")).await;
    it.node.first = it.node.twin().await;
    until("the ledger has rejoined the clock", async || it.mark().await["offset"] == 0).await;
    it.has_swept().await;
    is_replayed(&it.node, "k").await;
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn after_a_step_back_messages_age_and_are_sent_and_keys_expire() {
    let app = App::start();
    let it = Stepped::start(&app, "keep_keys = '2s'", "", 0).await;
    it.node.pause_destination("app").await;
    it.node.send("app", "m", "{}").await;
    it.node.order("k").send().await;
    it.step_to(-HOUR).await;

    let age = async || it.node.metric("semel_relay_oldest_message_seconds").await;
    let before = age().await;
    until("the message ages", async || age().await > before + 1.0).await;
    assert!(age().await < 120.0);
    it.node.command(&["destinations", "resume", "app"]).await.unwrap();
    app.has_orders(2).await;
    until("the key is swept", async || it.node.keys(&["show", "k"]).await.is_err()).await;
}

#[tokio::test]
async fn a_step_while_no_node_runs_frees_no_key() {
    for machine in [Machine::Same, Machine::Rebooted] {
        let app = App::start();
        let mut it = Stepped::start(&app, "", LOOKUP, 0).await;
        it.node.order("done").send().await;
        // The app has not acted on this one, and may yet.
        assert_eq!(
            it.node.order("open").header("x-refuse", "502").send().await.gist(),
            "502 unknown"
        );

        for ahead_by in [40 * DAY, -HOUR] {
            it.step_while_down(ahead_by, machine).await;
            it.has_swept().await;
            is_replayed(&it.node, "done").await;
            assert_eq!(it.node.order("open").send().await.gist(), "409 outcome_unknown unknown");
        }
        assert_eq!(app.writes(), 2);
    }
}

#[tokio::test]
async fn after_a_long_downtime_messages_go_and_keys_settle_and_expire() {
    let app = App::start();
    let gateway = format!("timeout = '2s'\nsettle_after = '1s'\n{LOOKUP}");
    let mut it = Stepped::start(&app, "keep_keys = '3s'", &gateway, 0).await;
    it.node.order("done").send().await;
    it.node.order("open").header("x-refuse", "502").send().await;
    it.step_while_down(40 * DAY, Machine::Rebooted).await;

    it.node.logs("no node measured").await;
    it.node.send("app", "m", "{}").await;
    app.has_orders(2).await;
    it.node.reaches("open", "not-done").await;
    until("the key is swept", async || it.node.keys(&["show", "done"]).await.is_err()).await;
}

#[tokio::test]
async fn nothing_is_sent_again_once_its_receiver_may_have_forgotten_it() {
    let app = App::start();
    let it = Stepped::start(
        &app,
        "",
        &format!("timeout = '2s'\n{IDEMPOTENT}\nidempotent_for = '3s'"),
        0,
    )
    .await;
    it.node.order("k").header("x-status", "500").send().await;
    it.step_to(-HOUR).await;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!(it.node.order("k").send().await.gist(), "409 outcome_unknown unknown");

    // The machine may have been suspended for that long.
    let it = Stepped::start(&app, "", IDEMPOTENT, 0).await;
    it.node.order("k").header("x-status", "500").send().await;
    it.step_to(2 * DAY).await;
    assert_eq!(it.node.order("k").send().await.gist(), "409 outcome_unknown unknown");
    assert_eq!(app.writes(), 2);
    it.step_to(0).await;
    assert_eq!(it.node.order("k").send().await.gist(), "201 done");
}

#[tokio::test]
async fn a_job_is_not_run_again_through_a_jump() {
    let app = App::start();
    let it = Stepped::start(&app, "", "", 0).await;
    let job = ["run", "--key", "nightly", "--keep", "1h", "--", "/bin/sh", "-c", "echo >>runs"];
    it.node.command(&job).await.unwrap();
    it.node.signal(Signal::KILL);
    it.clock.set_ahead_by(DAY);
    it.node.command(&job).await.unwrap();
    assert_eq!(std::fs::read_to_string(it.node.path("runs")).unwrap(), "\n");
}
