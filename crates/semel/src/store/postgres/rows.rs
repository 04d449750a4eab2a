//! Records, answers and history steps as rows, and changes as the JSON that `semel._write` takes.

use std::collections::HashMap;
use std::time::SystemTime;

use semel_core::ledger::{Attempt, Change, Fields, Record, Request, Step, Token};
use semel_core::time::Moment;
use semel_core::{Fingerprint, Id, Name, Owner};
use serde_json::{Value, json};
use tokio_postgres::Row;
use tokio_postgres::types::{Json, Type};

use super::link::Link;
use crate::store::{Answer, Kept, Result, Snapshot, StoreError};

/// A record as it was read, with what a write must find unchanged.
pub(super) struct Found {
    pub(super) record: Record,
    answer: Kept,
    seq: i64,
    revision: i64,
}

/// Some records at one moment of the database's clock.
pub(super) struct Reading {
    /// A damaged record is an error only to the calls that are about it.
    found: HashMap<Id, Result<Found>>,
    pub(super) now: Moment,
}

impl Reading {
    /// A body longer than `max_body` is measured and not read.
    pub(super) async fn of(link: &mut Link, ids: &[Id], max_body: usize) -> Result<Self> {
        let ids: Vec<&[u8]> = ids.iter().map(|id| &id.0[..]).collect();
        let max_body = i32::try_from(max_body).unwrap_or(i32::MAX);
        let sql = "SELECT now, (record).*, headers, body_length, body
                   FROM clock_timestamp() now LEFT JOIN semel._read($1, $2) ON true";
        let rows = link.query(sql, &[(&ids, Type::BYTEA_ARRAY), (&max_body, Type::INT4)]).await?;
        let mut found = HashMap::new();
        for row in &rows {
            if let Some(id) = bytes(row, "id")? {
                found.insert(Id(id), Found::in_row(row));
            }
        }
        Ok(Self { found, now: now(&rows)? })
    }

    pub(super) fn get(&self, id: Id) -> Result<Option<&Found>> {
        self.found.get(&id).map(|found| found.as_ref().map_err(Clone::clone)).transpose()
    }

    pub(super) fn snapshot(&self, id: Id) -> Result<Snapshot> {
        let found = self.get(id)?;
        let answer = found.map_or(Kept::Nothing, |found| found.answer.clone());
        Ok(Snapshot { record: found.map(|found| found.record.clone()), answer, now: self.now })
    }
}

impl Found {
    fn in_row(row: &Row) -> Result<Self> {
        let copy = bytes::Bytes::copy_from_slice;
        let answer = match (row.try_get::<_, Option<i32>>("body_length")?, row.try_get("body")?) {
            (None, _) => Kept::Nothing,
            (Some(length), None) => Kept::Large(length.unsigned_abs() as usize),
            (_, Some(body)) => {
                Kept::Small(Answer { headers: copy(row.try_get("headers")?), body: copy(body) })
            }
        };
        Ok(Self {
            record: record(row)?,
            answer,
            seq: row.try_get("seq")?,
            revision: row.try_get("revision")?,
        })
    }
}

/// The `now` column of a query that always gives a row.
pub(super) fn now(rows: &[Row]) -> Result<Moment> {
    moment(rows.first().ok_or_else(|| StoreError::new("the time is missing"))?, "now")
}

fn moment(row: &Row, column: &str) -> Result<Moment> {
    Ok(row.try_get::<_, SystemTime>(column)?.into())
}

fn bytes(row: &Row, column: &str) -> Result<Option<[u8; 16]>> {
    let bytes: Option<&[u8]> = row.try_get(column)?;
    bytes.map(TryInto::try_into).transpose().map_err(StoreError::damaged)
}

pub(super) fn record(row: &Row) -> Result<Record> {
    let text = |column: &str| row.try_get::<_, &str>(column);
    let count =
        |column: &str| u32::try_from(row.try_get::<_, i64>(column)?).map_err(StoreError::damaged);
    let maybe =
        |column: &str| row.try_get::<_, Option<SystemTime>>(column).map(|it| it.map(Moment::from));
    let status = row.try_get::<_, Option<i32>>("status")?.map(u16::try_from);
    Ok(Record {
        name: Name::from_stored(text("scope")?, text("caller")?, text("key")?)
            .map_err(StoreError::damaged)?,
        state: text("state")?.parse().map_err(StoreError::damaged)?,
        request: Request {
            fingerprint: row.try_get::<_, Option<_>>("fingerprint")?.map(Fingerprint),
            owner: bytes(row, "owner")?.map(Owner),
            route: row.try_get("route")?,
            method: row.try_get("method")?,
            path: row.try_get("path")?,
            fields: row.try_get::<_, Json<Fields>>("fields")?.0,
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
        due_at: maybe("due_at")?,
        expires_at: maybe("expires_at")?,
        steps: count("steps")?,
    })
}

pub(super) fn step(row: &Row) -> Result<Step> {
    Ok(Step {
        at: moment(row, "at")?,
        kind: row.try_get::<_, &str>("kind")?.parse().map_err(StoreError::damaged)?,
        state: row.try_get::<_, &str>("state")?.parse().map_err(StoreError::damaged)?,
        by: row.try_get("person")?,
        detail: row.try_get("detail")?,
    })
}

fn bytea(bytes: &[u8]) -> String {
    format!("\\x{}", hex::encode(bytes))
}

/// One item for `semel._write`. With no `change`, it removes the record.
pub(super) fn write(id: Id, before: Option<&Found>, change: Option<&Change>) -> Value {
    let mut write = change.map_or_else(|| json!({}), changed);
    write["id"] = bytea(&id.0).into();
    if let Some(before) = before {
        (write["seq"], write["revision"]) = (before.seq.into(), before.revision.into());
    }
    write
}

fn changed(change: &Change) -> Value {
    let record @ Record { name, request, attempt, .. } = &change.record;
    let time = |moment: Moment| moment.to_string();
    let mut columns = json!({
        "scope": name.scope.as_str(),
        "caller": name.caller_text(),
        "key": name.key.as_str(),
        "state": record.state.as_str(),
        "fingerprint": request.fingerprint.as_ref().map(|fingerprint| bytea(&fingerprint.0)),
        "owner": request.owner.map(|owner| bytea(&owner.0)),
        "route": request.route,
        "method": request.method,
        "path": request.path,
        "fields": request.fields,
        "token": bytea(&attempt.token.0),
        "attempts": attempt.number,
        "is_repeat": attempt.is_repeat,
        "deadline": time(attempt.deadline),
        "settles_at": time(attempt.settles_at),
        "status": record.status,
        "started_at": time(record.started_at),
        "changed_at": time(record.changed_at),
        "due_at": record.due_at.map(time),
        "expires_at": record.expires_at.map(time),
        "steps": record.steps,
    });
    if !change.steps.is_empty() {
        let steps = change.numbered_steps().map(|(number, Step { at, kind, state, by, detail })| {
            let (at, kind, state) = (time(*at), kind.as_str(), state.as_str());
            json!({ "step": number, "at": at, "kind": kind, "state": state, "person": by, "detail": detail })
        });
        columns["history"] = steps.collect();
    }
    if let Some(expiry) = change.answer_expires_at {
        columns["answer_expires_at"] = time(expiry).into();
    }
    columns
}
