//! Loading records and payloads, finding due records, and counting.

use std::collections::HashMap;
use std::time::SystemTime;

use semel_core::time::Moment;
use semel_core::{Id, Scope};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::hosts::ServerId;
use super::link::Link;
use super::rows::{self, CLAIMS, RECORD_COLUMNS, id_array, integer, seconds, timed, with_time};
use crate::store::body::{JSON_HEADERS, LazyBody};
use crate::store::error::Result;
use crate::store::query::{Count, Counted, DueQuery, UnreadQuery, Wanted};
use crate::store::row::StoredRecord;

pub(super) async fn load(
    link: &mut Link,
    wanted: &[Wanted],
    max_body: usize,
) -> Result<(Vec<Result<Option<StoredRecord>>>, Moment)> {
    let sql = "SELECT now, (record).*, headers, body_length, body,
                      CASE WHEN current_setting('synchronous_standby_names') <> '' THEN pg_postmaster_start_time() END AS server
               FROM clock_timestamp() now LEFT JOIN semel._load($1, $2, now() + make_interval(secs => $3)) ON true";
    if wanted.is_empty() {
        return Ok((
            Vec::new(),
            rows::now(&link.query("SELECT clock_timestamp() AS now", &[]).await?)?,
        ));
    }
    let (ids, max_body) = (id_array(wanted.iter().map(|it| &it.id)), integer(max_body));
    let proven = seconds(link.shift.offset - link.shift.lag);
    let parameters = [
        (&ids as _, Type::BYTEA_ARRAY),
        (&max_body as _, Type::INT4),
        (&proven as _, Type::FLOAT8),
    ];
    let records = link.query(sql, &parameters).await?;
    let now = rows::now(&records)?;
    link.unconfirmed_on = records[0].try_get::<_, Option<_>>("server")?.map(ServerId);
    let mut found = by_id(&records)?;
    let claims;

    let ids = id_array(
        wanted.iter().filter(|it| it.may_be_claim && !found.contains_key(&it.id)).map(|it| &it.id),
    );
    if !ids.is_empty() {
        let sql = format!(
            "SELECT {RECORD_COLUMNS}, $3 AS headers, octet_length(result::text) AS body_length,
                    CASE WHEN octet_length(result::text) <= $2 THEN convert_to(result::text, 'UTF8') END AS body
             FROM {CLAIMS} r WHERE id = ANY ($1)"
        );
        let parameters = [
            (&ids as _, Type::BYTEA_ARRAY),
            (&max_body as _, Type::INT4),
            (&JSON_HEADERS as _, Type::BYTEA),
        ];
        claims = link.query(&sql, &parameters).await?;
        found.extend(by_id(&claims)?);
    }
    let read = |it: &Wanted| found.get(&it.id).map(|row| rows::stored_record(row)).transpose();
    Ok((wanted.iter().map(read).collect(), now))
}

/// It leaves out the row that has only the time.
fn by_id(rows: &[Row]) -> Result<HashMap<Id, &Row>> {
    let entry = |row| Ok(rows::some_id(row, "id")?.map(|id| (id, row)));
    rows.iter().filter_map(|row| entry(row).transpose()).collect()
}

pub(super) async fn payloads(
    link: &mut Link,
    ids: &[Id],
    max_body: usize,
) -> Result<Vec<(Id, LazyBody)>> {
    let sql = "SELECT i.id, p.headers, octet_length(p.body) AS body_length,
                      CASE WHEN octet_length(p.body) <= $2 THEN p.body END AS body
               FROM semel.ids i CROSS JOIN LATERAL (SELECT * FROM semel.payloads WHERE record = i.record LIMIT 1) p
               WHERE i.id = ANY ($1)";
    let found = link
        .query(sql, &[(&id_array(ids), Type::BYTEA_ARRAY), (&integer(max_body), Type::INT4)])
        .await?;
    found.iter().map(|row| Ok((rows::id(row)?, rows::body(row)?))).collect()
}

pub(super) async fn due(link: &mut Link, query: &DueQuery) -> Result<Vec<StoredRecord>> {
    let sql = "SELECT (record).*, headers, body_length, body
               FROM semel._find_due($1, $2, $3, $4, $5, $6, $7, $8, now() + make_interval(secs => $9))";
    let offset = seconds(link.shift.offset);
    let states: Vec<_> = query.states.iter().map(|state| state.as_str()).collect();
    let (scope, since) =
        (query.scope.as_ref().map(Scope::as_str), query.since.map(SystemTime::from));
    let (skip, limit, max_body) =
        (id_array(&query.skip), integer(query.limit), integer(query.max_body));
    let parameters = [
        (&query.destinations as _, Type::TEXT_ARRAY),
        (&states as _, Type::TEXT_ARRAY),
        (&scope as _, Type::TEXT),
        (&since as _, Type::TIMESTAMPTZ),
        (&query.newest_first as _, Type::BOOL),
        (&skip as _, Type::BYTEA_ARRAY),
        (&limit as _, Type::INT4),
        (&max_body as _, Type::INT4),
        (&offset as _, Type::FLOAT8),
    ];
    link.query(sql, &parameters).await?.iter().map(rows::stored_record).collect()
}

pub(super) async fn unread(link: &mut Link, query: &UnreadQuery) -> Result<Vec<StoredRecord>> {
    let sql = "SELECT (record).*, headers, body_length, body FROM semel._find_unread($1, $2, $3)";
    let (limit, max_body) = (integer(query.limit), integer(query.max_body));
    let parameters = [
        (&query.destinations as _, Type::TEXT_ARRAY),
        (&limit as _, Type::INT4),
        (&max_body as _, Type::INT4),
    ];
    link.query(sql, &parameters).await?.iter().map(rows::stored_record).collect()
}

pub(super) async fn count(link: &mut Link, count: &Count) -> Result<(Vec<Counted>, Moment)> {
    let (sql, name) = match count {
        Count::Messages => (
            "SELECT destination, state, count(*), min(queued_at) FROM semel.records
             WHERE expires_at IS NULL AND destination > '' GROUP BY destination, state",
            "",
        ),
        Count::AnyChangedGroup(_) => ("SELECT name, NULL, 1::bigint, NULL FROM semel._with_changed_groups($5) name", ""),
        Count::Waiting { group, .. } => (
            "SELECT '', NULL, count(*), NULL FROM semel.records
             WHERE destination = $5[1] AND group_name = $1 AND group_name > '' AND state = 'waiting'",
            group.as_str(),
        ),
        Count::NextDue(destination) => (
            "SELECT '', column1, 1::bigint, (SELECT min(due_at) FROM semel.records
                                             WHERE expires_at IS NULL AND destination = $1 AND state = column1)
             FROM (VALUES ('queued'), ('running'), ('unknown')) states",
            destination.as_str(),
        ),
        Count::UnknownKeys(scope) => (
            "SELECT '', NULL, count(*), NULL FROM semel.records
             WHERE expires_at IS NULL AND destination = '' AND state IN ('running', 'unknown')
               AND (state = 'unknown' OR due_at <= now() + make_interval(secs => $2)) AND scope = $1",
            scope.as_str(),
        ),
        Count::OpenCases => (
            "SELECT cause, NULL, count(*), NULL FROM semel.cases WHERE closed_at IS NULL GROUP BY cause",
            "",
        ),
        Count::AnySharedClaim(scope) => (
            "SELECT '', NULL, 1::bigint, NULL FROM semel.claims WHERE name = substr($1, 6) AND caller = '' LIMIT 1",
            scope.as_str(),
        ),
        Count::Bindings => ("SELECT '', NULL, count(*), NULL FROM semel.bindings", ""),
        Count::Bytes => (
            "SELECT '', NULL, sum(pg_total_relation_size(oid))::bigint, NULL FROM pg_class
             WHERE relnamespace = 'semel'::regnamespace AND relkind = 'r'",
            "",
        ),
        Count::Bodies { .. } => ("SELECT '', NULL, bytes, expires_at FROM semel._measure_bodies($3, $4)", ""),
    };
    let (before, limit) = match count {
        Count::Bodies { before, limit } => (Some(SystemTime::from(*before)), integer(*limit)),
        _ => (None, 0),
    };
    let destinations = match count {
        Count::AnyChangedGroup(destinations) => destinations,
        Count::Waiting { destination, .. } => std::slice::from_ref(destination),
        _ => &[],
    };
    let offset = seconds(link.shift.offset);
    let parameters = [
        (&name as _, Type::TEXT),
        (&offset as _, Type::FLOAT8),
        (&before as _, Type::TIMESTAMPTZ),
        (&limit as _, Type::INT4),
        (&destinations as _, Type::TEXT_ARRAY),
    ];
    let sql = with_time(&format!(
        "SELECT name, state, count, oldest::timestamptz FROM ({sql}) c (name, state, count, oldest)"
    )) + " ORDER BY oldest DESC";
    timed(&link.query(&sql, &parameters).await?, |row| {
        let (name, state, count) =
            (row.try_get("name")?, row.try_get("state")?, row.try_get::<_, i64>("count")?);
        Ok(Counted {
            name,
            state,
            count: count.unsigned_abs(),
            oldest: rows::some_moment(row, "oldest")?,
        })
    })
}
