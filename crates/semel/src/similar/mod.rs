//! Catching a duplicate that comes under a new key, as when a person restarts the app and orders again.
//!
//! A [`Similar`] rule compares recorded fields across one caller's keys. Give the rules to a gateway
//! in its settings, and it asks or flags before a request runs. Keys that the app claims with `once`
//! are compared just after their commit, by [`watch`].
//!
//! Orders that are alike share one record, their *mark*, which lists them. An order joins it by a
//! write that is conditional on what it read there, so of two that come at once, one sees the other.

pub(crate) mod appeals;
mod compare;
pub(crate) mod suspicions;

use std::time::Duration;

use semel_core::Name;
use semel_core::settings::require;
use semel_core::similar::Customer;
pub use semel_core::similar::{Similar, Then};
use tokio::time::sleep;

pub(crate) use self::compare::{Comparison, Newcomer};
use crate::ledger::SWEEP_BATCH;
use crate::store::Result;
use crate::{InvalidSettings, Ledger};

const POLL_EVERY: Duration = Duration::from_millis(500);
const MAX_WITHIN: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Checks `rules`, and gives the work that flags what `once` makes. That runs until it is dropped.
///
/// Any number of processes may do this on one ledger, with the same rules.
pub fn watch(
    ledger: Ledger,
    rules: &[Similar],
) -> Result<impl Future<Output = ()> + Send + use<>, InvalidSettings> {
    check(rules)?;
    let rules = rules.to_vec();
    Ok(async move {
        let compare = async {
            while !rules.is_empty() {
                if !compare_unseen(&ledger, &rules).await.unwrap_or(false) {
                    sleep(POLL_EVERY).await;
                }
            }
        };
        tokio::join!(compare, suspicions::keep_looking(&ledger));
    })
}

/// Gives whether there may be more.
async fn compare_unseen(ledger: &Ledger, rules: &[Similar]) -> Result<bool> {
    let claims = ledger.bounded(ledger.store().unseen(SWEEP_BATCH)).await?;
    for record in &claims {
        let customer = Customer { caller: record.name.caller.clone(), credentials: None };
        Comparison { ledger, rules, customer: &customer, order: record }
            .make(Newcomer::Committed)
            .await?;
    }
    if !claims.is_empty() {
        let ids = claims.iter().map(|record| record.name.id()).collect();
        ledger.bounded(ledger.store().mark_seen(ids)).await?;
    }
    Ok(claims.len() == SWEEP_BATCH as usize)
}

#[doc(hidden)]
pub fn check(rules: &[Similar]) -> Result<(), InvalidSettings> {
    rules.iter().enumerate().try_for_each(|(index, Similar { among, same, within, .. })| {
        let key = |name| format!("similar[{index}].{name}");
        require(!among.is_empty(), &key("in"), "name a route, or what `once` is called with")?;
        require(!same.is_empty(), &key("same"), "name a recorded field, or all orders are alike")?;
        let is_plausible = !within.is_zero() && *within <= MAX_WITHIN;
        require(is_plausible, &key("within"), "must be above zero and at most 30 days")
    })
}

/// A request, and what the app claimed under its key or its `Semel-Id`.
fn is_one_order(one: &Name, other: &Name) -> bool {
    let claims = |claim: &Name, request: &Name| claim.key.as_str() == request.id().to_string();
    one.key == other.key || claims(one, other) || claims(other, one)
}
