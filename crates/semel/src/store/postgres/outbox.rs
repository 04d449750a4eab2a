//! Finding the messages that are due, and keeping track of destinations and cases.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use semel_core::ledger::{Case, CaseStep, Cause, OpenCase};
use semel_core::time::Moment;
use semel_core::{Id, report};
use serde_json::json;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::rows::{self, Found};
use super::write::{case_json, report_json};
use super::{Postgres, borrow};
use crate::store::{
    Backlog, CaseFilter, Due, NAMED_FOR, Outbox, Payload, Pending, Result, SMALL_ANSWER, StoreError,
};

#[async_trait::async_trait]
impl Outbox for Postgres {
    async fn ready(&self, destinations: Vec<String>) -> Result<Vec<String>> {
        let sql = "SELECT name FROM unnest($1) name, semel._due(name, NULL, '{}', 1, 0)";
        let mut link = borrow(&self.queue).await?;
        names(link.query(sql, &[(&destinations, Type::TEXT_ARRAY)]).await?)
    }

    async fn due_messages(&self, due: Due) -> Result<Vec<Pending>> {
        let sql =
            "SELECT (record).*, headers, body_length, body FROM semel._due($1, $2, $3, $4, $5)";
        let from = due.queued_from.map(SystemTime::from);
        let skip: Vec<_> = due.skip.iter().map(|id| &id.0[..]).collect();
        let (limit, max_body) = (i32::try_from(due.limit).unwrap_or(i32::MAX), SMALL_ANSWER as i32);
        let parameters = [
            (&due.destination as _, Type::TEXT),
            (&from as _, Type::TIMESTAMPTZ),
            (&skip as _, Type::BYTEA_ARRAY),
            (&limit as _, Type::INT4),
            (&max_body as _, Type::INT4),
        ];
        let pending = |row| {
            let found = Found::in_row(row)?;
            let record = found.record.clone();
            self.recent.note(record.name.id(), found);
            Ok(Pending { record, payload: rows::kept(row)? })
        };
        let found = borrow(&self.queue).await?.query(sql, &parameters).await?;
        found.iter().map(pending).collect()
    }

    async fn payload(&self, id: Id) -> Result<Option<Payload>> {
        let sql = "SELECT *, octet_length(body) AS body_length FROM semel.payloads
                   WHERE record = (SELECT record FROM semel.ids WHERE id = $1)";
        let found = borrow(&self.bulk).await?.query(sql, &[(&&id.0[..], Type::BYTEA)]).await?;
        Ok(found.first().map(rows::kept).transpose()?.and_then(|kept| kept.small()))
    }

    async fn hold(&self, destination: String, duration: Option<Duration>) -> Result<()> {
        let sql = "INSERT INTO semel.destinations AS d (name, held_until)
                   VALUES ($1, now() + make_interval(secs => $2)) ON CONFLICT (name) DO UPDATE
                   SET held_until = CASE WHEN $2 IS NOT NULL THEN greatest(d.held_until, excluded.held_until) END";
        let seconds = duration.map(|duration| duration.as_secs_f64());
        let parameters = [(&destination as _, Type::TEXT), (&seconds as _, Type::FLOAT8)];
        borrow(&self.queue).await?.query(sql, &parameters).await.map(drop)
    }

    async fn announce(&self, mut destinations: Vec<String>) -> Result<Vec<String>> {
        destinations.sort();
        let sql = "SELECT semel._announce($1, make_interval(secs => $2))";
        let seconds = NAMED_FOR.as_secs_f64();
        let parameters = [(&destinations as _, Type::TEXT_ARRAY), (&seconds as _, Type::FLOAT8)];
        names(self.side().await?.query(sql, &parameters).await?)
    }

    async fn put_settings(&self, settings: Vec<(String, String)>) -> Result<()> {
        let sql = "INSERT INTO semel.settings SELECT * FROM unnest($1, $2) ORDER BY 1
                   ON CONFLICT (name) DO UPDATE SET value = excluded.value";
        let (names, values): (Vec<_>, Vec<_>) = settings.into_iter().unzip();
        let parameters = [(&names as _, Type::TEXT_ARRAY), (&values as _, Type::TEXT_ARRAY)];
        self.side().await?.query(sql, &parameters).await.map(drop)
    }

    async fn settings(&self) -> Result<HashMap<String, String>> {
        let found = self.side().await?.query("SELECT name, value FROM semel.settings", &[]).await?;
        found.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    async fn backlogs(&self) -> Result<(Vec<Backlog>, Moment)> {
        let sql = "SELECT now(), found.* FROM (SELECT) one LEFT JOIN (
                       SELECT destination, state, count(*), min(queued_at) FROM semel.records
                       WHERE expires_at IS NULL AND destination > '' GROUP BY destination, state
                   ) found ON true";
        let found = self.side().await?.query(sql, &[]).await?;
        let backlog = |row: &Row| {
            Ok(Backlog {
                destination: row.try_get("destination")?,
                state: rows::parsed(row, "state")?,
                count: row.try_get::<_, i64>("count")?.unsigned_abs(),
                oldest: rows::moment(row, "min")?,
            })
        };
        let counted = found.iter().filter(|row| row.try_get::<_, i64>("count").is_ok());
        Ok((counted.map(backlog).collect::<Result<_>>()?, rows::now(&found)?))
    }

    async fn destinations(&self) -> Result<Vec<(String, Option<Moment>)>> {
        let sql = "SELECT name, CASE WHEN held_until > now() THEN held_until END AS held_until
                   FROM semel.destinations WHERE named_at IS NOT NULL ORDER BY name";
        let found = self.side().await?.query(sql, &[]).await?;
        found
            .iter()
            .map(|row| Ok((row.try_get(0)?, rows::some_moment(row, "held_until")?)))
            .collect()
    }

    async fn cases(&self, filter: CaseFilter) -> Result<(Vec<Case>, Moment)> {
        let sql = "SELECT now(), found.* FROM (SELECT) one LEFT JOIN (
                       SELECT * FROM semel.cases
                       WHERE ($1 OR closed_at IS NULL) AND ($2 IS NULL OR cause = $2)
                         AND ($3 IS NULL OR destination = $3) AND ($5 IS NULL OR id = $5)
                         AND ($6 IS NULL OR record = $6)
                         AND ($7 IS NULL OR seq < (SELECT seq FROM semel.cases WHERE id = $7))
                       ORDER BY seq DESC LIMIT $4
                   ) found ON true ORDER BY seq DESC";
        let [id, record, after] =
            [&filter.id, &filter.record, &filter.after].map(|id| id.as_ref().map(|id| &id.0[..]));
        let (cause, limit) = (filter.cause.map(Cause::as_str), i64::from(filter.limit));
        let parameters = [
            (&filter.closed_too as _, Type::BOOL),
            (&cause as _, Type::TEXT),
            (&filter.destination as _, Type::TEXT),
            (&limit as _, Type::INT8),
            (&id as _, Type::BYTEA),
            (&record as _, Type::BYTEA),
            (&after as _, Type::BYTEA),
        ];
        let found = self.side().await?.query(sql, &parameters).await?;
        Ok((rows::found(&found).map(case).collect::<Result<_>>()?, rows::now(&found)?))
    }

    async fn count_open_cases(&self) -> Result<Vec<(Cause, u64)>> {
        let sql = "SELECT cause, count(*) FROM semel.cases WHERE closed_at IS NULL GROUP BY cause";
        let count =
            |row: &Row| Ok((rows::parsed(row, "cause")?, row.try_get::<_, i64>(1)?.unsigned_abs()));
        self.side().await?.query(sql, &[]).await?.iter().map(count).collect()
    }

    async fn write_case(&self, destination: String, step: CaseStep) -> Result<bool> {
        let mut notice = json!({ "case": case_json(None, &destination, &step, &self.options) });
        if let Some(report) = report::of_case(&step, &destination, None) {
            notice["report"] = report_json(&report.map_err(StoreError::new)?);
        }
        let sql = "SELECT semel._notice($1), semel._require_durable()::text";
        Ok(self.side().await?.query_one(sql, &[(&notice, Type::JSONB)]).await?.try_get(0)?)
    }
}

fn names(rows: Vec<Row>) -> Result<Vec<String>> {
    rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

fn case(row: &Row) -> Result<Case> {
    let case = OpenCase {
        id: Id(rows::bytes(row, "id")?.unwrap_or_default()),
        cause: rows::parsed(row, "cause")?,
        report_to: row.try_get("report_to")?,
    };
    let step = |opens, at, by: &str, detail: &str| -> Result<_> {
        let (case, by, detail) = (case.clone(), row.try_get(by)?, row.try_get(detail)?);
        Ok(CaseStep { case, opens, at, by, detail })
    };
    let closed_at = rows::some_moment(row, "closed_at")?;
    Ok(Case {
        opened: step(true, rows::moment(row, "opened_at")?, "opened_by", "summary")?,
        closed: closed_at.map(|at| step(false, at, "closed_by", "resolution")).transpose()?,
        record: rows::bytes(row, "record")?.map(Id),
        destination: row.try_get("destination")?,
    })
}
