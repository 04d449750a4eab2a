//! A record with its history and answer, as the command line and the admin port both show it.

use semel::internal::{Entry, Stored};
use semel_core::report::{AnswerView, record_json, step_json};
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
struct Whole<'a> {
    #[serde(flatten)]
    record: Value,
    answer_bytes: Option<usize>,
    answer: Option<AnswerView<'a>>,
    history: Vec<Value>,
}

/// As JSON text, since a `Value` would round the answer's numbers.
pub(crate) fn whole(entry: &Entry, answer: Option<&Stored>) -> String {
    let whole = Whole {
        record: record_json(&entry.record, entry.state),
        answer_bytes: entry.answer_len,
        answer: answer.map(|answer| AnswerView::new(answer.parts())),
        history: entry.history.iter().map(step_json).collect(),
    };
    // A line break in JSON is never more than spacing.
    serde_json::to_string(&whole).unwrap_or_default().replace(['\r', '\n'], " ")
}
