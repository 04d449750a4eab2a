//! Committing the gateway's usual writes with one statement for each table.
//!
//! `semel__write` can make any write, but takes several statements for each. A batch that only claims keys and stores
//! responses is sent as one script instead. The script makes all its writes or none, and the procedure gets the batches
//! that it has refused.

use std::fmt;

use semel_core::time::Moment;
use serde_json::json;

use super::link::Link;
use super::literal::{Literal, list};
use super::rows;
use super::statement::Statement;
use crate::store::error::{Result, StoreErrorKind};
use crate::store::row::Row;
use crate::store::write::{Committed, Write, WriteAction};

/// A script may spell each byte with two, so long bodies are better sent as parameters.
const MAX_BODY: usize = 16 * 1024;
const MAX_SCRIPT: usize = 8 * 1024 * 1024;

/// These columns can differ between two revisions of a record that is no message.
const CHANGING: [&str; 9] = [
    "revision",
    "state",
    "fingerprint",
    "route",
    "fields",
    "started_at",
    "due_at",
    "expires_at",
    "value",
];

struct Plain<'a> {
    write: &'a Write,
    row: Row<'a>,
}

/// `writes` must be sorted by id. This gives `None`, and has written nothing, if they are for the procedure.
pub(super) async fn commit(link: &mut Link, writes: &[&Write]) -> Result<Option<Committed>> {
    if !writes.iter().all(|write| is_plain(write)) {
        return Ok(None);
    }
    let plain = writes.iter().map(|&write| Ok(Plain { write, row: Row::encode(&write.record)? }));
    let script = script(&plain.collect::<Result<Vec<_>>>()?, link.shift.offset);
    if script.len() > MAX_SCRIPT {
        return Ok(None);
    }
    let row = match link.query_one(Statement::transaction(script).writing(writes)).await {
        Err(error) if error.kind() == StoreErrorKind::Busy => return Ok(None),
        row => row?,
    };
    let (first, step) = (rows::number(&row, "first_seq")?, rows::number(&row, "step")?);
    let mut made = (0..).map(|place| first + place * step);
    let seq = |write: &&Write| write.replaces.map(|old| old.seq).or_else(|| made.next());
    let seqs = writes.iter().map(seq).collect();
    Ok(Some(Committed { seqs, now: rows::moment(&row, "now")?, unsynced: None }))
}

fn is_plain(write: &Write) -> bool {
    let has_plain_action = match &write.action {
        WriteAction::Nothing => true,
        WriteAction::SetResponse(body, _) => {
            write.replaces.is_some()
                && body.as_ref().is_none_or(|it| it.headers.len() + it.body.len() <= MAX_BODY)
        }
        _ => false,
    };
    let is_claim = write.replaces.is_some_and(|it| it.seq == 0);
    let is_message = write.record.delivery.is_some();
    has_plain_action
        && !is_claim
        && !is_message
        && write.steps.is_empty()
        && write.effects.is_empty()
}

/// Each statement costs as much as a few rows do, so the writes are made first and checked together. Two batches can
/// deadlock only if each has a repeat of a key that the other is finishing, and the loser goes to the procedure.
fn script(writes: &[Plain<'_>], offset: i64) -> String {
    let (new, changed): (Vec<_>, Vec<_>) =
        writes.iter().partition(|it| it.write.replaces.is_none());
    let mut statements = vec![format!("CALL semel__begin_plain({offset})")];
    statements.extend(store_responses(&changed));
    statements.extend(remove_terms(&changed));
    // This says whether every write so far has been made. Only the very next statement can ask it.
    let mut has_written = "TRUE".to_owned();
    if !new.is_empty() {
        statements.push(insert(&new));
        has_written = format!("ROW_COUNT() = {}", new.len());
    }
    if !changed.is_empty() {
        statements.push(format!("{} AND {has_written}", update(&changed)));
        has_written = format!("ROW_COUNT() = {}", changed.len());
    }
    let (is_numbered, fields) = (is_numbered_in_a_row(&new), fields_to_index(writes));
    let fields = Literal::Bytes(fields.as_deref().map(str::as_bytes));
    statements.push(format!("CALL semel__commit_plain({has_written} AND {is_numbered}, {fields})"));
    statements.join(";\n")
}

/// A record that is there already is changed, since it then counts as two rows, and the script is rolled back.
/// Each value takes time to parse, so a column that no record has is left out.
fn insert(new: &[&Plain<'_>]) -> String {
    let rows: Vec<_> = new.iter().map(|it| it.changing()).collect();
    let is_given = |place: &usize| rows.iter().any(|values| !values[*place].is_null());
    let given: Vec<_> = (0..CHANGING.len()).filter(is_given).collect();
    let rows = list(new.iter().zip(&rows).map(|(it, values)| {
        let [scope, caller, key] = [it.row.scope, it.row.caller, it.row.key].map(Literal::text);
        let values = list(given.iter().map(|place| values[*place]));
        format!("({},@made_at,{scope},{caller},{key},{values})", it.id())
    }));
    let columns = list(given.iter().map(|place| CHANGING[*place]));
    format!(
        "INSERT INTO semel_records (id,made_at,scope,caller,`key`,{columns}) VALUES {rows}
         ON DUPLICATE KEY UPDATE was_rejected = NOT was_rejected"
    )
}

/// Gives the condition that the new records have successive numbers. Numbers only rise, so the last one shows it.
fn is_numbered_in_a_row(new: &[&Plain<'_>]) -> String {
    let Some((last, others)) = new.split_last() else { return "TRUE".into() };
    format!(
        "(SELECT seq FROM semel_records WHERE id = {} AND revision = {}) = LAST_INSERT_ID() + {} * @@auto_increment_increment",
        last.id(),
        last.write.revision,
        others.len()
    )
}

/// The server reads a list of values much faster than the arms of a `CASE`, so each row picks its own by its place.
/// A node gives each revision to one record only, so no record can meet the condition with another's.
fn update(changed: &[&Plain<'_>]) -> String {
    let rows: Vec<_> = changed.iter().map(|it| it.changing()).collect();
    let (first, seqs) = (&rows[0], list(changed.iter().map(|it| it.seq())));
    let assignments = list(CHANGING.iter().enumerate().map(|(place, column)| {
        if rows.iter().all(|values| values[place] == first[place]) {
            return format!("{column} = {}", first[place]);
        }
        let values =
            rows.iter().map(|values| fmt::from_fn(move |f| write!(f, "{:#}", values[place])));
        format!("{column} = ELT(FIELD(seq,{seqs}),{})", list(values))
    }));
    let ids = list(changed.iter().map(|it| it.id()));
    let revisions = list(changed.iter().filter_map(|it| it.write.replaces).map(|it| it.revision));
    format!(
        "UPDATE semel_records FORCE INDEX (PRIMARY) SET {assignments} WHERE id IN ({ids}) AND revision IN ({revisions})"
    )
}

fn store_responses(changed: &[&Plain<'_>]) -> Option<String> {
    let row = |it: &&Plain<'_>| {
        let WriteAction::SetResponse(response, until) = &it.write.action else { return None };
        let headers = Literal::Bytes(response.as_ref().map(|it| &it.headers[..]));
        let body = Literal::Bytes(response.as_ref().map(|it| &it.body[..]));
        Some(format!("({},{},{},{headers},{body})", it.seq(), it.id(), until.unix_millis()))
    };
    let rows = list(changed.iter().filter_map(row));
    (!rows.is_empty()).then(|| {
        format!("REPLACE INTO semel_answers (record,id,expires_at,headers,body) VALUES {rows}")
    })
}

fn remove_terms(changed: &[&Plain<'_>]) -> Option<String> {
    let stale = list(changed.iter().filter(|it| it.write.has_new_terms()).map(|it| it.id()));
    (!stale.is_empty()).then(|| format!("DELETE FROM semel_terms WHERE id IN ({stale})"))
}

/// Gives the argument of `semel__index_all`, unless it would be empty.
fn fields_to_index(writes: &[Plain<'_>]) -> Option<String> {
    let indexed = writes.iter().filter(|it| it.write.has_new_terms());
    let fields = Vec::from_iter(indexed.flat_map(|Plain { write, .. }| {
        let fields = write.record.request.fields.iter().enumerate();
        fields.map(|(place, (name, value))| json!([write.id.to_string(), place, name, value]))
    }));
    (!fields.is_empty()).then(|| json!(fields).to_string())
}

impl<'a> Plain<'a> {
    fn id(&self) -> Literal<'a> {
        Literal::Bytes(Some(&self.write.id.0))
    }

    fn seq(&self) -> Literal<'a> {
        Literal::Number(self.write.replaces.map(|it| it.seq))
    }

    /// Gives the values of [`CHANGING`].
    fn changing(&self) -> [Literal<'_>; CHANGING.len()] {
        let (row, time) =
            (&self.row, |at: Option<Moment>| Literal::Number(at.map(Moment::unix_millis)));
        [
            Literal::Number(Some(self.write.revision)),
            Literal::text(row.state),
            Literal::Bytes(row.fingerprint),
            Literal::text(row.route),
            Literal::Bytes(row.fields.as_deref().map(str::as_bytes)),
            time(Some(row.started_at)),
            time(row.due_at),
            time(row.expires_at),
            Literal::Bytes(row.value.as_deref().map(str::as_bytes)),
        ]
    }
}
