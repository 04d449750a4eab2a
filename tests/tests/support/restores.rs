//! A ledger that goes back to a backup, by the manual's own commands for each store.

use std::path::Path;

use rustix::process::Signal;
use semel_tests::manual::{ROOT, example, shell};
use semel_tests::{App, Peer, Relays, Semel, until, with_mysql_programs};
use serde_json::{Value, json};
use sqlx::Connection;

fn is_on_postgres(semel: &Semel) -> bool {
    semel.store().starts_with("postgres")
}

/// Runs the example that suits the store, with PostgreSQL's programs on the `PATH`.
async fn follow_manual(semel: &Semel, on_sqlite: String, on_postgres: String, on_mysql: String) {
    let script = match semel.store() {
        _ if is_on_postgres(semel) => on_postgres,
        url if url.starts_with("mysql") => with_mysql_programs(&on_mysql, &url),
        _ => on_sqlite,
    };
    std::fs::write(semel.path("example.sh"), script).unwrap();
    let postgres = Path::new(ROOT).join("scripts/postgres");
    shell(semel, &format!("USER=ops '{}' run sh -e example.sh", postgres.display())).await;
}

async fn back_up(semel: &Semel) {
    follow_manual(
        semel,
        example("back-up-sqlite"),
        example("back-up-postgres"),
        example("back-up-mysql"),
    )
    .await;
}

async fn restore(semel: &Semel) {
    follow_manual(
        semel,
        example("restore-sqlite"),
        example("restore-postgres"),
        example("restore-mysql"),
    )
    .await;
}

async fn stop(relays: &mut Relays) {
    relays.first.signal(Signal::TERM);
    assert!(relays.first.exit().await.success());
}

async fn start(relays: &mut Relays) {
    relays.first = relays.twin().await;
}

async fn steer(relays: &Relays, action: &str, destinations: &[&str]) {
    for name in destinations {
        relays.command(&["destinations", action, name]).await.unwrap();
    }
}

/// Hands a message over as an app does in its own transaction.
async fn stage(semel: &Semel, destination: &str, key: &str) {
    let (url, payload) = (semel.store(), json!({}));
    if is_on_postgres(semel) {
        let mut db = sqlx::PgConnection::connect(&url).await.unwrap();
        semel::send(&mut db, destination, key, &payload).await.unwrap();
        db.close().await.unwrap();
    } else if url.starts_with("mysql") {
        let mut db = sqlx::MySqlConnection::connect(&url).await.unwrap();
        semel::send(&mut db, destination, key, &payload).await.unwrap();
        db.close().await.unwrap();
    } else {
        let mut db = sqlx::SqliteConnection::connect(&url).await.unwrap();
        semel::send(&mut db, destination, key, &payload).await.unwrap();
        db.close().await.unwrap();
    }
}

fn destination(name: &str, app: &App) -> String {
    format!("[destination.{name}]\nurl = 'http://{}/'\nidempotent = false\n", app.address)
}

/// Gives the keys of the messages that had their effect, sorted.
fn effects(app: &App) -> Vec<String> {
    let taken = app.seen().into_iter().filter(|it| it.header("x-refuse").is_empty());
    let mut keys: Vec<_> = taken.map(|it| it.header("idempotency-key").to_owned()).collect();
    keys.sort();
    keys
}

#[tokio::test]
async fn nothing_that_was_sent_since_the_backup_goes_again_until_a_person_says_so() {
    let [refunds, shop, other] = [App::start(), App::start(), App::start()];
    let mail = Peer::serve_with("smtp_server.py", &["{}"]).await;
    let settings = [
        destination("refunds", &refunds),
        "report_to = 'shop'\nretry.attempts = 1\nrules = [{ status = 402, then = 'pause' }]\n"
            .into(),
        destination("shop", &shop),
        destination("other", &other),
        format!(
            "[destination.mail]\nurl = 'smtp://{}'\nidempotent = false\nfrom = 'a@example.com'",
            mail.address
        ),
    ];
    let mut relays = Relays::alone(&settings.concat(), &[]).await;
    relays.pause_destination("shop").await;
    relays.pause_destination("mail").await;

    // The backup has a message in each state from which it can be sent, with three reports and a mail.
    refunds.script(&["x-refuse: 429", "x-refuse: 429", "x-refuse: 402"]);
    for key in ["requeued", "failed"] {
        relays.send("refunds", key, "{}").await;
        assert_eq!(relays.end(&format!("refunds/{key}")).await, "failed 1 case");
    }
    relays.send("refunds", "retried", "{}").await;
    relays
        .message_where("refunds/retried", |it| it["attempts"] == 1 && it["state"] == "queued")
        .await;
    relays.send("refunds", "queued", "{}").await;
    relays.send("mail", "receipt", r#"{"to":"b@example.com","subject":"Paid","text":""}"#).await;
    stop(&mut relays).await;
    stage(&relays, "refunds", "staged").await;
    relays.command(&["messages", "requeue", "requeued"]).await.unwrap();
    steer(&relays, "resume", &["refunds", "shop", "mail"]).await;
    back_up(&relays).await;

    start(&mut relays).await;
    relays.command(&["messages", "requeue", "failed"]).await.unwrap();
    let queued =
        async |relays: &Relays| relays.json(&["messages", "list", "--state", "queued"]).await;
    refunds.has_orders(5).await;
    shop.has_orders(9).await;
    mail.printed(1).await;
    stop(&mut relays).await;
    let sent = ["failed", "queued", "requeued", "retried", "staged"];
    assert_eq!(effects(&refunds), sent);

    restore(&relays).await;
    start(&mut relays).await;
    relays.logs("the ledger was restored").await;
    // Neither reopening nor a restart resumes a destination. The one that is resumed shows that the relay is at work.
    relays.command(&["restore", "--reopen"]).await.unwrap();
    stop(&mut relays).await;
    start(&mut relays).await;
    steer(&relays, "resume", &["other"]).await;
    relays.send("other", "new", "{}").await;
    assert_eq!(relays.end("other/new").await, "done 1");
    assert_eq!(queued(&relays).await.len(), 8);
    assert_eq!((refunds.orders(), shop.orders(), mail.printed(1).await.len()), (5, 9, 1));

    let requeue = ["messages", "requeue", "--all", "--state", "failed"];
    assert!(relays.command(&requeue).await.unwrap_err().contains("may have had its effect"));
    let give_up = ["messages", "settle", "queued", "--as", "rejected"];
    assert!(relays.command(&give_up).await.unwrap_err().contains("may have had its effect"));
    relays.send("refunds", "fresh", "{}").await;
    let from_windows = format!("\u{feff}{}\r\n\r\n", sent.join("\r\n"));
    std::fs::write(relays.path("refunded.txt"), from_windows).unwrap();
    shell(&relays, &format!("export USER=ops\n{}", example("resume-after-a-restore"))).await;
    assert_eq!(relays.end("refunds/fresh").await, "done 1");
    stop(&mut relays).await;
    assert_eq!(effects(&refunds), ["failed", "fresh", "queued", "requeued", "retried", "staged"]);
}

#[tokio::test]
async fn a_key_that_may_be_forgotten_neither_runs_nor_reads_as_free_until_the_ledger_is_reopened() {
    let app = App::start();
    let mut relays =
        Relays::alone(&format!("[gateway]\nupstream = 'http://{}'", app.address), &[]).await;
    let job = ["run", "--key", "payroll", "--", "/bin/sh", "-c", "echo paid >>runs"];
    relays.order("before").send().await;
    relays.order("corrected").header("x-refuse", "422").send().await;
    back_up(&relays).await;
    let correct = async |relays: &Relays| relays.order("corrected").json("[]").send().await.gist();
    assert_eq!(relays.order("after").send().await.gist(), "201 done");
    assert_eq!(correct(&relays).await, "201 done");
    relays.command(&job).await.unwrap();
    stop(&mut relays).await;

    restore(&relays).await;
    assert!(relays.command(&job).await.unwrap_err().contains("the ledger was restored"));
    start(&mut relays).await;
    relays.has_cases(&["restored"]).await;
    let outcome = async |key: &str| -> Value {
        relays.call("GET", &format!("/.semel/outcome?key={key}")).send().await.json()
    };
    assert_eq!(relays.order("before").send().await.gist(), "201 done replayed");
    assert_eq!(relays.order("after").send().await.gist(), "503 store_unavailable unknown");
    assert_eq!(correct(&relays).await, "503 store_unavailable unknown");
    let abandon = relays.call("POST", "/.semel/abandon").json(r#"{"key":"after"}"#);
    assert_eq!(abandon.send().await.gist(), "503 store_unavailable unknown");
    assert_eq!(
        [&outcome("before").await["state"], &outcome("after").await["state"]],
        ["done", "unknown"]
    );
    assert_eq!(std::fs::read(relays.path("runs")).unwrap(), b"paid\n");
    assert_eq!(app.orders(), 3);

    shell(&relays, &format!("export USER=ops\n{}", example("reopen-after-a-restore"))).await;
    assert_eq!(relays.order("new").send().await.gist(), "201 done");
    relays.has_cases(&[]).await;
    // The ledger vouches for a free key only as far back as its reopening.
    let (kept, forgotten) = (outcome("before").await, outcome("after").await);
    assert_eq!((&kept["keep_keys"], &forgotten["state"]), (&json!(3_024_000), &json!("not-done")));
    assert!(forgotten["keep_keys"].as_u64().unwrap() < 3600, "{forgotten}");
}

#[tokio::test]
async fn an_older_pause_and_a_destination_that_is_newer_than_the_backup_both_tell_of_the_restore() {
    let app = App::start();
    let mut relays = Relays::alone(&destination("old", &app), &[]).await;
    relays.pause_destination("old").await;
    let seen = relays.has_cases(&["paused"]).await.remove(0);
    back_up(&relays).await;
    stop(&mut relays).await;

    restore(&relays).await;
    let settings = destination("old", &app) + &destination("new", &app);
    std::fs::write(relays.path("semel.toml"), settings).unwrap();
    start(&mut relays).await;
    relays.send("new", "handed-over-again", "{}").await;
    relays.has_cases(&["paused", "restored", "paused"]).await;
    for status in relays.json(&["destinations", "list"]).await {
        assert!(status["why"].as_str().unwrap().contains("the ledger was restored"), "{status}");
    }
    let resume = relays
        .v1("POST", "destinations/old/resume")
        .json(&json!({ "case": seen["id"] }).to_string());
    assert_eq!((resume.send().await.status, app.orders()), (409, 0));

    steer(&relays, "resume", &["new"]).await;
    assert_eq!(relays.end("new/handed-over-again").await, "done 1");
}

#[tokio::test]
async fn a_node_that_is_already_running_heeds_the_command() {
    let app = App::start();
    let relays =
        Relays::alone(&format!("[gateway]\nupstream = 'http://{}'", app.address), &[]).await;
    relays.command(&["restore"]).await.unwrap();
    relays.command(&["restore"]).await.unwrap();
    relays.has_cases(&["restored"]).await;
    let ask = relays.call("GET", "/.semel/outcome?key=k");
    until("the node knows", async || ask.send().await.gist() == "200 unknown").await;
    assert_eq!(relays.order("k").send().await.gist(), "503 store_unavailable unknown");
    assert_eq!(app.orders(), 0);
}
