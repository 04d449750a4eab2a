//! Finding due records and unseen claims, and counting.

use rusqlite::params;
use semel_core::Scope;
use semel_core::ledger::Record;
use semel_core::time::Moment;

use super::db::Db;
use super::groups::still_waits;
use super::rows::{self, body_columns, record_columns};
use super::sweep::DROPPABLE;
use crate::store::error::Result;
use crate::store::query::{Count, Counted, DueQuery};
use crate::store::row::{StoredRecord, json};

macro_rules! select_due {
    ($order:literal) => {
        concat!(
            "SELECT ", record_columns!(), ", ", body_columns!(), ", id
             FROM semel_ledger r LEFT JOIN semel_payloads ON record = r.seq
             WHERE r.expires_at IS NULL AND destination = ?1 AND state = ?2 AND due_at BETWEEN ?4 AND ?5
               AND (?6 IS NULL OR scope = ?6)
             ORDER BY due_at ", $order
        )
    };
}

pub(super) fn due(db: &Db, query: &DueQuery, now: Moment) -> Result<Vec<StoredRecord>> {
    let sql = if query.newest_first { select_due!("DESC") } else { select_due!("ASC") };
    let (mut statement, mut found) = (db.prepare_cached(sql)?, Vec::new());
    let (since, now) = (query.since.map_or(0, Moment::unix_millis), now.unix_millis());
    let (max_body, scope) = (rows::length(query.max_body), query.scope.as_ref().map(Scope::as_str));
    for destination in &query.destinations {
        for state in query.states {
            let mut rows = statement.query(params![
                destination,
                state.as_str(),
                max_body,
                since,
                now,
                scope
            ])?;
            let end = found.len() + query.limit as usize;
            while found.len() < end
                && let Some(row) = rows.next()?
            {
                if !query.skip.contains(&semel_core::Id(row.get(20)?)) {
                    found.push(rows::stored_record(db, row)?);
                }
            }
        }
    }
    Ok(found)
}

pub(super) fn unseen(db: &Db, limit: u32) -> Result<Vec<Record>> {
    let sql = concat!(
        "SELECT ", record_columns!(), " FROM semel_ledger r WHERE seq IN (
             SELECT record FROM semel_unseen JOIN semel_ids USING (id) ORDER BY semel_unseen.seq LIMIT ?)
         ORDER BY seq"
    );
    db.select(sql, [limit], rows::record)
}

pub(super) fn count(db: &Db, count: &Count, now: Moment) -> Result<Vec<Counted>> {
    let select = |sql: &str, values: &[&dyn rusqlite::ToSql]| {
        db.select(sql, values, |row| {
            let (name, state, count): (_, _, i64) = (row.get(0)?, row.get(1)?, row.get(2)?);
            Ok(Counted { name, state, count: count.unsigned_abs(), oldest: rows::moment(row, 3)? })
        })
    };
    match count {
        Count::Messages => select(
            "SELECT destination, state, count(*), min(queued_at) FROM semel_ledger
             WHERE expires_at IS NULL AND destination > '' GROUP BY destination, state",
            &[],
        ),
        Count::AnyChangedGroup(destinations) => select(
            "SELECT value, NULL, 1, NULL FROM json_each(?)
             WHERE EXISTS (SELECT 1 FROM semel_changed_groups WHERE destination = value)",
            params![json(destinations)?],
        ),
        Count::Waiting { destination, group } => select(
            concat!(
                "SELECT '', NULL, count(*), NULL FROM semel_waiting w WHERE destination = ? AND group_name = ? AND ",
                still_waits!()
            ),
            params![destination, group],
        ),
        Count::NextDue(destination) => select(
            "SELECT '', column1, 1, (SELECT min(due_at) FROM semel_ledger
                                     WHERE expires_at IS NULL AND destination = ? AND state = column1)
             FROM (VALUES ('queued'), ('running'), ('unknown'))",
            params![destination],
        ),
        Count::UnknownKeys(scope) => select(
            "SELECT '', NULL, count(*), NULL FROM semel_ledger
             WHERE expires_at IS NULL AND destination = '' AND state IN ('running', 'unknown')
               AND (state = 'unknown' OR due_at <= ?) AND scope = ?",
            params![now.unix_millis(), scope.as_str()],
        ),
        Count::OpenCases => select(
            "SELECT cause, NULL, count(*), NULL FROM semel_cases WHERE closed_at IS NULL GROUP BY cause",
            &[],
        ),
        Count::AnySharedClaim(scope) => select(
            "SELECT '', NULL, 1, NULL FROM semel_ledger WHERE scope = ? AND caller = '' AND scope GLOB 'once:*' LIMIT 1",
            params![scope.as_str()],
        ),
        Count::Bindings => select("SELECT '', NULL, count(*), NULL FROM semel_bindings", &[]),
        Count::Bytes => select(
            "SELECT '', NULL, (page_count - freelist_count) * page_size, NULL
             FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
            &[],
        ),
        Count::Bodies { before, limit } => select(
            &format!(
                "SELECT '', NULL, coalesce(length(a.headers) + length(a.body), 0)
                        + coalesce((SELECT length(body) FROM semel_payloads WHERE record = seq), 0), a.expires_at
                 FROM {DROPPABLE} WHERE a.expires_at < ? ORDER BY a.expires_at DESC LIMIT ?"
            ),
            params![before.unix_millis(), limit],
        ),
    }
}

pub(super) fn waiting_destinations(db: &Db) -> Result<Vec<String>> {
    let sql = "WITH RECURSIVE used (name) AS (
                   SELECT '' UNION ALL
                   SELECT (SELECT min(destination) FROM semel_ledger WHERE expires_at IS NULL AND destination > name)
                   FROM used WHERE name IS NOT NULL)
               SELECT name FROM used WHERE name <> '' AND EXISTS (
                   SELECT 1 FROM semel_ledger WHERE expires_at IS NULL AND destination = name AND due_at IS NOT NULL)";
    db.select(sql, [], |row| Ok(row.get(0)?))
}
