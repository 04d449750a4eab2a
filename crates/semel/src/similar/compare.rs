//! One order against the earlier ones that are like it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use semel_core::ledger::{Citation, Event, Fields, Mark, Record, State, Suspicion, Token};
use semel_core::similar::Customer;
use semel_core::{Id, Key, Name, Scope};

use super::suspicions::citation;
use super::{Similar, Then, is_one_order};
use crate::keys::Entry;
use crate::ledger::new_token;
use crate::store::Result;
use crate::{Ledger, StoreError};

/// How many orders a mark lists. The oldest give way.
const MAX_LISTED: usize = 16;
/// Each try that is lost is one that another order has won.
const MAX_TRIES: usize = 100;
/// What `once` made may be compared this late, as after an outage.
const MARK_GRACE: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct Comparison<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) rules: &'a [Similar],
    pub(crate) customer: &'a Customer,
    /// Claimed already, so that whoever finds it listed can read what became of it.
    pub(crate) order: &'a Record,
}

#[derive(Clone, Copy)]
pub(crate) enum Newcomer<'a> {
    /// A request that has not been sent yet, with the key that its client says it does not repeat.
    Waiting {
        confirms: Option<&'a Key>,
    },
    Committed,
}

struct Reading<'a> {
    rule: &'a Similar,
    mark: Name,
    token: Option<Token>,
    /// The others that have happened or may, oldest first.
    listed: Vec<Entry>,
    lists_order: bool,
}

impl Comparison<'_> {
    /// Gives the earlier order that the client must be asked about. Otherwise this one is listed, and
    /// flagged if need be.
    pub(crate) async fn make(&self, newcomer: Newcomer<'_>) -> Result<Option<Entry>> {
        let (may_ask, confirms) = match newcomer {
            Newcomer::Waiting { confirms } => (true, confirms),
            Newcomer::Committed => (false, None),
        };
        let is_itself = |other: &Entry| is_one_order(&other.record.name, &self.order.name);
        let mut is_flagged = false;
        'tries: for _ in 0..MAX_TRIES {
            let marks =
                self.rules.iter().filter_map(|it| Some((it, it.mark(self.customer, self.order)?)));
            let mut readings =
                try_join_all(marks.map(|(rule, mark)| self.read(rule, mark))).await?;
            if !may_ask {
                readings.retain(|it| !it.lists_order && !it.listed.iter().any(is_itself));
            }
            let is_confirmed = |earlier: &Entry| Some(&earlier.record.name.key) == confirms;

            // Only the latest will do: two tabs may each have confirmed the one before it.
            let asking = readings.iter().filter(|it| may_ask && it.rule.then == Then::Confirm);
            let latest = asking.flat_map(|it| self.alike(it)).max_by_key(|it| it.record.started_at);
            if let Some(earlier) = latest.filter(|it| !is_confirmed(it)) {
                return Ok(Some(earlier.clone()));
            }
            // Before the mark, which is the sign that this has been done.
            let confirmed =
                readings.iter().flat_map(|it| self.alike(it)).find(|it| is_confirmed(it));
            if let Some(earlier) = confirmed {
                self.suspect(earlier, Suspicion::Confirm).await?;
            } else if !is_flagged {
                for reading in &readings {
                    let surest = |it: &&Entry| (it.state == State::Done, it.record.started_at);
                    if let Some(earlier) = self.alike(reading).max_by_key(surest) {
                        self.suspect(earlier, Suspicion::Flag).await?;
                        is_flagged = true;
                    }
                }
            }
            for reading in readings {
                if !self.join(reading).await? {
                    continue 'tries;
                }
            }
            return Ok(None);
        }
        Err(StoreError::new("too many orders that are alike came at once"))
    }

    async fn read<'a>(&self, rule: &'a Similar, mark: Name) -> Result<Reading<'a>> {
        let seen = self.ledger.read(mark.id()).await?;
        let is_live = seen.state() == State::Done;
        let record = seen.record.filter(|_| is_live);
        let fields = record.iter().flat_map(|record| &record.request.fields);
        let ids =
            fields.filter_map(|(id, scope)| Some((id.parse::<Id>().ok()?, Scope::from(&**scope))));
        let (own, others): (Vec<_>, Vec<_>) = ids.partition(|(id, _)| *id == self.order.name.id());
        let read = async |(id, scope): (Id, Scope)| match scope {
            Scope::Gateway => self.ledger.read(id).await,
            _ => self.ledger.read_any(id).await,
        };
        let found = try_join_all(others.into_iter().map(read)).await?.into_iter();
        let mut listed: Vec<_> =
            found.filter_map(|it| Some(Entry::new(it.record?, it.now))).collect();
        listed.retain(|it| it.state.may_happen());
        listed.sort_by_key(|it| it.record.started_at);
        let token = record.map(|record| record.attempt.token);
        Ok(Reading { rule, mark, token, listed, lists_order: !own.is_empty() })
    }

    fn alike<'a>(&'a self, reading: &'a Reading<'_>) -> impl Iterator<Item = &'a Entry> {
        reading.listed.iter().filter(|other| {
            let (own, others) = (self.order.started_at, other.record.started_at);
            own.since(others).max(others.since(own)) <= reading.rule.within
                && !is_one_order(&other.record.name, &self.order.name)
        })
    }

    async fn suspect(&self, earlier: &Entry, how: fn(Citation) -> Suspicion) -> Result<()> {
        let citation = citation(self.customer, vec![&earlier.record, self.order])?;
        let id = citation.name.id();
        self.ledger.apply(id, Arc::new(Event::Suspect(how(citation))), None).await.map(drop)
    }

    /// Gives `false` if the mark has changed since it was read.
    async fn join(
        &self,
        Reading { rule, mark, token: seen, listed, .. }: Reading<'_>,
    ) -> Result<bool> {
        let orders = listed.iter().map(|it| &it.record).chain([self.order]).rev().take(MAX_LISTED);
        let orders: Fields =
            orders.map(|it| (it.name.id().to_string(), it.name.scope.as_str().into())).collect();
        let (id, keep) = (mark.id(), rule.within + MARK_GRACE);
        let event = Event::Mark(Mark { name: mark, token: new_token()?, seen, orders, keep });
        Ok(self.ledger.apply(id, Arc::new(event), None).await?.refusal.is_none())
    }
}
