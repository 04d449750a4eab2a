//! Which orders have been found to repeat which, across cases. Cases can share orders, and decisions
//! that formed a circle would have every order refunded.
//!
//! A decision first writes what it means to find into one record that all share, on condition that
//! this is as it was read. So of two that are made at once, one sees the other.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use semel_core::ledger::{Event, Fields, Mark, Ruling, State};
use semel_core::{Id, Name, Scope};

use super::{DeskError, Subject};
use crate::ledger::new_token;
use crate::similar::suspicions::originals;
use crate::store::Result;
use crate::{Ledger, StoreError};

/// Of the orders whose originals are read.
const MAX_FOLLOWED: usize = 100;
/// Each try that is lost is one that another decision has won.
const MAX_TRIES: usize = 100;
const KEEP_INTENTS: Duration = Duration::from_secs(24 * 60 * 60);

/// Each duplicate, and what it repeats.
#[derive(Debug, Clone, Default)]
pub(super) struct Repeats(Vec<(Id, Id)>);

impl Repeats {
    /// Adds what has been decided of these orders, of their originals, and so on.
    pub(super) async fn follow(mut self, ledger: &Ledger, mut orders: Vec<Id>) -> Result<Self> {
        let mut followed = HashSet::new();
        while let Some(order) = orders.pop().filter(|_| followed.len() < MAX_FOLLOWED) {
            if followed.insert(order) {
                self.0.extend(
                    originals(ledger, order).await?.into_iter().map(|original| (order, original)),
                );
                orders.extend(self.originals_of(order));
            }
        }
        Ok(self)
    }

    pub(super) fn originals_of(&self, order: Id) -> impl Iterator<Item = Id> {
        self.0
            .iter()
            .filter(move |(duplicate, _)| *duplicate == order)
            .map(|(_, original)| *original)
    }

    /// Refuses a ruling whose original repeats one of its duplicates, directly or through others.
    pub(super) fn allow(&self, ruling: &Ruling) -> Result<(), DeskError> {
        let (mut reached, mut next) = (HashSet::new(), vec![ruling.original]);
        while let Some(order) = next.pop() {
            next.extend(self.originals_of(order).filter(|original| reached.insert(*original)));
        }
        if ruling.duplicates.iter().any(|it| reached.contains(it)) {
            Err(DeskError::Circular)
        } else {
            Ok(())
        }
    }
}

impl Subject {
    /// An intent counts until its case has closed, and then whatever was decided does.
    pub(super) async fn announce(&self, ruling: &Ruling) -> Result<(), DeskError> {
        let (ledger, name) =
            (&self.ledger, Name::from_stored(Scope::Mark.as_str(), "", "rulings")?);
        let ids = [self.id(), ruling.original].into_iter().chain(ruling.duplicates.iter().copied());
        let own = ids.map(|id| id.to_string()).collect::<Vec<_>>().join(" ");
        for _ in 0..MAX_TRIES {
            let seen = ledger.read(name.id()).await?;
            let mark = seen.record.as_ref().filter(|_| seen.state() == State::Done);
            let (mut intents, mut repeats) =
                (Fields::from([(own.clone(), String::new())]), Repeats::default());
            for intent in mark.iter().flat_map(|mark| mark.request.fields.keys()) {
                let ids: Vec<Id> = intent.split(' ').filter_map(|id| id.parse().ok()).collect();
                let [suspicion, original, ref duplicates @ ..] = ids[..] else { continue };
                if ledger.read(suspicion).await?.state().is_open() {
                    intents.insert(intent.clone(), String::new());
                    // Only one decision on this subject can win.
                    repeats.0.extend(
                        duplicates
                            .iter()
                            .filter(|_| suspicion != self.id())
                            .map(|it| (*it, original)),
                    );
                }
            }
            // After the intents, so that one which has just been carried out is found here.
            repeats.follow(ledger, vec![ruling.original]).await?.allow(ruling)?;
            let seen = mark.map(|mark| mark.attempt.token);
            let event = Mark {
                name: name.clone(),
                token: new_token()?,
                seen,
                orders: intents,
                keep: KEEP_INTENTS,
            };
            if ledger.apply(name.id(), Arc::new(Event::Mark(event)), None).await?.refusal.is_none()
            {
                return Ok(());
            }
        }
        Err(StoreError::new("too many decisions came at once").into())
    }
}
