//! Suspected duplicates, from the flag to a person's decision.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use semel_core::ledger::{Case, Citation, Event, Orders, Record, Ruling, State, Suspicion};
use semel_core::report::record_json;
use semel_core::similar::Customer;
use semel_core::{Id, Scope};
use serde_json::json;
use tokio::time::sleep;

use crate::keys::Entry;
use crate::ledger::{SWEEP_BATCH, new_token};
use crate::store::{Answer, Result};
use crate::{Ledger, StoreError};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// What a case cites is kept this long from each look at it, and it is looked at every hour.
const LEASE: Duration = Duration::from_secs(35 * 24 * 60 * 60);

#[derive(Debug, Clone)]
pub struct Suspicions(pub Ledger);

/// A person's word on the orders of a case.
#[derive(Debug, Clone)]
pub enum Judgment {
    NotDuplicates,
    /// Each order is named by its id or its key.
    Duplicates {
        /// By default the oldest that is not among `duplicates`.
        original: Option<String>,
        /// By default all the others.
        duplicates: Vec<String>,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum DecideError {
    #[error("this case is no suspected duplicate and no appeal; settle its key or its message")]
    NoSuspicion,
    #[error("the case is not about an order {0:?}")]
    NotCited(String),
    #[error("one order must stand as the original, and another be its duplicate")]
    NoPair,
    #[error(
        "the order {0} is {1}; a duplicate and its original must both be done, so settle it first"
    )]
    NotDone(String, State),
    #[error(
        "the case is closed, and its orders were decided otherwise or have been appealed since"
    )]
    Decided,
    #[error("the store failed, so look at the case again to see whether it changed: {0}")]
    Store(#[from] StoreError),
}

pub(super) fn citation(
    ledger: &Ledger,
    customer: &Customer,
    mut orders: Vec<&Record>,
) -> Result<Citation> {
    orders.sort_by_key(|order| order.started_at);
    let of_route = orders.iter().rev().find_map(|order| order.request.report_to.as_ref());
    Ok(Citation {
        name: customer.suspicion(orders.iter().map(|order| &order.name.key)),
        token: new_token()?,
        owner: customer.credentials,
        orders: orders.iter().map(|order| order.name.id()).collect(),
        report_to: ledger.options().report_decisions_to.as_ref().or(of_route).cloned(),
    })
}

pub(super) async fn keep_cited(ledger: &Ledger, orders: Vec<Id>) -> Result<()> {
    ledger.bounded(ledger.store().keep_longer(orders, LEASE)).await
}

/// Opens the case of each flagged pair once both have happened, and keeps what cases cite.
pub(crate) async fn keep_looking(ledger: &Ledger) {
    loop {
        let due = ledger.bounded(ledger.store().due(Scope::Suspicion, SWEEP_BATCH)).await;
        for suspicion in due.unwrap_or_default() {
            _ = look(ledger, &suspicion).await;
        }
        sleep(LOOK_EVERY).await;
    }
}

async fn look(ledger: &Ledger, suspicion: &Record) -> Result<()> {
    let orders = Suspicions(ledger.clone()).orders(suspicion).await?;
    let may_happen = |order: &Entry| order.state == State::Done || order.state.is_open();
    let found = match &orders[..] {
        [earlier, later] if may_happen(earlier) && may_happen(later) => {
            let (key, route) = (&later.record.name.key, &later.record.request.route);
            let apart = later.record.started_at.since(earlier.record.started_at).as_secs();
            match orders.iter().any(|order| order.state == State::Running) {
                true => Orders::UnderWay,
                false => Orders::Happened(format!(
                    "the order {key} in {route} is like {}, from {apart} s before",
                    earlier.record.name.key
                )),
            }
        }
        _ => Orders::CameToNothing,
    };
    if suspicion.case.is_some() || matches!(found, Orders::Happened(_)) {
        keep_cited(ledger, suspicion.cited()).await?;
    }
    let look = Event::Suspect(Suspicion::Look { token: suspicion.attempt.token, found });
    ledger.apply(suspicion.name.id(), Arc::new(look), None).await.map(drop)
}

impl Suspicions {
    /// Those of the cited orders that are still kept, the oldest first.
    pub async fn orders(&self, suspicion: &Record) -> Result<Vec<Entry>> {
        let found =
            try_join_all(suspicion.cited().into_iter().map(|id| self.0.read_any(id))).await?;
        Ok(found.into_iter().filter_map(|seen| Some(Entry::new(seen.record?, seen.now))).collect())
    }

    /// Gives `false` if it was decided so already, so a decision is safe to repeat.
    pub async fn decide(
        &self,
        case: &Case,
        judgment: Judgment,
        by: String,
        note: String,
    ) -> Result<bool, DecideError> {
        let id = case.record.ok_or(DecideError::NoSuspicion)?;
        let found = self.0.read(id).await?.record.filter(|it| it.name.scope == Scope::Suspicion);
        let orders = self.orders(&found.ok_or(DecideError::NoSuspicion)?).await?;
        let ruled = match judgment {
            Judgment::NotDuplicates => None,
            Judgment::Duplicates { original, duplicates } => {
                Some(choose(&orders, original.as_deref(), &duplicates)?)
            }
        };
        let shown = |order: &Entry| record_json(&order.record, order.state);
        let told = json!({
            "decision": if ruled.is_some() { "duplicate" } else { "not-duplicate" },
            "by": by,
            "note": note,
            "original": ruled.as_ref().map(|(original, _)| shown(original)),
            "duplicates": ruled.iter().flat_map(|(_, all)| all).map(|it| shown(it)).collect::<Vec<_>>(),
        });
        let ruling = ruled.map(|(original, duplicates)| Ruling {
            original: original.record.name.id(),
            duplicates: duplicates.iter().map(|order| order.record.name.id()).collect(),
        });
        let event = Arc::new(Event::Suspect(Suspicion::Decide {
            case: case.opened.case.id,
            ruling,
            by,
            note,
        }));
        let applied = self.0.apply(id, event, Some(Answer::json(told.to_string()))).await?;
        applied.refusal.map_or(Ok(!applied.steps.is_empty()), |_| Err(DecideError::Decided))
    }
}

/// The original and its duplicates.
fn choose<'a>(
    orders: &'a [Entry],
    original: Option<&str>,
    duplicates: &[String],
) -> Result<(&'a Entry, Vec<&'a Entry>), DecideError> {
    let is_named = |Entry { record: Record { name, .. }, .. }: &Entry, text: &str| {
        name.key.as_str() == text || text.parse() == Ok(name.id())
    };
    let mut names = duplicates.iter().map(String::as_str).chain(original);
    if let Some(name) = names.find(|name| !orders.iter().any(|order| is_named(order, name))) {
        return Err(DecideError::NotCited(name.into()));
    }
    let is_listed = |order: &Entry| duplicates.iter().any(|name| is_named(order, name));
    let stands = |order: &Entry| !is_listed(order) && original.is_none_or(|it| is_named(order, it));
    let place = orders.iter().position(stands).ok_or(DecideError::NoPair)?;
    let others = orders.iter().enumerate().filter(|(at, _)| *at != place).map(|(_, order)| order);
    let others: Vec<_> = others.filter(|order| duplicates.is_empty() || is_listed(order)).collect();
    // A refund of an order that never happened, or of the only one that did, is money lost.
    match others.iter().copied().chain([&orders[place]]).find(|it| it.state != State::Done) {
        Some(order) => Err(DecideError::NotDone(order.record.name.key.to_string(), order.state)),
        None if others.is_empty() => Err(DecideError::NoPair),
        None => Ok((&orders[place], others)),
    }
}
