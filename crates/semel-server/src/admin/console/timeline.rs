//! What happened to some records, in the order of time and in plain words.

use askama::Template;
use askama::filters::HtmlSafe;
use semel::ledger::Entry;
use semel_core::Scope;
use semel_core::ledger::{Record, State, Step, StepKind};
use semel_core::time::Moment;

use super::parts::{Badge, Text, When};
use super::session::Session;
use super::words;

#[derive(Template)]
#[template(path = "timeline.html")]
pub(super) struct Timeline(pub(super) Vec<TimelineItem>);

impl HtmlSafe for Timeline {}

pub(super) struct TimelineItem {
    pub(super) when: When,
    /// Which order it is about, where there are several.
    pub(super) about: String,
    pub(super) headline: Text,
    pub(super) detail: Text,
    pub(super) state: Option<Badge>,
}

impl Timeline {
    /// Merges the histories of `entries`, and that of the duplicate `review` if they are its
    /// orders.
    pub(super) fn new<'a>(
        session: &Session,
        entries: impl Iterator<Item = &'a Entry>,
        review: Option<&'a Entry>,
    ) -> Self {
        let about = |number| review.map(|_| format!("Order {number}")).unwrap_or_default();
        let labelled = (1..).zip(entries).map(|(number, entry)| (about(number), entry));
        let mut all = Vec::new();
        for (about, entry) in labelled.chain(review.map(|entry| (String::new(), entry))) {
            let has_states = entry.record.name.scope != Scope::DuplicateReview;
            all.extend(lines(entry).into_iter().map(|(at, headline, detail, state)| {
                TimelineItem {
                    when: session.when(at),
                    about: about.clone(),
                    headline: Text::of(&headline),
                    detail: Text::of(detail),
                    state: state.filter(|_| has_states).map(|state| Badge(state.as_str())),
                }
            }));
        }
        all.sort_by_key(|item| item.when.at);
        Self(all)
    }
}

/// Gives one record's lines. The history leaves out the plain path of a claim and its response, so
/// that path is told from the record.
fn lines(
    Entry { record, state, history, .. }: &Entry,
) -> Vec<(Moment, String, &str, Option<State>)> {
    let Record { name, delivery, attempt, status, .. } = record;
    let (start, began) = match (&name.scope, delivery) {
        (_, Some(delivery)) if name.source().is_some() => match record.details.event.as_deref() {
            Some(event) if event.replay.is_some() => (event.arrived_at(), "A replay queued it"),
            event => {
                (event.map_or(delivery.queued_at, |it| it.arrived_at()), "The webhook arrived")
            }
        },
        (_, Some(delivery)) => (delivery.queued_at, "The message became due"),
        (Scope::Gateway | Scope::Source(_), _) if attempt.number > 0 => {
            (record.started_at, "The request arrived, and was passed to the app")
        }
        (Scope::Run, _) => (record.started_at, "The job started"),
        (Scope::Once(_) | Scope::Destination(_), _) => {
            (record.started_at, "The app committed it in its own transaction")
        }
        _ => (record.started_at, ""),
    };
    let mut lines = Vec::new();
    // After a retry or a requeue, the first start is no longer known.
    if !began.is_empty()
        && history.first().is_none_or(|first| start <= first.at)
        && start <= record.changed_at
    {
        lines.push((start, began.into(), "", None));
    }
    lines.extend(
        history
            .iter()
            .map(|step| (step.at, headline(record, step), step.detail.as_str(), Some(step.state))),
    );
    match (record.state, status, &name.scope) {
        (State::Running, ..) if *state == State::Unknown => {
            lines.push((attempt.deadline, NO_RESPONSE.into(), "", Some(*state)))
        }
        (_, Some(status), Scope::Gateway) if history.is_empty() => {
            lines.push((
                record.changed_at,
                format!("The app answered {status}"),
                "",
                Some(record.state),
            ));
        }
        (_, Some(status), Scope::Run) if history.is_empty() => {
            lines.push((
                record.changed_at,
                format!("The job exited with {status}"),
                "",
                Some(record.state),
            ));
        }
        _ => {}
    }
    lines
}

const NO_RESPONSE: &str = "No answer came in time";

pub(super) fn headline(record: &Record, step: &Step) -> String {
    let words = match step.kind {
        StepKind::Person | StepKind::Requeued => {
            let decision = step.action(&record.name.scope).map_or("", words::of_action);
            return format!(
                "{} decided: {}",
                step.by.as_deref().unwrap_or("Someone"),
                decision.to_lowercase()
            );
        }
        StepKind::Retry => "It was tried again",
        StepKind::Response => "An attempt ended",
        StepKind::Deadline => NO_RESPONSE,
        StepKind::LateResponse => "An answer came late",
        StepKind::Contradiction => "An answer disagreed with the outcome",
        StepKind::Lookup => "Semel asked what had happened",
        StepKind::Waiting => "Semel has no more ways to find out",
        StepKind::Abandoned => "Its client cancelled it",
        StepKind::Webhook if record.name.source().is_some() && step.state == State::Failed => {
            "Semel held it back"
        }
        StepKind::Webhook => "A webhook brought news",
        StepKind::Flagged => "A rule found the orders alike",
        StepKind::Confirmed => "The customer confirmed the second order",
        StepKind::Appeal => "The customer appealed",
    };
    words.into()
}
