//! Records, answers and history steps as rows.

use rusqlite::{Connection, OptionalExtension, Row, params};
use semel_core::ledger::{Attempt, Change, Record, Request, Step, Token};
use semel_core::time::Moment;
use semel_core::{Fingerprint, Id, Name, Owner};

use crate::store::{Answer, Kept, Result, StoreError};

/// A record's row number, which its answer and its history refer to.
#[derive(Clone, Copy)]
pub(super) struct Seq(i64);

/// A query for whole records, in the order of columns that [`record`] reads.
macro_rules! select_records {
    ($rest:literal) => {
        concat!(
            "SELECT seq, scope, caller, key, state, fingerprint, owner, route, method, path, fields,
                    token, attempts, deadline, settles_at, status, started_at, changed_at, due_at,
                    expires_at, steps, is_repeat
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
    Ok(Record {
        name: Name::from_stored(text(1)?, text(2)?, text(3)?).map_err(StoreError::damaged)?,
        state: text(4)?.parse().map_err(StoreError::damaged)?,
        request: Request {
            fingerprint: row.get::<_, Option<_>>(5)?.map(Fingerprint),
            owner: row.get::<_, Option<_>>(6)?.map(Owner),
            route: row.get(7)?,
            method: row.get(8)?,
            path: row.get(9)?,
            fields: fields
                .map(serde_json::from_str)
                .transpose()
                .map_err(StoreError::damaged)?
                .unwrap_or_default(),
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
    })
}

pub(super) fn find(db: &Connection, id: Id) -> Result<Option<(Seq, Record)>> {
    let mut statement = db.prepare_cached(select_records!("WHERE id = ?"))?;
    let mut rows = statement.query([id.0])?;
    rows.next()?.map(|row| Ok((Seq(row.get(0)?), record(row)?))).transpose()
}

/// Writes a change to the record at `seq`, or as a new one.
pub(super) fn save(
    db: &Connection,
    id: Id,
    seq: Option<Seq>,
    change: &Change,
    answer: Option<&Answer>,
) -> Result<()> {
    let seq = save_record(db, id, seq, &change.record)?;
    for (number, Step { at, kind, state, by, detail }) in change.numbered_steps() {
        db.prepare_cached("INSERT INTO semel_history VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(
            params![seq.0, number, at.unix_millis(), kind.as_str(), state.as_str(), by, detail],
        )?;
    }
    match (change.answer_expires_at, answer) {
        (Some(expiry), Some(Answer { headers, body })) => {
            db.prepare_cached("INSERT OR REPLACE INTO semel_answers VALUES (?, ?, ?, ?)")?
                .execute(params![seq.0, expiry.unix_millis(), &headers[..], &body[..]])?;
        }
        // An earlier use of the key may have left its answer behind.
        (Some(_), None) => remove_answer(db, seq)?,
        (None, _) => {}
    }
    Ok(())
}

fn save_record(db: &Connection, id: Id, seq: Option<Seq>, record: &Record) -> Result<Seq> {
    let Record { name, request, attempt, .. } = record;
    let fields = (!request.fields.is_empty()).then(|| serde_json::to_string(&request.fields));
    let fields = fields.transpose().map_err(StoreError::new)?;
    let changing = params![
        record.state.as_str(),
        request.fingerprint.as_ref().map(|fingerprint| &fingerprint.0),
        request.owner.map(|owner| owner.0),
        request.route,
        request.method,
        request.path,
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
    ];
    // `OR FAIL` spares SQLite a journal for each statement; any error undoes the whole batch anyway.
    if let Some(seq) = seq {
        db.prepare_cached(
            "UPDATE OR FAIL semel_records
             SET state = ?, fingerprint = ?, owner = ?, route = ?, method = ?, path = ?, fields = ?,
                 token = ?, attempts = ?, deadline = ?, settles_at = ?, status = ?, started_at = ?,
                 changed_at = ?, due_at = ?, expires_at = ?, steps = ?, is_repeat = ?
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
             is_repeat)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute(&*[named, changing].concat())?;
    Ok(Seq(db.last_insert_rowid()))
}

pub(super) fn remove(db: &Connection, seq: Seq) -> Result<()> {
    db.prepare_cached("DELETE FROM semel_records WHERE seq = ?")?.execute([seq.0])?;
    db.prepare_cached("DELETE FROM semel_history WHERE record = ?")?.execute([seq.0])?;
    remove_answer(db, seq)
}

fn remove_answer(db: &Connection, seq: Seq) -> Result<()> {
    db.prepare_cached("DELETE FROM semel_answers WHERE record = ?")?.execute([seq.0])?;
    Ok(())
}

pub(super) fn remove_expired(db: &Connection, now: Moment, limit: u32) -> Result<usize> {
    let expired = |sql| -> Result<Vec<Seq>> {
        let mut statement = db.prepare_cached(sql)?;
        let rows =
            statement.query_map(params![now.unix_millis(), limit], |row| row.get(0).map(Seq))?;
        Ok(rows.collect::<Result<_, _>>()?)
    };
    let answers = expired("SELECT record FROM semel_answers WHERE expires_at <= ? LIMIT ?")?;
    answers.iter().try_for_each(|seq| remove_answer(db, *seq))?;
    let records = expired("SELECT seq FROM semel_records WHERE expires_at <= ? LIMIT ?")?;
    records.iter().try_for_each(|seq| remove(db, *seq))?;
    Ok(answers.len().max(records.len()))
}

/// The answer that a repeat would get. A body longer than `max_len` is measured and not read.
pub(super) fn answer(
    db: &Connection,
    (seq, record): &(Seq, Record),
    now: Moment,
    max_len: usize,
) -> Result<Kept> {
    if !record.state_at(now).is_replayed() {
        return Ok(Kept::Nothing);
    }
    let mut statement = db.prepare_cached(
        "SELECT headers, length(body), CASE WHEN length(body) <= ? THEN body END
         FROM semel_answers WHERE record = ? AND expires_at > ?",
    )?;
    let max_len = i64::try_from(max_len).unwrap_or(i64::MAX);
    let kept = statement.query_row([max_len, seq.0, now.unix_millis()], |row| {
        Ok(match row.get::<_, Option<Vec<u8>>>(2)? {
            Some(body) => {
                Kept::Small(Answer { headers: row.get::<_, Vec<u8>>(0)?.into(), body: body.into() })
            }
            None => Kept::Large(row.get::<_, u32>(1)? as usize),
        })
    });
    Ok(kept.optional()?.unwrap_or(Kept::Nothing))
}

pub(super) fn history(db: &Connection, seq: Seq) -> Result<Vec<Step>> {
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
