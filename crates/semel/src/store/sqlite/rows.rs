//! Records, answers and history steps as rows.

use rusqlite::{Params, Row, params};
use semel_core::ledger::{
    Attempt, Bodies, Change, Delivery, Fields, OpenCase, Record, Request, Step, Token,
};
use semel_core::time::Moment;
use semel_core::{Fingerprint, Id, Name, Owner, Scope};

use super::Db;
use super::search::{ADD_TERMS, REMOVE_TERMS};
use crate::store::{Answer, Kept, Result, StoreError};

/// A record's row number, which its answer and its history refer to.
#[derive(Clone, Copy)]
pub(super) struct Seq(pub(super) i64);

/// A query for whole records, in the order of columns that [`record`] reads.
macro_rules! select_records {
    ($rest:literal) => {
        concat!(
            "SELECT seq, scope, caller, key, state, fingerprint, owner, route, method, path, fields,
                    token, attempts, deadline, settles_at, status, started_at, changed_at, due_at,
                    expires_at, steps, is_repeat, report_to, destination, queued_at, tries, accepted,
                    case_id, case_cause, case_report_to
             FROM semel_records ",
            $rest
        )
    };
}
pub(super) use select_records;

pub(super) fn record(row: &Row<'_>) -> Result<Record> {
    let text = |column| row.get_ref(column)?.as_str().map_err(StoreError::damaged);
    let moment = |column| row.get(column).map(Moment::from_unix_millis);
    let maybe = |column| row.get::<_, Option<_>>(column).map(|it| it.map(Moment::from_unix_millis));
    let fields = row.get_ref(10)?.as_str_or_null().map_err(StoreError::damaged)?;
    let delivery = maybe(24)?.map(|queued_at| {
        let (destination, tries, accepted) = (row.get(23)?, row.get(25)?, row.get(26)?);
        Ok::<_, StoreError>(Delivery { destination, queued_at, tries, accepted })
    });
    let case = row.get::<_, Option<_>>(27)?.map(|id| {
        let cause = text(28)?.parse().map_err(StoreError::damaged)?;
        Ok::<_, StoreError>(OpenCase { id: Id(id), cause, report_to: row.get(29)? })
    });
    Ok(Record {
        name: Name::from_stored(text(1)?, text(2)?, text(3)?).map_err(StoreError::damaged)?,
        state: text(4)?.parse().map_err(StoreError::damaged)?,
        request: Request {
            fingerprint: row.get::<_, Option<_>>(5)?.map(Fingerprint),
            owner: row.get::<_, Option<_>>(6)?.map(Owner),
            route: text(7)?.into(),
            method: text(8)?.into(),
            path: text(9)?.into(),
            fields: fields
                .map(serde_json::from_str)
                .transpose()
                .map_err(StoreError::damaged)?
                .unwrap_or_default(),
            report_to: row.get(22)?,
        },
        attempt: Attempt {
            token: Token(row.get(11)?),
            number: row.get(12)?,
            is_repeat: row.get(21)?,
            deadline: moment(13)?,
            settles_at: moment(14)?,
        },
        status: row.get(15)?,
        started_at: moment(16)?,
        changed_at: moment(17)?,
        due_at: maybe(18)?,
        expires_at: maybe(19)?,
        steps: row.get(20)?,
        delivery: delivery.transpose()?,
        case: case.transpose()?,
    })
}

pub(super) fn find(db: &Db, id: Id) -> Result<Option<(Seq, Record)>> {
    let logged = match db.ids.borrow_mut().logged(db, id)? {
        Some(None) => return Ok(None),
        logged => logged.flatten().map(|seq| seq.0),
    };
    let mut statement = db.prepare_cached(select_records!(
        "WHERE seq = coalesce(?1, (SELECT record FROM semel_ids WHERE id = ?2)) AND id = ?2"
    ))?;
    let mut rows = statement.query(params![logged, id.0])?;
    rows.next()?.map(|row| Ok((Seq(row.get(0)?), record(row)?))).transpose()
}

/// Writes a change to the record `old`, or as a new one.
pub(super) fn save(
    db: &Db,
    id: Id,
    old: Option<&(Seq, Record)>,
    change: &Change,
    body: Option<&Answer>,
) -> Result<()> {
    let seq = save_record(db, id, old, &change.record)?;
    for (number, Step { at, kind, state, by, detail }) in change.numbered_steps() {
        db.prepare_cached("INSERT INTO semel_history VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(
            params![seq.0, number, at.unix_millis(), kind.as_str(), state.as_str(), by, detail],
        )?;
    }
    let (headers, body) = body.map(|it| (&it.headers[..], &it.body[..])).unzip();
    let run = |sql, values: &[&dyn rusqlite::ToSql]| db.prepare_cached(sql)?.execute(values);
    match change.bodies {
        Bodies::Untouched => 0,
        Bodies::Payload => {
            if old.is_some() {
                remove_bodies(db, seq, seq)?;
            }
            run(
                "INSERT OR FAIL INTO semel_payloads VALUES (?, ?, ?)",
                params![seq.0, headers, body],
            )?
        }
        Bodies::Answer(expiry) => {
            let values = params![seq.0, expiry.unix_millis(), headers, body];
            // `OR REPLACE` would first copy each page that it writes to a journal.
            match run("INSERT OR IGNORE INTO semel_answers VALUES (?, ?, ?, ?)", values)? {
                0 => run("INSERT OR REPLACE INTO semel_answers VALUES (?, ?, ?, ?)", values)?,
                added => added,
            }
        }
        Bodies::Retimed(expiry) => run(
            "UPDATE semel_answers SET expires_at = ? WHERE record = ?",
            params![expiry.unix_millis(), seq.0],
        )?,
    };
    Ok(())
}

pub(super) fn save_record(
    db: &Db,
    id: Id,
    old: Option<&(Seq, Record)>,
    record: &Record,
) -> Result<Seq> {
    let fields = json(&record.request.fields)?;
    let seq = save_row(db, id, old.map(|(seq, _)| *seq), record, &fields)?;
    let before = old.map(|(_, old)| &old.request.fields);
    if before != Some(&record.request.fields) && record.name.scope != Scope::Mark {
        index(db, REMOVE_TERMS, seq, before.map(json).transpose()?.flatten())?;
        index(db, ADD_TERMS, seq, fields)?;
    }
    Ok(seq)
}

fn json(fields: &Fields) -> Result<Option<String>> {
    (!fields.is_empty()).then(|| serde_json::to_string(fields)).transpose().map_err(StoreError::new)
}

fn index(db: &Db, sql: &str, seq: Seq, fields: Option<String>) -> Result<()> {
    if let Some(fields) = fields {
        db.prepare_cached(sql)?.execute(params![seq.0, fields])?;
    }
    Ok(())
}

fn save_row(
    db: &Db,
    id: Id,
    seq: Option<Seq>,
    record: &Record,
    fields: &Option<String>,
) -> Result<Seq> {
    let Record { name, request, attempt, .. } = record;
    let (delivery, case) = (record.delivery.as_ref(), record.case.as_ref());
    let changing = params![
        record.state.as_str(),
        request.fingerprint.as_ref().map(|fingerprint| &fingerprint.0),
        request.owner.map(|owner| owner.0),
        request.route.as_str(),
        request.method.as_str(),
        request.path.as_str(),
        fields,
        attempt.token.0,
        attempt.number,
        attempt.deadline.unix_millis(),
        attempt.settles_at.unix_millis(),
        record.status,
        record.started_at.unix_millis(),
        record.changed_at.unix_millis(),
        record.due_at.map(Moment::unix_millis),
        record.expires_at.map(Moment::unix_millis),
        record.steps,
        attempt.is_repeat,
        request.report_to,
        record.destination(),
        delivery.map(|it| it.queued_at.unix_millis()),
        delivery.map(|it| it.tries),
        delivery.map(|it| it.accepted),
        case.map(|it| it.id.0),
        case.map(|it| it.cause.as_str()),
        case.and_then(|it| it.report_to.as_ref()),
    ];
    // `OR FAIL` spares SQLite a journal for each statement; any error undoes the whole batch anyway.
    if let Some(seq) = seq {
        db.prepare_cached(
            "UPDATE OR FAIL semel_records
             SET state = ?, fingerprint = ?, owner = ?, route = ?, method = ?, path = ?, fields = ?,
                 token = ?, attempts = ?, deadline = ?, settles_at = ?, status = ?, started_at = ?,
                 changed_at = ?, due_at = ?, expires_at = ?, steps = ?, is_repeat = ?, report_to = ?,
                 destination = ?, queued_at = ?, tries = ?, accepted = ?, case_id = ?,
                 case_cause = ?, case_report_to = ?
             WHERE seq = ?",
        )?
        .execute(&*[changing, params![seq.0]].concat())?;
        return Ok(seq);
    }
    let named = params![id.0, name.scope.as_str(), name.caller_text(), name.key.as_str()];
    db.prepare_cached(
        "INSERT OR FAIL INTO semel_records (
             id, scope, caller, key, state, fingerprint, owner, route, method, path, fields, token,
             attempts, deadline, settles_at, status, started_at, changed_at, due_at, expires_at, steps,
             is_repeat, report_to, destination, queued_at, tries, accepted, case_id, case_cause,
             case_report_to)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute(&*[named, changing].concat())?;
    let seq = Seq(db.last_insert_rowid());
    db.ids.borrow_mut().set(db, &name.scope, id, Some(seq))?;
    Ok(seq)
}

/// Removes the records from `first` to `last`.
pub(super) fn remove(db: &Db, first: Seq, last: Seq) -> Result<()> {
    let mut named = db.prepare_cached(
        "SELECT seq, id, scope, fields FROM semel_records WHERE seq BETWEEN ? AND ?",
    )?;
    let mut rows = named.query([first.0, last.0])?;
    while let Some(row) = rows.next()? {
        let scope = row.get_ref(2)?.as_str().map_err(StoreError::damaged)?;
        db.ids.borrow_mut().set(db, &scope.into(), Id(row.get(1)?), None)?;
        index(db, REMOVE_TERMS, Seq(row.get(0)?), row.get(3)?)?;
    }
    for sql in [
        "DELETE FROM semel_records WHERE seq BETWEEN ? AND ?",
        "DELETE FROM semel_history WHERE record BETWEEN ? AND ?",
    ] {
        db.prepare_cached(sql)?.execute([first.0, last.0])?;
    }
    remove_bodies(db, first, last)
}

pub(super) fn remove_bodies(db: &Db, first: Seq, last: Seq) -> Result<()> {
    for sql in [
        "DELETE FROM semel_payloads WHERE record BETWEEN ? AND ?",
        "DELETE FROM semel_answers WHERE record BETWEEN ? AND ?",
    ] {
        db.prepare_cached(sql)?.execute([first.0, last.0])?;
    }
    Ok(())
}

/// The answer that a repeat would get. A body longer than `max_len` is measured and not read.
pub(super) fn answer(
    db: &Db,
    (seq, record): &(Seq, Record),
    now: Moment,
    max_len: usize,
) -> Result<Kept> {
    if !record.shows_answer(now) {
        return Ok(Kept::Nothing);
    }
    let sql = "SELECT headers, length(body), CASE WHEN length(body) <= ? THEN body END
               FROM semel_answers WHERE record = ? AND expires_at > ?";
    kept(db, sql, [max_len.try_into().unwrap_or(i64::MAX), seq.0, now.unix_millis()])
}

pub(super) fn payload(db: &Db, seq: Seq, max_len: usize) -> Result<Kept> {
    let sql = "SELECT headers, length(body), CASE WHEN length(body) <= ? THEN body END
               FROM semel_payloads WHERE record = ?";
    kept(db, sql, [max_len.try_into().unwrap_or(i64::MAX), seq.0])
}

fn kept(db: &Db, sql: &str, values: impl Params) -> Result<Kept> {
    let mut statement = db.prepare_cached(sql)?;
    let mut rows = statement.query(values)?;
    let Some(row) = rows.next()? else { return Ok(Kept::Nothing) };
    let blob = |column| row.get_ref(column)?.as_blob_or_null().map_err(StoreError::damaged);
    Ok(Kept::from_columns(blob(0)?, row.get(1)?, blob(2)?))
}

pub(super) fn history(db: &Db, seq: Seq) -> Result<Vec<Step>> {
    let mut statement = db.prepare_cached(
        "SELECT at, kind, state, person, detail FROM semel_history WHERE record = ? ORDER BY step",
    )?;
    let steps = statement.query_and_then([seq.0], |row| {
        Ok(Step {
            at: Moment::from_unix_millis(row.get(0)?),
            kind: row.get::<_, String>(1)?.parse().map_err(StoreError::damaged)?,
            state: row.get::<_, String>(2)?.parse().map_err(StoreError::damaged)?,
            by: row.get(3)?,
            detail: row.get(4)?,
        })
    });
    steps?.collect()
}
