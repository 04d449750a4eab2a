//! Suspected duplicates, from the flag until a person is asked.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use semel_core::ledger::{Citation, Event, Orders, Record, State, Suspicion};
use semel_core::similar::Customer;
use semel_core::{Id, Scope};
use tokio::time::sleep;

use crate::Ledger;
use crate::keys::{Entry, Keys};
use crate::ledger::{SWEEP_BATCH, new_token};
use crate::store::{Filter, Result};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Of the fields that two orders share, in their case's summary.
const MAX_QUOTED: usize = 4;
/// Of the suspicions that are read for one order.
const MAX_CITING: u32 = 100;
/// What a case cites is kept this long from each look at it, and it is looked at every hour.
const LEASE: Duration = Duration::from_secs(35 * 24 * 60 * 60);

pub(super) fn citation(customer: &Customer, mut orders: Vec<&Record>) -> Result<Citation> {
    orders.sort_by_key(|order| order.started_at);

    Ok(Citation {
        name: customer.suspicion(orders.iter().map(|order| &order.name.key)),
        token: new_token()?,
        owner: customer.credentials,
        orders: orders.iter().map(|order| order.name.id()).collect(),
        report_to: orders.iter().rev().find_map(|order| order.request.report_to.clone()),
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

pub(crate) async fn look(ledger: &Ledger, suspicion: &Record) -> Result<()> {
    let orders = cited_orders(ledger, suspicion).await?;
    let may_happen = |order: &Entry| order.state.may_happen();
    let found = match &orders[..] {
        [earlier, later] if may_happen(earlier) && may_happen(later) => {
            match orders.iter().any(|order| order.state == State::Running) {
                true => Orders::UnderWay,
                false => Orders::Happened {
                    detail: likeness(&earlier.record, &later.record),
                    is_sure: orders.iter().all(|order| order.state == State::Done),
                },
            }
        }
        _ => Orders::CameToNothing,
    };
    if suspicion.case.is_some() || matches!(found, Orders::Happened { .. }) {
        keep_cited(ledger, suspicion.cited()).await?;
    }
    let look = Event::Suspect(Suspicion::Look { token: suspicion.attempt.token, found });
    ledger.apply(suspicion.name.id(), Arc::new(look), None).await.map(drop)
}

fn likeness(earlier: &Record, later: &Record) -> String {
    let apart = later.started_at.since(earlier.started_at).as_secs();
    let shared = later
        .request
        .fields
        .iter()
        .filter(|(name, value)| earlier.request.fields.get(*name) == Some(value));
    let shared: String =
        shared.take(MAX_QUOTED).map(|(name, value)| format!(", {name} {value:.60}")).collect();
    format!("{apart} s apart{shared}")
}

/// Those that are still kept, the oldest first.
pub(crate) async fn cited_orders(ledger: &Ledger, suspicion: &Record) -> Result<Vec<Entry>> {
    let keys = Keys(ledger.clone());
    let found = try_join_all(suspicion.cited().into_iter().map(|id| ledger.bounded(keys.show(id))));
    Ok(found.await?.into_iter().flatten().collect())
}

/// The suspicions that cite an order, newest first.
pub(crate) async fn citing(ledger: &Ledger, order: Id) -> Result<Vec<Record>> {
    let filter = Filter {
        field: Some((None, order.to_string())),
        suspicions: true,
        limit: MAX_CITING,
        ..Filter::default()
    };
    Ok(Keys(ledger.clone())
        .list(filter)
        .await?
        .items
        .into_iter()
        .map(|entry| entry.record)
        .collect())
}

/// The orders that people have found this one to be a duplicate of.
pub(crate) async fn originals(ledger: &Ledger, order: Id) -> Result<Vec<Id>> {
    let rulings =
        citing(ledger, order).await?.into_iter().filter_map(|suspicion| suspicion.ruling());
    Ok(rulings
        .filter(|ruling| ruling.duplicates.contains(&order))
        .map(|ruling| ruling.original)
        .collect())
}
