//! The facts of one record, or of several side by side with their differences marked.

use std::collections::BTreeSet;

use askama::Template;
use askama::filters::HtmlSafe;
use semel::internal::{ERASED_BY, Exhibit};
use semel_core::ledger::State;

use super::parts::{Badge, Text};
use super::session::Visit;
use super::{link, words};

/// Of an answer, in characters. The evidence has it whole.
const MAX_SHOWN: usize = 4000;

#[derive(Template)]
#[template(path = "sheet.html")]
pub(super) struct Sheet {
    /// Each record's id and state.
    pub(super) heads: Vec<(String, Badge)>,
    pub(super) rows: Vec<Row>,
}

impl HtmlSafe for Sheet {}

pub(super) struct Row {
    pub(super) label: Text,
    pub(super) cells: Vec<Text>,
    /// A search for the value, where all have the same.
    search: Option<String>,
    is_code: bool,
    differs: bool,
}

/// How a row is shown.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    Compared,
    Searchable,
    Code,
    /// No two records share it, so a mark would say nothing.
    Own,
}

impl Sheet {
    pub(super) fn new(visit: &Visit, exhibits: &[Exhibit]) -> Self {
        let mut rows = Vec::new();
        let mut row = |label: &str, look: Look, value: &dyn Fn(&Exhibit) -> Option<String>| {
            let values: Vec<_> = exhibits.iter().map(|it| value(it).unwrap_or_default()).collect();
            let Some(first) = values.iter().find(|value| !value.is_empty()) else { return };
            let differs = look != Look::Own && values.iter().any(|value| value != first);
            let search = (look == Look::Searchable && !differs)
                .then(|| link("/console/records", &[("q", first)]));
            let cells = values.iter().map(|value| Text::of(value)).collect();
            rows.push(Row {
                label: Text::of(label),
                cells,
                search,
                is_code: look == Look::Code,
                differs,
            });
        };
        let time = |at| visit.when(at).local;

        row("Duplicate of", Look::Searchable, &|it| {
            let original = it.duplicate_of?;
            let place = exhibits.iter().position(|other| other.entry.record.name.id() == original);
            Some(place.map_or_else(|| original.to_string(), |place| format!("Order {}", place + 1)))
        });
        let names: BTreeSet<_> =
            exhibits.iter().flat_map(|it| it.entry.record.request.fields.keys()).collect();
        for name in names {
            let (label, look) = if name == ERASED_BY {
                ("Erased by", Look::Compared)
            } else {
                (&**name, Look::Searchable)
            };
            row(label, look, &|it| it.entry.record.request.fields.get(name).cloned());
        }
        row("Caller", Look::Searchable, &|it| Some(it.entry.record.name.caller_text().into()));
        row("What", Look::Compared, &|it| Some(words::of_record(&it.entry)));
        row("Started", Look::Own, &|it| {
            (it.entry.record.attempt.number > 0).then(|| time(it.entry.record.started_at))
        });
        row("Key", Look::Own, &|it| Some(it.entry.record.name.full_key()));
        row("Semel-Id", Look::Own, &|it| Some(it.entry.record.name.id().to_string()));
        row("Attempts", Look::Compared, &|it| Some(it.entry.record.attempt.number.to_string()));
        row("Next attempt", Look::Own, &|it| {
            it.entry.record.due_at.filter(|_| it.entry.state == State::Queued).map(time)
        });
        row("Status", Look::Compared, &|it| {
            it.entry.record.status.map(|status| status.to_string())
        });
        row("Answer", Look::Code, &answer);
        row("Key kept until", Look::Own, &|it| it.entry.record.expires_at.map(time));

        let head =
            |it: &Exhibit| (it.entry.record.name.id().to_string(), Badge(it.entry.state.as_str()));
        Self { heads: exhibits.iter().map(head).collect(), rows }
    }
}

fn answer(Exhibit { entry, answer, .. }: &Exhibit) -> Option<String> {
    let len = entry.answer_len()?;
    let text = answer.as_ref().and_then(|answer| str::from_utf8(answer.parts().1).ok());
    Some(match text.map(|text| (text, text.char_indices().nth(MAX_SHOWN))) {
        Some((text, None)) => legible(text),
        Some((text, Some((end, _)))) => format!("{}… ({len} bytes in all)", legible(&text[..end])),
        None => format!("{len} bytes, not shown"),
    })
}

/// Many apps write each letter outside ASCII in their JSON as an escape, which nobody can read.
fn legible(json: &str) -> String {
    let (mut shown, mut rest) = (String::new(), json);
    while let Some(at) = rest.find('\\') {
        shown.push_str(&rest[..at]);
        rest = &rest[at..];
        // One escape, or the two of a surrogate pair.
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
