//! One case: its records side by side, its notes, its evidence, and its decision.

use askama::Template;
use axum::extract::Path;
use axum::response::{IntoResponse, Redirect};
use semel::internal::{DeskError, Dossier, MAX_NOTE};
use semel_core::Id;
use semel_core::ledger::{Note, Party};
use serde::Deserialize;

use super::frame::{Frame, render};
use super::panel::Panel;
use super::parts::{Text, When};
use super::session::{Posted, Visit};
use super::sheet::Sheet;
use super::timeline::Timeline;
use super::{Page, download, words};
use crate::view::WholeCase;

#[derive(Template)]
#[template(path = "case.html")]
struct CasePage {
    frame: Frame,
    id: Id,
    advice: &'static str,
    summary: Text,
    opened: When,
    /// When, by whom and how.
    closed: Option<(When, Text, Text)>,
    destination: String,
    sheet: Sheet,
    timeline: Timeline,
    /// When, by whom, whose view and what.
    notes: Vec<(When, Text, &'static str, Text)>,
    panel: Option<Panel>,
}

#[derive(Deserialize)]
pub(super) struct NewNote {
    view: Party,
    text: String,
}

fn case_id(Path(id): Path<String>) -> Result<Id, DeskError> {
    id.parse().map_err(|_| DeskError::NoCase)
}

fn timeline(visit: &Visit, Dossier { subject, exhibits, .. }: &Dossier) -> Timeline {
    let suspicion = subject.as_ref().filter(|it| it.is_suspicion()).map(|it| &it.entry);
    Timeline::new(visit, exhibits.iter().map(|exhibit| &exhibit.entry), suspicion)
}

pub(super) async fn show(visit: Visit, path: Path<String>) -> Page {
    let id = case_id(path)?;
    let dossier @ Dossier { case, subject, exhibits, notes } = &visit.desk.dossier(id).await?;
    let (title, advice) = words::of_cause(case.opened.case.cause);
    let frame = visit.frame("cases", title).await?;
    let note = |note: &Note| {
        (visit.when(note.at), Text::of(&note.by), note.view.as_str(), Text::of(&note.text))
    };
    render(CasePage {
        id,
        advice,
        summary: Text::of(&case.opened.detail),
        opened: visit.when(case.opened.at),
        closed: case.closed.as_ref().map(|step| {
            (
                visit.when(step.at),
                Text::of(step.by.as_deref().unwrap_or("Semel")),
                Text::of(&step.detail),
            )
        }),
        destination: case.destination.clone(),
        sheet: Sheet::new(&visit, exhibits),
        timeline: timeline(&visit, dossier),
        notes: notes.iter().map(note).collect(),
        panel: subject
            .as_ref()
            .filter(|_| case.closed.is_none())
            .and_then(|it| Panel::new(&visit, &frame, it)),
        frame,
    })
}

pub(super) async fn add_note(
    path: Path<String>,
    Posted(visit, NewNote { view, text }): Posted<NewNote>,
) -> Page {
    let id = case_id(path)?;
    visit.desk.add_note(id, visit.token.name.clone(), view, &text).await?;
    Ok(Redirect::to(&format!("/console/cases/{id}#notes")).into_response())
}

pub(super) async fn download_json(visit: Visit, path: Path<String>) -> Page {
    let id = case_id(path)?;
    download::json(&format!("semel-case-{id}"), &WholeCase::from(&visit.desk.dossier(id).await?))
}

/// What the page shows, one fact a row.
pub(super) async fn download_csv(visit: Visit, path: Path<String>) -> Page {
    let id = case_id(path)?;
    let dossier @ Dossier { case, exhibits, notes, .. } = &visit.desk.dossier(id).await?;
    let mut rows = Vec::new();
    let mut add = |cells: [&str; 4]| rows.push(cells.map(str::to_owned).into());
    add(["when", "about", "what", "detail"]);
    for step in [&case.opened].into_iter().chain(&case.closed) {
        add([
            &step.at.to_string(),
            &format!("Case {id}"),
            if step.opens { "Opened" } else { "Closed" },
            &step.detail,
        ]);
    }
    let sheet = Sheet::new(&visit, exhibits);
    for (place, (_, state)) in sheet.heads.iter().enumerate() {
        let about =
            if exhibits.len() > 1 { format!("Order {}", place + 1) } else { "Record".into() };
        add(["", &about, "State", state.0]);
        sheet.rows.iter().for_each(|row| add(["", &about, &row.label.0, &row.cells[place].0]));
    }
    for it in timeline(&visit, dossier).0 {
        add([&it.when.at.to_string(), &it.about, &it.headline.0, &it.detail.0]);
    }
    for Note { at, by, view, text, .. } in notes {
        add([
            &at.to_string(),
            &format!("Note by {by}"),
            &format!("The {}'s view", view.as_str()),
            text,
        ]);
    }
    download::csv(&format!("semel-case-{id}"), rows.into_iter())
}
