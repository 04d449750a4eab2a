//! `once` beside the same guarantee in hand-written SQL, through one sqlx pool.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use sqlx::postgres::PgPoolOptions;
use sqlx::{PgConnection, PgPool, Pool, query, query_scalar};

use crate::database::Database;
use crate::{Options, print_comparison};

pub(crate) const CONNECTIONS: u32 = 16;
pub(crate) const REQUEST: &str =
    r#"{"sku":"teapot-blue","quantity":2,"amount":"1250.00","currency":"THB"}"#;
pub(crate) const COUNT_ORDERS: &str = "SELECT count(*) FROM orders";

/// A careful team would write this: a key for each caller, a digest, a result, and a way to sweep.
const TABLES: &str = "
    CREATE TABLE orders (id bigserial PRIMARY KEY, sku text);
    CREATE TABLE keys (
        caller text, key text, digest bytea, result jsonb, expires_at timestamptz,
        PRIMARY KEY (caller, key));
    CREATE INDEX ON keys (expires_at)";

pub(crate) async fn run(options: &Options) -> Result<()> {
    ensure!(!cfg!(debug_assertions), "this one runs in the benchmark's own process; add --release");
    let database = Database::start(&options.folder)?;
    semel::Ledger::open(&database.url).await?.close().await;
    let pool = PgPoolOptions::new().max_connections(CONNECTIONS).connect(&database.url).await?;
    sqlx::raw_sql(TABLES).execute(&pool).await?;
    let by_hand = async |key: &str| by_hand(&pool, key).await;
    let count = async || query_scalar(COUNT_ORDERS).fetch_one(&pool).await;
    compare(options, &pool, insert_order, by_hand, count).await
}

/// Places orders by hand and with `once` in turns, and fails unless each key has made one order.
pub(crate) async fn compare<DB: semel::once::Database>(
    options: &Options,
    pool: &Pool<DB>,
    insert_order: impl AsyncFn(&mut DB::Connection) -> Result<i64>,
    by_hand: impl AsyncFn(&str) -> Result<()>,
    count_orders: impl AsyncFnOnce() -> sqlx::Result<i64>,
) -> Result<()> {
    let request: serde_json::Value = REQUEST.parse()?;
    let with_semel = async |key: &str| {
        let once = semel::once("orders", "7", key).request(&request);
        ensure!(!once.run(pool, &insert_order).await?.duplicate, "a key was not new");
        Ok(())
    };

    let (next, mut pairs, load) = (Cell::new(0), Vec::new(), (CONNECTIONS, options.seconds));
    for round in 0..options.rounds {
        let peer = rate(load, &next, &by_hand).await?;
        let own = rate(load, &next, &with_semel).await?;
        eprintln!("round {round}: {own:.0} against {peer:.0}");
        pairs.push((own, peer));
    }
    let orders = count_orders().await?;
    ensure!(u128::try_from(orders) == Ok(next.get()), "not every key made one order");
    print_comparison("hand-written SQL", &pairs);
    Ok(())
}

pub(crate) async fn rate(
    (clients, seconds): (u32, u32),
    next: &Cell<u128>,
    order: impl AsyncFn(&str) -> Result<()>,
) -> Result<f64> {
    let (started, first) = (Instant::now(), next.get());
    let client = async || {
        while started.elapsed() < Duration::from_secs(seconds.into()) {
            // Multiplying by a large odd number scatters the keys, as random ones are.
            let scattered = next
                .replace(next.get() + 1)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
            order(&format!("{scattered:032x}")).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..clients).map(|_| client())).await?;
    Ok((next.get() - first) as f64 / started.elapsed().as_secs_f64())
}

async fn insert_order(db: &mut PgConnection) -> Result<i64> {
    Ok(query_scalar("INSERT INTO orders (sku) VALUES ('teapot-blue') RETURNING id")
        .fetch_one(db)
        .await?)
}

async fn by_hand(pool: &PgPool, key: &str) -> Result<()> {
    let claim = "INSERT INTO keys
                 VALUES ('7', $1, sha256(convert_to($2::jsonb::text, 'UTF8')), NULL, now() + '35 days')
                 ON CONFLICT DO NOTHING";
    let mut tx = pool.begin().await?;
    let claimed = query(claim).bind(key).bind(REQUEST).execute(&mut *tx).await?;
    ensure!(claimed.rows_affected() == 1, "a key was not new");
    let id = insert_order(&mut tx).await?;
    let finish = "UPDATE keys SET result = to_jsonb($2) WHERE caller = '7' AND key = $1";
    query(finish).bind(key).bind(id).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}
