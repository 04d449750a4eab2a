//! Finding the messages that have yet to be given a group, and releasing the next message of a group.

use rusqlite::params;
use semel_core::time::Moment;

use super::db::Db;
use super::rows::{self, body_columns, record_columns};
use crate::store::error::Result;
use crate::store::query::{Release, UnreadQuery};
use crate::store::row::StoredRecord;

/// This statement takes a destination and a group.
pub(super) const LIST_AS_CHANGED: &str = "INSERT OR IGNORE INTO semel_changed_groups VALUES (?, ?)";

/// These messages of the destination `?1` wait in the group `?2`.
macro_rules! waiting {
    () => {
        "semel_ledger INDEXED BY semel_ledger_waiting WHERE destination = ?1 AND group_name = ?2 AND state = 'waiting'"
    };
}
pub(super) use waiting;

pub(super) fn unread(db: &Db, query: &UnreadQuery) -> Result<Vec<StoredRecord>> {
    let sql = concat!(
        "SELECT ", record_columns!(), ", ", body_columns!(), "
         FROM semel_ledger r INDEXED BY semel_ledger_unread LEFT JOIN semel_payloads ON record = r.seq
         WHERE destination = ?1 AND state = 'queued' AND group_name IS NULL ORDER BY seq LIMIT ?2"
    );
    let mut found = Vec::new();
    for destination in &query.destinations {
        let values = params![destination, query.limit, rows::length(query.max_body)];
        found.extend(db.select(sql, values, rows::stored_record)?);
    }
    Ok(found)
}

pub(super) fn release(db: &Db, release: &Release, now: Moment) -> Result<usize> {
    let Release { destination, stops_at_unread, limit } = release;
    let sql = "SELECT seq FROM semel_ledger INDEXED BY semel_ledger_unread
               WHERE ? AND destination = ? AND state = 'queued' AND group_name IS NULL ORDER BY seq LIMIT 1";
    let first_unread = db.select(sql, params![stops_at_unread, destination], |row| Ok(row.get(0)?));
    let first_unread: i64 = first_unread?.pop().unwrap_or(i64::MAX);

    let sql = "SELECT group_name FROM semel_changed_groups WHERE destination = ? LIMIT ?";
    let groups: Vec<String> = db.select(sql, params![destination, limit], |row| Ok(row.get(0)?))?;
    let mut cleared = 0;
    for group in &groups {
        // With the head in the limit, a group that is blocked is not walked.
        let sql = concat!(
            "SELECT seq FROM ", waiting!(), " ORDER BY seq LIMIT NOT EXISTS (
                 SELECT 1 FROM semel_ledger INDEXED BY semel_ledger_heads WHERE destination = ?1 AND group_name = ?2
                 AND group_name > '' AND state IN ('queued', 'running', 'accepted', 'unknown', 'failed'))"
        );
        let next = db.select(sql, [destination, group], |row| Ok(row.get::<_, i64>(0)?));
        if let Some(seq) = next?.pop() {
            if seq > first_unread {
                continue;
            }
            let sql = "UPDATE OR FAIL semel_ledger SET state = 'queued', due_at = max(due_at, ?), revision = random()
                       WHERE seq = ?";
            db.run(sql, [now.unix_millis(), seq])?;
        }
        let sql = "DELETE FROM semel_changed_groups WHERE destination = ? AND group_name = ?";
        cleared += db.run(sql, [destination, group])?;
    }
    Ok(cleared)
}
