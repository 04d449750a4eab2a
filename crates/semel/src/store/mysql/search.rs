//! Listing records and claims as one.

use std::cmp::Reverse;

use semel_core::Id;
use semel_core::ledger::{Record, State};
use sqlx::mysql::MySqlRow;

use super::link::Link;
use super::rows::{self, IS_LASTING, RECORD_COLUMNS};
use super::schema::term_of;
use super::statement::Statement;
use crate::store::error::Result;
use crate::store::search::{Cursor, Filter, Lead};

/// Gives the term of a parameter. The cast keeps MySQL from reading the parameter in the session's character set.
fn term() -> String {
    term_of("CAST(? AS BINARY)")
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Table {
    Records,
    Claims,
}

pub(super) async fn search(link: &mut Link, filter: &Filter) -> Result<Vec<(Cursor, Record)>> {
    let mut found = link.query(select(filter, Table::Records)).await?;
    let may_be_claim =
        filter.key.is_some() || matches!(filter.state, None | Some(State::Done | State::Unknown));
    if may_be_claim && !filter.reviews && filter.destination.is_none() {
        found.extend(link.query(select(filter, Table::Claims)).await?);
    }
    let mut found = found.iter().map(placed).collect::<Result<Vec<_>>>()?;
    found.sort_by_key(|(cursor, _)| Reverse(*cursor));
    found.truncate(filter.limit as usize);
    Ok(found)
}

fn select(filter: &Filter, table: Table) -> Statement {
    let (mut select, place) = lead(filter, table);
    select = select
        .push(" AND ")
        .push(&filter.scope_condition())
        .and("r.`key` = ?", filter.key.as_deref())
        .and("r.caller = ?", filter.caller.as_deref())
        .and("r.route = ?", filter.route.as_deref());
    select = match filter.destination.as_deref() {
        Some("") => select.push(" AND r.destination > ''"),
        destination => select.and("r.destination = ?", destination),
    };
    if let Some([state, earlier]) = filter.stored_states() {
        select = select.push(" AND r.state IN (?, ?)").bind(state).bind(earlier);
    }
    if let Some((name, value)) = &filter.field {
        // A record may have the value in several fields, and is listed for the first of them.
        let first = if filter.lead() == Lead::Field { "t.place =" } else { "0 <=" };
        let own = "SELECT MIN(f.place) FROM semel_terms f FORCE INDEX (PRIMARY) WHERE f.id = r.id";
        select =
            select.push(&format!(" AND {first} ({own} AND f.term = {}", term())).bind(&**value);
        select = select.and("f.name = LEFT(CAST(? AS BINARY), 255)", name.as_deref()).push(")");
    }
    if let Some(Cursor(made_at, id)) = filter.after {
        let older =
            format!(" AND {place}.made_at <= ? AND ({place}.made_at < ? OR {place}.id < ?)");
        select = select.push(&older).bind(made_at).bind(made_at).bind(id);
    }
    select
        .push(&format!(" ORDER BY {place}.made_at DESC, {place}.id DESC LIMIT ?"))
        .bind(filter.limit)
}

/// Gives the query as far as its first condition, and the table whose rows are in the order of the list.
fn lead(filter: &Filter, table: Table) -> (Statement, &'static str) {
    let by = if table == Table::Claims { rows::claims } else { rows::records };
    let from = |source: String, condition: &str| {
        Statement::new(format!("SELECT {RECORD_COLUMNS} FROM {source} WHERE {condition}"))
    };
    match filter.lead() {
        Lead::Key => {
            let ids = Id::of_key(filter.key.as_deref().unwrap_or_default());
            (from(by("PRIMARY"), "r.id BETWEEN ? AND ?").bind(*ids.start()).bind(*ids.end()), "r")
        }
        Lead::Field => {
            let (name, value) = filter.field.clone().unwrap_or_default();
            let source = format!(
                "semel_terms t FORCE INDEX (by_term) STRAIGHT_JOIN {} ON r.id = t.id",
                by("PRIMARY")
            );
            let select = from(source, &format!("t.term = {}", term())).bind(&*value);
            (select.and("t.name = LEFT(CAST(? AS BINARY), 255)", name.as_deref()), "t")
        }
        Lead::Lasting if table == Table::Claims => (from(by("by_expiry"), "r.open_in >= 0"), "r"),
        Lead::Lasting => (from(by("by_expiry"), IS_LASTING), "r"),
        Lead::Caller => (from(by("by_caller"), "TRUE"), "r"),
        Lead::Newest => (from(by("by_age"), "TRUE"), "r"),
    }
}

fn placed(row: &MySqlRow) -> Result<(Cursor, Record)> {
    Ok((Cursor(rows::number(row, "made_at")?, rows::id(row)?), rows::record(row)?))
}
