//! Loading records and payloads, finding due records, and counting.

use std::collections::HashMap;

use semel_core::ledger::State;
use semel_core::time::Moment;
use semel_core::{Id, Scope};
use sqlx::mysql::MySqlRow;

use super::link::Link;
use super::rows::{self, BODY_COLUMNS, IS_LASTING, RECORD_COLUMNS, claims, records};
use super::statement::{NOW, Statement};
use crate::store::body::{JSON_HEADERS, LazyBody};
use crate::store::error::Result;
use crate::store::query::{Count, Counted, DueQuery, UnreadQuery, Wanted};
use crate::store::row::StoredRecord;

/// One statement has at most this many ids.
const MAX_IDS: usize = 256;
/// One statement unites at most this many queries.
const MAX_PARTS: usize = 32;
/// This is the body of the response of the record `r`, whose row in `semel_answers` is `b`.
const RESPONSE: &str = "COALESCE(r.body, b.body)";

pub(super) async fn load(
    link: &mut Link,
    wanted: &[Wanted],
    max_body: usize,
) -> Result<(Vec<Result<Option<StoredRecord>>>, Moment)> {
    let (mut found, mut now) = (HashMap::new(), None);
    for ids in wanted.iter().map(|it| it.id).collect::<Vec<_>>().chunks(MAX_IDS) {
        let select = Statement::new(format!(
            "SELECT {NOW} AS now, {RECORD_COLUMNS}, COALESCE(r.headers, b.headers) AS headers,
                    IF(r.kept_until > {NOW} + ?, LENGTH({RESPONSE}), NULL) AS body_length,
                    IF(LENGTH({RESPONSE}) <= ?, {RESPONSE}, NULL) AS body
             FROM (SELECT 1) one LEFT JOIN {} ON r.id IN ",
            records("PRIMARY")
        ));
        let select = select.bind(link.shift.offset - link.shift.lag).bind(max_body).list(ids);
        let long_responses =
            " LEFT JOIN semel_answers b ON b.record = IF(r.body IS NULL, r.seq, NULL)";
        for row in link.query(select.push(long_responses)).await? {
            now.get_or_insert(rows::moment(&row, "now")?);
            found.extend(rows::some_id(&row, "id")?.map(|id| (id, row)));
        }
    }
    let missing = wanted.iter().filter(|it| it.may_be_claim && !found.contains_key(&it.id));
    for ids in missing.map(|it| it.id).collect::<Vec<_>>().chunks(MAX_IDS) {
        let select = Statement::new(format!(
            "SELECT {RECORD_COLUMNS}, CAST(? AS BINARY) AS headers, LENGTH(result) AS body_length,
                    IF(LENGTH(result) <= ?, result, NULL) AS body
             FROM {} WHERE r.id IN ",
            claims("PRIMARY")
        ));
        for row in link.query(select.bind(JSON_HEADERS.to_vec()).bind(max_body).list(ids)).await? {
            found.insert(rows::id(&row)?, row);
        }
    }
    let now = match now {
        Some(now) => now,
        None => link.now().await?,
    };
    let read = |it: &Wanted| found.get(&it.id).map(rows::stored_record).transpose();
    Ok((wanted.iter().map(read).collect(), now))
}

pub(super) async fn payloads(
    link: &mut Link,
    ids: &[Id],
    max_body: usize,
) -> Result<Vec<(Id, LazyBody)>> {
    let mut found = Vec::new();
    for ids in ids.chunks(MAX_IDS) {
        let select = Statement::new(format!(
            "SELECT r.id, {BODY_COLUMNS} FROM {} STRAIGHT_JOIN semel_payloads b ON b.record = r.seq WHERE r.id IN ",
            records("PRIMARY")
        ));
        for row in link.query(select.bind(max_body).list(ids)).await? {
            found.push((rows::id(&row)?, rows::body(&row)?));
        }
    }
    Ok(found)
}

pub(super) async fn due(link: &mut Link, query: &DueQuery) -> Result<Vec<StoredRecord>> {
    let destinations = query.destinations.iter();
    let parts: Vec<_> =
        destinations.flat_map(|name| query.states.iter().map(move |state| (name, state))).collect();
    let skip: Vec<u8> = query.skip.iter().flat_map(|id| id.0).collect();
    let (offset, (order, rank)) = (
        link.shift.offset,
        if query.newest_first { ("DESC", "-r.due_at") } else { ("ASC", "r.due_at") },
    );
    let select = |statement: Statement, (name, state): &(&String, &State)| {
        with_payloads(statement, rank, "by_expiry", query.max_body)
            .push(&format!(
                "{IS_LASTING} AND r.destination = ? AND r.state = ? AND r.due_at <= {NOW} + ?"
            ))
            .bind(name.as_str())
            .bind(state.as_str())
            .bind(offset)
            .and("r.due_at >= ?", query.since)
            .and("r.scope = ?", query.scope.as_ref().map(Scope::as_str))
            .and("NOT INSTR(CAST(? AS BINARY), r.id)", (!skip.is_empty()).then(|| skip.clone()))
            .push(&format!(" ORDER BY r.due_at {order} LIMIT ?"))
            .bind(query.limit)
    };
    united(link, &parts, select).await?.iter().map(rows::stored_record).collect()
}

pub(super) async fn unread(link: &mut Link, query: &UnreadQuery) -> Result<Vec<StoredRecord>> {
    let select = |statement, name: &String| {
        with_payloads(statement, "r.seq", "by_group", query.max_body)
            .push("r.destination = ? AND r.group_name IS NULL AND r.group_state = 'queued' ORDER BY r.seq LIMIT ?")
            .bind(name.as_str())
            .bind(query.limit)
    };
    united(link, &query.destinations, select).await?.iter().map(rows::stored_record).collect()
}

/// Goes on with a part of [`united`] as far as its `WHERE`.
fn with_payloads(statement: Statement, rank: &str, index: &str, max_body: usize) -> Statement {
    let sql = format!(
        "{rank} AS place, {RECORD_COLUMNS}, {BODY_COLUMNS}
         FROM {} LEFT JOIN semel_payloads b ON b.record = r.seq WHERE ",
        records(index)
    );
    statement.push(&sql).bind(max_body)
}

/// Runs a query for each of `parts` in few round trips. `select` adds all that follows the word `SELECT`. The rows come
/// in the order of their parts, and then of their column `place`.
async fn united<T: Sync>(
    link: &mut Link,
    parts: &[T],
    select: impl Fn(Statement, &T) -> Statement,
) -> Result<Vec<MySqlRow>> {
    let mut found = Vec::new();
    for parts in parts.chunks(MAX_PARTS) {
        let mut statement = Statement::new("");
        for (number, part) in parts.iter().enumerate() {
            let union = if number == 0 { "" } else { " UNION ALL " };
            statement = statement.push(&format!("{union}(SELECT {number} AS part, "));
            statement = select(statement, part).push(")");
        }
        let mut rows = link.query(statement).await?;
        rows.sort_by_cached_key(|row| ["part", "place"].map(|it| rows::number(row, it).ok()));
        found.extend(rows);
    }
    Ok(found)
}

/// It reads the index a page at a time, and skips what is left of the last destination on each page.
pub(super) async fn waiting_destinations(link: &mut Link) -> Result<Vec<String>> {
    let (mut found, mut last) = (Vec::new(), String::new());
    let table = records("by_expiry");
    loop {
        let page = format!(
            "SELECT destination, due_at FROM {table} WHERE {IS_LASTING} AND destination > ?
             ORDER BY destination LIMIT {MAX_IDS}"
        );
        let page = link.query(Statement::new(page).bind(&*last)).await?;
        for row in &page {
            last = rows::get(row, "destination")?;
            if rows::some_number(row, "due_at")?.is_some() && found.last() != Some(&last) {
                found.push(last.clone());
            }
        }
        if page.len() < MAX_IDS {
            return Ok(found);
        }
        let due = format!(
            "SELECT 1 FROM {table} WHERE {IS_LASTING} AND destination = ? AND due_at IS NOT NULL LIMIT 1"
        );
        if found.last() != Some(&last)
            && !link.query(Statement::new(due).bind(&*last)).await?.is_empty()
        {
            found.push(last.clone());
        }
    }
}

pub(super) async fn count(link: &mut Link, count: &Count) -> Result<(Vec<Counted>, Moment)> {
    let now = link.now().await?;
    let total = |rest: &str| {
        Statement::new("SELECT '' AS name, NULL AS state, NULL AS oldest, ").push(rest)
    };
    let statement = match count {
        Count::Messages => Statement::new(format!(
            "SELECT destination AS name, state, COUNT(*) AS count, MIN(queued_at) AS oldest FROM {}
             WHERE {IS_LASTING} AND destination > '' GROUP BY destination, state",
            records("by_expiry")
        )),
        Count::AnyChangedGroup(destinations) => {
            let select = |statement: Statement, name: &String| {
                let sql = "0 AS place, destination AS name, NULL AS state, 1 AS count, NULL AS oldest
                           FROM semel_changed_groups WHERE destination = ? LIMIT 1";
                statement.push(sql).bind(name.as_str())
            };
            let found = united(link, destinations, select).await?;
            return Ok((found.iter().map(counted).collect::<Result<_>>()?, now));
        }
        Count::Waiting { destination, group } => total(
            "COUNT(*) AS count FROM semel_records FORCE INDEX (by_group)
             WHERE destination = ? AND group_name = ? AND group_state = 'waiting'",
        )
        .bind(&**destination)
        .bind(&**group),
        Count::NextDue(destination) => Statement::new(format!(
            "SELECT '' AS name, state, 1 AS count, MIN(due_at) AS oldest FROM {}
             WHERE {IS_LASTING} AND destination = ? AND state IN ('queued', 'running', 'unknown') GROUP BY state",
            records("by_expiry")
        ))
        .bind(&**destination),
        Count::UnknownKeys(scope) => total(&format!(
            "COUNT(*) AS count FROM {} WHERE {IS_LASTING} AND destination = '' AND state IN ('running', 'unknown')
               AND (state = 'unknown' OR due_at <= ?) AND scope = ?",
            records("by_expiry")
        ))
        .bind(link.shift.ledger_time(now))
        .bind(scope.as_str()),
        Count::OpenCases => Statement::new(
            "SELECT cause AS name, NULL AS state, COUNT(*) AS count, NULL AS oldest
             FROM semel_cases FORCE INDEX (by_open_cause) WHERE expires_at IS NULL GROUP BY cause",
        ),
        Count::AnySharedClaim(scope) => total(
            "1 AS count FROM semel_claims WHERE caller = '' AND CONCAT('once:', name) = ?
             ORDER BY made_at DESC LIMIT 1",
        )
        .bind(scope.as_str()),
        Count::Bindings => total("COUNT(*) AS count FROM semel_bindings"),
        Count::Bytes => total(
            r"CAST(SUM(data_length + index_length) AS SIGNED) AS count FROM information_schema.tables
              WHERE table_schema = DATABASE() AND table_name LIKE 'semel\_%'",
        ),
        Count::Bodies { before, limit } => Statement::new(format!(
            "SELECT '' AS name, NULL AS state, r.settled_body AS oldest,
                    COALESCE(LENGTH(r.headers) + LENGTH(r.body), 0) + COALESCE(LENGTH(b.headers) + LENGTH(b.body), 0)
                        + COALESCE(LENGTH(p.body), 0) AS count
             FROM {} LEFT JOIN semel_answers b ON b.record = r.seq LEFT JOIN semel_payloads p ON p.record = r.seq
             WHERE r.settled_body < ? ORDER BY r.settled_body DESC LIMIT ?",
            records("by_expiry")
        ))
        .bind(*before)
        .bind(*limit),
    };
    Ok((link.query(statement).await?.iter().map(counted).collect::<Result<_>>()?, now))
}

fn counted(row: &MySqlRow) -> Result<Counted> {
    Ok(Counted {
        name: rows::get(row, "name")?,
        state: rows::get(row, "state")?,
        count: rows::number(row, "count")?.unsigned_abs(),
        oldest: rows::some_moment(row, "oldest")?,
    })
}
