//! Reading records, answers and history steps from rows.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::SystemTime;

use semel_core::ledger::{Attempt, Delivery, Fields, OpenCase, Record, Request, Step, Token};
use semel_core::time::Moment;
use semel_core::{Fingerprint, Id, Name, Owner};
use tokio_postgres::Row;
use tokio_postgres::types::{Json, Type};

use super::link::Link;
use crate::store::{Kept, Result, Snapshot, StoreError};

/// A record as it was read, with what a write must find unchanged.
pub(super) struct Found {
    pub(super) record: Record,
    pub(super) version: Version,
}

/// A record's number, and one state of its row.
#[derive(Clone, Copy)]
pub(super) struct Version {
    pub(super) seq: i64,
    pub(super) revision: i64,
}

/// Some records at one moment of the database's clock.
pub(super) struct Reading {
    /// A damaged record is an error only to the calls that are about it.
    found: HashMap<Id, Result<(Found, Kept)>>,
    pub(super) now: Moment,
}

impl Reading {
    /// One that was not made, and has found nothing.
    pub(super) fn assumed(now: Moment) -> Self {
        Self { found: HashMap::new(), now }
    }
    /// A body longer than `max_body` is measured and not read.
    pub(super) async fn of(link: &mut Link, ids: &[Id], max_body: usize) -> Result<Self> {
        let ids: Vec<&[u8]> = ids.iter().map(|id| &id.0[..]).collect();
        let max_body = i32::try_from(max_body).unwrap_or(i32::MAX);
        let sql = "SELECT now, (record).*, headers, body_length, body
                   FROM clock_timestamp() now LEFT JOIN semel._read($1, $2) ON true";
        let rows = match ids.is_empty() {
            true => link.query("SELECT clock_timestamp() AS now, NULL::bytea AS id", &[]).await?,
            false => link.query(sql, &[(&ids, Type::BYTEA_ARRAY), (&max_body, Type::INT4)]).await?,
        };
        let mut found = HashMap::new();
        for row in &rows {
            if let Some(id) = bytes(row, "id")? {
                found.insert(Id(id), Found::in_row(row).and_then(|it| Ok((it, kept(row)?))));
            }
        }
        Ok(Self { found, now: now(&rows)? })
    }

    pub(super) fn get(&self, id: Id) -> Result<Option<&(Found, Kept)>> {
        self.found.get(&id).map(|found| found.as_ref().map_err(Clone::clone)).transpose()
    }

    pub(super) fn snapshot(&self, id: Id) -> Result<Snapshot> {
        let (found, now) = (self.get(id)?, self.now);
        let shown = found.filter(|(found, _)| found.record.shows_answer(now));
        let answer = shown.map_or(Kept::Nothing, |(_, answer)| answer.clone());
        Ok(Snapshot { record: found.map(|(found, _)| found.record.clone()), answer, now })
    }
}

impl Found {
    pub(super) fn in_row(row: &Row) -> Result<Self> {
        let version = Version { seq: row.try_get("seq")?, revision: row.try_get("revision")? };
        Ok(Self { record: record(row)?, version })
    }
}

pub(super) fn kept(row: &Row) -> Result<Kept> {
    let len = row.try_get::<_, Option<i32>>("body_length")?.map(i32::unsigned_abs);
    Ok(Kept::from_columns(row.try_get("headers")?, len, row.try_get("body")?))
}

/// The `now` column of a query that always gives a row.
pub(super) fn now(rows: &[Row]) -> Result<Moment> {
    moment(rows.first().ok_or_else(|| StoreError::new("the time is missing"))?, "now")
}

pub(super) fn moment(row: &Row, column: &str) -> Result<Moment> {
    Ok(row.try_get::<_, SystemTime>(column)?.into())
}

pub(super) fn some_moment(row: &Row, column: &str) -> Result<Option<Moment>> {
    Ok(row.try_get::<_, Option<SystemTime>>(column)?.map(Moment::from))
}

pub(super) fn parsed<T: FromStr<Err: Display>>(row: &Row, column: &str) -> Result<T> {
    row.try_get::<_, &str>(column)?.parse().map_err(StoreError::damaged)
}

pub(super) fn fields(row: &Row) -> Result<Fields> {
    Ok(row.try_get::<_, Option<Json<Fields>>>("fields")?.map(|it| it.0).unwrap_or_default())
}

/// The rows of a query that gives one with only `now` when it finds nothing.
pub(super) fn found(rows: &[Row]) -> impl Iterator<Item = &Row> {
    rows.iter().filter(|row| row.try_get::<_, &[u8]>("id").is_ok())
}

pub(super) fn bytes(row: &Row, column: &str) -> Result<Option<[u8; 16]>> {
    let bytes: Option<&[u8]> = row.try_get(column)?;
    bytes.map(TryInto::try_into).transpose().map_err(StoreError::damaged)
}

pub(super) fn record(row: &Row) -> Result<Record> {
    let text = |column: &str| row.try_get::<_, &str>(column);
    let count =
        |column: &str| u32::try_from(row.try_get::<_, i64>(column)?).map_err(StoreError::damaged);
    let status = row.try_get::<_, Option<i32>>("status")?.map(u16::try_from);
    let delivery = some_moment(row, "queued_at")?.map(|queued_at| {
        let (destination, accepted) = (row.try_get("destination")?, row.try_get("accepted")?);
        Ok::<_, StoreError>(Delivery { destination, queued_at, tries: count("tries")?, accepted })
    });
    let case = bytes(row, "case_id")?.map(|id| {
        let (cause, report_to) = (parsed(row, "case_cause")?, row.try_get("case_report_to")?);
        Ok::<_, StoreError>(OpenCase { id: Id(id), cause, report_to })
    });
    Ok(Record {
        name: Name::from_stored(text("scope")?, text("caller")?, text("key")?)
            .map_err(StoreError::damaged)?,
        state: parsed(row, "state")?,
        request: Request {
            fingerprint: row.try_get::<_, Option<_>>("fingerprint")?.map(Fingerprint),
            owner: bytes(row, "owner")?.map(Owner),
            route: text("route")?.into(),
            method: text("method")?.into(),
            path: text("path")?.into(),
            fields: fields(row)?,
            report_to: row.try_get("report_to")?,
        },
        attempt: Attempt {
            token: Token(bytes(row, "token")?.unwrap_or_default()),
            number: count("attempts")?,
            is_repeat: row.try_get("is_repeat")?,
            deadline: moment(row, "deadline")?,
            settles_at: moment(row, "settles_at")?,
        },
        status: status.transpose().map_err(StoreError::damaged)?,
        started_at: moment(row, "started_at")?,
        changed_at: moment(row, "changed_at")?,
        due_at: some_moment(row, "due_at")?,
        expires_at: some_moment(row, "expires_at")?,
        steps: count("steps")?,
        delivery: delivery.transpose()?,
        case: case.transpose()?,
    })
}

pub(super) fn step(row: &Row) -> Result<Step> {
    Ok(Step {
        at: moment(row, "at")?,
        kind: parsed(row, "kind")?,
        state: parsed(row, "state")?,
        by: row.try_get("person")?,
        detail: row.try_get("detail")?,
    })
}
