//! One destination: its health, what waits for it, and pausing or resuming it.

use std::time::Duration;

use askama::Template;
use axum::extract::Path;
use semel::ledger::{AttemptCounts, CaseFilter, Filter, Records};
use semel::support::{
    DestinationHealth, DestinationStatus, MAX_NOTE, PausePrecondition, Support, SupportError,
};
use semel_core::Id;
use semel_core::ledger::{Action, Cause, State};
use semel_core::time::Moment;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::chart::{Chart, ChartQuery, Series, Subject};
use super::error_page::PageResult;
use super::layout::Layout;
use super::notice::{Notice, Said};
use super::overview::Backlog;
use super::page::{back_to, render};
use super::panel::BatchActions;
use super::parts::{Text, number};
use super::record_rows::RecordRow;
use super::session::{InForm, InQuery, Session};

const SERIES: [Series; 3] = [
    Series { class: "delivered", name: "Delivered" },
    Series { class: "refused", name: "Refused" },
    Series { class: "undelivered", name: "Failed or unknown" },
];
const NEWEST_WAITING: u32 = 5;
/// After a resume, the next page waits this long to see what the first attempts come to.
const WATCH_FOR: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Template)]
#[template(path = "destination.html")]
struct DestinationPage {
    layout: Layout,
    backlog: Backlog,
    /// The case that keeps it paused.
    pause: Option<Id>,
    /// The case that is about its being paused or failing.
    case: Option<Id>,
    is_held: bool,
    /// How many attempts in a row have failed, and the ledger's own words for the last.
    failures: Option<(u64, Text)>,
    next_try: String,
    chart: Chart,
    waiting: Vec<RecordRow>,
    /// What can be done with all its failed messages.
    batch: BatchActions,
}

#[derive(Deserialize)]
pub(super) struct PauseForm {
    resume: bool,
    case: Option<Id>,
    #[serde(default)]
    note: String,
}

fn count(status: &DestinationStatus, is_counted: impl Fn(State) -> bool) -> u64 {
    status.backlog().into_iter().filter(|it| is_counted(it.0)).map(|it| it.1).sum()
}

fn next_try(session: &Session, status: &DestinationStatus, health: &DestinationHealth) -> String {
    match health.next_due.map(|due| status.held_until.unwrap_or(due).max(due)) {
        _ if status.paused.is_some() => "Nothing is tried until it is resumed.".into(),
        _ if !status.is_named => "Nothing is tried until it is set up.".into(),
        Some(due) if due > health.now => format!("The next try is at {}.", session.when(due).local),
        Some(_) => "The next try is due now.".into(),
        None if health.is_trying => "A try is under way.".into(),
        None => "No further try is planned.".into(),
    }
}

/// A resume is good news only if it has held.
fn after_resume(status: &DestinationStatus, backlog: &Backlog) -> Notice {
    let trouble = backlog.trouble.as_ref().map_or("", |it| &it.0);
    match status {
        DestinationStatus { paused: Some(_), .. } => Notice::bad(format!(
            "Resumed, and {}",
            trouble.replacen("Paused by", "paused again by", 1)
        )),
        _ if !trouble.is_empty() => {
            Notice::bad(format!("Resumed, but nothing has got through yet. {trouble}"))
        }
        _ if count(status, State::is_open) > 0 => Notice::plain(
            "Resumed. Some messages still wait, so reload this page to see whether they get through.",
        ),
        _ => Said::Resumed.notice(),
    }
}

pub(super) async fn show(
    session: Session,
    Path(name): Path<String>,
    InQuery(query): InQuery<ChartQuery>,
) -> PageResult {
    let status = session.support.destination(&name).await?;
    let (health, backlog) =
        (session.support.destination_health(&status).await?, Backlog::new(&session, &status));
    let mut layout = session.layout("overview", &format!("Destination {name}")).await?;
    if layout.said == Some(Said::Resumed) {
        layout.notice = Some(after_resume(&status, &backlog));
    }
    let destination = Some(name.clone());
    let failing = CaseFilter {
        cause: Some(Cause::Failing),
        destination: destination.clone(),
        limit: 1,
        ..CaseFilter::default()
    };
    let failing = session.support.cases(failing).await?.items.pop();
    let queued = Filter {
        state: Some(State::Queued),
        destination,
        limit: NEWEST_WAITING,
        ..Filter::default()
    };
    let queued = Records(session.support.0.clone()).list(queued).await?.items;

    let page = format!("/console/destinations/{name}");
    let subject = Subject { title: "Attempts", page, anchor: "attempts", series: SERIES.into() };
    let points = |&(from, it): &(Moment, AttemptCounts)| {
        [(from, 0, it.delivered), (from, 1, it.rejected), (from, 2, it.failed)]
    };
    let has_failed = count(&status, |it| it == State::Failed) > 0;
    let pause = status.paused.as_ref().map(|it| it.opened.case.id);
    render(DestinationPage {
        layout,
        backlog,
        pause,
        case: pause.or(failing.map(|it| it.opened.case.id)),
        is_held: status.held_until.is_some(),
        failures: status.outage.as_ref().map(|it| (it.attempts, Text::of(&it.detail))),
        next_try: next_try(&session, &status, &health),
        chart: Chart::new(
            subject,
            &session.zoned(health.now),
            query.range,
            health.attempts.iter().flat_map(points),
        ),
        waiting: session.record_rows(queued).await?,
        batch: BatchActions {
            filter: vec![("state", "failed".into()), ("destination", name)],
            actions: if has_failed {
                vec![Action::SendAgain, Action::Rejected]
            } else {
                Vec::new()
            },
        },
    })
}

pub(super) async fn pause_or_resume(
    Path(name): Path<String>,
    InForm(session, PauseForm { resume, case, note }): InForm<PauseForm>,
) -> PageResult {
    let (support, by) = (&session.support, session.name.clone());
    let said = if resume {
        // Ending a hold names no case.
        let seen = case.map_or(PausePrecondition::None, PausePrecondition::Case);
        match support.resume(&name, seen, by, &note).await {
            Err(SupportError::Changed) => Said::PausedAnew,
            Err(error) => return Err(error.into()),
            Ok(false) if case.is_some() => Said::Already,
            Ok(_) => {
                _ = timeout(WATCH_FOR, first_result(support, &name)).await;
                Said::Resumed
            }
        }
    } else if support.pause(&name, by, &note).await? {
        Said::Paused
    } else {
        Said::Already
    };
    back_to(&format!("/console/destinations/{name}"), said)
}

/// Waits until the destination has been paused again, or has fewer messages left than it had.
async fn first_result(support: &Support, name: &str) -> Result<(), SupportError> {
    let before = count(&support.destination(name).await?, State::is_open);
    loop {
        let status = support.destination(name).await?;
        if status.paused.is_some() || count(&status, State::is_open) < before.max(1) {
            return Ok(());
        }
        sleep(LOOK_EVERY).await;
    }
}
