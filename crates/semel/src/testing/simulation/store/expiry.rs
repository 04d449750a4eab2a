//! What expires: responses, keys, and the claims that the app makes in its own transactions.

use std::time::Duration;

use semel_core::ledger::{Decision, Event, Fields, SetRegister, State, Token, decide};
use semel_core::time::Moment;
use semel_core::{Id, Key, Name, Scope};

use super::Database;
use crate::store::clock::AppTimes;
use crate::store::{StoredBody, Write, WriteAction, kv};
use crate::testing::simulation::faults::{Flaw, Situation};
use crate::testing::simulation::settings::ONCE;

fn claim_name(request: Id) -> Name {
    let key = Key::new(request.to_string()).unwrap();
    Name { scope: Scope::once(ONCE).unwrap(), caller: None, key }
}

impl Database {
    /// The app claims a request's `Semel-Id`, in the transaction that makes its effect.
    pub(in crate::testing::simulation) fn claim(&mut self, request: Id, result: String, now: u64) {
        let (name, keep) = (claim_name(request), Duration::from_millis(self.keep_claims));
        let (id, mut token) = (name.id(), Token(request.0));
        token.0[..8].copy_from_slice(&now.to_be_bytes());
        // A register is a record that is done at once and is kept for a given time, as a claim is.
        let register = Event::SetRegister(SetRegister {
            name,
            token,
            seen: None,
            orders: Fields::new(),
            keep,
        });
        let AppTimes { now: stamp, proven: at, .. } = self.app_times(now);
        let old = self.tables.rows.get(&id).map(|row| &row.record);
        let Decision::Write(mut change) = decide(old, &register, at, &self.options) else {
            panic!("the app ran although it had a claim");
        };
        change.record.started_at = stamp;
        // The result lasts as long as its claim, since the app knows a claim by its result.
        let action = WriteAction::SetResponse(Some(StoredBody::json(result)), Moment::NEVER);
        let (record, revision, (steps, effects)) =
            (change.record, -(now as i64), Default::default());
        let seq = self.tables.draw_seq();
        self.tables.write(
            Write {
                id,
                replaces: None,
                revision,
                record,
                indexed_fields: None,
                steps,
                action,
                effects,
            },
            seq,
            at,
        );
    }

    /// Gives what the app committed for a request, while its claim is kept.
    pub(in crate::testing::simulation) fn claim_result(
        &self,
        request: Id,
        now: u64,
    ) -> Option<String> {
        let row = self.tables.rows.get(&claim_name(request).id())?;
        let is_kept = row.record.state_at(self.app_times(now).proven) == State::Done;
        String::from_utf8(row.response.as_ref().filter(|_| is_kept)?.body.to_vec()).ok()
    }

    /// Notes whether a request repeats one whose response has expired.
    pub(super) fn note_claim(&mut self, id: Id, now: Moment) {
        let row = self.tables.rows.get(&id).filter(|row| row.record.shows_response(now));
        if row.is_some_and(|row| row.bodies_expire_at.is_some_and(|at| at <= now)) {
            self.situations.push(Situation::RepeatAfterResponseExpired);
        }
    }

    pub(super) fn has_claims(&self) -> bool {
        self.has_other_claims || self.records().any(|record| record.name.scope.is_once())
    }

    pub(super) fn sweep(&mut self, now: Moment) {
        let has_passed = |expiry: Option<Moment>| expiry.is_some_and(|at| at <= now);
        self.tables.rows.retain(|id, row| {
            if has_passed(row.bodies_expire_at) {
                (row.response, row.payload) = (None, None);
            }
            let has_expired = has_passed(row.record.expires_at);
            if has_expired && row.record.name.scope.is_once() {
                self.swept.insert(*id, row.record.started_at);
            }
            !has_expired
        });
        if let Some(latest) =
            self.swept.values().max().filter(|_| self.flaw != Some(Flaw::SweptClaimIsAbsent))
        {
            self.tables
                .kv
                .insert(format!("{}once:{ONCE}", kv::SWEPT), latest.unix_millis().to_string());
        }
    }
}
