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

/// These are the unsettled messages of the destination `?1` in the group `?2`.
macro_rules! members {
    () => {
        "semel_ledger INDEXED BY semel_ledger_group WHERE destination = ?1 AND group_name = ?2
         AND group_name > '' AND state IN ('waiting', 'queued', 'running', 'accepted', 'unknown', 'failed')"
    };
}
pub(super) use members;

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
        // A released message sorts before all that wait.
        let sql = concat!(
            "SELECT seq, state = 'waiting' FROM ",
            members!(),
            " ORDER BY state = 'waiting', seq LIMIT 1"
        );
        let first = db.select(sql, [destination, group], |row| Ok(<(i64, bool)>::try_from(row)?));
        if let Some((seq, true)) = first?.pop() {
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
