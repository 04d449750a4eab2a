//! What the command line and the admin port both show, as JSON and as text.
//!
//! The comments on these types are the descriptions in the OpenAPI document.

use std::collections::BTreeMap;

use semel::internal::{Dossier, Entry, Exhibit, Standing, Stored, Subject};
use semel_core::time::Moment;
use semel_core::view::{AnswerView, CaseView, NoteView, RecordView, StepView};
use serde::Serialize;
use utoipa::ToSchema;

/// A record with its history and its answer.
#[derive(Serialize, ToSchema)]
#[schema(as = WholeRecord)]
pub(crate) struct Whole {
    #[serde(flatten)]
    record: RecordView,
    answer_bytes: Option<usize>,
    answer: Option<AnswerView>,
    history: Vec<StepView>,
}

impl Whole {
    pub(crate) fn new(entry: &Entry, answer: Option<&Stored>) -> Self {
        Self {
            record: record(entry),
            answer_bytes: entry.answer_len(),
            answer: answer.map(|answer| AnswerView::new(answer.parts())),
            history: entry.history.iter().map(StepView::from).collect(),
        }
    }
}

/// A record as evidence.
#[derive(Serialize, ToSchema)]
#[schema(as = Exhibit)]
pub(crate) struct ExhibitView {
    #[serde(flatten)]
    record: Whole,
    /// The id of the order that a person has found it to repeat.
    duplicate_of: Option<String>,
}

impl From<&Exhibit> for ExhibitView {
    fn from(Exhibit { entry, answer, duplicate_of }: &Exhibit) -> Self {
        Self {
            record: Whole::new(entry, answer.as_ref()),
            duplicate_of: duplicate_of.map(|id| id.to_string()),
        }
    }
}

pub(crate) fn record(entry: &Entry) -> RecordView {
    RecordView::new(&entry.record, entry.state)
}

/// What can be decided on a record now.
#[derive(Serialize, ToSchema, Default)]
pub(crate) struct Offers {
    /// A decision names it, and is refused if the record has changed since.
    version: Option<String>,
    #[schema(inline)]
    decisions: Vec<Offer>,
}

#[derive(Serialize, ToSchema)]
struct Offer {
    r#as: &'static str,
    /// What it would do, in plain words.
    consequence: Option<String>,
    /// Why it would be refused for now.
    obstacle: Option<String>,
}

impl From<&Subject> for Offers {
    fn from(subject: &Subject) -> Self {
        let decisions = subject.offers().into_iter().map(|(action, outlook)| Offer {
            r#as: action.as_str(),
            obstacle: outlook.as_ref().err().map(ToString::to_string),
            consequence: outlook.ok(),
        });
        Self { version: Some(subject.version().to_string()), decisions: decisions.collect() }
    }
}

/// A case with all its evidence.
#[derive(Serialize, ToSchema)]
pub(crate) struct WholeCase {
    #[serde(flatten)]
    case: CaseView,
    /// Of the record to decide on.
    history: Vec<StepView>,
    /// The orders of a suspected duplicate or an appeal, the oldest first; otherwise that record.
    records: Vec<ExhibitView>,
    notes: Vec<NoteView>,
    #[serde(flatten)]
    offers: Offers,
}

impl From<&Dossier> for WholeCase {
    fn from(Dossier { case, subject, exhibits, notes }: &Dossier) -> Self {
        Self {
            case: case.into(),
            history: subject.iter().flat_map(|it| &it.entry.history).map(StepView::from).collect(),
            records: exhibits.iter().map(ExhibitView::from).collect(),
            notes: notes.iter().map(NoteView::from).collect(),
            offers: subject
                .as_ref()
                .filter(|_| case.closed.is_none())
                .map(Offers::from)
                .unwrap_or_default(),
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Destination)]
pub(crate) struct DestinationView {
    name: String,
    /// open, paused, held (by a `Retry-After`) or unnamed (by any relay).
    state: &'static str,
    /// Why it is paused.
    why: Option<String>,
    /// The id of the case that keeps it paused.
    case: Option<String>,
    held_until: Option<Moment>,
    /// When the oldest message without an outcome was first due.
    oldest: Option<Moment>,
    /// How many messages it has in each state that is not settled.
    backlog: BTreeMap<String, u64>,
}

impl From<&Standing> for DestinationView {
    fn from(standing: &Standing) -> Self {
        let pause = standing.paused.as_ref().map(|case| &case.opened);
        Self {
            name: standing.name.clone(),
            state: standing.state(),
            why: pause.map(|step| step.detail.clone()),
            case: pause.map(|step| step.case.id.to_string()),
            held_until: standing.held_until,
            oldest: standing.oldest(),
            backlog: standing.backlog().map(|(state, count)| (state.to_string(), count)).into(),
        }
    }
}

/// Straight to text, since a `Value` would round an answer's numbers.
pub(crate) fn json_line(view: &impl Serialize) -> String {
    // A line break in JSON is never more than spacing.
    serde_json::to_string(view).unwrap_or_default().replace(['\r', '\n'], " ")
}

/// Users wrote this text. It must not move the cursor, forge a row or reverse the line.
pub(crate) fn plain(text: &str) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}
