//! One destination: its backlog, and pausing or resuming it.

use askama::Template;
use axum::extract::Path;
use semel::internal::{MAX_NOTE, SeenPause};
use semel_core::Id;
use serde::Deserialize;

use super::Page;
use super::frame::{Frame, back_to, render};
use super::overview::Backlog;
use super::parts::{CaseRow, When, number};
use super::session::{Posted, Visit};

#[derive(Template)]
#[template(path = "destination.html")]
struct DestinationPage {
    frame: Frame,
    backlog: Backlog,
    pause: Option<CaseRow>,
    held_until: Option<When>,
}

#[derive(Deserialize)]
pub(super) struct Steering {
    resume: bool,
    case: Option<Id>,
    #[serde(default)]
    note: String,
}

pub(super) async fn show(visit: Visit, Path(name): Path<String>) -> Page {
    let standing = visit.desk.destination(&name).await?;
    render(DestinationPage {
        frame: visit.frame("overview", &format!("Destination {name}")).await?,
        backlog: Backlog::new(&visit, &standing),
        pause: standing.paused.as_ref().map(|case| visit.case_row(case)),
        held_until: standing.held_until.map(|until| visit.when(until)),
    })
}

pub(super) async fn steer(Path(name): Path<String>, Posted(visit, form): Posted<Steering>) -> Page {
    let (desk, by, Steering { resume, case, note }) = (&visit.desk, visit.token.name.clone(), form);
    let has_changed = match resume {
        // Ending a hold names no case.
        true => {
            desk.resume(&name, case.map_or(SeenPause::None, SeenPause::Case), by, &note).await?
                || case.is_none()
        }
        false => desk.pause(&name, by, &note).await?,
    };
    back_to(&format!("/console/destinations/{name}"), has_changed)
}
