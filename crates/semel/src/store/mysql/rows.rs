//! Reading records, bodies and history steps from rows.
//!
//! Columns are read without the driver's check of their types, since the two servers describe one expression differently.

use std::fmt::Display;
use std::str::FromStr;

use semel_core::Id;
use semel_core::ledger::{Record, Step};
use semel_core::time::Moment;
use sqlx::mysql::MySqlRow;
use sqlx::{Decode, MySql, Row as _};

use crate::store::body::LazyBody;
use crate::store::error::{Result, StoreError};
use crate::store::row::{Row, RowVersion, StoredRecord};

/// These are the columns that [`record`] reads. They leave out a claim's result, which may be large.
pub(super) const RECORD_COLUMNS: &str =
    "r.id, r.seq, r.revision, r.scope, r.caller, r.`key`, r.state, r.fingerprint, r.route, r.fields, r.destination,
     r.made_at, r.started_at, r.due_at, r.expires_at, r.queued_at, r.value, r.group_name";

/// These columns give the body in `b`, if the one parameter allows its length.
pub(super) const BODY_COLUMNS: &str =
    "b.headers, LENGTH(b.body) AS body_length, IF(LENGTH(b.body) <= ?, b.body, NULL) AS body";

/// This is the condition that the record `r` never expires, as the index `by_expiry` needs it.
pub(super) const IS_LASTING: &str = "r.settled_body IS NULL AND r.expires_at IS NULL";

/// A session that has committed a claim by mistake has this many milliseconds to finish it, before it is due for review.
pub(super) const FINISH_WITHIN: i64 = 30_000;

/// Gives the records as the table `r`, read by this index.
pub(super) fn records(index: &str) -> String {
    format!("semel_records r FORCE INDEX ({index})")
}

/// Gives the claims as the table `r`, with the columns of a record. Each has the number 0, which no record has. One that
/// can be seen although it is not finished is unknown.
pub(super) fn claims(index: &str) -> String {
    format!(
        "(SELECT id, 0 AS seq, revision, CONCAT('once:', name) AS scope, caller, `key`,
                 COALESCE(state, IF(open_in IS NULL, 'done', 'unknown')) AS state, fingerprint, name AS route, fields,
                 '' AS destination, made_at, made_at DIV 1000 AS started_at,
                 IF(open_in > 0, made_at DIV 1000 + {FINISH_WITHIN}, NULL) AS due_at,
                 IF(open_in IS NULL, expires_at, NULL) AS expires_at, NULL AS queued_at, value, NULL AS group_name,
                 result, open_in
          FROM semel_claims FORCE INDEX ({index})) r"
    )
}

pub(super) fn record(row: &MySqlRow) -> Result<Record> {
    let row = Row {
        scope: text(row, "scope")?,
        caller: text(row, "caller")?,
        key: text(row, "key")?,
        state: text(row, "state")?,
        fingerprint: get(row, "fingerprint")?,
        route: text(row, "route")?,
        fields: get::<Option<&str>>(row, "fields")?.map(Into::into),
        destination: text(row, "destination")?,
        started_at: moment(row, "started_at")?,
        due_at: some_moment(row, "due_at")?,
        expires_at: some_moment(row, "expires_at")?,
        queued_at: some_moment(row, "queued_at")?,
        group: get(row, "group_name")?,
        value: get::<Option<&str>>(row, "value")?.map(Into::into),
    };
    row.decode()
}

pub(super) fn stored_record(row: &MySqlRow) -> Result<StoredRecord> {
    let version = RowVersion { seq: number(row, "seq")?, revision: number(row, "revision")? };
    Ok(StoredRecord { record: record(row)?, version, body: body(row)?, lag: 0, unsynced: None })
}

pub(super) fn body(row: &MySqlRow) -> Result<LazyBody> {
    let len = some_number(row, "body_length")?.map(u32::try_from).transpose();
    let len = len.map_err(StoreError::damaged)?;
    Ok(LazyBody::from_columns(get(row, "headers")?, len, get(row, "body")?))
}

pub(super) fn step(row: &MySqlRow) -> Result<Step> {
    Ok(Step {
        at: moment(row, "at")?,
        kind: parsed(row, "kind")?,
        state: parsed(row, "state")?,
        by: get(row, "person")?,
        detail: get(row, "detail")?,
    })
}

pub(super) fn get<'r, T: Decode<'r, MySql>>(row: &'r MySqlRow, column: &str) -> Result<T> {
    row.try_get_unchecked(column).map_err(StoreError::damaged)
}

pub(super) fn text<'r>(row: &'r MySqlRow, column: &str) -> Result<&'r str> {
    get(row, column)
}

pub(super) fn number(row: &MySqlRow, column: &str) -> Result<i64> {
    get(row, column)
}

pub(super) fn some_number(row: &MySqlRow, column: &str) -> Result<Option<i64>> {
    get(row, column)
}

pub(super) fn moment(row: &MySqlRow, column: &str) -> Result<Moment> {
    number(row, column).map(Moment::from_unix_millis)
}

pub(super) fn some_moment(row: &MySqlRow, column: &str) -> Result<Option<Moment>> {
    Ok(some_number(row, column)?.map(Moment::from_unix_millis))
}

pub(super) fn parsed<T: FromStr<Err: Display>>(row: &MySqlRow, column: &str) -> Result<T> {
    text(row, column)?.parse().map_err(StoreError::damaged)
}

pub(super) fn some_id(row: &MySqlRow, column: &str) -> Result<Option<Id>> {
    let bytes: Option<&[u8]> = get(row, column)?;
    bytes.map(|it| it.try_into().map(Id)).transpose().map_err(StoreError::damaged)
}

pub(super) fn id(row: &MySqlRow) -> Result<Id> {
    some_id(row, "id")?.ok_or_else(|| StoreError::damaged("it has no id"))
}
