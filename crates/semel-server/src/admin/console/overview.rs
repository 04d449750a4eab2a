//! The first page: what needs a person, what waits, and what Semel has stopped.

use askama::Template;
use semel::internal::{CaseFilter, Standing};
use semel_core::ledger::State;
use serde::Deserialize;

use super::chart::{Chart, Range};
use super::frame::{Frame, render};
use super::parts::{Badge, CaseRow, When, number};
use super::session::{Asked, Visit};
use super::{Page, link};

const NEWEST_CASES: u32 = 5;

#[derive(Deserialize)]
pub(super) struct Query {
    #[serde(default)]
    range: Range,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    frame: Frame,
    chart: Chart,
    cases: Vec<CaseRow>,
    waiting: u64,
    paused: u64,
    destinations: Vec<Backlog>,
}

/// A destination's row.
pub(super) struct Backlog {
    pub(super) name: String,
    pub(super) state: Badge,
    /// Each state's name and count, and the search that lists them.
    pub(super) counts: Vec<(&'static str, u64, String)>,
    pub(super) oldest: Option<When>,
}

impl Backlog {
    pub(super) fn new(visit: &Visit, standing: &Standing) -> Self {
        let count = |(state, count): (State, u64)| {
            (
                state.as_str(),
                count,
                link(
                    "/console/records",
                    &[("state", state.as_str()), ("destination", &standing.name)],
                ),
            )
        };
        Self {
            name: standing.name.clone(),
            state: Badge(standing.state()),
            counts: standing.backlog().map(count).into(),
            oldest: standing.oldest().map(|at| visit.when(at)),
        }
    }
}

pub(super) async fn show(visit: Visit, Asked(Query { range }): Asked<Query>) -> Page {
    let (tallies, now) = visit.desk.tallies().await?;
    let cases =
        visit.desk.cases(CaseFilter { limit: NEWEST_CASES, ..CaseFilter::default() }).await?;
    let standings = visit.desk.destinations().await?;
    let backlogs = standings.iter().flat_map(Standing::backlog);
    render(Overview {
        frame: visit.frame("overview", "Overview").await?,
        chart: Chart::new(&visit.zoned(now), range, &tallies),
        cases: cases.items.iter().map(|case| visit.case_row(case)).collect(),
        waiting: backlogs.filter(|(state, _)| state.is_open()).map(|(_, count)| count).sum(),
        paused: standings.iter().filter(|standing| standing.paused.is_some()).count() as u64,
        destinations: standings.iter().map(|standing| Backlog::new(&visit, standing)).collect(),
    })
}
