//! Finding records.

use askama::Template;
use axum::response::{IntoResponse, Redirect};
use semel::ledger::{self, Backlog, Cursor, Entry, Filter, Records};
use semel_core::ledger::{Action, State, Version};
use serde::Deserialize;

use super::error_page::{ErrorPage, PageResult};
use super::layout::Layout;
use super::links::link;
use super::page::render;
use super::panel::BulkActions;
use super::parts::{Badge, Text, When};
use super::session::{InQuery, Session};
use super::{download, words};
use crate::admin::error::AdminError;
use crate::admin::limits::PAGE_SIZE;

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Query {
    q: String,
    state: String,
    destination: String,
    after: Option<Cursor>,
}

impl Query {
    async fn run(&self, session: &Session) -> Result<ledger::Page<Entry, Cursor>, ErrorPage> {
        let set = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let state = set(&self.state)
            .map(|state| state.parse::<State>())
            .transpose()
            .map_err(AdminError::invalid)?;
        let filter = Filter {
            state,
            destination: set(&self.destination),
            after: self.after,
            limit: PAGE_SIZE,
            ..Filter::default()
        };
        Ok(Records(session.support.0.clone()).search(&self.q, filter).await?)
    }

    fn link(&self, path: &str, after: Option<Cursor>) -> String {
        let after = after.map(|after| after.to_string()).unwrap_or_default();
        link(
            path,
            &[
                ("q", &self.q),
                ("state", &self.state),
                ("destination", &self.destination),
                ("after", &after),
            ],
        )
    }
}

#[derive(Template)]
#[template(path = "search.html")]
struct Results {
    layout: Layout,
    rows: Vec<Row>,
    bulk: BulkActions,
    next: Option<String>,
    csv: String,
    query: Query,
}

struct Row {
    id: String,
    key: Text,
    what: Text,
    caller: Text,
    fields: Text,
    state: Badge,
    started: When,
    pick: Option<String>,
}

pub(super) async fn show(session: Session, InQuery(query): InQuery<Query>) -> PageResult {
    if let Ok(id) = query.q.parse()
        && session.support.case(id).await.is_ok()
    {
        return Ok(Redirect::to(&format!("/console/cases/{id}")).into_response());
    }
    let (page, layout) = (query.run(&session).await?, session.layout("records", "Records").await?);
    let row = |entry @ Entry { record, state, .. }: &Entry| {
        let (id, needs_person) =
            (record.name.id(), matches!(state, State::Unknown | State::Failed | State::Queued));
        Row {
            id: id.to_string(),
            key: Text::of(&record.name.full_key()),
            what: Text::of(&words::of_record(entry)),
            caller: Text::of(words::of_caller(record)),
            fields: Text::of(&words::of_fields(&record.request.fields)),
            state: Badge(state.as_str()),
            started: session.when(record.started_at),
            pick: needs_person.then(|| format!("{id}.{}", Version::of(record, *state))),
        }
    };
    let rows: Vec<_> = page.items.iter().map(row).collect();
    let bulk = BulkActions {
        back: layout.here.clone(),
        listed: rows.iter().filter_map(|row| row.pick.clone()).collect(),
        actions: vec![Action::Done, Action::NotDone, Action::SendAgain, Action::Rejected],
    };
    let next = page.next.map(|next| query.link("/console/records", Some(next)));
    render(Results {
        layout,
        rows,
        bulk,
        next,
        csv: query.link("/console/records.csv", query.after),
        query,
    })
}

pub(super) async fn download(session: Session, InQuery(query): InQuery<Query>) -> PageResult {
    let entries = query.run(&session).await?.items;
    let names: std::collections::BTreeSet<_> =
        entries.iter().flat_map(|it| it.record.request.fields.keys()).collect();
    let titles = ["id", "state", "started", "what", "caller", "key"].map(str::to_owned);
    let titles =
        titles.into_iter().chain(names.iter().map(|name| format!("field {name}"))).collect();
    let row = |entry @ Entry { record, state, .. }: &Entry| {
        let (name, started) = (&record.name, record.started_at.to_string());
        let cells = [
            name.id().to_string(),
            state.to_string(),
            started,
            words::of_record(entry),
            name.caller_text().into(),
            name.full_key(),
        ];
        cells
            .into_iter()
            .chain(
                names
                    .iter()
                    .map(|name| record.request.fields.get(*name).cloned().unwrap_or_default()),
            )
            .collect()
    };
    download::csv("semel-records", [titles].into_iter().chain(entries.iter().map(row)))
}
