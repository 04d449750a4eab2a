//! SQLite failing under the real binary: a full disk, a stalled sync, a lock, a lost file.

use axum::Router;
use axum::routing::post;
use rusqlite::Connection;
use semel_tests::{App, Call, SQLITE, Semel, library, until};

/// Holds the ledger's write lock until it is dropped.
pub(crate) fn lock(semel: &Semel) -> Connection {
    let other = Connection::open(semel.path("semel.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    other
}

/// Starts a gateway whose syncs are slow, and hang while a file named `stall` exists.
pub(crate) async fn with_stallable_disk(app: &App, settings: &str) -> Semel {
    with_syncs("SLOW_SYNCS", app, settings).await
}

pub(crate) async fn with_syncs(speed: &str, app: &App, settings: &str) -> Semel {
    let env = [SQLITE, ("LD_PRELOAD", &library("stall_sync")), (speed, "1")];
    let semel = Semel::start_with(app, "", settings, &env).await;
    // A node marks the time as it starts. The next sync is then the test's.
    let db = Connection::open(semel.path("semel.db")).unwrap();
    let is_marked = "SELECT 1 FROM semel_kv WHERE key = 'clock'";
    until("the node has started", async || db.query_row(is_marked, [], |_| Ok(())).is_ok()).await;
    semel
}

async fn readiness(semel: &Semel) -> u16 {
    Call::new(semel.admin, "GET", "/readyz").send().await.status
}

#[tokio::test]
async fn a_claim_that_commits_after_its_acknowledgement_was_given_up_is_still_its_owners() {
    let app = App::start();
    let semel = with_stallable_disk(&app, "wait = '0s'").await;
    let mut first = None;
    semel.stall_disk(async || first = Some(semel.order("k").start())).await;
    semel.logs("a claim was not acknowledged").await;
    assert_eq!(app.writes(), 0, "the request was sent before its claim was on disk");

    semel.resume_disk();
    assert_eq!(first.unwrap().await.unwrap().unwrap().gist(), "201 done");
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn a_claim_that_commits_after_its_request_was_refused_is_taken_back() {
    let app = App::start();
    let semel = with_stallable_disk(&app, "").await;
    let mut first = None;
    semel.stall_disk(async || first = Some(semel.order("k").start())).await;
    assert_eq!(first.unwrap().await.unwrap().unwrap().gist(), "503 store_unavailable unknown");
    semel.resume_disk();
    assert_eq!((semel.order("k").send().await.gist().as_str(), app.writes()), ("201 done", 1));
}

#[tokio::test]
async fn nothing_is_sent_under_a_claim_whose_deadline_passed_on_the_way_to_disk() {
    let app = App::start();
    let semel = with_stallable_disk(&app, "timeout = '1s'").await;
    let mut first = None;
    semel.stall_disk(async || first = Some(semel.order("k").start())).await;
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    semel.resume_disk();
    assert_ne!(first.unwrap().await.unwrap().unwrap().status, 201);
    semel.reaches("k", "not-done").await;
    assert_eq!(app.writes(), 0);
}

#[tokio::test]
async fn no_answer_is_given_before_it_is_on_disk() {
    let app = App::start();
    let semel = with_stallable_disk(&app, "").await;
    let first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;
    semel.stall_disk(async || app.release()).await;
    semel.logs("the store failed").await;
    assert!(!first.is_finished());
    semel.resume_disk();
    assert_eq!(first.await.unwrap().unwrap().gist(), "201 done");
}

#[tokio::test]
async fn while_a_sync_hangs_replays_go_on_but_not_of_the_response_that_it_is_for() {
    let app = App::start();
    let semel = with_stallable_disk(&app, "wait = '0s'").await;
    let earlier = [semel.order("small"), semel.order("large").header("x-size", "500000")];
    for order in &earlier {
        order.send().await;
    }
    let first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(3).await;
    semel.stall_disk(async || app.release()).await;

    assert_eq!(semel.order("k").send().await.gist(), "503 store_unavailable unknown");
    for order in &earlier {
        assert_eq!(order.send().await.gist(), "201 done replayed");
    }
    semel.resume_disk();
    assert_eq!((first.await.unwrap().unwrap().gist().as_str(), app.writes()), ("201 done", 3));
}

#[tokio::test]
async fn on_a_full_disk_new_keys_are_refused_while_replays_and_other_traffic_go_on() {
    let app = App::start();
    let semel = Semel::on_sqlite(&app, "").await;
    semel.order("earlier").send().await;
    semel.set_disk_full(true);

    let refused = semel.order("k").send().await;
    assert_eq!(
        (refused.gist().as_str(), refused.header("retry-after")),
        ("503 store_unavailable unknown", "1")
    );
    assert_eq!((app.writes(), readiness(&semel).await), (1, 503));
    assert_eq!(semel.order("earlier").send().await.gist(), "201 done replayed");
    assert_eq!(semel.call("GET", "/").send().await.text(), "a page");

    semel.set_disk_full(false);
    assert_eq!(
        (semel.order("k").send().await.gist().as_str(), readiness(&semel).await),
        ("201 done", 200)
    );
    assert_eq!(app.orders(), 2);
}

#[tokio::test]
async fn when_the_disk_fills_after_the_app_answered_the_answer_is_stored_later_and_the_key_never_freed()
 {
    let app = App::start();
    let semel = Semel::on_sqlite(&app, "timeout = '1s'\nsettle_after = '0s'").await;
    let first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;
    semel.set_disk_full(true);
    app.release();

    assert_eq!(first.await.unwrap().unwrap().gist(), "504 outcome_unknown unknown");
    assert_eq!(semel.order("k").send().await.gist(), "409 outcome_unknown unknown");
    semel.set_disk_full(false);
    semel.reaches("k", "done").await;
    assert_eq!((semel.order("k").send().await.text(), app.writes()), (r#"{"order":1}"#, 1));
}

#[tokio::test]
async fn while_another_process_holds_the_lock_nothing_new_is_sent_and_nothing_is_lost() {
    let app = App::start();
    // One place is for the held response, and a refused claim must not keep the other.
    let semel = Semel::on_sqlite(&app, "max_in_flight = 2").await;
    semel.order("earlier").send().await;
    let answered = semel.order("answered").header("x-hold", "after").start();
    app.has_orders(2).await;
    let held = lock(&semel);
    app.release();

    assert_eq!(semel.order("k").send().await.gist(), "503 store_unavailable unknown");
    let replayed = async || semel.order("earlier").send().await.gist() == "201 done replayed";
    until("a replay gets through", replayed).await;
    assert_eq!(app.writes(), 2);
    drop(held);
    assert_eq!(answered.await.unwrap().unwrap().gist(), "201 done");
    assert_eq!(semel.order("k").send().await.gist(), "201 done");
}

#[tokio::test]
async fn a_ledger_whose_file_is_gone_takes_no_claims() {
    let app = App::start();
    let semel = Semel::on_sqlite(&app, "").await;
    std::fs::remove_file(semel.path("semel.db")).unwrap();
    assert_eq!(semel.order("k").send().await.gist(), "503 store_unavailable unknown");
    assert_eq!((app.writes(), readiness(&semel).await), (0, 503));
}

#[tokio::test]
async fn a_request_whose_record_vanishes_under_it_claims_again_and_never_runs_unclaimed() {
    // The app looks into the ledger at the moment of each effect.
    let (ledger, opened) = tokio::sync::watch::channel(std::path::PathBuf::new());
    let state = post(async move || {
        let db = Connection::open(&*opened.borrow()).unwrap();
        db.query_row("SELECT state FROM semel_ledger", [], |row| row.get::<_, String>(0)).unwrap()
    });
    let app = App::with(Router::new().route("/state", state), None);
    let semel = Semel::start_with(&app, "keep_keys = '1ms'", "", &[SQLITE]).await;
    ledger.send_replace(semel.path("semel.db"));
    let call = semel.call("POST", "/state").key("k");

    // The claim has read a record; the sweep of another process removes it before the claim can write.
    for _ in 0..2 {
        assert_eq!(call.send().await.text(), "running");
        let sweeper = lock(&semel);
        let racing = call.start();
        until("the claim waits", async || {
            semel.metric("semel_gateway_in_flight").await == 1.0 || racing.is_finished()
        })
        .await;
        sweeper
            .execute_batch("DELETE FROM semel_ledger; DELETE FROM semel_answers; COMMIT")
            .unwrap();
        assert_eq!(racing.await.unwrap().unwrap().text(), "running");
    }
}
