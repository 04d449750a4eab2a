//! Notes, held reports, tallies and erasure.

use std::time::Duration;

use rusqlite::params;
use semel_core::Id;
use semel_core::ledger::{Fields, Note};
use semel_core::report::Report;
use semel_core::time::Moment;

use super::{Db, Sqlite, outbox, rows};
use crate::store::{ERASED_BY, Held, KEEP_TALLIES, Result, StoreError, Support, TALLY_SPAN, Tally};

#[async_trait::async_trait]
impl Support for Sqlite {
    async fn add_note(&self, case: Id, note: Note) -> Result<()> {
        let write = move |db: &Db, _| {
            let sql = "INSERT OR IGNORE INTO semel_notes (case_id, id, at, person, party, text)
                       SELECT id, ?2, ?3, ?4, ?5, ?6 FROM semel_cases WHERE id = ?1";
            let Note { id, at, by, view, text } = &note;
            Ok(db
                .execute(sql, params![case.0, id.0, at.unix_millis(), by, view.as_str(), text])
                .map(drop)?)
        };
        self.writer.write(write).await
    }

    async fn notes(&self, case: Id) -> Result<Vec<Note>> {
        let read = move |db: &Db, _| {
            db.prepare_cached("SELECT id, at, person, party, text FROM semel_notes WHERE case_id = ? ORDER BY seq")?
                .query_and_then([case.0], |row| {
                    let (id, at, by, party, text): (_, _, _, String, _) = row.try_into()?;
                    let view = party.parse().map_err(StoreError::damaged)?;
                    Ok(Note { id: Id(id), at: Moment::from_unix_millis(at), by, view, text })
                })?
                .collect()
        };
        self.reader.read(read).await
    }

    async fn held_reports(&self, shown: u32) -> Result<Vec<Held>> {
        let read = move |db: &Db, now: Moment| {
            let mut topics = db.prepare_cached(
                "WITH RECURSIVE used (name) AS (
                     SELECT min(topic) FROM semel_held UNION ALL
                     SELECT (SELECT min(topic) FROM semel_held WHERE topic > name) FROM used WHERE name IS NOT NULL)
                 SELECT topic, destination, count(*), max(seq) FROM semel_held WHERE topic IN (
                     SELECT name FROM used WHERE name NOT IN (SELECT topic FROM semel_topics WHERE quiet_until > ?))
                 GROUP BY topic",
            )?;
            let mut oldest = db.prepare_cached(
                "SELECT json FROM semel_held WHERE topic = ? ORDER BY seq LIMIT ?",
            )?;
            topics
                .query_and_then([now.unix_millis()], |row| {
                    let (topic, destination, count, through): (String, _, _, _) = row.try_into()?;
                    let oldest = oldest
                        .query_map(params![topic, shown], |row| row.get(0))?
                        .collect::<Result<_, _>>()?;
                    Ok(Held { topic, destination, count, through, oldest })
                })?
                .collect()
        };
        self.reader.read(read).await
    }

    async fn release(&self, held: Held, report: Report, quiet_for: Duration) -> Result<()> {
        let options = self.options.clone();
        let write = move |db: &Db, now: Moment| {
            // Row numbers are used again, so the first report is compared too.
            let sql =
                "SELECT count(*), json, min(seq) FROM semel_held WHERE topic = ? AND seq <= ?";
            let which = params![held.topic, held.through];
            let (count, first, _): (u32, Option<String>, Option<i64>) =
                db.query_row(sql, which, |row| row.try_into())?;
            if (count, first.as_ref()) != (held.count, held.oldest.first()) {
                return Ok(());
            }
            db.execute("DELETE FROM semel_held WHERE topic = ? AND seq <= ?", which)?;
            let quiet = params![held.topic, (now + quiet_for).unix_millis()];
            db.execute("INSERT OR REPLACE INTO semel_topics VALUES (?, ?)", quiet)?;
            outbox::enqueue(db, report.clone(), now, &options)
        };
        self.writer.write(write).await
    }

    async fn add_tallies(&self, counts: Vec<(&'static str, u32)>) -> Result<()> {
        let write = move |db: &Db, now: Moment| {
            let since = now.unix_millis() - now.unix_millis() % TALLY_SPAN.as_millis() as i64;
            for (kind, count) in &counts {
                let sql = "INSERT INTO semel_tallies VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?3";
                db.execute(sql, params![since, kind, count])?;
            }
            let oldest = now.less(KEEP_TALLIES).unix_millis();
            Ok(db.execute("DELETE FROM semel_tallies WHERE since < ?", [oldest]).map(drop)?)
        };
        self.writer.write(write).await
    }

    async fn tallies(&self) -> Result<(Vec<Tally>, Moment)> {
        let read = |db: &Db, now| {
            let mut statement =
                db.prepare_cached("SELECT since, kind, count FROM semel_tallies")?;
            let tallies = statement.query_map([], |row| {
                let (from, kind, count): (_, _, i64) = row.try_into()?;
                Ok(Tally {
                    from: Moment::from_unix_millis(from),
                    kind,
                    count: count.unsigned_abs(),
                })
            });
            Ok((tallies?.collect::<Result<_, _>>()?, now))
        };
        self.reader.read(read).await
    }

    async fn erase(&self, ids: Vec<Id>, by: String) -> Result<u32> {
        let write = move |db: &Db, _| ids.iter().map(|id| erase(db, *id, &by).map(u32::from)).sum();
        self.writer.write(write).await
    }
}

fn erase(db: &Db, id: Id, by: &str) -> Result<bool> {
    let Some(old @ (seq, record)) = &rows::find(db, id)? else { return Ok(true) };
    if record.state.is_lasting() || record.case.is_some() {
        return Ok(false);
    }
    let mut erased = record.clone();
    erased.request.fields = Fields::from([(ERASED_BY.into(), by.into())]);
    erased.request.path.clear();
    rows::save_record(db, id, Some(old), &erased)?;
    // `once` takes a key that has no result for one that is still being worked on.
    let answer = match record.name.scope.is_once() {
        true => "UPDATE semel_answers SET body = CAST('null' AS BLOB) WHERE record = ?",
        false => "DELETE FROM semel_answers WHERE record = ?",
    };
    for sql in [answer, "UPDATE semel_history SET detail = 'erased' WHERE record = ?"] {
        db.prepare_cached(sql)?.execute([seq.0])?;
    }
    for sql in [
        "DELETE FROM semel_notes WHERE case_id IN (SELECT id FROM semel_cases WHERE record = ?)",
        "UPDATE semel_cases SET summary = 'Erased', resolution = 'Erased' WHERE record = ?",
    ] {
        db.prepare_cached(sql)?.execute([id.0])?;
    }
    Ok(true)
}
