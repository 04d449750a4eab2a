//! On PostgreSQL these are the SQL functions, so Rust and every other language meet each other's keys.

use semel_core::Invalid;
use sqlx::{PgConnection, Postgres, query, query_as, query_scalar};

use super::sealed::{Backend, Claim, Message};
use super::{Database, Error};

/// Ten thousand years. An interval cannot be much longer.
const MAX_KEEP_SECONDS: f64 = 3.2e11;

impl Database for Postgres {}

#[async_trait::async_trait]
impl Backend for Postgres {
    const BEGIN: &'static str = "BEGIN";

    async fn claim(db: &mut PgConnection, claim: &Claim) -> Result<Option<String>, Error> {
        let sql = "SELECT first, result::text
                   FROM semel.claim($1, $2, $3, $4::jsonb, $5::jsonb, make_interval(secs => $6))";
        let (first, result): (bool, Option<String>) = query_as(sql)
            .bind(&claim.label)
            .bind(claim.name.caller_text())
            .bind(claim.name.key.as_str())
            .bind(&claim.request)
            .bind(serde_json::to_string(&claim.fields)?)
            .bind(claim.keep.map(|keep| keep.as_secs_f64()).filter(|it| *it < MAX_KEEP_SECONDS))
            .fetch_one(db)
            .await
            .map_err(refusal)?;
        Ok((!first).then(|| result.unwrap_or_default()))
    }

    async fn finish(db: &mut PgConnection, claim: &Claim, result: &str) -> Result<(), Error> {
        let finish = query("SELECT semel.finish($1, $2, $3, $4::jsonb)")
            .bind(&claim.label)
            .bind(claim.name.caller_text())
            .bind(claim.name.key.as_str())
            .bind(result);
        finish.execute(db).await.map(drop).map_err(refusal)
    }

    async fn bind(db: &mut PgConnection, [name, value, owner]: [&str; 3]) -> Result<String, Error> {
        let bind = query_scalar("SELECT semel.bind($1, $2, $3)").bind(name).bind(value).bind(owner);
        bind.fetch_one(db).await.map_err(refusal)
    }

    async fn unbind(db: &mut PgConnection, [name, value, owner]: [&str; 3]) -> Result<bool, Error> {
        let unbind =
            query_scalar("SELECT semel.unbind($1, $2, $3)").bind(name).bind(value).bind(owner);
        unbind.fetch_one(db).await.map_err(refusal)
    }

    async fn send(db: &mut PgConnection, message: &Message) -> Result<bool, Error> {
        let send = query_scalar("SELECT semel.send($1, $2, $3::jsonb, make_interval(secs => $4))")
            .bind(&message.destination)
            .bind(message.name.key.as_str())
            .bind(&message.payload)
            .bind(message.delay.as_secs_f64());
        send.fetch_one(db).await.map_err(refusal)
    }
}

fn refusal(error: sqlx::Error) -> Error {
    let raised = error.as_database_error().and_then(|it| Some((it.code()?, it.message())));
    match raised {
        Some((code, _)) if code == "SE002" => Error::KeyReused,
        Some((code, message)) if code == "SE001" || code == "SE004" => {
            Error::Invalid(Invalid::new(message))
        }
        _ => Error::Database(error),
    }
}
