//! Records as text for a terminal, or as JSON.

use std::io::{Result, Write, stdout};

use semel::internal::Entry;
use semel_core::ledger::{Record, State, Step};
use serde_json::{Value, json};
use tabwriter::TabWriter;

pub(super) fn list(entries: &[Entry], json: bool) -> Result<()> {
    if json {
        return entries.iter().try_for_each(|entry| writeln!(stdout(), "{}", summary(entry)));
    }
    let mut out = TabWriter::new(stdout());
    writeln!(out, "ID\tSTATE\tSTARTED\tSCOPE\tREQUEST\tCALLER\tKEY")?;
    for Entry { record: Record { name, request, started_at, .. }, state, .. } in entries {
        let (id, method, path) = (name.id(), &request.method, plain(&request.path));
        let caller = name.caller.as_ref().map_or("-".into(), |caller| plain(caller.as_str()));
        writeln!(
            out,
            "{id}\t{state}\t{started_at}\t{}\t{method} {path}\t{caller}\t{}",
            plain(name.scope.as_str()),
            name.key
        )?;
    }
    out.flush()
}

pub(super) fn one(entry: &Entry, json: bool) -> Result<()> {
    let Entry { record, state, history, answer_len } = entry;
    let Record { name, request, attempt, .. } = record;
    if json {
        let mut whole = summary(entry);
        whole["answer_bytes"] = json!(answer_len);
        whole["history"] = history.iter().map(step).collect();
        return writeln!(stdout(), "{whole}");
    }

    let mut out = TabWriter::new(stdout());
    let mut row = |label: &str, value: &str| match value {
        "" => Ok(()),
        value => writeln!(out, "{}\t{}", plain(label), plain(value)),
    };
    row("id", &name.id().to_string())?;
    row("state", state.as_str())?;
    row("scope", name.scope.as_str())?;
    row("key", name.key.as_str())?;
    row("caller", name.caller_text())?;
    row("request", format!("{} {}", request.method, request.path).trim())?;
    row("route", &request.route)?;
    for (name, value) in &request.fields {
        row(&format!("field {name}"), value)?;
    }
    row("started", &record.started_at.to_string())?;
    row("attempt", &attempt.number.to_string())?;
    if state.is_open() {
        row("deadline", &attempt.deadline.to_string())?;
        row("could be working until", &attempt.settles_at.to_string())?;
    }
    if let Some(status) = record.status {
        row("status", &status.to_string())?;
    }
    if let Some(len) = answer_len {
        row("answer", &format!("{len} bytes kept"))?;
    }
    if let Some(expiry) = record.expires_at.filter(|_| *state != State::NotDone) {
        row("kept until", &expiry.to_string())?;
    }

    if !history.is_empty() {
        writeln!(out, "\nWHEN\tSTEP\tSTATE\tDETAIL")?;
    }
    for Step { at, kind, state, by, detail } in history {
        let by = by.as_ref().map(|by| format!("{}: ", plain(by))).unwrap_or_default();
        writeln!(out, "{at}\t{}\t{state}\t{by}{}", kind.as_str(), plain(detail))?;
    }
    out.flush()
}

fn summary(Entry { record, state, .. }: &Entry) -> Value {
    let Record { name, request, attempt, .. } = record;
    json!({
        "id": name.id().to_string(),
        "state": state.as_str(),
        "scope": name.scope.as_str(),
        "caller": name.caller.as_ref().map(|caller| caller.as_str()),
        "key": name.key.as_str(),
        "route": request.route,
        "method": request.method,
        "path": request.path,
        "fields": request.fields,
        "attempt": attempt.number,
        "status": record.status,
        "started_at": record.started_at.to_string(),
        "deadline": attempt.deadline.to_string(),
        "settles_at": attempt.settles_at.to_string(),
        "expires_at": record.expires_at.map(|expiry| expiry.to_string()),
    })
}

fn step(Step { at, kind, state, by, detail }: &Step) -> Value {
    let (at, step, state) = (at.to_string(), kind.as_str(), state.as_str());
    json!({ "at": at, "step": step, "state": state, "by": by, "detail": detail })
}

/// Users wrote this text. It must not move the cursor, forge a row or reverse the line.
fn plain(text: &str) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}
