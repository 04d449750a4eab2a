//! One statement that makes new records and changes others, and refuses them all unless each is as it was read.
//!
//! Every write is a row of an `INSERT … ON DUPLICATE KEY UPDATE`. The row of a change has an empty scope, which no record
//! has, and holds the revision that it replaces in `queued_at`, which only messages use.
//!
//! A change whose record has been removed would be inserted. Two things turn that into a refusal too. All changes have
//! the number of the first, which is unique, so such a row meets the first one's record in place of its own. And the
//! first change is repeated at the end, where it would find its own empty scope.
//!
//! The statement gives no rows, so it reports the ledger's time, in microseconds, as its `LAST_INSERT_ID`.

use std::fmt::Display;
use std::iter::{repeat, repeat_n};
use std::sync::{LazyLock, OnceLock};

use semel_core::time::Moment;

use super::durability;
use super::literal::{Literal, list};
use super::statement::{NOW_MICROS, Statement};
use crate::store::body::StoredBody;
use crate::store::error::Result;
use crate::store::pool::MAX_BATCH;
use crate::store::row::Row;
use crate::store::write::{Write, WriteAction};

/// A response of at most this many bytes is kept in its record.
const MAX_SHORT_RESPONSE: usize = 2048;

/// A row has values for `queued_at` and `revision`, and then for these three groups of columns.
const FIXED: [&str; 5] = ["id", "seq", "scope", "caller", "`key`"];
const CHANGING: [&str; 8] =
    ["state", "fingerprint", "route", "fields", "started_at", "due_at", "expires_at", "value"];
const RESPONSE: [&str; 3] = ["kept_until", "headers", "body"];
const WIDTH: usize = 2 + FIXED.len() + CHANGING.len() + RESPONSE.len();

/// This sum overflows, which is an error in every SQL mode.
const FAIL: &str = "9223372036854775807 + LENGTH(semel_records.id)";
/// In a transaction, an error would leave the rows locked. So there the statement goes on, for `semel__check_upsert`.
const FAIL_LATER: &str = "LAST_INSERT_ID(0)";

/// A write of a record that is no message, which at most stores a response.
pub(super) struct Upserted<'a> {
    pub(super) write: &'a Write,
    row: Row<'a>,
}

impl<'a> Upserted<'a> {
    pub(super) fn new(write: &'a Write) -> Result<Self> {
        Ok(Self { write, row: Row::encode(&write.record)? })
    }

    /// A node gives each revision out once, so a new record is numbered by its first.
    pub(super) fn seq(&self) -> i64 {
        self.write.replaces.map_or(self.write.revision | i64::MIN, |it| it.seq)
    }

    /// Gives the response if the statement leaves it out, for `semel_answers`.
    pub(super) fn long_response(&self) -> Option<&'a StoredBody> {
        let (response, _) = self.response()?;
        (response.headers.len() + response.body.len() > MAX_SHORT_RESPONSE).then_some(response)
    }

    fn response(&self) -> Option<(&'a StoredBody, Moment)> {
        let WriteAction::SetResponse(response, until) = &self.write.action else { return None };
        Some((response.as_ref()?, *until))
    }

    /// With `was`, these are the values of a change, which has `anchor` for its number.
    fn values(&self, was: Option<i64>, anchor: i64) -> [Literal<'_>; WIDTH] {
        let row = &self.row;
        let name = |text| Literal::text(if was.is_some() { "" } else { text });
        let time = |at: Option<Moment>| Literal::Number(at.map(Moment::unix_millis));
        let is_repeat = was == Some(self.write.revision);
        let response = self.response().filter(|_| !is_repeat);
        let short = response.map(|(it, _)| it).filter(|_| self.long_response().is_none());
        [
            Literal::Number(was),
            Literal::Number(Some(self.write.revision)),
            Literal::Bytes(Some(&self.write.id.0)),
            Literal::Number(Some(if was.is_some() { anchor } else { self.seq() })),
            name(row.scope),
            name(row.caller),
            name(row.key),
            Literal::text(row.state),
            Literal::Bytes(row.fingerprint),
            Literal::text(row.route),
            Literal::Bytes(row.fields.as_deref().map(str::as_bytes)),
            time(Some(row.started_at)),
            time(row.due_at),
            time(row.expires_at),
            Literal::Bytes(row.value.as_deref().map(str::as_bytes)),
            time(response.map(|(_, until)| until)),
            Literal::Bytes(short.map(|it| &it.headers[..])),
            Literal::Bytes(short.map(|it| &it.body[..])),
        ]
    }
}

/// Gives the statement that commits by itself, and fails if it refuses. Parsing its values would take the server a
/// third as long as writing them, so it is prepared.
pub(super) fn prepared(writes: &[Upserted<'_>], offset: i64) -> Statement {
    static SQL: [OnceLock<String>; padded(MAX_BATCH) + 1] = [const { OnceLock::new() }; _];
    let count = padded(writes.len());
    let sql = SQL[count].get_or_init(|| sql(repeat_n(["?"; WIDTH], count), "?", FAIL));
    rows(writes, count).flatten().fold(Statement::new(sql).bind(offset), Statement::bind)
}

/// Gives the statement for a script, in which `semel__check_upsert` must follow it.
pub(super) fn spelled_out(writes: &[Upserted<'_>], offset: i64) -> String {
    sql(rows(writes, writes.len() + 1), offset, FAIL_LATER)
}

/// Gives the number of rows for so many writes. It is rounded up, since each size takes memory in the server.
const fn padded(writes: usize) -> usize {
    let rows = writes + 1;
    rows.next_multiple_of(rows.next_power_of_two().div_ceil(16))
}

/// The rows that follow the writes repeat one of them, and change nothing.
fn rows<'a>(
    writes: &'a [Upserted<'_>],
    count: usize,
) -> impl Iterator<Item = [Literal<'a>; WIDTH]> {
    let first = writes.iter().find(|it| it.write.replaces.is_some()).unwrap_or(&writes[0]);
    let anchor = first.seq();
    let own =
        writes.iter().map(move |it| it.values(it.write.replaces.map(|old| old.revision), anchor));
    own.chain(repeat_n(first.values(Some(first.write.revision), anchor), count - writes.len()))
}

fn sql<T: Display>(
    rows: impl Iterator<Item = [T; WIDTH]>,
    offset: impl Display,
    fail: &str,
) -> String {
    static COPIES: LazyLock<String> = LazyLock::new(copies);
    let now = format!("{NOW_MICROS} + 1000 * {offset}");
    let first = format!("IF({}, {fail}, LAST_INSERT_ID({now}))", durability::is_unsafe());
    let made_at = [first.as_str()].into_iter().chain(repeat("LAST_INSERT_ID()"));
    let rows =
        list(made_at.zip(rows).map(|(made_at, values)| format!("({made_at},{})", list(values))));
    let [id, scope, was, revision, until] =
        ["id", "scope", "queued_at", "revision", "kept_until"].map(given);
    // It takes the procedure to remove a response from `semel_answers`.
    let leaves_none_behind = format!(
        "({until} IS NULL OR semel_records.kept_until IS NULL OR semel_records.body IS NOT NULL)"
    );
    format!(
        "INSERT INTO semel_records (made_at,queued_at,revision,{}) VALUES {rows} /*!80019 AS given */ ON DUPLICATE KEY UPDATE
         revision = IF({scope} = '' AND semel_records.scope <> '' AND semel_records.id = {id}
                       AND semel_records.revision = {was} AND {leaves_none_behind}, {revision}, {fail}), {}",
        list(FIXED.iter().chain(&CHANGING).chain(&RESPONSE)),
        *COPIES
    )
}

/// Gives the assignments of a change, but for its revision. One that has no response keeps the record's.
fn copies() -> String {
    let until = given("kept_until");
    let copy = |it| format!("{it} = {}", given(it));
    let copy_or_keep =
        |it| format!("{it} = IF({until} IS NULL, semel_records.{it}, {})", given(it));
    let copies = list(CHANGING.map(copy).into_iter().chain(RESPONSE.map(copy_or_keep)));
    format!("{copies}, settled_body = DEFAULT, lasting_body = DEFAULT")
}

/// Names a value of the row that has met a record. Each server has its own way, and passes over the other's.
fn given(column: &str) -> String {
    format!("/*M! VALUES({column}) */ /*!80019 given.{column} */")
}
