//! Transactions that have read already, that fail halfway, or that commit too soon.

use semel::once::Error;
use semel::{Ledger, once};
use semel_tests::{mysql, run, until};
use sqlx::mysql::{MySqlConnectOptions, MySqlPoolOptions};
use sqlx::{Connection, MySqlConnection, MySqlPool, query, query_scalar, raw_sql};

use super::Session;
use super::suite::{Shop, insert};
use crate::Failure;

const CLAIM: &str = "CALL semel_claim('orders', '', 'k', NULL, NULL, NULL)";

#[tokio::test]
async fn a_duplicate_that_has_read_already_gets_the_result_or_a_retryable_error() {
    let shop = Shop::open().await;
    for (id, is_strict) in [(1, false), (2, true)] {
        let mut late = shop.pool.begin().await.unwrap();
        // Only MariaDB has this setting.
        let set = format!("SET innodb_snapshot_isolation = {is_strict}");
        let is_set = raw_sql(sqlx::AssertSqlSafe(set)).execute(&mut *late).await.is_ok();
        query("COMMIT AND CHAIN").execute(&mut *late).await.unwrap();
        query("SELECT * FROM orders").execute(&mut *late).await.unwrap();
        shop.order("", &id.to_string(), id).await;
        match once("orders", "", id).run_in(&mut late, async |db| insert(db, 9).await).await {
            Ok(outcome) => assert_eq!((outcome.value, outcome.duplicate), (id, true)),
            Err(Failure::Semel(error)) if is_strict && is_set => assert!(error.is_retryable()),
            Err(error) => panic!("{error:?}"),
        }
    }
    assert_eq!(shop.orders().await, 2);
}

#[tokio::test]
async fn a_claim_starts_no_snapshot_so_the_work_sees_what_it_has_waited_for() {
    let shop = Shop::open().await;
    let mut app = Session::open(&shop.url).await;
    app.run(&format!("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; BEGIN; {CLAIM}")).await;
    shop.order("", "other", 1).await;
    assert_eq!(app.run("SELECT id FROM orders").await, "1");
}

#[tokio::test]
async fn work_that_swallows_a_deadlock_cannot_finish() {
    let shop = Shop::open().await;
    mysql(&shop.url, "CREATE TABLE stock (id INT PRIMARY KEY); INSERT INTO stock VALUES (1), (2)")
        .await;
    let lock = |id| format!("SELECT id FROM stock WHERE id = {id} FOR UPDATE");
    // The server rolls back the transaction that has written less.
    let rows: Vec<_> = (10..200).map(|id| format!("({id})")).collect();
    let mut rival = Session::open(&shop.url).await;
    rival.run(&format!("BEGIN; INSERT INTO stock VALUES {}; {}", rows.join(","), lock(2))).await;

    let swallowing = once("orders", "", "k").run(&shop.pool, async |db| {
        insert(db, 1).await?;
        raw_sql(sqlx::AssertSqlSafe(lock(1))).execute(&mut *db).await?;
        let (own, theirs) = (raw_sql(sqlx::AssertSqlSafe(lock(2))), lock(1));
        let (own, _) = tokio::join!(own.execute(db), rival.run(&theirs));
        assert!(Error::from(own.unwrap_err()).is_retryable());
        Ok::<_, Failure>(1)
    });
    assert!(matches!(swallowing.await, Err(Failure::Semel(Error::Invalid(_)))));
    assert_eq!((shop.order("", "k", 2).await, shop.orders().await), ((2, false), 1));
}

#[tokio::test]
async fn a_lock_wait_that_times_out_undoes_all_of_the_work_and_is_retryable() {
    let shop = Shop::open().await;
    let mut rival = Session::open(&shop.url).await;
    rival.run("BEGIN; UPDATE carts SET state = 'held'").await;
    let timing_out = once("orders", "", "k").run(&shop.pool, async |db| {
        insert(db, 1).await.unwrap();
        raw_sql("SET innodb_lock_wait_timeout = 1; UPDATE carts SET state = 'ordered'")
            .execute(db)
            .await?;
        Ok::<_, Error>(1)
    });
    assert!(timing_out.await.unwrap_err().is_retryable());
    assert_eq!((shop.order("", "k", 2).await, shop.orders().await), ((2, false), 1));
}

#[tokio::test]
async fn a_claim_with_no_transaction_is_refused_and_writes_nothing() {
    let shop = Shop::open().await;
    let mut app = Session::open(&shop.url).await;
    assert_eq!(app.run(CLAIM).await, "SE003");
    assert_eq!(app.run("SELECT count(*) FROM semel_claims").await, "0");
    // The refusal has left no transaction open either.
    assert_eq!(app.run(CLAIM).await, "SE003");
    assert_eq!(app.run(&format!("SET autocommit = 0; {CLAIM}")).await, "1 NULL");
    assert_eq!(app.run(CLAIM).await, "SE004");
}

#[tokio::test]
async fn a_claim_that_is_committed_unfinished_never_runs_again_until_a_person_settles_its_case() {
    let shop = Shop::open().await;
    let semel = async |words: &[&str]| {
        run("/".as_ref(), &[("SEMEL_STORE", &shop.url), ("USER", "ops")], words).await.unwrap()
    };
    let (mut app, ledger) =
        (Session::open(&shop.url).await, Ledger::open(&shop.url).await.unwrap());
    let stories = [("ddl", "CREATE TABLE t (a INT)", "done"), ("begin", "BEGIN", "not-done")];
    for (key, commit, _) in stories {
        let claim = CLAIM.replace("'k'", &format!("'{key}'")).replace("NULL)", "0.001)");
        app.run(&format!("BEGIN; {claim}; INSERT INTO orders VALUES (1); {commit}; ROLLBACK"))
            .await;
        assert_eq!(app.run(&format!("BEGIN; {claim}")).await, "SE005");
        app.run("ROLLBACK").await;
    }
    let repeat = async |key| {
        let work =
            once("orders", "", key).run(&shop.pool, async |db| insert(db, 2).await.map(Some));
        work.await.map(|it| (it.value, it.duplicate))
    };
    // Its session has half a minute in which it may still finish the claim.
    ledger.sweep().await.unwrap();
    assert_eq!(semel(&["cases", "list", "--json"]).await, "");
    mysql(&shop.url, "UPDATE semel_claims SET made_at = made_at - 60000000").await;
    for _ in 0..2 {
        ledger.sweep().await.unwrap();
        assert_eq!(semel(&["cases", "list", "--json"]).await.lines().count(), 2);
    }
    assert_eq!(semel(&["keys", "list", "--state", "unknown", "--json"]).await.lines().count(), 2);
    assert_eq!(app.run("CALL semel_finish('orders', '', 'ddl', '1')").await, "SE004");

    for (key, _, verdict) in stories {
        assert!(matches!(repeat(key).await, Err(Failure::Semel(Error::Unfinished))));
        assert!(semel(&["keys", "show", key, "--scope", "once:orders"]).await.contains("unknown"));
        let settled =
            semel(&["keys", "settle", key, "--scope", "once:orders", "--as", verdict]).await;
        assert!(settled.contains("waiting for a person"), "its history is missing: {settled}");
    }
    assert_eq!(semel(&["cases", "list", "--json"]).await, "");
    assert_eq!(repeat("ddl").await.unwrap(), (None, true));
    assert_eq!((repeat("begin").await.unwrap(), shop.orders().await), ((Some(2), false), 3));
}

#[tokio::test]
async fn a_driver_that_counts_found_rows_gets_the_same_results_as_one_that_does_not() {
    let shop = Shop::open().await;
    for found_rows in [true, false] {
        let options = shop.url.parse::<MySqlConnectOptions>().unwrap().found_rows(found_rows);
        let mut app = Session(MySqlConnection::connect_with(&options).await.unwrap());
        let each_twice = [
            "semel_claim('orders', '', 'K', NULL, NULL, 60); CALL semel_finish('orders', '', 'K', '1')",
            "semel_send('mail', 'K', '1', 0, NULL, NULL, NULL)",
            "semel_bind('slip', 'K', 7)",
            "semel_unbind('slip', 'K', 7)",
            "semel_reschedule('mail', 'K', 0)",
            "semel_cancel('mail', 'K')",
            "semel_forget('orders', '', 'K')",
        ];
        let mut results = Vec::new();
        for call in each_twice.into_iter().flat_map(|it| [it; 2]) {
            let call = call.replace('K', &found_rows.to_string());
            results.push(app.run(&format!("BEGIN; CALL {call}; COMMIT")).await);
        }
        assert_eq!(
            results.join(", "),
            "1 NULL, SE004, 1, 0, 7, 7, 1, 0, rescheduled, rescheduled, cancelled, cancelled, 1, 0"
        );
    }
}

#[tokio::test]
async fn a_send_that_fails_halfway_leaves_nothing_and_spares_the_rest_of_its_transaction() {
    let shop = Shop::open().await;
    mysql(&shop.url, "ALTER TABLE semel_terms ADD CONSTRAINT fault CHECK (name <> 'fault')").await;
    let mut app = Session::open(&shop.url).await;
    let send = |fields| format!("CALL semel_send('mail', 'k', '1', 0, {fields}, 'g', NULL)");
    for begin in ["DO 0", "BEGIN; INSERT INTO orders VALUES (1)"] {
        app.run(begin).await;
        assert!(["23000", "HY000"].contains(&&*app.run(&send(r#"'{"fault": 1}'"#)).await));
        app.run("COMMIT").await;
    }
    let rows = ["records", "payloads", "changed_groups"]
        .map(|it| format!("SELECT count(*) FROM semel_{it}"));
    assert_eq!((app.run(&rows.join(";")).await.as_str(), shop.orders().await), ("0 0 0", 1));
    assert_eq!(app.run(&send("NULL")).await, "1");
}

#[tokio::test]
async fn no_call_changes_the_id_that_the_app_inserted_last() {
    let shop = Shop::open().await;
    let mut app = Session::open(&shop.url).await;
    app.run("CREATE TABLE t (id SERIAL) AUTO_INCREMENT = 41; BEGIN; INSERT INTO t VALUES ()").await;
    app.run(
        "CALL semel_send('mail', 'k', '1', 0, NULL, 'g', NULL); CALL semel_cancel('mail', 'k')",
    )
    .await;
    assert_eq!(app.run("SELECT LAST_INSERT_ID()").await, "41");
}

#[tokio::test]
async fn sessions_in_different_time_zones_have_one_clock() {
    let shop = Shop::open().await;
    let in_zone = |zone: &str| {
        let options = shop.url.parse::<MySqlConnectOptions>().unwrap();
        MySqlPool::connect_lazy_with(options.timezone(zone.to_owned()))
    };
    let before = std::time::SystemTime::now();
    for (id, zone) in [(1, "-12:00"), (2, "+13:00")] {
        let (pool, hour) = (in_zone(zone), std::time::Duration::from_secs(3600));
        let order = once("orders", "", "k").keep(hour).run(&pool, async |db| {
            semel::send(db, "mail", "k", &1).await?;
            insert(db, id).await
        });
        assert_eq!(order.await.unwrap().value, 1);
        query("CALL semel_sweep(NULL)").execute(&pool).await.unwrap();
    }
    let due_at =
        mysql(&shop.url, "SELECT due_at FROM semel_records").await.parse::<u128>().unwrap();
    let [before, after] =
        [before, std::time::SystemTime::now()].map(|it| it.duration_since(std::time::UNIX_EPOCH));
    assert!((before.unwrap().as_millis()..=after.unwrap().as_millis()).contains(&due_at));
    assert_eq!(shop.order("", "k", 3).await, (1, true));
}

#[tokio::test]
async fn with_no_node_a_silence_counts_towards_no_expiry() {
    const DAY: u64 = 24 * 60 * 60 * 1000;
    let shop = Shop::open().await;
    shop.order("", "k", 1).await;
    // To the ledger, this is a clock that has stepped 40 days ahead.
    let age = |millis| {
        format!(
            "DELETE FROM semel_kv; UPDATE semel_claims SET made_at = made_at - {millis} * 1000, expires_at = expires_at - {millis}"
        )
    };
    mysql(&shop.url, &age(40 * DAY)).await;
    assert_eq!(mysql(&shop.url, "CALL semel_sweep(NULL)").await, "0");
    assert_eq!(shop.order("", "k", 2).await, (1, true));

    // A claim each week shows that the time has passed.
    mysql(&shop.url, "DELETE FROM semel_kv").await;
    for week in 1..=5 {
        shop.order("", &format!("week {week}"), week).await;
        let days = 40 - 7 * week as u64;
        let claim = format!("{} WHERE `key` = 'week {week}'", age(days * DAY));
        mysql(&shop.url, &claim).await;
    }
    until("the key is swept", async || mysql(&shop.url, "CALL semel_sweep(NULL)").await == "1")
        .await;
    assert_eq!(shop.order("", "k", 9).await, (9, false));
}

#[tokio::test]
async fn a_session_soon_forgets_the_clock_that_it_has_read_and_never_takes_another_databases() {
    let (shop, other) = (Shop::open().await, Shop::open().await);
    let pool = MySqlPoolOptions::new().max_connections(1).connect(&shop.url).await.unwrap();
    let days_kept = async |key: i64| {
        let done: Result<_, Failure> =
            once("orders", "", key).run(&pool, async |db| insert(db, key).await).await;
        assert!(!done.unwrap().duplicate);
        let days = "SELECT CAST(ROUND((expires_at - made_at / 1000) / 864e5) AS SIGNED) FROM semel_claims WHERE `key` = ?";
        query_scalar::<_, i64>(days).bind(key.to_string()).fetch_one(&pool).await.unwrap()
    };
    let set_lag = async |url: &str, days: i64| {
        let mark = format!(r#"{{"at":0,"offset":0,"lag":{}}}"#, days * 86_400_000);
        mysql(url, &format!("REPLACE INTO semel_kv VALUES ('clock', '{mark}')")).await;
    };
    set_lag(&shop.url, 5).await;
    set_lag(&other.url, 20).await;
    assert_eq!([days_kept(1).await, days_kept(2).await], [30, 30]);

    set_lag(&shop.url, 10).await;
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    assert_eq!(days_kept(3).await, 25);
    let switch = format!("USE {}", other.url.rsplit('/').next().unwrap());
    raw_sql(sqlx::AssertSqlSafe(switch)).execute(&pool).await.unwrap();
    pool.acquire().await.unwrap().clear_cached_statements().await.unwrap();
    assert_eq!(days_kept(4).await, 15);
}
