//! One record: its facts, its timeline, its cases, and what can be decided on it.

use askama::Template;
use axum::extract::Path;
use axum::response::{IntoResponse, Redirect};
use semel::internal::DeskError;

use super::frame::{Frame, render};
use super::panel::Panel;
use super::parts::{Badge, CaseRow, Text};
use super::session::Visit;
use super::sheet::Sheet;
use super::timeline::Timeline;
use super::{Page, words};

#[derive(Template)]
#[template(path = "record.html")]
struct RecordPage {
    frame: Frame,
    what: Text,
    state: Badge,
    meaning: &'static str,
    sheet: Sheet,
    timeline: Timeline,
    cases: Vec<CaseRow>,
    panel: Option<Panel>,
}

pub(super) async fn show(visit: Visit, Path(id): Path<String>) -> Page {
    let subject = visit.desk.subject(id.parse().map_err(|_| DeskError::NoRecord)?).await?;
    let (entry, cases) = (&subject.entry, visit.desk.cases_about(subject.id()).await?);
    if subject.is_suspicion() {
        let latest = cases.first().ok_or(DeskError::NoCase)?.opened.case.id;
        return Ok(Redirect::to(&format!("/console/cases/{latest}")).into_response());
    }

    let frame = visit.frame("records", &format!("Record {}", entry.record.name.key)).await?;
    render(RecordPage {
        what: Text::of(&words::of_record(entry)),
        state: Badge(entry.state.as_str()),
        meaning: words::of_state(entry.state),
        sheet: Sheet::new(&visit, &[visit.desk.exhibit(entry.clone()).await?]),
        timeline: Timeline::new(&visit, [entry].into_iter(), None),
        cases: cases.iter().map(|case| visit.case_row(case)).collect(),
        panel: Panel::new(&visit, &frame, &subject),
        frame,
    })
}
