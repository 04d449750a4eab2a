//! Reading cases and their notes.

use semel_core::Id;
use semel_core::ledger::{Case, CaseStep, Cause, Note, OpenCase};
use sqlx::mysql::MySqlRow;

use super::link::Link;
use super::rows::{self, get};
use super::statement::Statement;
use crate::store::error::Result;
use crate::store::query::CaseFilter;

pub(super) async fn list(link: &mut Link, filter: &CaseFilter) -> Result<Vec<Case>> {
    let CaseFilter { id, record, after, closed_too, cause, destination, limit } = filter;
    let index = match (closed_too, cause) {
        _ if id.is_some() => "PRIMARY",
        _ if record.is_some() => "by_record",
        (true, None) => "by_seq",
        (true, Some(_)) => "by_cause",
        (false, None) => "by_expiry",
        (false, Some(_)) => "by_open_cause",
    };
    let select = Statement::new(format!("SELECT * FROM semel_cases FORCE INDEX ({index}) WHERE "))
        .push(if *closed_too { "TRUE" } else { "expires_at IS NULL" })
        .and("id = ?", *id)
        .and("record = ?", *record)
        .and("cause = ?", cause.map(Cause::as_str))
        .and("destination = ?", destination.as_deref())
        .and("seq < (SELECT seq FROM semel_cases WHERE id = ?)", *after)
        .push(" ORDER BY seq DESC LIMIT ?")
        .bind(*limit);
    link.query(select).await?.iter().map(case).collect()
}

fn case(row: &MySqlRow) -> Result<Case> {
    let (id, cause) = (rows::id(row)?, rows::parsed(row, "cause")?);
    let case = OpenCase { id, cause, report_to: get(row, "report_to")? };
    let step = |opens, at, by, detail| -> Result<_> {
        Ok(CaseStep { case: case.clone(), opens, at, by: get(row, by)?, detail: get(row, detail)? })
    };
    let closed_at = rows::some_moment(row, "closed_at")?;
    Ok(Case {
        opened: step(true, rows::moment(row, "opened_at")?, "opened_by", "summary")?,
        closed: closed_at.map(|at| step(false, at, "closed_by", "resolution")).transpose()?,
        record: rows::some_id(row, "record")?,
        destination: get(row, "destination")?,
    })
}

pub(super) async fn notes(link: &mut Link, case: Id) -> Result<Vec<Note>> {
    let sql = "SELECT * FROM semel_notes FORCE INDEX (PRIMARY) WHERE case_id = ? ORDER BY seq";
    let note = |row| {
        let (id, at, view) =
            (rows::id(row)?, rows::moment(row, "at")?, rows::parsed(row, "party")?);
        Ok(Note { id, at, by: get(row, "person")?, view, text: get(row, "text")? })
    };
    link.query(Statement::new(sql).bind(case)).await?.iter().map(note).collect()
}
