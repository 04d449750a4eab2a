//! Who waits for whom.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use semel::{Ledger, once};
use semel_tests::{mysql, patiently, until};
use sqlx::mysql::MySqlPoolOptions;

use super::suite::{Shop, insert};
use super::{Session, until_others_wait};
use crate::Failure;

/// Has 50 duplicates wait for a first transaction that then rolls back, and gives what each got.
async fn race_a_rollback(shop: &Shop, isolation: &str) -> Vec<Result<i64, Failure>> {
    let pool = MySqlPoolOptions::new().max_connections(50).connect(&shop.url).await.unwrap();
    let mut connections = try_join_all((0..50).map(|_| pool.acquire())).await.unwrap();
    for connection in &mut connections {
        let set = format!("SET SESSION TRANSACTION ISOLATION LEVEL {isolation}");
        sqlx::raw_sql(sqlx::AssertSqlSafe(set)).execute(&mut **connection).await.unwrap();
    }
    drop(connections);

    let mut first = Session::open(&shop.url).await;
    let claim = format!("BEGIN; CALL semel_claim('orders', '', '{isolation}', NULL, NULL, 60)");
    assert_eq!(first.run(&claim).await, "1 NULL");
    let pool = &pool;
    let duplicates = (1..=50).map(|id| async move {
        let order = once("orders", "", isolation).run(pool, async |db| insert(db, id).await);
        order.await.map(|it| it.value)
    });
    let roll_back = async {
        until_others_wait(&shop.pool, 50).await;
        first.run("ROLLBACK").await;
    };
    tokio::join!(join_all(duplicates), roll_back).0
}

#[tokio::test]
async fn when_the_first_of_fifty_rolls_back_one_does_the_work_and_none_deadlocks() {
    let shop = Shop::open().await;
    for (isolation, orders) in [("REPEATABLE READ", 1), ("READ COMMITTED", 2)] {
        let results = race_a_rollback(&shop, isolation).await;
        let ids: Vec<_> = results.into_iter().map(Result::unwrap).collect();
        assert_eq!((ids.iter().all(|id| *id == ids[0]), shop.orders().await), (true, orders));
    }
}

#[tokio::test]
async fn without_their_turns_the_same_duplicates_deadlock_and_still_make_one_order() {
    let shop = Shop::open().await;
    let shown = mysql(&shop.url, "SHOW CREATE PROCEDURE semel__claim_checked").await;
    let definition = shown.split('\t').nth(2).unwrap().replace("DO GET_LOCK(v_turn, 5);", "");
    mysql(
        &shop.url,
        &format!("DROP PROCEDURE semel__claim_checked;\nDELIMITER //\n{definition} //"),
    )
    .await;
    let errors =
        race_a_rollback(&shop, "REPEATABLE READ").await.into_iter().filter_map(Result::err);
    let errors: Vec<_> = errors.collect();
    assert!(!errors.is_empty(), "the race is too tame to show what the turns are for");
    assert!(errors.iter().all(|it| matches!(it, Failure::Semel(error) if error.is_retryable())));
    assert_eq!(shop.orders().await, 1);
}

#[tokio::test]
async fn a_call_that_fails_gives_up_its_turn() {
    let shop = Shop::open().await;
    let mut app = Session::open(&shop.url).await;
    app.run("BEGIN; CALL semel_claim('orders', '', 'k', '1', NULL, 60)").await;
    app.run("CALL semel_finish('orders', '', 'k', NULL); CALL semel_send('mail', 'k', '1', 0, NULL, NULL, NULL)").await;
    for reuse in [
        "CALL semel_claim('orders', '', 'k', '2', NULL, 60)",
        "CALL semel_send('mail', 'k', '2', 0, NULL, NULL, NULL)",
    ] {
        assert_eq!(app.run(reuse).await, "SE002");
        assert_eq!(app.run("SELECT RELEASE_ALL_LOCKS()").await, "0");
    }
}

#[tokio::test]
async fn a_sweep_waits_for_no_open_transaction_and_holds_up_no_other_key() {
    let shop = Shop::open().await;
    for key in 0..20 {
        let brief = once("orders", 7, key).record("n", key).keep(Duration::from_millis(1));
        brief.run(&shop.pool, async |db| insert(db, key).await).await.unwrap();
    }
    let [mut open, mut sweeper] = [Session::open(&shop.url).await, Session::open(&shop.url).await];
    open.run("BEGIN; CALL semel_claim('orders', '7', 'open', NULL, NULL, 0.001)").await;
    let id = mysql(&shop.url, "SELECT HEX(id) FROM semel_claims WHERE `key` = '0'").await;
    open.run(&format!("SELECT 1 FROM semel_claims WHERE id = x'{id}' LOCK IN SHARE MODE")).await;

    // This sweep is left open, with every lock that it has taken.
    sweeper.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN").await;
    assert_eq!(patiently("the sweep ends", sweeper.run("CALL semel_sweep(NULL)")).await, "19");
    for key in 100..120 {
        let order = once("orders", 7, key).record("n", key);
        let order = order.run(&shop.pool, async |db| insert(db, key).await);
        assert!(!patiently("another key is claimed", order).await.unwrap().duplicate);
    }
    sweeper.run("ROLLBACK").await;

    let ledger = Ledger::open(&shop.url).await.unwrap();
    until("a node has swept", async || {
        ledger.sweep().await.unwrap();
        mysql(&shop.url, "SELECT count(*) FROM semel_claims").await == "21"
    })
    .await;
}
