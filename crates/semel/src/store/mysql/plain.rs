//! Committing the gateway's usual writes with one statement for each table.
//!
//! `semel__write` can make any write, but takes several statements for each. A batch that only claims keys and stores
//! responses is [one upsert](super::upsert) instead, or a script around that if it has long responses or recorded fields.
//! Either makes all its writes or none, and the procedure gets the batches that they have refused.

use semel_core::time::Moment;
use serde_json::json;

use super::link::Link;
use super::literal::{Literal, list};
use super::statement::Statement;
use super::upsert::{self, Upserted};
use crate::store::error::{Result, StoreErrorKind};
use crate::store::pool::MAX_BATCH;
use crate::store::write::{Committed, Write, WriteAction};

/// A script may spell each byte with two, so long bodies are better sent as parameters.
const MAX_BODY: usize = 16 * 1024;
const MAX_SCRIPT: usize = 8 * 1024 * 1024;

/// `writes` must be sorted by id. This gives `None`, and has written nothing, if they are for the procedure.
pub(super) async fn commit(link: &mut Link, writes: &[&Write]) -> Result<Option<Committed>> {
    if writes.len() > MAX_BATCH || !writes.iter().all(|write| is_plain(write)) {
        return Ok(None);
    }
    let upserted = writes.iter().map(|write| Upserted::new(write)).collect::<Result<Vec<_>>>()?;
    let Some(statement) = statement(&upserted, link.shift.offset) else { return Ok(None) };
    let made_at = match link.execute(statement.writing(writes)).await {
        Err(error) if matches!(error.kind(), StoreErrorKind::Busy | StoreErrorKind::Rejected) => {
            return Ok(None);
        }
        output => output?.insert_id.cast_signed(),
    };
    let seqs = upserted.iter().map(|it| Some(it.seq())).collect();
    let now = Moment::from_unix_millis(made_at / 1000 - link.shift.offset);
    Ok(Some(Committed { seqs, now, unsynced: None }))
}

fn is_plain(write: &Write) -> bool {
    let has_plain_action = match &write.action {
        WriteAction::Nothing => true,
        WriteAction::SetResponse(Some(it), _) => it.headers.len() + it.body.len() <= MAX_BODY,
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

fn statement(writes: &[Upserted<'_>], offset: i64) -> Option<Statement> {
    let others = [store_long_responses(writes), remove_terms(writes), index_fields(writes)];
    let others = Vec::from_iter(others.into_iter().flatten());
    if others.is_empty() {
        return Some(upsert::prepared(writes, offset));
    }
    let (upsert, others) = (upsert::spelled_out(writes, offset), others.join(";\n"));
    let script = format!("BEGIN;\n{upsert};\nCALL semel__check_upsert();\n{others};\nCOMMIT");
    (script.len() <= MAX_SCRIPT).then(|| Statement::transaction(script))
}

fn store_long_responses(writes: &[Upserted<'_>]) -> Option<String> {
    let rows = list(writes.iter().filter_map(|it| {
        let response = it.long_response()?;
        let [headers, body] =
            [&response.headers, &response.body].map(|it| Literal::Bytes(Some(it)));
        Some(format!("({},{headers},{body})", it.seq()))
    }));
    (!rows.is_empty())
        .then(|| format!("INSERT INTO semel_answers (record,headers,body) VALUES {rows}"))
}

fn remove_terms(writes: &[Upserted<'_>]) -> Option<String> {
    let stale =
        writes.iter().map(|it| it.write).filter(|it| it.replaces.is_some() && it.has_new_terms());
    let ids = list(stale.map(|it| Literal::Bytes(Some(&it.id.0))));
    (!ids.is_empty()).then(|| format!("DELETE FROM semel_terms WHERE id IN ({ids})"))
}

fn index_fields(writes: &[Upserted<'_>]) -> Option<String> {
    let indexed = writes.iter().map(|it| it.write).filter(|it| it.has_new_terms());
    let fields = Vec::from_iter(indexed.flat_map(|write| {
        let fields = write.record.request.fields.iter().enumerate();
        fields.map(|(place, (name, value))| json!([write.id.to_string(), place, name, value]))
    }));
    let call = || format!("CALL semel__index_all({})", Literal::text(&json!(fields).to_string()));
    (!fields.is_empty()).then(call)
}
