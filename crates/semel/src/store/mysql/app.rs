//! What an app's transaction does on MySQL and MariaDB. It calls the stored procedures, so Rust and every other language
//! meet each other's keys.

use std::str::FromStr;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use semel_core::ledger::{Cancellation, Fields, Rescheduling};
use semel_core::time::Moment;
use semel_core::{Fingerprint, Name};
use sqlx::mysql::{MySqlArguments, MySqlRow};
use sqlx::query::Query;
use sqlx::{Decode, MySql, MySqlConnection, Row, query};

use super::schema::finish_usual_claim;
use crate::store::app::{AppClaim, AppStore, MessageName, StagedMessage};
use crate::store::app_error::Error;

/// MariaDB takes no JSON that is nested deeper.
const MAX_DEPTH: usize = 31;

type Call<'a> = Query<'a, MySql, MySqlArguments>;

/// Text is bound as bytes, so that the connection's character set does not matter.
#[async_trait::async_trait]
impl AppStore for MySql {
    const BEGIN: &'static str = "BEGIN";
    /// After a dropped `BEGIN`, the pool's next user would write into a transaction that nobody commits.
    const SURVIVES_DROP: bool = false;

    async fn claim(db: &mut MySqlConnection, claim: &AppClaim) -> Result<Option<String>, Error> {
        let fields = fields(&claim.fields)?;
        let call = |sql| {
            named(sql, &claim.label, &claim.name)
                .bind(claim.request.as_deref().map(respelled))
                .bind(&fields)
                .bind(claim.keep.map(|it| it.as_secs_f64()))
        };
        if fields.is_some() || claim.keep.is_some_and(|it| !is_usual(it)) {
            return value(db, call("CALL semel_claim(?, ?, ?, ?, ?, ?)"), "result").await;
        }
        // Checking the arguments again and giving a row would be a sixth of what a first claim costs.
        let call =
            call("CALL semel__claim_checked(?, ?, ?, ?, ?, ?, ?)").bind(&claim.name.id().0[..]);
        let rows = call.fetch_all(db).await.map_err(Error::raised)?;
        Ok(rows.first().map(|row| row.try_get_unchecked("result")).transpose()?)
    }

    async fn finish(db: &mut MySqlConnection, claim: &AppClaim, result: &str) -> Result<(), Error> {
        // One statement costs the server much less than a procedure does. Only that checks how deep the JSON is.
        static USUAL: LazyLock<String> = LazyLock::new(|| finish_usual_claim("?", "?"));
        if result.matches(['[', '{']).count() <= MAX_DEPTH {
            let usual = query(USUAL.as_str()).bind(result.as_bytes()).bind(&claim.name.id().0[..]);
            if usual.execute(&mut *db).await?.rows_affected() == 1 {
                return Ok(());
            }
        }
        let call = named("CALL semel_finish(?, ?, ?, ?)", &claim.label, &claim.name);
        call.bind(result.as_bytes()).execute(db).await.map(drop).map_err(Error::raised)
    }

    async fn forget(db: &mut MySqlConnection, label: &str, name: &Name) -> Result<bool, Error> {
        value(db, named("CALL semel_forget(?, ?, ?)", label, name), "forgotten").await
    }

    async fn bind(db: &mut MySqlConnection, binding: [&str; 3]) -> Result<String, Error> {
        value(db, with_texts("CALL semel_bind(?, ?, ?)", binding), "owner").await
    }

    async fn unbind(db: &mut MySqlConnection, binding: [&str; 3]) -> Result<bool, Error> {
        value(db, with_texts("CALL semel_unbind(?, ?, ?)", binding), "freed").await
    }

    async fn send(db: &mut MySqlConnection, message: &StagedMessage) -> Result<bool, Error> {
        let name = [&message.destination, message.name.key.as_str()];
        let call = with_texts("CALL semel_send(?, ?, ?, ?, ?, ?, ?)", name)
            .bind(respelled(&message.payload))
            .bind(message.delay.as_secs_f64())
            .bind(fields(&message.fields)?)
            .bind(message.group.as_deref().map(str::as_bytes))
            .bind(message.traceparent.as_deref().map(str::as_bytes));
        value(db, call, "first").await
    }

    async fn cancel(
        db: &mut MySqlConnection,
        message: &MessageName,
    ) -> Result<Cancellation, Error> {
        let name = [&message.destination, message.name.key.as_str()];
        outcome(db, with_texts("CALL semel_cancel(?, ?)", name)).await
    }

    async fn reschedule(
        db: &mut MySqlConnection,
        message: &MessageName,
        at: SystemTime,
    ) -> Result<Rescheduling, Error> {
        let name = [&message.destination, message.name.key.as_str()];
        let at = format!("{}e-3", Moment::from(at).unix_millis());
        outcome(db, with_texts("CALL semel_reschedule(?, ?, ?)", name).bind(at)).await
    }
}

/// Says whether `semel_claim` would take this time to keep a claim as it is, without rounding or capping it.
fn is_usual(keep: Duration) -> bool {
    keep.subsec_nanos() == 0 && keep.as_secs() < 10_000_000_000
}

fn with_texts<'a, const N: usize>(sql: &'static str, texts: [&str; N]) -> Call<'a> {
    texts.into_iter().fold(query(sql), |call, text| call.bind(text.as_bytes()))
}

fn named<'a>(sql: &'static str, label: &str, name: &Name) -> Call<'a> {
    with_texts(sql, [label, name.caller_text(), name.key.as_str()])
}

/// The procedures compare bytes, so JSON goes to them in the one spelling that every language gives it.
fn respelled(json: &str) -> Vec<u8> {
    Fingerprint::as_jsonb(json).unwrap_or_else(|| json.into()).into_bytes()
}

fn fields(fields: &Fields) -> serde_json::Result<Option<Vec<u8>>> {
    (!fields.is_empty()).then(|| serde_json::to_vec(fields)).transpose()
}

/// Reads a column of a procedure's row. It waits for the end of the call, where an error may yet come.
async fn value<T>(db: &mut MySqlConnection, call: Call<'_>, column: &str) -> Result<T, Error>
where
    T: for<'r> Decode<'r, MySql>,
{
    let rows: Vec<MySqlRow> = call.fetch_all(db).await.map_err(Error::raised)?;
    Ok(rows.first().ok_or(sqlx::Error::RowNotFound)?.try_get_unchecked(column)?)
}

async fn outcome<T>(db: &mut MySqlConnection, call: Call<'_>) -> Result<T, Error>
where
    T: FromStr<Err: Into<sqlx::error::BoxDynError>>,
{
    let word = value::<String>(db, call, "outcome").await?.parse::<T>();
    Ok(word.map_err(|error| sqlx::Error::Decode(error.into()))?)
}
