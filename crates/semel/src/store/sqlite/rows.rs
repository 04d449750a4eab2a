//! Reading records, bodies and history steps from rows.

use std::borrow::Cow;

use rusqlite::{Statement, params};
use semel_core::Id;
use semel_core::ledger::{Record, Step};
use semel_core::time::Moment;

use super::db::Db;
use super::ids::Logged;
use crate::store::body::LazyBody;
use crate::store::error::{Result, StoreError};
use crate::store::query::Wanted;
use crate::store::row::{Row, RowVersion, StoredRecord};
use crate::store::unsynced::Unsynced;

/// A query for whole records starts with these columns of `semel_ledger r`.
macro_rules! record_columns {
    () => {
        "r.seq, revision, scope, caller, key, state, fingerprint, route, fields, destination, started_at, due_at,
         r.expires_at, queued_at, value, group_name, written_in"
    };
}

/// These three columns give a body, if the parameter `?3` allows its length.
macro_rules! body_columns {
    () => {
        "headers, length(body), CASE WHEN length(body) <= ?3 THEN body END"
    };
}

/// This condition finds a record by the parameters `?1` and `?2`, which [`by_id`] binds.
macro_rules! has_id {
    () => {
        "r.seq = coalesce(?1, (SELECT record FROM semel_ids WHERE id = ?2)) AND r.id = ?2"
    };
}
pub(super) use {body_columns, record_columns};

pub(super) fn record(row: &rusqlite::Row<'_>) -> Result<Record> {
    let text = |column| row.get_ref(column)?.as_str().map_err(StoreError::damaged);
    let json = |column| -> Result<_> {
        Ok(row.get_ref(column)?.as_str_or_null().map_err(StoreError::damaged)?.map(Cow::from))
    };
    let row = Row {
        scope: text(2)?,
        caller: text(3)?,
        key: text(4)?,
        state: text(5)?,
        fingerprint: blob(row, 6)?,
        route: text(7)?,
        fields: json(8)?,
        destination: text(9)?,
        started_at: Moment::from_unix_millis(row.get(10)?),
        due_at: moment(row, 11)?,
        expires_at: moment(row, 12)?,
        queued_at: moment(row, 13)?,
        value: json(14)?,
        group: row.get_ref(15)?.as_str_or_null().map_err(StoreError::damaged)?,
    };
    row.decode()
}

/// Reads the columns of a record, followed by those of a body.
pub(super) fn stored_record(db: &Db, row: &rusqlite::Row<'_>) -> Result<StoredRecord> {
    let version = RowVersion { seq: row.get(0)?, revision: row.get(1)? };
    Ok(StoredRecord {
        record: record(row)?,
        version,
        body: body(row, 17)?,
        lag: 0,
        unsynced: unsynced(db, row)?,
    })
}

/// Gives the commit that last wrote a record, unless that is known to be on disk. The connection takes note of it.
pub(super) fn unsynced(db: &Db, row: &rusqlite::Row<'_>) -> Result<Option<Unsynced>> {
    let commit = row.get::<_, Option<_>>(16)?.unwrap_or(0);
    db.latest_read.update(|it| it.max(commit));
    Ok(db.syncs.unsynced(commit))
}

pub(super) fn moment(row: &rusqlite::Row<'_>, column: usize) -> Result<Option<Moment>> {
    Ok(row.get::<_, Option<_>>(column)?.map(Moment::from_unix_millis))
}

pub(super) fn parsed<T: std::str::FromStr<Err: std::fmt::Display>>(
    row: &rusqlite::Row<'_>,
    column: impl rusqlite::RowIndex,
) -> Result<T> {
    row.get::<_, String>(column)?.parse().map_err(StoreError::damaged)
}

fn blob<'a>(row: &'a rusqlite::Row<'_>, column: usize) -> Result<Option<&'a [u8]>> {
    row.get_ref(column)?.as_blob_or_null().map_err(StoreError::damaged)
}

fn body(row: &rusqlite::Row<'_>, first: usize) -> Result<LazyBody> {
    Ok(LazyBody::from_columns(blob(row, first)?, row.get(first + 1)?, blob(row, first + 2)?))
}

pub(super) fn length(max_body: usize) -> i64 {
    max_body.try_into().unwrap_or(i64::MAX)
}

/// Runs a query that has the condition [`has_id`]. The values of `more` are its parameters from `?3` on.
fn by_id<T>(
    db: &Db,
    statement: &mut Statement<'_>,
    id: Id,
    more: &[i64],
    read: impl FnOnce(&rusqlite::Row<'_>) -> Result<T>,
) -> Result<Option<T>> {
    let seq = match db.ids.borrow_mut().logged(db, id)? {
        Logged::Removed => return Ok(None),
        Logged::At(seq) => Some(seq),
        Logged::Nothing => None,
    };
    let named = params![seq, id.0];
    let values = named.iter().copied().chain(more.iter().map(|it| it as _));
    let mut rows = statement.query(rusqlite::params_from_iter(values))?;
    rows.next()?.map(read).transpose()
}

pub(super) fn seq(db: &Db, id: Id) -> Result<Option<i64>> {
    let sql = concat!("SELECT seq FROM semel_ledger r WHERE ", has_id!());
    by_id(db, &mut *db.prepare_cached(sql)?, id, &[], |row| Ok(row.get(0)?))
}

/// Most ids that are asked about here are new, which the index alone shows.
pub(super) fn exists(db: &Db, id: Id) -> Result<bool> {
    let is_logged = !matches!(db.ids.borrow_mut().logged(db, id)?, Logged::Nothing);
    let may_exist =
        is_logged || db.prepare_cached("SELECT 1 FROM semel_ids WHERE id = ?")?.exists([id.0])?;
    Ok(may_exist && seq(db, id)?.is_some())
}

pub(super) fn load(
    db: &Db,
    wanted: &[Wanted],
    max_body: usize,
    now: Moment,
) -> Result<Vec<Result<Option<StoredRecord>>>> {
    let sql = concat!(
        "SELECT ",
        record_columns!(),
        ", ",
        body_columns!(),
        " FROM semel_ledger r LEFT JOIN semel_answers a ON a.record = r.seq AND a.expires_at > ?4 WHERE ",
        has_id!()
    );
    let (mut statement, more) = (db.prepare_cached(sql)?, [length(max_body), now.unix_millis()]);
    Ok(wanted
        .iter()
        .map(|it| by_id(db, &mut statement, it.id, &more, |row| stored_record(db, row)))
        .collect())
}

pub(super) fn payload(db: &Db, id: Id, max_body: usize) -> Result<Option<(Id, LazyBody)>> {
    let sql = concat!(
        "SELECT ",
        body_columns!(),
        " FROM semel_ledger r JOIN semel_payloads ON record = r.seq WHERE ",
        has_id!()
    );
    let mut statement = db.prepare_cached(sql)?;
    by_id(db, &mut statement, id, &[length(max_body)], |row| Ok((id, body(row, 0)?)))
}

pub(super) fn history(db: &Db, id: Id) -> Result<Vec<Step>> {
    let sql =
        "SELECT at, kind, state, person, detail FROM semel_history WHERE record = ? ORDER BY step";
    db.select(sql, [seq(db, id)?], |row| {
        let (at, by, detail) = (Moment::from_unix_millis(row.get(0)?), row.get(3)?, row.get(4)?);
        Ok(Step { at, kind: parsed(row, 1)?, state: parsed(row, 2)?, by, detail })
    })
}
