//! A record with all that a decision on it rests on.

use semel_core::ledger::{State, Version};
use semel_core::{Id, Scope};

use super::repeats::Repeats;
use super::{Desk, DeskError};
use crate::keys::{Entry, Keys};
use crate::similar::suspicions::cited_orders;

use crate::{Ledger, published};

#[derive(Debug, Clone)]
pub struct Subject {
    pub entry: Entry,
    /// For a suspicion: the orders in question, the oldest first.
    pub orders: Vec<Entry>,
    pub(super) repeats: Repeats,
    /// For a message that no relay has taken yet: where its outcome is reported.
    pub(super) report_to: Option<String>,
    pub(super) has_lost_payload: bool,
    pub(super) ledger: Ledger,
}

impl Desk {
    pub async fn subject(&self, id: Id) -> Result<Subject, DeskError> {
        let (ledger, keys) = (self.0.clone(), Keys(self.0.clone()));
        let found = keys.show(id).await?.filter(|entry| entry.record.name.scope != Scope::Mark);
        let entry = found.ok_or(DeskError::NoRecord)?;
        let record = &entry.record;
        let mut subject = Subject {
            entry: entry.clone(),
            orders: Vec::new(),
            repeats: Repeats::default(),
            report_to: None,
            has_lost_payload: false,
            ledger,
        };
        if subject.is_suspicion() {
            subject.orders = cited_orders(&self.0, record).await?;
            subject.repeats = Repeats::default().follow(&self.0, record.cited()).await?;
        } else if record.delivery.is_some() {
            if record.attempt.number == 0 {
                subject.report_to = published::report_to(&self.0, record.destination()).await?;
            }
            // Of the messages that can be sent again, only a rejected one expires.
            subject.has_lost_payload =
                entry.state == State::Rejected && keys.payload(id).await?.is_none();
        }
        Ok(subject)
    }
}

impl Subject {
    pub fn id(&self) -> Id {
        self.entry.record.name.id()
    }

    pub fn is_suspicion(&self) -> bool {
        self.entry.record.name.scope == Scope::Suspicion
    }

    /// Whether sending it again takes a person's word that it did not happen.
    pub fn is_in_doubt(&self) -> bool {
        self.entry.record.is_in_doubt(self.entry.state)
    }

    /// It changes when the record does, or an order that it cites.
    pub fn version(&self) -> Version {
        let of = |entry: &Entry| Version::of(&entry.record, entry.state);
        self.orders.iter().map(of).fold(of(&self.entry), Version::citing)
    }
}
