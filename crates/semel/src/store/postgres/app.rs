//! What an app's transaction does on PostgreSQL. It calls the SQL functions, so Rust and every other language meet each other's keys.
//!
//! A new key with no fields is written directly, since entering a function costs as much as its statement.
//! Whatever has to be decided is left to the functions.

use std::str::FromStr;
use std::time::SystemTime;

use semel_core::ledger::{Cancellation, Rescheduling};
use semel_core::time::Moment;
use semel_core::{Fingerprint, Name};
use sqlx::{PgConnection, Postgres, Row, query, query_scalar};

use crate::store::app::{AppClaim, AppStore, MessageName, StagedMessage};
use crate::store::app_error::Error;

/// This is ten thousand years. An interval cannot be much longer.
const MAX_KEEP_SECONDS: f64 = 3.2e11;

#[async_trait::async_trait]
impl AppStore for Postgres {
    const BEGIN: &'static str = "BEGIN";

    async fn claim(db: &mut PgConnection, claim: &AppClaim) -> Result<Option<String>, Error> {
        let keep = claim.keep.map(|it| it.as_secs_f64()).filter(|it| *it < MAX_KEEP_SECONDS);
        let named = |sql| {
            query(sql)
                .bind(&claim.label)
                .bind(claim.name.caller_text())
                .bind(claim.name.key.as_str())
                .bind(keep)
        };
        // Canonical numbers have no trailing zeros, so this is what `semel._fingerprint` would give.
        let insert = "INSERT INTO semel.claims (name, caller, key, claimed_at, expires_at, fingerprint, id, is_checked)
                      SELECT $1, $2, $3, stamp, stamp - lag + make_interval(secs => $4), semel._digest($5::jsonb), $6, false
                      FROM semel._clock(now()) ON CONFLICT (id) DO NOTHING";
        let canonical = claim.request.as_deref().and_then(Fingerprint::canonical);
        if claim.fields.is_empty() && canonical.is_some() == claim.request.is_some() {
            let inserted =
                named(insert).bind(canonical).bind(claim.name.id().0).execute(&mut *db).await?;
            if inserted.rows_affected() == 1 {
                return Ok(None);
            }
        }
        let sql = "SELECT first, result::text
                   FROM semel.claim($1, $2, $3, $5::jsonb, $6::jsonb, make_interval(secs => $4))";
        let claiming = named(sql).bind(&claim.request).bind(serde_json::to_string(&claim.fields)?);
        let row = claiming.fetch_one(db).await.map_err(Error::raised)?;
        let (first, result): (bool, Option<String>) = (row.try_get(0)?, row.try_get(1)?);
        Ok((!first).then(|| result.unwrap_or_default()))
    }

    async fn finish(db: &mut PgConnection, claim: &AppClaim, result: &str) -> Result<(), Error> {
        let update = "UPDATE semel.claims SET result = $2::jsonb WHERE id = $1 AND result IS NULL";
        let updated = query(update).bind(claim.name.id().0).bind(result).execute(&mut *db).await?;
        if updated.rows_affected() == 1 {
            return Ok(());
        }
        let finish = query("SELECT semel.finish($1, $2, $3, $4::jsonb)")
            .bind(&claim.label)
            .bind(claim.name.caller_text())
            .bind(claim.name.key.as_str())
            .bind(result);
        finish.execute(db).await.map(drop).map_err(Error::raised)
    }

    async fn forget(db: &mut PgConnection, label: &str, name: &Name) -> Result<bool, Error> {
        let forget = query_scalar("SELECT semel.forget($1, $2, $3)").bind(label);
        forget
            .bind(name.caller_text())
            .bind(name.key.as_str())
            .fetch_one(db)
            .await
            .map_err(Error::raised)
    }

    async fn bind(db: &mut PgConnection, [name, value, owner]: [&str; 3]) -> Result<String, Error> {
        let bind = query_scalar("SELECT semel.bind($1, $2, $3)").bind(name).bind(value).bind(owner);
        bind.fetch_one(db).await.map_err(Error::raised)
    }

    async fn unbind(db: &mut PgConnection, [name, value, owner]: [&str; 3]) -> Result<bool, Error> {
        let unbind =
            query_scalar("SELECT semel.unbind($1, $2, $3)").bind(name).bind(value).bind(owner);
        unbind.fetch_one(db).await.map_err(Error::raised)
    }

    async fn send(db: &mut PgConnection, message: &StagedMessage) -> Result<bool, Error> {
        let fields = Some(&message.fields).filter(|it| !it.is_empty());
        let sql =
            "SELECT semel.send($1, $2, $3::jsonb, make_interval(secs => $4), $5::jsonb, $6, $7)";
        let send = query_scalar(sql)
            .bind(&message.destination)
            .bind(message.name.key.as_str())
            .bind(&message.payload)
            .bind(message.delay.as_secs_f64())
            .bind(fields.map(serde_json::to_string).transpose()?)
            .bind(&message.group)
            .bind(&message.traceparent);
        send.fetch_one(db).await.map_err(Error::raised)
    }

    async fn cancel(db: &mut PgConnection, message: &MessageName) -> Result<Cancellation, Error> {
        let cancel = query_scalar("SELECT semel.cancel($1, $2)")
            .bind(&message.destination)
            .bind(message.name.key.as_str());
        parsed(cancel.fetch_one(db).await)
    }

    async fn reschedule(
        db: &mut PgConnection,
        message: &MessageName,
        at: SystemTime,
    ) -> Result<Rescheduling, Error> {
        let reschedule = query_scalar("SELECT semel.reschedule($1, $2, $3::timestamptz)")
            .bind(&message.destination)
            .bind(message.name.key.as_str())
            .bind(Moment::from(at).to_string());
        parsed(reschedule.fetch_one(db).await)
    }
}

/// Reads the word that a function gave.
fn parsed<T>(result: sqlx::Result<String>) -> Result<T, Error>
where
    T: FromStr<Err: Into<sqlx::error::BoxDynError>>,
{
    let word = result.map_err(Error::raised)?.parse::<T>();
    Ok(word.map_err(|error| sqlx::Error::Decode(error.into()))?)
}
