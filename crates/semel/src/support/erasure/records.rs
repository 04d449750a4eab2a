//! Finding the records that are one caller's.

use std::collections::BTreeMap;

use semel_core::ledger::Record;
use semel_core::{Caller, Id, Owner, Scope};

use super::remainder::{Remainder, RemainderKind};
use crate::ledger::Ledger;
use crate::ledger::search::Records;
use crate::ledger::{Filter, Result};
use crate::similar::duplicate_review::citing;

/// One call to the store reads this many records.
const PAGE: u32 = 1024;

pub(super) struct Found {
    /// These keys have the caller in their name or as their owner.
    pub(super) keys: Vec<Record>,
    /// The app made these claims, without a caller, under the `Semel-Id` of one of those keys.
    pub(super) claims: Vec<Record>,
    pub(super) reviews: Vec<Record>,
    /// These responses to the caller were set aside. Each comes with the id of its key, which may be gone.
    pub(super) responses: Vec<(Id, Id)>,
    /// These count what may be anyone's.
    pub(super) unattributed: [Remainder; 4],
}

#[derive(Default)]
struct Scan {
    owned: Vec<Record>,
    responses: Vec<(Id, Id)>,
    shared_keys: u64,
    messages: u64,
    events: u64,
}

impl Found {
    pub(super) async fn of(ledger: &Ledger, caller: &Caller) -> Result<Self> {
        let named = Filter { caller: Some(caller.as_str().into()), ..Filter::default() };
        let mut keys = list_all(ledger, named.clone()).await?;
        let scan = scan(ledger, caller).await?;
        keys.extend(scan.owned);

        let mut claims = Vec::new();
        for request in keys.iter().filter(|it| it.name.scope == Scope::Gateway) {
            let (key, caller) = (Some(request.name.id().to_string()), Some(String::new()));
            let found = list_all(ledger, Filter { key, caller, ..Filter::default() }).await?;
            claims.extend(found.into_iter().filter(|it| it.name.scope.is_once()));
        }

        // The app can appeal against orders that have no caller without saying whose they are.
        let mut reviews = list_all(ledger, Filter { reviews: true, ..named }).await?;
        for order in keys.iter().chain(&claims).filter(|it| it.name.caller.is_none()) {
            reviews.extend(citing(ledger, order.name.id()).await?);
        }
        let distinct: BTreeMap<_, _> = reviews.into_iter().map(|it| (it.name.id(), it)).collect();

        let shared_keys = scan.shared_keys.saturating_sub(claims.len() as u64);
        let unattributed = [
            Remainder::counting(RemainderKind::SharedKeys, shared_keys),
            Remainder::counting(RemainderKind::Messages, scan.messages),
            Remainder::counting(RemainderKind::Events, scan.events),
            Remainder::counting(RemainderKind::Bindings, ledger.count_bindings().await?),
        ];
        let (reviews, responses) = (distinct.into_values().collect(), scan.responses);
        Ok(Self { keys, claims, reviews, responses, unattributed })
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Record> {
        self.keys.iter().chain(&self.claims).chain(&self.reviews)
    }
}

/// It leaves out messages, since a report has a caller too, which is no user.
async fn list_all(ledger: &Ledger, filter: Filter) -> Result<Vec<Record>> {
    let mut all = Vec::new();
    visit(ledger, filter, |record| all.extend(record.delivery.is_none().then_some(record))).await?;
    Ok(all)
}

/// An owner's digest differs for each key, so no index can find a caller's keys on anonymous routes.
async fn scan(ledger: &Ledger, caller: &Caller) -> Result<Scan> {
    let mut scan = Scan::default();
    let sort = |record: Record| match record.name.scope {
        Scope::Gateway if is_used_by(&record, caller) => scan.owned.push(record),
        Scope::Gateway | Scope::Run | Scope::Once(_) => scan.shared_keys += 1,
        Scope::Response => {
            let asker = record.details.asked_by.filter(|it| it.is(caller));
            scan.responses.extend(asker.map(|asker| (record.name.id(), asker.key)));
        }
        Scope::Destination(_) => scan.messages += 1,
        Scope::Source(_) => scan.events += 1,
        _ => {}
    };
    let unnamed = Filter { caller: Some(String::new()), responses_too: true, ..Filter::default() };
    visit(ledger, unnamed, sort).await?;
    Ok(scan)
}

async fn visit(ledger: &Ledger, filter: Filter, mut found: impl FnMut(Record)) -> Result<()> {
    let mut filter = Filter { limit: PAGE, ..filter };
    loop {
        let page = Records(ledger.clone()).list(filter.clone()).await?;
        page.items.into_iter().for_each(|entry| found(entry.record));
        filter.after = page.next;
        if filter.after.is_none() {
            return Ok(());
        }
    }
}

/// Says whether any request that the key remembers was the caller's.
fn is_used_by(Record { name, request, details, .. }: &Record, caller: &Caller) -> bool {
    let own = Some(Owner::of_caller(name.id(), caller));
    request.owner == own || details.handled.iter().any(|earlier| earlier.owner == own)
}
