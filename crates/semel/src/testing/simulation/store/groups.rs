//! Ordering groups in the simulated store, and the flaws that lie in how it releases their messages.

use semel_core::Id;
use semel_core::ledger::{Grouping, Record, State};
use semel_core::time::Moment;

use super::Database;
use super::tables::Row;
use crate::store::{Release, StoredRecord, UnreadQuery};
use crate::testing::simulation::faults::{Flaw, Situation};

impl Database {
    /// The app hands a message over in a transaction that commits later.
    pub(in crate::testing::simulation) fn begin_transaction(&mut self, message: Id) {
        self.tables.draw_seq_for(message);
    }

    pub(super) fn unread(&self, query: &UnreadQuery) -> Vec<StoredRecord> {
        let oldest = |name: &String| self.unread_rows(name).into_iter().take(query.limit as usize);
        let rows = query.destinations.iter().flat_map(oldest);
        rows.map(|row| row.with_body(row.payload.clone())).collect()
    }

    pub(super) fn with_changed_groups(&self, mut destinations: Vec<String>) -> Vec<String> {
        destinations.retain(|name| self.tables.changed_groups.iter().any(|it| it.0 == *name));
        destinations
    }

    pub(super) fn release(&mut self, release: &Release, now: Moment) -> usize {
        let Release { destination, stops_at_unread, .. } = release;
        let first_unread = self.unread_rows(destination).first().map(|row| row.version.seq);
        let changed = self.tables.changed_groups.iter().filter(|it| it.0 == *destination);
        let mut cleared = 0;
        for entry @ (_, group) in &changed.cloned().collect::<Vec<_>>() {
            if let Some((seq, id)) = self.next_of(destination, group) {
                if *stops_at_unread && first_unread.is_some_and(|unread| seq > unread) {
                    continue;
                }
                let revision = -self.tables.draw_seq();
                let Row { record, version, .. } = self.tables.rows.get_mut(&id).unwrap();
                record.delivery.as_mut().unwrap().grouping = Grouping::Released(group.clone());
                (record.due_at, version.revision) = (record.due_at.max(Some(now)), revision);
            }
            cleared += usize::from(self.tables.changed_groups.remove(entry));
        }
        cleared
    }

    /// Says whether a message waits behind a head that has been left to a person.
    pub(super) fn waits_for_case(&self, message: &Record) -> bool {
        let holds_up = |head: &Record| {
            head.case.is_some()
                && head.destination() == message.destination()
                && head.heads_group() == message.grouping().group()
        };
        message.is_waiting() && self.records().any(holds_up)
    }

    /// Gives the number and the id of the message that a group is to release now.
    fn next_of(&mut self, destination: &str, group: &str) -> Option<(i64, Id)> {
        let members = self.rows_of(destination, |it| {
            it.state.is_lasting() && it.grouping().group() == Some(group)
        });
        let (waiting, heads): (Vec<&Row>, Vec<_>) =
            members.into_iter().partition(|row| row.record.is_waiting());
        let next =
            if self.flaw == Some(Flaw::NewestGoesFirst) { waiting.last() } else { waiting.first() };
        let (seq, id) = next.map(|row| (row.version.seq, row.record.name.id()))?;
        let Some(head) = heads.last() else { return Some((seq, id)) };

        let (is_late, is_stuck) = (seq < head.version.seq, head.record.case.is_some());
        self.situations.extend(is_late.then_some(Situation::MessageCommittedLate));
        self.situations.extend(is_stuck.then_some(Situation::GroupHeldUpByCase));
        match self.flaw {
            Some(Flaw::LateCommitGoesAtOnce) if is_late => Some((seq, id)),
            Some(Flaw::StuckHeadIsPassed) if is_stuck => Some((seq, id)),
            _ => None,
        }
    }

    fn unread_rows(&self, destination: &str) -> Vec<&Row> {
        self.rows_of(destination, |it| {
            it.state == State::Queued && *it.grouping() == Grouping::Unread
        })
    }

    /// Gives some of a destination's rows, in the order of their numbers.
    fn rows_of(&self, destination: &str, is_wanted: impl Fn(&Record) -> bool) -> Vec<&Row> {
        let own = self.tables.rows.values().filter(|row| row.record.destination() == destination);
        let mut rows: Vec<_> = own.filter(|row| is_wanted(&row.record)).collect();
        rows.sort_by_key(|row| row.version.seq);
        rows
    }
}
