//! A decision in two steps: its review states the consequence, and only then is it made.

use std::str::FromStr;

use askama::Template;
use axum::response::IntoResponse;
use futures_util::future::join_all;
use http::StatusCode;
use semel::internal::{Choice, DeskError, Entry, MAX_NOTE, Seen, Subject, Word};
use semel_core::ledger::Action;
use semel_core::{Id, Invalid};
use serde::Deserialize;

use super::frame::{Frame, back_to, render};
use super::parts::{Badge, Text};
use super::session::{Asked, Posted, Visit};
use super::{Page, local, timeline, words};
use crate::admin::refusal::Refusal;
use crate::admin::require_count;

/// A record with what a page showed of it: `ID.VERSION`, or in a list of cases, `ID.CASE`.
#[derive(Clone, Copy)]
struct Pick(Id, Seen);

impl FromStr for Pick {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (id, seen) = text.split_once('.').unwrap_or((text, ""));
        Ok(Self(
            id.parse()?,
            seen.parse().map(Seen::Case).or_else(|_| seen.parse().map(Seen::Version))?,
        ))
    }
}

semel_core::deserialize_from_str!(Pick);

#[derive(Deserialize)]
pub(super) struct Form {
    r#as: Action,
    #[serde(default)]
    pick: Vec<Pick>,
    /// Takes `listed` in place of `pick`.
    #[serde(default)]
    all: bool,
    #[serde(default)]
    listed: Vec<Pick>,
    original: Option<String>,
    #[serde(default)]
    duplicates: Vec<String>,
    #[serde(default)]
    note: String,
    #[serde(default)]
    checked: bool,
    #[serde(default)]
    back: String,
}

impl Form {
    fn picks(&self) -> Result<&[Pick], Refusal> {
        let picks = if self.all { &self.listed } else { &self.pick };
        require_count(picks.len()).map(|()| &picks[..])
    }

    fn choice(&self) -> Choice {
        Choice {
            action: self.r#as,
            original: self.original.clone(),
            duplicates: self.duplicates.clone(),
        }
    }
}

#[derive(Template)]
#[template(path = "decide.html")]
struct Review {
    frame: Frame,
    choice: Choice,
    back: String,
    items: Vec<Item>,
    /// The items that the form will decide on, each at the version that is shown. Empty once it is sent.
    picks: Vec<String>,
    needs_check: bool,
    tally: Option<String>,
}

struct Item {
    id: Id,
    what: Text,
    facts: Text,
    state: Option<Badge>,
    /// What will happen or has, or else why not.
    outlook: Result<Text, Text>,
}

impl Item {
    fn new(
        visit: &Visit,
        id: Id,
        subject: Option<&Subject>,
        outlook: Result<String, DeskError>,
    ) -> Self {
        let outlook = outlook.map(|words| Text::of(&words)).map_err(|error| visit.obstacle(&error));
        let Some(subject @ Subject { entry, orders, .. }) = subject else {
            return Self {
                id,
                what: Text::of(&id.to_string()),
                facts: Text::default(),
                state: None,
                outlook,
            };
        };
        let facts = |entry: &Entry| {
            format!(
                "{} · {}",
                entry.record.name.full_key(),
                words::of_fields(&entry.record.request.fields)
            )
            .trim_end_matches([' ', '·'])
            .to_owned()
        };
        let facts = match subject.is_suspicion() {
            true => (1..)
                .zip(orders)
                .map(|(number, it)| format!("Order {number}: {}", facts(it)))
                .collect::<Vec<_>>()
                .join("\n"),
            false => format!("{} · attempts: {}", facts(entry), entry.record.attempt.number),
        };
        let latest = entry.history.last().filter(|_| outlook.is_err());
        let facts = latest.map_or(facts.clone(), |step| {
            format!("{facts}\nLatest: {}", timeline::headline(&entry.record, step))
        });
        let state = (!subject.is_suspicion()).then(|| Badge(entry.state.as_str()));
        Self {
            id,
            what: Text::of(&words::of_record(entry)),
            facts: Text::of(&facts),
            state,
            outlook,
        }
    }
}

async fn subjects(visit: &Visit, picks: &[Pick]) -> Vec<Result<Subject, DeskError>> {
    join_all(picks.iter().map(|pick| visit.desk.subject(pick.0))).await
}

async fn blank(visit: &Visit, form: &Form) -> Result<Review, super::Fault> {
    Ok(Review {
        frame: visit.frame("cases", words::of_action(form.r#as)).await?,
        choice: form.choice(),
        back: local(&form.back).into(),
        items: Vec::new(),
        picks: Vec::new(),
        needs_check: false,
        tally: None,
    })
}

pub(super) async fn review(visit: Visit, Asked(form): Asked<Form>) -> Page {
    let (picks, mut page) = (form.picks()?, blank(&visit, &form).await?);
    for (Pick(id, seen), subject) in picks.iter().zip(subjects(&visit, picks).await) {
        let outlook = subject.as_ref().map_err(Clone::clone).and_then(|subject| {
            if !subject.is_as(*seen) {
                return Err(DeskError::Changed);
            }
            let words = subject
                .consequence(&page.choice)?
                .ok_or(DeskError::Unfit("that would change nothing"))?;
            page.picks.push(format!("{id}.{}", subject.version()));
            page.needs_check |= form.r#as == Action::SendAgain && subject.is_in_doubt();
            Ok(words)
        });
        page.items.push(Item::new(&visit, *id, subject.as_ref().ok(), outlook));
    }
    render(page)
}

pub(super) async fn make(Posted(visit, form): Posted<Form>) -> Page {
    let picks = form.picks()?;
    let seen = picks.iter().map(|Pick(id, seen)| (*id, *seen)).collect();
    let word = Word {
        choice: form.choice(),
        by: visit.token.name.clone(),
        note: form.note.clone(),
        checked: form.checked,
    };
    let results = visit.desk.decide_each(seen, &word).await;
    let refused = results.iter().filter(|result| result.is_err()).count();
    if refused == 0 {
        return back_to(local(&form.back), results.iter().any(|result| matches!(result, Ok(true))));
    }

    let mut page = blank(&visit, &form).await?;
    page.tally = Some(match picks.len() {
        1 => "Your decision was refused.".into(),
        all => format!("Your decision was refused for {refused} of {all}."),
    });
    for ((pick, subject), result) in picks.iter().zip(subjects(&visit, picks).await).zip(results) {
        page.items.push(Item::new(
            &visit,
            pick.0,
            subject.as_ref().ok(),
            result.map(|_| "It is recorded.".into()),
        ));
    }
    Ok((StatusCode::CONFLICT, render(page)?).into_response())
}
