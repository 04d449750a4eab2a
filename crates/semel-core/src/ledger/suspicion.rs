//! The question whether some orders are duplicates, as a record of its own: unknown while it is
//! open, done if they are, and rejected if they are not.
//!
//! | From | Event | To |
//! |---|---|---|
//! | not-done | a rule flags an order | unknown, waiting for the orders to end |
//! | waiting | both have happened, or may have | unknown, with a case |
//! | waiting, or flagged with a case | one came to nothing | not-done |
//! | not-done, waiting | the customer says that it is a new order | rejected |
//! | not-done, unknown, rejected | the customer appeals, for the first time | unknown, with a case |
//! | unknown, with a case | a person decides | done or rejected |

use std::time::Duration;

use super::State::{Done, NotDone, Rejected, Unknown};
use super::edit::Edit;
use super::{Cause, Decision, Fields, Options, Record, Refusal, Request, StepKind, Token};
use crate::time::Moment;
use crate::{Id, Name, Owner};

const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// The gaps between looks at an order that is unknown double from the first of these to the second.
const DOUBT_GAPS: (Duration, Duration) = (LOOK_AGAIN_AFTER, Duration::from_secs(5 * 60));
/// How often what an open case cites is given a new lease.
const RENEW_EVERY: Duration = Duration::from_secs(60 * 60);

/// The record's fields. Each order has one of its own, so that a search for its id finds the record.
const CITED: &str = "order.";
const DUPLICATES: &str = "duplicates";
const ORIGINAL: &str = "duplicate_of";
const APPEALED: &str = "appealed_at";

#[derive(Debug, Clone)]
pub enum Suspicion {
    Flag(Citation),
    Confirm(Citation),
    Appeal {
        citation: Citation,
        detail: String,
    },
    /// Background work has read the cited orders. `token` is the record's, from before it did.
    Look {
        token: Token,
        found: Orders,
    },
    Decide {
        ruling: Option<Ruling>,
        by: String,
        note: String,
    },
}

/// The orders in question.
#[derive(Debug, Clone)]
pub struct Citation {
    pub name: Name,
    pub token: Token,
    /// The customer's credentials, where they have no caller.
    pub owner: Option<Owner>,
    /// The oldest first.
    pub orders: Vec<Id>,
    /// Of the orders' route.
    pub report_to: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Orders {
    UnderWay,
    /// With what to tell a person of them.
    Happened {
        detail: String,
        is_sure: bool,
    },
    CameToNothing,
}

/// Which orders repeat which.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ruling {
    pub original: Id,
    pub duplicates: Vec<Id>,
}

impl Record {
    /// Of a suspicion: the orders in question, the oldest first.
    pub fn cited(&self) -> Vec<Id> {
        let cited = self.request.fields.iter().filter(|(name, _)| name.starts_with(CITED));
        cited.filter_map(|(_, id)| id.parse().ok()).collect()
    }

    pub fn ruling(&self) -> Option<Ruling> {
        let original = self.ids(ORIGINAL).pop()?;
        Some(Ruling { original, duplicates: self.ids(DUPLICATES) })
    }

    pub fn is_appealed(&self) -> bool {
        self.request.fields.contains_key(APPEALED)
    }

    fn ids(&self, field: &str) -> Vec<Id> {
        let list = self.request.fields.get(field).into_iter().flat_map(|list| list.split(' '));
        list.filter_map(|id| id.parse().ok()).collect()
    }
}

fn list(ids: &[Id]) -> String {
    ids.iter().map(Id::to_string).collect::<Vec<_>>().join(" ")
}

pub(super) fn decide(
    record: Option<&Record>,
    event: &Suspicion,
    now: Moment,
    options: &Options,
) -> Decision {
    let state = record.map_or(NotDone, |record| record.state_at(now));
    let has_case = record.is_some_and(|record| record.case.is_some());
    let is_unasked = state == NotDone || (state == Unknown && !has_case);
    let edit = |record| Edit::of(record, now, options);
    let cite = |Citation { name, token, owner, orders, report_to }: &Citation| {
        let mut edit = Edit::fresh(name, *token, record, now, options);
        let field = |(number, id): (u32, &Id)| (format!("{CITED}{number:02}"), id.to_string());
        let fields: Fields = (1..).zip(orders).map(field).collect();
        let (owner, report_to) = (*owner, report_to.clone());
        edit.record.request = Request { owner, fields, report_to, ..Request::default() };
        edit.enter(Unknown);
        edit
    };

    match (event, record) {
        // With a new token, so that a look from before this retry cannot drop it.
        (Suspicion::Flag(citation), _) if is_unasked => cite(citation).write(),
        (Suspicion::Flag(citation), Some(record)) if has_case && !record.is_appealed() => {
            let mut edit = edit(record);
            edit.record.attempt.token = citation.token;
            edit.look_again(LOOK_AGAIN_AFTER)
        }
        (Suspicion::Confirm(citation), _) if is_unasked => cite(citation).confirmed(),
        (Suspicion::Appeal { citation, detail }, _) if is_unasked => cite(citation).appeal(detail),
        (Suspicion::Appeal { citation, detail }, Some(record))
            if state != Done && !record.is_appealed() =>
        {
            cite(citation).appeal(detail)
        }
        (Suspicion::Flag(_) | Suspicion::Confirm(_) | Suspicion::Appeal { .. }, _) => {
            Decision::Keep
        }

        (Suspicion::Look { token, found }, Some(record))
            if state == Unknown && record.attempt.token == *token =>
        {
            match found {
                _ if record.is_appealed() => edit(record).look_again(RENEW_EVERY),
                Orders::UnderWay => edit(record).look_again(LOOK_AGAIN_AFTER),
                Orders::Happened { detail, is_sure } => edit(record).keep_open(detail, *is_sure),
                Orders::CameToNothing if record.steps > 0 => edit(record).drop_flag(),
                Orders::CameToNothing => Decision::Remove,
            }
        }
        (Suspicion::Look { .. }, _) => Decision::Refuse(Refusal::Stale),

        (Suspicion::Decide { ruling, by, note }, Some(record)) if has_case => {
            edit(record).rule(ruling.as_ref(), by, note)
        }
        (Suspicion::Decide { ruling, .. }, Some(record))
            if state.is_replayed() && record.ruling() == *ruling =>
        {
            Decision::Keep
        }
        (Suspicion::Decide { .. }, _) => Decision::Refuse(Refusal::WrongState),
    }
}

impl Edit<'_> {
    fn confirmed(mut self) -> Decision {
        self.record.request.report_to = None;
        self.enter(Rejected);
        self.note(StepKind::Confirmed, "the customer said that it is a new order");
        self.write()
    }

    fn appeal(mut self, detail: &str) -> Decision {
        self.record.request.fields.insert(APPEALED.into(), self.now.to_string());
        self.step(StepKind::Appeal, None, detail);
        self.raise(Cause::Appeal);
        self.look_again(RENEW_EVERY)
    }

    fn keep_open(mut self, detail: &str, is_sure: bool) -> Decision {
        if self.record.case.is_none() {
            self.step(StepKind::Flagged, None, detail);
            self.raise(Cause::Duplicate);
        }
        let in_doubt = self.now.since(self.record.changed_at).clamp(DOUBT_GAPS.0, DOUBT_GAPS.1);
        self.look_again(if is_sure { RENEW_EVERY } else { in_doubt })
    }

    /// Nobody has cleared the pair, so it is flagged again if that order runs after all.
    fn drop_flag(mut self) -> Decision {
        self.enter(NotDone);
        self.step(StepKind::Lookup, None, "one of the orders came to nothing");
        self.write()
    }

    fn look_again(mut self, after: Duration) -> Decision {
        self.record.due_at = Some(self.now + after);
        self.write()
    }

    /// The decision, with the orders as they were, comes with the event as its answer.
    fn rule(mut self, ruling: Option<&Ruling>, by: &str, note: &str) -> Decision {
        let fields = ruling.into_iter().flat_map(|Ruling { original, duplicates }| {
            [(ORIGINAL.into(), original.to_string()), (DUPLICATES.into(), list(duplicates))]
        });
        self.conclude(if ruling.is_some() { Done } else { Rejected }, Some(200), &fields.collect());
        self.decided(StepKind::Person, by, note);
        self.write()
    }
}
