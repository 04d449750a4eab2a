//! `once` and the gateway on MariaDB or MySQL, each beside hand-written SQL.

use std::cell::Cell;

use anyhow::{Result, ensure};
use sqlx::mysql::MySqlPoolOptions;
use sqlx::{MySqlConnection, MySqlPool, query, query_scalar, raw_sql};

use crate::database::Database;
use crate::gateway::{APP, RAN, fill};
use crate::once::{REQUEST, rate};
use crate::process::{Semel, Server};
use crate::wrk::{self, Run};
use crate::{Options, once, print_comparison};

/// A careful team would write this: a key for each caller, a digest, a result, and a way to sweep.
const ONCE_TABLES: &str = "
    CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, sku TEXT);
    CREATE TABLE once_keys (
        caller VARBINARY(255), name VARBINARY(255), digest BINARY(32), result BLOB, expires_at DATETIME(6),
        PRIMARY KEY (caller, name), KEY (expires_at))";
const GATEWAY_TABLE: &str =
    "CREATE TABLE bare_keys (name BINARY(16) PRIMARY KEY, fingerprint BINARY(32), answer TEXT)";

pub(crate) async fn once(options: &Options) -> Result<()> {
    let (database, pool) = start(options, once::CONNECTIONS, ONCE_TABLES).await?;
    semel::Ledger::open(&database.url).await?.close().await;
    let by_hand = async |key: &str| once_by_hand(&pool, key).await;
    let count = async || query_scalar(once::COUNT_ORDERS).fetch_one(&pool).await;
    once::compare(options, &pool, insert_order, by_hand, count).await
}

pub(crate) async fn gateway(options: &Options) -> Result<()> {
    let clients = wrk::CONNECTIONS.try_into()?;
    let (database, pool) = start(options, clients, GATEWAY_TABLE).await?;
    let app = Server::nginx(database.folder.path(), "1", "", APP)?;
    let semel = Semel::start(database.url.as_ref(), app.address)?;
    fill(&semel, "first", options.keys)?;
    let stored = "INSERT INTO bare_keys SELECT id, RIGHT(fingerprint, 32), REPEAT('a', 73) FROM semel_records";
    raw_sql(stored).execute(&pool).await?;

    let (next, mut pairs) = (Cell::new(0), Vec::new());
    for round in 0..options.rounds {
        let bare = async |key: &str| claim_and_finish(&pool, key).await;
        let peer = rate((clients, options.seconds), &next, bare).await?;
        let before = semel.metric(RAN)?;
        let own =
            Run::against(semel.server.address, options.seconds, &format!("new r{round:04} 0"))?;
        ensure!(semel.metric(RAN)? - before >= own.requests, "some keys were not new");
        eprintln!("round {round}: {:.0} against {peer:.0}", own.per_second());
        pairs.push((own.per_second(), peer));
    }
    print_comparison("a bare client", &pairs);
    println!("Peak memory: {:.0} MiB.", semel.server.peak_mib()?);
    Ok(())
}

async fn start(
    options: &Options,
    size: u32,
    tables: &'static str,
) -> Result<(Database, MySqlPool)> {
    ensure!(!cfg!(debug_assertions), "this one runs in the benchmark's own process; add --release");
    let database = Database::start_mysql(&options.folder)?;
    // A ping before each use would slow the peer and Semel alike, and bring their ratio nearer to one.
    let pool = MySqlPoolOptions::new().max_connections(size).test_before_acquire(false);
    let pool = pool.connect(&database.url).await?;
    raw_sql(tables).execute(&pool).await?;
    Ok((database, pool))
}

async fn insert_order(db: &mut MySqlConnection) -> Result<i64> {
    let inserted = query("INSERT INTO orders (sku) VALUES ('teapot-blue')").execute(db).await?;
    Ok(inserted.last_insert_id().try_into()?)
}

/// The named lock is part of the guarantee. Without it, duplicates deadlock when the first of them rolls back.
async fn once_by_hand(pool: &MySqlPool, key: &str) -> Result<()> {
    let claim = "INSERT INTO once_keys VALUES ('7', ?, UNHEX(SHA2(?, 256)), NULL, UTC_TIMESTAMP(6) + INTERVAL 35 DAY)";
    let mut tx = pool.begin().await?;
    query("DO GET_LOCK(?, 5)").bind(key).execute(&mut *tx).await?;
    query(claim).bind(key).bind(REQUEST).execute(&mut *tx).await?;
    query("DO RELEASE_LOCK(?)").bind(key).execute(&mut *tx).await?;
    let id = insert_order(&mut tx).await?;
    let finish = "UPDATE once_keys SET result = ? WHERE caller = '7' AND name = ?";
    query(finish).bind(id).bind(key).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

async fn claim_and_finish(pool: &MySqlPool, key: &str) -> Result<()> {
    let claim = "INSERT INTO bare_keys VALUES (UNHEX(?), UNHEX(SHA2('request', 256)), NULL)";
    let finish = r#"UPDATE bare_keys SET answer = '{"id":"ord_0123456789","sku":"teapot-blue","quantity":2,"state":"placed"}'
                    WHERE name = UNHEX(?)"#;
    let mut db = pool.acquire().await?;
    query(claim).bind(key).execute(&mut *db).await?;
    query(finish).bind(key).execute(&mut *db).await?;
    Ok(())
}
