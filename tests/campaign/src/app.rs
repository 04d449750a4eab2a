//! An app that makes its effects with `once`, in the ledger's own database. It is a process of its own,
//! so that it can be killed inside a transaction. Its table of effects is its log.

use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::pool::PoolOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{
    Connection, MySql, MySqlConnection, PgConnection, Postgres, Sqlite, SqliteConnection, query,
    query_as, raw_sql,
};
use tokio::net::TcpListener;

use crate::now;
use crate::wire::header;

/// The destination of the message that each order sends.
pub(crate) const RECEIPTS: &str = "receipts";

const TABLE: &str = "CREATE TABLE IF NOT EXISTS effects (door TEXT, caller TEXT, name TEXT, receipt TEXT, at BIGINT)";
/// No wait for the database may outlast `settle_after`.
const PATIENCE: Duration = Duration::from_millis(800);

/// A row of the table of effects holds a door, a caller, a key, a receipt and a time.
type Row = (String, String, String, String, i64);

macro_rules! routes {
    ($kind:ty, $options:expr, $values:literal) => {{
        let pool = PoolOptions::<$kind>::new()
            .max_connections(4)
            .acquire_timeout(PATIENCE)
            .connect_lazy_with($options);
        let handle = async move |Path(entry_point): Path<String>, headers: HeaderMap| {
            let (caller, key) = (header(&headers, "x-caller"), header(&headers, "idempotency-key"));
            let acted = semel::once(&entry_point, "", header(&headers, "semel-id")).run(
                &pool,
                async |tx| {
                    let receipt = fastrand::u64(..).to_string();
                    let insert = query(concat!("INSERT INTO effects VALUES ", $values))
                        .bind(&entry_point)
                        .bind(caller);
                    insert.bind(key).bind(&receipt).bind(now() as i64).execute(&mut *tx).await?;
                    if entry_point == "once" {
                        semel::send(tx, RECEIPTS, &format!("{caller}-{key}"), &receipt).await?;
                    }
                    Ok::<_, semel::once::Error>(receipt)
                },
            );
            acted
                .await
                .map(|it| axum::Json(it.value))
                .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        };
        Router::new().route("/{entry_point}", axum::routing::post(handle))
    }};
}

pub(crate) async fn serve(port: u16) -> Result<()> {
    let store = std::env::var("SEMEL_STORE")?;
    let routes = if store.starts_with("mysql://") {
        routes!(MySql, store.parse::<MySqlConnectOptions>()?, "(?, ?, ?, ?, ?)")
    } else if store.contains("://") {
        routes!(Postgres, store.parse::<PgConnectOptions>()?, "($1, $2, $3, $4, $5)")
    } else {
        routes!(
            Sqlite,
            SqliteConnectOptions::new().filename(store).busy_timeout(PATIENCE),
            "(?, ?, ?, ?, ?)"
        )
    };
    Ok(axum::serve(TcpListener::bind(("127.0.0.1", port)).await?, routes).await?)
}

/// Reads the table of effects, and first makes it if there is none.
pub(crate) async fn effects(store: &str) -> Result<Vec<Row>> {
    macro_rules! read {
        ($connection:ty) => {{
            let mut db = <$connection>::connect(store).await?;
            raw_sql(TABLE).execute(&mut db).await?;
            let rows = query_as("SELECT * FROM effects").fetch_all(&mut db).await?;
            db.close().await?;
            Ok(rows)
        }};
    }
    if store.starts_with("mysql://") {
        read!(MySqlConnection)
    } else if store.contains("://") {
        read!(PgConnection)
    } else {
        read!(SqliteConnection)
    }
}
