//! Cases as rows.

use rusqlite::{Connection, Row, params};
use semel_core::Id;
use semel_core::ledger::{Case, CaseStep, Cause, OpenCase, Options};
use semel_core::time::Moment;

use crate::store::{CaseFilter, Result, StoreError};

/// Gives `false` if nothing changed.
pub(super) fn write(
    db: &Connection,
    record: Option<Id>,
    destination: &str,
    CaseStep { case, opens, at, by, detail }: &CaseStep,
    options: &Options,
) -> Result<bool> {
    let (id, expiry, at) = (case.id.0, (*at + options.keep_keys).unix_millis(), at.unix_millis());
    let changed = if *opens {
        let (cause, record) = (case.cause.as_str(), record.map(|id| id.0));
        db.prepare_cached(
            "INSERT INTO semel_cases (id, cause, record, destination, report_to, opened_at, opened_by, summary)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        )?
        .execute(params![id, cause, record, destination, case.report_to, at, by, detail])?
    } else {
        db.prepare_cached(
            "UPDATE semel_cases SET closed_at = ?, closed_by = ?, resolution = ?, expires_at = ?
             WHERE id = ? AND closed_at IS NULL",
        )?
        .execute(params![at, by, detail, expiry, id])?
    };
    Ok(changed > 0)
}

pub(super) fn list(db: &Connection, filter: &CaseFilter) -> Result<Vec<Case>> {
    let CaseFilter { id, record, after, closed_too, cause, destination, limit } = filter;
    let lead = match (closed_too, cause) {
        _ if id.is_some() => "WHERE id = ?4",
        _ if record.is_some() => "INDEXED BY semel_cases_record WHERE record = ?5",
        (true, None) => "WHERE TRUE",
        (true, Some(_)) => "INDEXED BY semel_cases_cause WHERE cause = ?1",
        (false, None) => "INDEXED BY semel_cases_open_order WHERE closed_at IS NULL",
        (false, Some(_)) => "INDEXED BY semel_cases_open WHERE closed_at IS NULL AND cause = ?1",
    };
    let page =
        if after.is_some() { "AND seq < (SELECT seq FROM semel_cases WHERE id = ?6)" } else { "" };
    let [id, record, after] = [id, record, after].map(|id| id.map(|id| id.0));
    db.prepare_cached(&format!(
        "SELECT * FROM semel_cases {lead} {page} AND (?1 IS NULL OR cause = ?1) AND (?2 IS NULL OR destination = ?2)
           AND (?5 IS NULL OR record = ?5) AND (?7 OR closed_at IS NULL)
         ORDER BY seq DESC LIMIT ?3"
    ))?
    .query_and_then(params![cause.map(Cause::as_str), destination, limit, id, record, after, closed_too], case)?
    .collect()
}

fn case(row: &Row<'_>) -> Result<Case> {
    let case =
        OpenCase { id: Id(row.get("id")?), cause: cause(row)?, report_to: row.get("report_to")? };
    let step = |opens, at, by: &str, detail: &str| -> Result<_> {
        let (case, at) = (case.clone(), Moment::from_unix_millis(at));
        Ok(CaseStep { case, opens, at, by: row.get(by)?, detail: row.get(detail)? })
    };
    let closed_at: Option<i64> = row.get("closed_at")?;
    Ok(Case {
        opened: step(true, row.get("opened_at")?, "opened_by", "summary")?,
        closed: closed_at.map(|at| step(false, at, "closed_by", "resolution")).transpose()?,
        record: row.get::<_, Option<_>>("record")?.map(Id),
        destination: row.get("destination")?,
    })
}

pub(super) fn count_open(db: &Connection) -> Result<Vec<(Cause, u64)>> {
    db.prepare_cached(
        "SELECT cause, count(*) FROM semel_cases WHERE closed_at IS NULL GROUP BY cause",
    )?
    .query_and_then([], |row| Ok((cause(row)?, row.get::<_, i64>(1)?.unsigned_abs())))?
    .collect()
}

fn cause(row: &Row<'_>) -> Result<Cause> {
    row.get::<_, String>("cause")?.parse().map_err(StoreError::damaged)
}
