//! The facts of one record, or of several side by side with their differences marked.

use std::collections::BTreeSet;

use askama::Template;
use askama::filters::HtmlSafe;
use semel::ledger::{ERASED_BY, Stored};
use semel::support::CaseRecord;
use semel_core::ledger::State;

use super::links::link;
use super::parts::{Badge, Text};
use super::session::Session;
use super::words;

/// The most characters of a body that are shown. The evidence files have the whole body.
const MAX_SHOWN: usize = 4000;

#[derive(Template)]
#[template(path = "fact_table.html")]
pub(super) struct FactTable {
    /// Each record's id and state.
    pub(super) heads: Vec<(String, Badge)>,
    pub(super) rows: Vec<Row>,
}

impl HtmlSafe for FactTable {}

pub(super) struct Row {
    pub(super) label: Text,
    pub(super) cells: Vec<Text>,
    /// A link that searches for the value, if every record has the same value.
    search: Option<String>,
    is_code: bool,
    differs: bool,
}

/// How a row is shown.
#[derive(Clone, Copy, PartialEq)]
enum RowStyle {
    Compared,
    Searchable,
    Code,
    /// No two records share the value, so marking a difference would say nothing.
    Own,
}

impl FactTable {
    pub(super) fn new(session: &Session, records: &[CaseRecord]) -> Self {
        let mut rows = Vec::new();
        let mut row = |label: &str,
                       style: RowStyle,
                       value: &dyn Fn(&CaseRecord) -> Option<String>| {
            let values: Vec<_> = records.iter().map(|it| value(it).unwrap_or_default()).collect();
            let Some(first) = values.iter().find(|value| !value.is_empty()) else { return };
            let differs = style != RowStyle::Own && values.iter().any(|value| value != first);
            let search = (style == RowStyle::Searchable && !differs)
                .then(|| link("/console/records", &[("q", first)]));
            let cells = values.iter().map(|value| Text::of(value)).collect();
            rows.push(Row {
                label: Text::of(label),
                cells,
                search,
                is_code: style == RowStyle::Code,
                differs,
            });
        };
        let time = |at| session.when(at).local;

        row("Duplicate of", RowStyle::Searchable, &|it| {
            let original = it.duplicate_of?;
            let place = records.iter().position(|other| other.entry.record.name.id() == original);
            Some(place.map_or_else(|| original.to_string(), |place| format!("Order {}", place + 1)))
        });
        let names: BTreeSet<_> =
            records.iter().flat_map(|it| it.entry.record.request.fields.keys()).collect();
        for name in names {
            let (label, style) = if name == ERASED_BY {
                ("Erased by", RowStyle::Compared)
            } else {
                (&**name, RowStyle::Searchable)
            };
            row(label, style, &|it| it.entry.record.request.fields.get(name).cloned());
        }
        row("Caller", RowStyle::Searchable, &|it| Some(words::of_caller(&it.entry.record).into()));
        row("What", RowStyle::Compared, &|it| Some(words::of_record(&it.entry)));
        row("Started", RowStyle::Own, &|it| {
            (it.entry.record.attempt.number > 0).then(|| time(it.entry.record.started_at))
        });
        row("Key", RowStyle::Own, &|it| Some(it.entry.record.name.full_key()));
        row("Semel-Id", RowStyle::Own, &|it| Some(it.entry.record.name.id().to_string()));
        row("Attempts", RowStyle::Compared, &|it| Some(it.entry.record.attempt.number.to_string()));
        row("Next attempt", RowStyle::Own, &|it| {
            it.entry.record.due_at.filter(|_| it.entry.state == State::Queued).map(time)
        });
        row("Status", RowStyle::Compared, &|it| {
            it.entry.record.status.map(|status| status.to_string())
        });
        row("Answer", RowStyle::Code, &response);
        row("This event", RowStyle::Code, &|it| it.held_body.as_ref().map(body));
        row("The earlier event", RowStyle::Code, &|it| it.earlier_body.as_ref().map(body));
        row("Key kept until", RowStyle::Own, &|it| it.entry.record.expires_at.map(time));

        let head = |it: &CaseRecord| {
            (it.entry.record.name.id().to_string(), Badge(it.entry.state.as_str()))
        };
        Self { heads: records.iter().map(head).collect(), rows }
    }
}

fn response(CaseRecord { entry, response, .. }: &CaseRecord) -> Option<String> {
    let len = entry.response_len()?;
    Some(response.as_ref().map_or_else(|| not_shown(len), body))
}

fn body(stored: &Stored) -> String {
    let bytes = stored.parts().1;
    let (text, len) = (str::from_utf8(bytes).ok(), bytes.len());
    match text.map(|text| (text, text.char_indices().nth(MAX_SHOWN))) {
        Some((text, None)) => legible(text),
        Some((text, Some((end, _)))) => format!("{}… ({len} bytes in all)", legible(&text[..end])),
        None => not_shown(len),
    }
}

fn not_shown(len: usize) -> String {
    format!("{len} bytes, not shown")
}

/// Many apps write each letter outside ASCII in their JSON as an escape, which nobody can read.
fn legible(json: &str) -> String {
    let (mut shown, mut rest) = (String::new(), json);
    while let Some(at) = rest.find('\\') {
        shown.push_str(&rest[..at]);
        rest = &rest[at..];
        // A letter is one escape, or the two escapes of a surrogate pair.
        let decoded = [6, 12].into_iter().filter(|_| rest.starts_with("\\u")).find_map(|len| {
            let letter: char = serde_json::from_str(&format!("\"{}\"", rest.get(..len)?)).ok()?;
            (!letter.is_ascii()).then_some((letter.to_string(), len))
        });
        let as_written = if rest.starts_with("\\\\") { 2 } else { 1 };
        let (text, len) = decoded.unwrap_or_else(|| (rest[..as_written].into(), as_written));
        shown.push_str(&text);
        rest = &rest[len..];
    }
    shown + rest
}
