//! Commits on SQLite that can be read before they are on disk, and the checkpoints beside them.

use std::os::unix::fs::FileExt;

use futures_util::future::join_all;
use rusqlite::Connection;
use rustix::process::Signal;
use semel_tests::{App, Relays, SQLITE, Semel, eventually, library, until};

use crate::sqlite_faults::{lock, with_stallable_disk, with_syncs};

const UNAVAILABLE: &str = "503 store_unavailable unknown";
const MIB: u64 = 1024 * 1024;

/// Reads the file as an app does, which waits for no sync.
fn count(semel: &Semel, condition: &str) -> u32 {
    let sql = format!("SELECT count(*) FROM semel_ledger WHERE {condition}");
    Connection::open(semel.path("semel.db")).unwrap().query_row(&sql, [], |row| row.get(0)).unwrap()
}

fn log_size(semel: &Semel) -> u64 {
    semel.path("semel.db-wal").metadata().unwrap().len()
}

async fn order_half_a_mib(semel: &Semel, key: usize) -> String {
    semel.order(&key.to_string()).header("x-size", "500000").send().await.gist()
}

/// Starts a gateway on a quick disk, and places orders until their commits no longer leave their syncs for later.
async fn with_quick_disk(app: &App) -> Semel {
    let semel = with_syncs("QUICK_SYNCS", app, "wait = '0s'").await;
    let db = Connection::open(semel.path("semel.db")).unwrap();
    let deferred = || -> i64 {
        db.query_row("SELECT last_commit FROM semel_logs", [], |row| row.get(0)).unwrap()
    };
    until("commits have their own syncs", async || {
        let before = deferred();
        for _ in 0..8 {
            assert_eq!(semel.order(&app.writes().to_string()).send().await.status, 201);
        }
        deferred() == before
    })
    .await;
    semel
}

#[tokio::test]
async fn on_a_quick_disk_that_stalls_no_request_is_sent_before_its_claim_is_synced() {
    let app = App::start();
    let semel = with_quick_disk(&app).await;
    let (earlier, mut first) = (app.writes(), None);
    semel.stall_disk(async || first = Some(semel.order("k").start())).await;
    semel.logs("a claim was not acknowledged").await;
    assert_eq!(app.writes(), earlier);
    semel.resume_disk();
    assert_eq!(first.unwrap().await.unwrap().unwrap().gist(), "201 done");
    assert_eq!(app.writes(), earlier + 1);
}

#[tokio::test]
async fn on_a_quick_disk_a_response_whose_sync_fails_is_given_only_once_it_is_stored() {
    let app = App::start();
    let mut semel = with_quick_disk(&app).await;
    let (earlier, failing) = (app.writes(), semel.path("semel.db-wal.fail"));
    let first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(earlier + 1).await;
    std::fs::write(&failing, "").unwrap();
    app.release();
    semel.logs("the store failed").await;
    assert_eq!(semel.order("new").send().await.gist(), UNAVAILABLE);
    assert!(!first.is_finished());

    std::fs::remove_file(failing).unwrap();
    assert_eq!(first.await.unwrap().unwrap().gist(), "201 done");
    semel.crash_and_restart().await;
    assert_eq!(semel.order("k").send().await.gist(), "201 done replayed");
    assert_eq!(app.writes(), earlier + 1);
}

#[tokio::test]
async fn claims_are_written_while_an_earlier_sync_hangs_and_none_is_sent_before_its_own() {
    let app = App::start();
    let semel = with_stallable_disk(&app, "").await;
    let mut orders = Vec::new();
    semel.stall_disk(async || orders.push(semel.order("first").start())).await;
    orders.extend((0..60).map(|key| semel.order(&key.to_string()).start()));
    until("more are written", async || count(&semel, "state = 'running'") > 1).await;
    semel.logs("the store failed").await;
    assert_eq!(app.writes(), 0, "a request was sent before its claim was on disk");

    semel.resume_disk();
    let responses = join_all(orders).await.into_iter().map(|it| it.unwrap().unwrap().status);
    let placed = responses.filter(|status| *status == 201).count();
    assert!(placed > 0 && placed == app.writes(), "{placed} of {}", app.writes());
}

#[tokio::test]
async fn a_response_that_another_process_has_yet_to_sync_is_not_replayed() {
    let app = App::start();
    let mut semel = with_stallable_disk(&app, "wait = '0s'").await;
    let other = semel.twin().await;
    semel.order("earlier").send().await;
    assert_eq!(other.order("earlier").send().await.gist(), "201 done replayed");
    let _first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(2).await;
    semel.stall_disk(async || app.release()).await;
    until("the response is written", async || count(&semel, "state = 'done'") == 2).await;
    semel.signal(Signal::KILL);
    semel.exit().await;

    assert_eq!(other.order("k").send().await.gist(), UNAVAILABLE);
    assert_eq!(other.order("earlier").send().await.gist(), "201 done replayed");
    semel.resume_disk();
    assert_eq!(other.order("k").send().await.gist(), "201 done replayed");
    assert_eq!(app.writes(), 2);
}

#[tokio::test]
async fn an_app_sees_no_message_and_no_cancel_before_it_is_on_disk() {
    let env = [SQLITE, ("LD_PRELOAD", &library("stall_sync")), ("SLOW_SYNCS", "1")];
    let node =
        Relays::alone("[destination.app]\nurl = 'http://127.0.0.1:1'\nidempotent = false", &env)
            .await;
    node.pause_destination("app").await;
    node.send("app", "first", "{}").await;
    let hand_over = node.api("POST", "app").key("second").json("{}");
    for (call, condition) in
        [(hand_over, "key = 'second'"), (node.api("DELETE", "app/first"), "state = 'void'")]
    {
        let mut started = None;
        node.stall_disk(async || started = Some(call.start())).await;
        assert_eq!(started.unwrap().await.unwrap().unwrap().status, 503);
        assert_eq!(count(&node, condition), 0);
        node.resume_disk();
        until("it is stored", async || call.send().await.status < 300).await;
        assert_eq!(count(&node, condition), 1);
        std::fs::remove_file(node.path("stalled")).unwrap();
    }
}

/// The system takes the pages of a failed sync for written, so only writing them again puts them on disk.
#[tokio::test]
async fn after_a_failed_sync_nothing_is_acknowledged_until_the_whole_log_has_been_written_again() {
    let app = App::start();
    let semel = with_stallable_disk(&app, "wait = '0s'").await;
    for key in 0..8 {
        order_half_a_mib(&semel, key).await;
    }
    let first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(9).await;
    let (written, failing) = (semel.bytes_written(), semel.path("semel.db-wal.fail"));
    std::fs::write(&failing, "").unwrap();
    app.release();
    semel.logs("the store failed").await;
    for key in ["k", "new"] {
        assert_eq!(semel.order(key).send().await.gist(), UNAVAILABLE);
    }
    assert_eq!(order_half_a_mib(&semel, 0).await, "201 done replayed");
    assert!(!first.is_finished());

    std::fs::remove_file(failing).unwrap();
    assert_eq!(first.await.unwrap().unwrap().gist(), "201 done");
    assert!(semel.bytes_written() - written >= log_size(&semel));
    assert_eq!((semel.order("later").send().await.status, app.writes()), (201, 10));
}

#[tokio::test]
async fn a_log_that_a_killed_process_has_left_is_written_again() {
    let app = App::start();
    let mut semel = Semel::on_sqlite(&app, "").await;
    order_half_a_mib(&semel, 0).await;
    assert!(semel.twin().await.bytes_written() < 400_000, "a log that is in use was written again");
    semel.crash_and_restart().await;
    assert!(semel.bytes_written() > 500_000);
}

#[tokio::test]
async fn a_log_whose_unsynced_pages_were_dropped_takes_no_write_and_loses_nothing_acknowledged() {
    let app = App::start();
    let mut semel = with_stallable_disk(&app, "").await;
    semel.order("earlier").send().await;
    let (synced, failing) = (log_size(&semel), semel.path("semel.db-wal.fail"));
    std::fs::write(&failing, "").unwrap();
    assert_eq!(semel.order("k").send().await.gist(), UNAVAILABLE);
    // The system drops no page that has just been written again, so the damage must not land inside a rewrite.
    let between_rewrites = lock(&semel);
    let log = std::fs::File::options().write(true).open(semel.path("semel.db-wal")).unwrap();
    log.write_all_at(&[1; 100], synced + 200).unwrap();
    std::fs::remove_file(failing).unwrap();
    drop(between_rewrites);

    assert_eq!(semel.order("new").send().await.gist(), UNAVAILABLE);
    semel.crash_and_restart().await;
    assert_eq!(semel.order("earlier").send().await.gist(), "201 done replayed");
    assert_eq!((semel.order("k").send().await.gist().as_str(), app.writes()), ("201 done", 2));
}

#[tokio::test]
async fn the_log_stays_short_however_much_two_processes_write() {
    let app = App::start();
    let semel = Semel::on_sqlite(&app, "").await;
    let other = semel.twin().await;
    let write = async |node: &Semel, first: usize| {
        for key in first..first + 60 {
            assert_eq!(order_half_a_mib(node, key).await, "201 done");
            assert!(log_size(&semel) < 64 * MIB);
        }
    };
    tokio::join!(write(&semel, 0), write(&semel, 100), write(&other, 200), write(&other, 300));
}

#[tokio::test]
async fn once_the_file_could_not_be_synced_the_log_is_kept_and_nothing_is_written_until_a_restart()
{
    let app = App::start();
    let mut semel = with_stallable_disk(&app, "timeout = '1s'").await;
    let failing = semel.path("semel.db.fail");
    std::fs::write(&failing, "").unwrap();
    let mut stored = 0;
    while order_half_a_mib(&semel, stored).await == "201 done" {
        stored += 1;
        assert!(stored < 100, "no checkpoint has failed");
    }
    std::fs::remove_file(failing).unwrap();
    assert_eq!(semel.order("new").send().await.gist(), UNAVAILABLE);
    assert!(semel.log().contains("stop every program that has the file open"));
    assert!(log_size(&semel) > 15 * MIB);

    semel.crash_and_restart().await;
    for key in 0..stored {
        assert_eq!(order_half_a_mib(&semel, key).await, "201 done replayed");
    }
    let placed = async || Some(semel.order("later").send().await).filter(|it| it.status == 201);
    eventually("new keys are taken", placed).await;
}
