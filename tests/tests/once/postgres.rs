//! The suite on PostgreSQL, and what only PostgreSQL has: SQL functions and isolation levels.

#[path = "suite.rs"]
mod suite;

use semel::once;
use semel_tests::{psql, until};
use serde_json::json;
use sqlx::{query, query_scalar};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use self::suite::{Shop, insert};
use crate::Failure;

type Db = sqlx::Postgres;
const BEGIN: &str = "BEGIN";

async fn new_store(_: &std::path::Path) -> String {
    semel_tests::new_database().await
}

async fn until_others_wait(pool: &sqlx::Pool<Db>, others: u32) {
    let waiting = "SELECT count(*) FROM pg_stat_activity
                   WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let count = async || query_scalar::<_, i64>(waiting).fetch_one(pool).await.unwrap();
    until("the others wait", async || count().await == i64::from(others)).await;
}

#[tokio::test]
async fn a_key_claimed_in_rust_is_a_duplicate_in_sql_and_the_reverse() {
    let shop = Shop::open().await;
    let claim = |key| format!(r#"semel.claim('orders', '7', '{key}', '{{"b": 500, "a": "é"}}')"#);
    let in_rust = async |key| {
        let order = once("orders", 7, key).request(&json!({ "a": "é", "b": 500.0 }));
        order.run(&shop.pool, async |db| insert(db, 1).await).await.unwrap()
    };
    in_rust("rust").await;
    assert_eq!(psql(&shop.url, &format!("SELECT * FROM {}", claim("rust"))).await, "f|1");

    psql(
        &shop.url,
        &format!("SELECT {}; SELECT semel.finish('orders', '7', 'sql', '2')", claim("sql")),
    )
    .await;
    let outcome = in_rust("sql").await;
    assert_eq!((outcome.value, outcome.duplicate, shop.orders().await), (2, true, 1));
}

#[tokio::test]
async fn under_higher_isolation_a_duplicate_is_retryable() {
    let shop = Shop::open().await;
    for begin in ["BEGIN ISOLATION LEVEL REPEATABLE READ", "BEGIN ISOLATION LEVEL SERIALIZABLE"] {
        let mut strict = shop.pool.begin_with(begin).await.unwrap();
        query("SELECT 1").execute(&mut *strict).await.unwrap();
        shop.order("", begin, 1).await;
        let late =
            once("orders", "", begin).run_in(&mut strict, async |db| insert(db, 2).await).await;
        assert!(matches!(late, Err(Failure::Semel(error)) if error.is_retryable()));
        assert_eq!(shop.order("", begin, 2).await, (1, true));
    }
    assert_eq!(shop.orders().await, 2);
}

#[tokio::test]
async fn a_connection_that_breaks_during_the_commit_is_retryable() {
    let shop = Shop::open().await;
    let dies_at_commit = "
        CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(10); END $$;
        CREATE CONSTRAINT TRIGGER dies AFTER INSERT ON orders INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION die()";
    psql(&shop.url, dies_at_commit).await;
    let broken = once("orders", "", "k").run(&shop.pool, async |db| insert(db, 1).await).await;
    assert!(matches!(&broken, Err(Failure::Semel(error)) if error.is_retryable()), "{broken:?}");
    assert_eq!((shop.order("", "k", 2).await, shop.orders().await), ((2, false), 1));
}

#[tokio::test]
async fn a_commit_whose_acknowledgement_is_lost_is_a_duplicate_on_retry() {
    let shop = Shop::open().await;
    let options: sqlx::postgres::PgConnectOptions = shop.url.parse().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let through = options.clone().port(listener.local_addr().unwrap().port());
    tokio::spawn(async move {
        let (mut from_app, mut to_app) = listener.accept().await.unwrap().0.into_split();
        let server = TcpStream::connect((options.get_host(), options.get_port())).await.unwrap();
        let (mut from_server, mut to_server) = server.into_split();
        let until_committed = async {
            let mut said = Vec::new();
            while from_server.read_buf(&mut said).await.unwrap() > 0
                && !said.windows(7).any(|it| it == b"COMMIT\0")
            {
                to_app.write_all(&std::mem::take(&mut said)).await.unwrap();
            }
        };
        tokio::select! { () = until_committed => {}, _ = tokio::io::copy(&mut from_app, &mut to_server) => {} }
    });
    let pool = sqlx::PgPool::connect_lazy_with(through);
    let lost = once("orders", "", "k").run(&pool, async |db| insert(db, 1).await).await;
    assert!(matches!(&lost, Err(Failure::Semel(error)) if error.is_retryable()), "{lost:?}");
    assert_eq!((shop.order("", "k", 2).await, shop.orders().await), ((1, true), 1));
}

#[tokio::test]
async fn keys_are_swept_in_a_database_that_publishes_all_its_tables() {
    let url = semel_tests::new_database().await;
    semel::Ledger::open(&url).await.unwrap().close().await;
    psql(&url, "CREATE PUBLICATION everything FOR ALL TABLES").await;
    let tables = psql(&url, "SELECT tablename FROM pg_tables WHERE schemaname = 'semel'").await;
    for table in tables.lines() {
        psql(&url, &format!("DELETE FROM semel.{table} WHERE false")).await;
    }
    let claim = "SELECT semel.claim('orders', '7', 'k', keep => '1 ms'); SELECT semel.finish('orders', '7', 'k')";
    psql(&url, claim).await;
    until("the key is swept", async || psql(&url, "SELECT semel.sweep()").await == "1").await;
}

#[tokio::test]
async fn a_message_whose_row_was_deleted_by_hand_is_refused_and_not_taken_for_a_repeat() {
    let shop = Shop::open().await;
    let send = "SELECT semel.send('mail', 'k', '{}')";
    psql(&shop.url, &format!("{send}; DELETE FROM semel.records")).await;
    let error = query(send).execute(&shop.pool).await.unwrap_err();
    assert!(error.to_string().contains("the ledger is damaged"), "{error}");
}

#[tokio::test]
async fn a_message_is_due_at_once_although_the_clock_steps_back_while_it_is_handed_over() {
    let shop = Shop::open().await;
    let is_ahead_at_first = "
        CREATE SEQUENCE readings;
        CREATE OR REPLACE FUNCTION semel._clock(moment timestamptz)
        RETURNS TABLE (stamp timestamptz, lag interval, latest timestamptz, expired_by timestamptz) LANGUAGE sql AS $$
            SELECT moment + (nextval('readings') = 1)::int * interval '40 days', interval '0', moment, moment $$";
    psql(&shop.url, is_ahead_at_first).await;
    psql(&shop.url, "SELECT semel.send('mail', 'k', '1')").await;
    assert_eq!(psql(&shop.url, "SELECT due_at <= now() FROM semel.records").await, "t");
}

#[tokio::test]
async fn a_transaction_that_began_while_the_clock_was_behind_gets_a_present_stamp() {
    let shop = Shop::open().await;
    psql(&shop.url, "SELECT semel._keep_time()").await;
    let stamp =
        "SELECT stamp > now() - interval '5 minutes' FROM semel._clock(now() - interval '40 days')";
    assert_eq!(psql(&shop.url, stamp).await, "t");
}
