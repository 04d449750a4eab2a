//! Writing and removing records.

use rusqlite::params;
use semel_core::ledger::{State, Step};
use semel_core::time::Moment;
use semel_core::{Id, Scope};

use super::db::Db;
use super::groups::{LIST_AS_CHANGED, LIST_AS_WAITING};
use super::ids::is_written_by_apps;
use super::rows;
use super::terms::{self, Terms};
use crate::store::body::StoredBody;
use crate::store::error::{Result, StoreError};
use crate::store::row::Row;
use crate::store::write::{Write, WriteAction};

/// Says whether the write may be readable before it is on disk. Only a row of the ledger can tell a reader to wait, and
/// an app's transaction waits for nothing. So what such a transaction would report must be synced first: its claims,
/// that a message has been handed over, and that one has been cancelled.
pub(super) fn may_sync_later(Write { record, replaces, action, effects, .. }: &Write) -> bool {
    let is_attempt = record.delivery.is_some() && replaces.is_some() && record.state != State::Void;
    (is_attempt || !is_written_by_apps(&record.name.scope))
        && effects.is_empty()
        && matches!(
            action,
            WriteAction::Nothing | WriteAction::SetPayload(_) | WriteAction::SetResponse(..)
        )
}

/// Writes the record with its history and its bodies. It gives the row's number, or `None` if the condition fails.
/// `commit` is the number of a commit whose sync is left for later.
pub(super) fn write(
    db: &Db,
    write: &Write,
    now: Moment,
    commit: Option<i64>,
) -> Result<Option<i64>> {
    let row = Row::encode(&write.record)?;
    let Some(seq) = save_row(db, write, &row, commit)? else { return Ok(None) };
    if let Some(indexed) = &write.indexed_fields {
        if write.replaces.is_some() {
            terms::remove(db, seq, &Terms::new(row.caller, indexed))?;
        }
        let new = Terms::new(row.caller, &write.record.request.fields);
        // An app's transaction removes terms from the index only, and requests search for reviews too often to read the log.
        let scope = &write.record.name.scope;
        let may_log = !is_written_by_apps(scope) && *scope != Scope::DuplicateReview;
        db.terms.borrow_mut().add(db, seq, &new, may_log)?;
    }
    if write.record.is_waiting() {
        db.run(LIST_AS_WAITING, params![row.destination, row.group, seq])?;
    }
    if let Some(group) = write.changed_group() {
        db.run(LIST_AS_CHANGED, [row.destination, group])?;
    }
    for (number, Step { at, kind, state, by, detail }) in write.numbered_steps() {
        let values =
            params![seq, number, at.unix_millis(), kind.as_str(), state.as_str(), by, detail];
        db.run("INSERT INTO semel_history VALUES (?, ?, ?, ?, ?, ?, ?)", values)?;
    }
    act(db, seq, write, now).map(|()| Some(seq))
}

/// `OR FAIL` spares SQLite a journal for each statement. Any error undoes the whole transaction anyway.
fn save_row(
    db: &Db,
    Write { id, replaces, revision, record, .. }: &Write,
    row: &Row<'_>,
    commit: Option<i64>,
) -> Result<Option<i64>> {
    let [due_at, expires_at, queued_at] =
        [row.due_at, row.expires_at, row.queued_at].map(|it| it.map(Moment::unix_millis));
    let changing = params![
        revision,
        row.state,
        row.fingerprint,
        row.route,
        row.fields,
        row.destination,
        row.started_at.unix_millis(),
        due_at,
        expires_at,
        queued_at,
        row.value,
        row.group,
        commit,
        id.0,
    ];
    if let Some(old) = replaces {
        let sql = "UPDATE OR FAIL semel_ledger
                   SET revision = ?, state = ?, fingerprint = ?, route = ?, fields = ?, destination = ?,
                       started_at = ?, due_at = ?, expires_at = ?, queued_at = ?, value = ?, group_name = ?,
                       written_in = ?
                   WHERE id = ? AND seq = ? AND revision = ?";
        let changed = db.run(sql, &*[changing, params![old.seq, old.revision]].concat())?;
        return Ok((changed == 1).then_some(old.seq));
    }
    if rows::exists(db, *id)? {
        return Ok(None);
    }
    let sql = "INSERT OR FAIL INTO semel_ledger (
                   revision, state, fingerprint, route, fields, destination, started_at, due_at, expires_at,
                   queued_at, value, group_name, written_in, id, scope, caller, key)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    db.run(sql, &*[changing, params![row.scope, row.caller, row.key]].concat())?;
    let seq = db.last_insert_rowid();
    db.ids.borrow_mut().set(db, &record.name.scope, *id, Some(seq))?;
    Ok(Some(seq))
}

/// This statement takes a record's `seq`, and the headers and the body of its payload.
pub(super) const ADD_PAYLOAD: &str = "INSERT OR FAIL INTO semel_payloads VALUES (?, ?, ?)";

fn act(db: &Db, seq: i64, Write { id, replaces, action, .. }: &Write, now: Moment) -> Result<()> {
    fn parts(body: &Option<StoredBody>) -> (Option<&[u8]>, Option<&[u8]>) {
        body.as_ref().map(|it| (&it.headers[..], &it.body[..])).unzip()
    }
    match action {
        WriteAction::Nothing => {}
        WriteAction::SetPayload(StoredBody { headers, body }) => {
            if replaces.is_some() {
                remove_bodies(db, seq, seq)?;
            }
            db.run(ADD_PAYLOAD, params![seq, &headers[..], &body[..]])?;
        }
        WriteAction::SetResponse(response, expiry) => {
            let (headers, body) = parts(response);
            let values = params![seq, expiry.unix_millis(), headers, body];
            // `OR REPLACE` alone would first copy each page that it writes to a journal.
            if db.run("INSERT OR IGNORE INTO semel_answers VALUES (?, ?, ?, ?)", values)? == 0 {
                db.run("INSERT OR REPLACE INTO semel_answers VALUES (?, ?, ?, ?)", values)?;
            }
        }
        WriteAction::Retime(expiry) => {
            db.run(
                "UPDATE semel_answers SET expires_at = ? WHERE record = ?",
                [expiry.unix_millis(), seq],
            )?;
        }
        WriteAction::Extend(expiry) => {
            let sql = "UPDATE semel_answers SET expires_at = ?1 WHERE record = ?2 AND expires_at > ?3 AND expires_at < ?1";
            db.run(sql, [expiry.unix_millis(), seq, now.unix_millis()])?;
        }
        WriteAction::Erase { response, payload } => {
            let (headers, body) = parts(response);
            db.run(
                "UPDATE semel_answers SET headers = ?, body = ? WHERE record = ?",
                params![headers, body, seq],
            )?;
            if let Some(payload) = payload {
                db.run(
                    "UPDATE semel_payloads SET body = ? WHERE record = ?",
                    params![&payload.body[..], seq],
                )?;
            }
            db.run("UPDATE semel_history SET detail = 'erased' WHERE record = ?", [seq])?;
            db.run("DELETE FROM semel_notes WHERE case_id IN (SELECT id FROM semel_cases WHERE record = ?)", [id.0])?;
            db.run(
                "UPDATE semel_cases SET summary = 'Erased', resolution = 'Erased' WHERE record = ?",
                [id.0],
            )?;
        }
        WriteAction::Remove => remove(db, seq, seq)?,
    }
    Ok(())
}

/// Removes the records from `first` to `last`.
pub(super) fn remove(db: &Db, first: i64, last: i64) -> Result<()> {
    let sql = "SELECT seq, id, scope, fields, caller FROM semel_ledger WHERE seq BETWEEN ? AND ?";
    db.select(sql, [first, last], |row| {
        let scope = row.get_ref(2)?.as_str().map_err(StoreError::damaged)?;
        db.ids.borrow_mut().set(db, &scope.into(), Id(row.get(1)?), None)?;
        // A damaged row must not stop the sweep.
        let fields = row.get::<_, Option<String>>(3)?.and_then(|it| serde_json::from_str(&it).ok());
        let caller = row.get_ref(4)?.as_str().unwrap_or_default();
        terms::remove(db, row.get(0)?, &Terms::new(caller, &fields.unwrap_or_default()))
    })?;
    db.run("DELETE FROM semel_ledger WHERE seq BETWEEN ? AND ?", [first, last])?;
    db.run("DELETE FROM semel_history WHERE record BETWEEN ? AND ?", [first, last])?;
    remove_bodies(db, first, last)
}

pub(super) fn remove_bodies(db: &Db, first: i64, last: i64) -> Result<()> {
    db.run("DELETE FROM semel_payloads WHERE record BETWEEN ? AND ?", [first, last])?;
    db.run("DELETE FROM semel_answers WHERE record BETWEEN ? AND ?", [first, last]).map(drop)
}
