//! A person's decision, from their word to the event that the ledger takes.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use semel_core::ledger::{
    Action, Event, Fields, Finding, Record, Refusal, Requeue, Ruling, State, StepKind, Suspicion,
    Version, Witness,
};
use semel_core::view::RecordView;
use semel_core::{Id, Invalid, Scope, Verdict};
use serde_json::json;

use super::{Desk, DeskError, Subject, reason};
use crate::StoreError;
use crate::keys::Entry;
use crate::similar::suspicions::{citing, look};
use crate::store::Answer;

/// Decisions that wait together share a commit.
const AT_ONCE: usize = 32;

#[derive(Debug, Clone)]
pub struct Choice {
    pub action: Action,
    /// For duplicates: the order that stands, by its id or its key. By default it is the oldest that is
    /// not among `duplicates`.
    pub original: Option<String>,
    /// By default all the others.
    pub duplicates: Vec<String>,
}

impl From<Action> for Choice {
    fn from(action: Action) -> Self {
        Self { action, original: None, duplicates: Vec::new() }
    }
}

#[derive(Debug, Clone)]
pub struct Word {
    pub choice: Choice,
    pub by: String,
    pub note: String,
    /// They have made sure that an unknown attempt did not happen.
    pub checked: bool,
}

/// What the person looked at.
#[derive(Debug, Clone, Copy)]
pub enum Seen {
    Version(Version),
    Case(Id),
    /// An attempt, by its number if they say.
    Attempt(Option<u32>),
}

impl Desk {
    /// Gives `false` if it had been decided so already, so a decision is safe to submit twice.
    pub async fn decide(&self, id: Id, seen: Seen, word: &Word) -> Result<bool, DeskError> {
        let word = &Word { note: reason(&word.note)?, ..word.clone() };
        let subject = self.subject(id).await?;
        let Entry { record, state, .. } = &subject.entry;
        match seen {
            Seen::Version(version) if !subject.is_as(seen) => return subject.since(version, word),
            // With its case closed, a suspicion takes only the decision that closed it.
            Seen::Case(_) if subject.is_suspicion() && record.case.is_none() => {}
            Seen::Case(_) if !subject.is_as(seen) => return Err(DeskError::Changed),
            Seen::Attempt(named) => subject.require_attempt(named, word)?,
            _ => {}
        }
        let (mut event, answer) = subject.event(word)?;
        if let Event::Suspect(Suspicion::Decide { ruling: Some(ruling), .. }) = &event {
            subject.announce(ruling).await?;
        }
        let read = Version::of(record, *state);
        if !matches!(seen, Seen::Attempt(_)) {
            event = Event::IfUnchanged(read, event.into());
        }
        let applied = self.0.apply(id, Arc::new(event), answer).await?;
        if record.name.scope == Scope::Gateway && !applied.steps.is_empty() {
            // Background work does the same, but later.
            _ = self.review_flags(id).await;
        }
        match applied.refusal {
            None => Ok(!applied.steps.is_empty()),
            Some(Refusal::Stale) => self.subject(id).await?.since(read, word),
            Some(refusal) => {
                Err(subject.refused(word.choice.action, refusal, applied.after.state()))
            }
        }
    }

    /// An order that did not happen is nobody's duplicate.
    async fn review_flags(&self, order: Id) -> Result<(), StoreError> {
        for suspicion in citing(&self.0, order).await?.iter().filter(|it| it.state.is_open()) {
            look(&self.0, suspicion).await?;
        }
        Ok(())
    }

    /// One that is refused does not stop the others.
    pub async fn decide_each(
        &self,
        picks: Vec<(Id, Seen)>,
        word: &Word,
    ) -> Vec<Result<bool, DeskError>> {
        // Rulings take turns in any case.
        let at_once = if word.choice.action == Action::Duplicate { 1 } else { AT_ONCE };
        stream::iter(picks)
            .map(|(id, seen)| self.decide(id, seen, word))
            .buffered(at_once)
            .collect()
            .await
    }
}

impl Subject {
    pub fn is_as(&self, seen: Seen) -> bool {
        let Record { case, attempt, .. } = &self.entry.record;
        match seen {
            Seen::Version(version) => version == self.version(),
            Seen::Case(id) => case.as_ref().is_some_and(|open| open.id == id),
            Seen::Attempt(named) => named.is_none_or(|number| number == attempt.number),
        }
    }
    /// The record is no longer as it was seen, which is no fault if this very decision changed it.
    fn since(&self, seen: Version, Word { choice, by, .. }: &Word) -> Result<bool, DeskError> {
        let Entry { record, history, .. } = &self.entry;
        let mut later = history.iter().skip(seen.steps as usize);
        let is_made = later.any(|step| {
            step.by.as_ref() == Some(by) && step.action(&record.name.scope) == Some(choice.action)
        }) && (choice.action != Action::Duplicate
            || self.ruled(choice).ok().map(ruling) == record.ruling());
        if is_made { Ok(false) } else { Err(DeskError::Changed) }
    }

    /// A command that is run again must not free a later attempt, which nobody has checked.
    fn require_attempt(&self, named: Option<u32>, word: &Word) -> Result<(), DeskError> {
        let Entry { record: Record { attempt, delivery, .. }, history, .. } = &self.entry;
        let frees = word.checked || word.choice.action == Action::NotDone;
        let may_be_later = match delivery {
            Some(_) => self.is_in_doubt() && history.iter().any(|it| it.kind == StepKind::Requeued),
            None => attempt.number > 1,
        };
        if !self.is_as(Seen::Attempt(named)) || (named.is_none() && frees && may_be_later) {
            return Err(DeskError::OtherAttempt(attempt.number));
        }
        Ok(())
    }

    pub(super) fn event(&self, word: &Word) -> Result<(Event, Option<Answer>), DeskError> {
        let Word { choice, by, note, checked } = word.clone();
        let (record, token) = (&self.entry.record, self.entry.record.attempt.token);
        if choice.action != Action::Duplicate
            && (choice.original.is_some() || !choice.duplicates.is_empty())
        {
            return Err(Invalid::new("only the decision \"duplicate\" names orders").into());
        }
        let verdict = match (choice.action, self.is_suspicion()) {
            (Action::Duplicate | Action::NotDuplicate, true) => {
                let ruled = (choice.action == Action::Duplicate)
                    .then(|| self.ruled(&choice))
                    .transpose()?;
                ruled.clone().map(ruling).map_or(Ok(()), |it| self.repeats.allow(&it))?;
                let shown = |order: &&Entry| RecordView::new(&order.record, order.state);
                let orders = json!({
                    "original": ruled.as_ref().map(|(original, _)| shown(original)),
                    "duplicates": ruled.iter().flat_map(|(_, all)| all).map(shown).collect::<Vec<_>>(),
                });
                let event =
                    Event::Suspect(Suspicion::Decide { ruling: ruled.map(ruling), by, note });
                return Ok((event, Some(Answer::json(orders.to_string()))));
            }
            (_, true) => {
                return Err(DeskError::Unfit("the question is whether its orders are duplicates"));
            }
            (Action::Duplicate | Action::NotDuplicate, false) => {
                return Err(DeskError::Unfit("it is no suspected duplicate and no appeal"));
            }
            (Action::SendAgain, _) if record.delivery.is_none() => {
                return Err(DeskError::Unfit(
                    "only a message can be sent again; Semel keeps no request's body",
                ));
            }
            (Action::SendAgain, _) if self.has_lost_payload => {
                return Err(DeskError::Unfit(
                    "the message's payload is no longer kept; hand it over again under a new key",
                ));
            }
            (Action::SendAgain, _) => {
                return Ok((Event::Requeue(Requeue { token, by, note, checked }), None));
            }
            (Action::Done, _) => Verdict::Done,
            (Action::NotDone, _) => Verdict::NotDone,
            (Action::Rejected, _) => Verdict::Rejected,
        };
        let finding = Finding {
            token,
            witness: Witness::Person { name: by, report_to: self.report_to.clone() },
            verdict,
            looked_at: self.entry.read_at,
            status: None,
            fields: Fields::new(),
            detail: note,
        };
        Ok((Event::Settle(finding), None))
    }

    /// `state` is the record's when it refused.
    pub(super) fn refused(&self, action: Action, refusal: Refusal, state: State) -> DeskError {
        match (refusal, action, state) {
            (Refusal::TooEarly(until), ..) => DeskError::TooEarly(until),
            _ if self.is_suspicion() => {
                DeskError::Unfit("it has no open case, and was not decided in that way")
            }
            (_, Action::SendAgain, State::Unknown | State::Rejected) => DeskError::Unchecked,
            (_, Action::SendAgain, state) => DeskError::NotRequeued(state),
            (_, _, state) => DeskError::Settled(state),
        }
    }

    /// The original and its duplicates.
    pub(super) fn ruled(
        &self,
        Choice { original, duplicates, .. }: &Choice,
    ) -> Result<(&Entry, Vec<&Entry>), DeskError> {
        let is_named = |Entry { record: Record { name, .. }, .. }: &Entry, text: &str| {
            name.key.as_str() == text || text.parse() == Ok(name.id())
        };
        let mut names = duplicates.iter().chain(original);
        if let Some(name) =
            names.find(|name| !self.orders.iter().any(|order| is_named(order, name)))
        {
            return Err(Invalid::new(format!("the case is not about an order {name:?}")).into());
        }
        let no_pair =
            || Invalid::new("one order must stand as the original, and another be its duplicate");
        let is_listed = |order: &Entry| duplicates.iter().any(|name| is_named(order, name));
        let stands =
            |order: &&Entry| original.as_ref().map_or(!is_listed(order), |it| is_named(order, it));
        let first = self.orders.iter().find(stands).ok_or_else(no_pair)?;
        let others = self.orders.iter().filter(|order| order.record.name != first.record.name);
        let others: Vec<_> =
            others.filter(|order| duplicates.is_empty() || is_listed(order)).collect();
        // A refund of an order that never happened, or of the only one that did, is money lost.
        match others.iter().copied().chain([first]).find(|it| it.state != State::Done) {
            Some(order) => {
                Err(DeskError::OrderNotDone(order.record.name.key.to_string(), order.state))
            }
            None if others.is_empty() => Err(no_pair().into()),
            None => Ok((first, others)),
        }
    }
}

fn ruling((original, duplicates): (&Entry, Vec<&Entry>)) -> Ruling {
    let id = |order: &Entry| order.record.name.id();
    Ruling { original: id(original), duplicates: duplicates.into_iter().map(id).collect() }
}
