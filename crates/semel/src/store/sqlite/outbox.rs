//! Finding the messages that are due, and keeping track of destinations.

use std::collections::HashMap;
use std::time::Duration;

use rusqlite::params;
use semel_core::Id;
use semel_core::ledger::{
    Case, CaseStep, Cause, Decision, Enqueue, Event, Options, State, Token, decide,
};
use semel_core::report::{self, Report};
use semel_core::time::Moment;

use super::batcher::{Access, Db};
use super::rows::{self, Seq, select_records};
use super::{Sqlite, cases};
use crate::store::{
    Backlog, CaseFilter, Due, Kept, NAMED_FOR, Outbox, Payload, Pending, Result, SMALL_ANSWER,
    StoreError,
};

const STATES: [State; 4] = [State::Running, State::Unknown, State::Accepted, State::Queued];

pub(super) fn enqueue(db: &Db, report: Report, now: Moment, options: &Options) -> Result<()> {
    let Report { name, destination, json, topic } = report;
    if let Some(topic) = topic {
        let mut hold = db
            .prepare_cached("INSERT INTO semel_held (topic, destination, json) VALUES (?, ?, ?)")?;
        return Ok(hold.execute([topic, destination, json]).map(drop)?);
    }
    let (id, delay) = (name.id(), Duration::ZERO);
    let event = Enqueue { name, destination, fingerprint: None, token: Token(id.0), delay };
    let old = rows::find(db, id)?;
    match decide(old.as_ref().map(|(_, record)| record), &Event::Enqueue(event), now, options) {
        Decision::Write(change) => {
            rows::save(db, id, old.as_ref(), &change, Some(&Payload::json(json)))
        }
        _ => Ok(()),
    }
}

fn is_stopped(db: &Db, destination: &str, now: Moment) -> Result<bool> {
    let mut statement = db.prepare_cached(
        "SELECT EXISTS (SELECT 1 FROM semel_destinations WHERE name = ?1 AND held_until > ?2)
             OR EXISTS (SELECT 1 FROM semel_cases WHERE record IS NULL AND closed_at IS NULL
                        AND destination = ?1 AND cause = 'paused')",
    )?;
    Ok(statement.query_row(params![destination, now.unix_millis()], |row| row.get(0))?)
}

fn due_messages(db: &Db, due: &Due, now: Moment) -> Result<Vec<Pending>> {
    let mut found = Vec::new();
    if is_stopped(db, &due.destination, now)? {
        return Ok(found);
    }
    let mut statement = db.prepare_cached(select_records!(
        "WHERE expires_at IS NULL AND destination = ? AND state = ? AND due_at BETWEEN ? AND ?
         ORDER BY due_at"
    ))?;
    let (from, until) = (due.queued_from.map_or(0, Moment::unix_millis), now.unix_millis());
    for state in STATES.into_iter().filter(|it| due.queued_from.is_none() || *it == State::Queued) {
        let mut candidates =
            statement.query(params![due.destination, state.as_str(), from, until])?;
        while found.len() < due.limit as usize
            && let Some(row) = candidates.next()?
        {
            let record = rows::record(row)?;
            if !due.skip.contains(&record.name.id()) {
                let payload = rows::payload(db, Seq(row.get(0)?), SMALL_ANSWER)?;
                found.push(Pending { record, payload });
            }
        }
    }
    Ok(found)
}

#[async_trait::async_trait]
impl Outbox for Sqlite {
    async fn ready(&self, destinations: Vec<String>) -> Result<Vec<String>> {
        let read = move |db: &Db, now: Moment| {
            let mut has_due = db.prepare_cached(
                "SELECT 1 FROM semel_records WHERE expires_at IS NULL AND destination = ?
                 AND state IN ('running', 'unknown', 'accepted', 'queued') AND due_at <= ?",
            )?;
            let mut ready = Vec::new();
            for name in &destinations {
                if has_due.exists(params![name, now.unix_millis()])? && !is_stopped(db, name, now)?
                {
                    ready.push(name.clone());
                }
            }
            Ok(ready)
        };
        self.reader.read(read).await
    }

    async fn due_messages(&self, due: Due) -> Result<Vec<Pending>> {
        self.reader.read(move |db, now| due_messages(db, &due, now)).await
    }

    async fn payload(&self, id: Id) -> Result<Option<Payload>> {
        let read = move |db: &Db, _| {
            let kept = rows::find(db, id)?.map(|(seq, _)| rows::payload(db, seq, usize::MAX));
            Ok(kept.transpose()?.and_then(Kept::small))
        };
        self.reader.read(read).await
    }

    async fn hold(&self, destination: String, duration: Option<Duration>) -> Result<()> {
        let write = move |db: &Db, now: Moment| {
            // A millisecond more, for the part of one that `now` leaves out.
            let until = duration.map_or(0, |duration| (now + duration).unix_millis() + 1);
            let sql = "INSERT INTO semel_destinations (name, held_until) VALUES (?1, ?2)
                       ON CONFLICT DO UPDATE SET held_until = iif(?2 = 0, 0, max(held_until, ?2))";
            Ok(db.execute(sql, params![destination, until]).map(drop)?)
        };
        self.writer.write(write).await
    }

    async fn announce(&self, destinations: Vec<String>) -> Result<Vec<String>> {
        let work = move |db: &Db, now: Moment, access| {
            let (now, named_for) = (now.unix_millis(), NAMED_FOR.as_millis() as i64);
            let mut named_since = db.prepare_cached(
                "SELECT 1 FROM semel_destinations WHERE name = ? AND named_at > ?",
            )?;
            for name in &destinations {
                if named_since.exists(params![name, now - named_for / 3])? {
                    continue;
                } else if access == Access::Read {
                    return Ok(None);
                }
                let sql = "INSERT INTO semel_destinations (name, named_at) VALUES (?1, ?2)
                           ON CONFLICT DO UPDATE SET named_at = ?2";
                db.execute(sql, params![name, now])?;
            }
            let mut unnamed = db.prepare_cached(
                "WITH RECURSIVE used (name) AS (
                     SELECT '' UNION ALL
                     SELECT (SELECT min(destination) FROM semel_records
                             WHERE expires_at IS NULL AND destination > name)
                     FROM used WHERE name IS NOT NULL)
                 SELECT name FROM used
                 WHERE name <> '' AND name NOT IN (SELECT name FROM semel_destinations WHERE named_at > ?)
                   AND EXISTS (SELECT 1 FROM semel_records
                               WHERE expires_at IS NULL AND destination = name AND due_at IS NOT NULL)",
            )?;
            let names = unnamed.query_map([now - named_for], |row| row.get(0))?;
            Ok(Some(names.collect::<Result<_, _>>()?))
        };
        self.writer.call(true, work).await
    }

    async fn put_settings(&self, settings: Vec<(String, String)>) -> Result<()> {
        let write = move |db: &Db, _| {
            let mut put = db.prepare("INSERT OR REPLACE INTO semel_settings VALUES (?, ?)")?;
            Ok(settings
                .iter()
                .try_for_each(|(name, value)| put.execute([name, value]).map(drop))?)
        };
        self.writer.write(write).await
    }

    async fn settings(&self) -> Result<HashMap<String, String>> {
        let read = |db: &Db, _| {
            let mut all = db.prepare("SELECT name, value FROM semel_settings")?;
            Ok(all.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
        };
        self.reader.read(read).await
    }

    async fn backlogs(&self) -> Result<(Vec<Backlog>, Moment)> {
        let read = |db: &Db, now| {
            let mut statement = db.prepare_cached(
                "SELECT destination, state, count(*), min(queued_at) FROM semel_records
                 WHERE expires_at IS NULL AND destination > '' GROUP BY destination, state",
            )?;
            let backlogs = statement.query_and_then([], |row| {
                Ok(Backlog {
                    destination: row.get(0)?,
                    state: row.get::<_, String>(1)?.parse().map_err(StoreError::damaged)?,
                    count: row.get::<_, i64>(2)?.unsigned_abs(),
                    oldest: Moment::from_unix_millis(row.get(3)?),
                })
            });
            Ok((backlogs?.collect::<Result<_>>()?, now))
        };
        self.reader.read(read).await
    }

    async fn destinations(&self) -> Result<Vec<(String, Option<Moment>)>> {
        let read = |db: &Db, now| {
            let sql = "SELECT name, held_until FROM semel_destinations WHERE named_at > 0";
            let mut statement = db.prepare(sql)?;
            let found = statement.query_map([], |row| {
                Ok((
                    row.get(0)?,
                    Some(Moment::from_unix_millis(row.get(1)?)).filter(|it| *it > now),
                ))
            });
            Ok(found?.collect::<Result<_, _>>()?)
        };
        self.reader.read(read).await
    }

    async fn cases(&self, filter: CaseFilter) -> Result<(Vec<Case>, Moment)> {
        self.reader.read(move |db, now| Ok((cases::list(db, &filter)?, now))).await
    }

    async fn count_open_cases(&self) -> Result<Vec<(Cause, u64)>> {
        self.reader.read(|db, _| cases::count_open(db)).await
    }

    async fn write_case(&self, destination: String, step: CaseStep) -> Result<bool> {
        let options = self.options.clone();
        let write = move |db: &Db, now| {
            let changed = cases::write(db, None, &destination, &step, &options)?;
            if let Some(report) = report::of_case(&step, &destination, None).filter(|_| changed) {
                enqueue(db, report.map_err(StoreError::new)?, now, &options)?;
            }
            Ok(changed)
        };
        self.writer.write(write).await
    }
}
