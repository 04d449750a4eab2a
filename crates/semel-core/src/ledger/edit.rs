//! A change being made to a record, and all that follows from it: what expires when, which case is
//! open, and who is told.

use std::mem::take;
use std::time::Duration;

use super::case::{CaseStep, Cause, HOLDS_UP_GROUP, OpenCase};
use super::decision::{BodyChange, Change, Decision};
use super::details::Details;
use super::history::{Step, StepKind};
use super::options::Options;
use super::record::{Attempt, Record};
use super::request::{Fields, Request};
use super::summary::summary;
use super::token::Token;
use crate::identity::name::Name;
use crate::identity::report_name::is_case_report;
use crate::identity::scope::Scope;
use crate::outcome::state::State::{
    self, Accepted, Answered, Done, Failed, NotDone, Queued, Rejected, Running, Unknown, Void,
};
use crate::time::Moment;

/// Past this many steps a history takes only those that settle the key or call for a person, so a
/// client that retries for ever cannot grow it for ever.
pub const MAX_ROUTINE_STEPS: u32 = 100;

/// How long a webhook's event is kept. This is longer than any sender retries: Adyen does for 30 days.
/// A shorter `keep_keys` does not cut it.
pub const KEEP_EVENTS: Duration = Duration::from_secs(35 * 24 * 60 * 60);

pub(super) struct Edit<'a> {
    pub(super) record: Record,
    pub(super) now: Moment,
    /// What happens to the bodies. Their expiry is worked out last, by [`Self::write`].
    pub(super) bodies: BodyChange,
    options: &'a Options,
    before: State,
    was_expiring: bool,
    steps: Vec<Step>,
    raised: Option<Cause>,
    by_hand: bool,
}

impl<'a> Edit<'a> {
    /// Starts from `record`, first writing down a deadline that has passed unnoticed.
    pub(super) fn of(record: &Record, now: Moment, options: &'a Options) -> Self {
        let mut edit = Self::new(record.clone(), now, options);
        if record.state == Running && record.state_at(now) == Unknown {
            edit.enter(Unknown);
            edit.note(StepKind::Deadline, "the deadline passed with no answer");
        }
        edit
    }

    /// Starts a free key anew. Its history and its case, if it has them, carry on.
    pub(super) fn fresh(
        name: &Name,
        token: Token,
        old: Option<&Record>,
        now: Moment,
        options: &'a Options,
    ) -> Self {
        let (number, steps) = old.map_or((0, 0), |old| (old.attempt.number, old.steps));
        let decided_on = old.and_then(|old| old.details.decided_on);
        let record = Record {
            name: name.clone(),
            state: NotDone,
            request: Request::default(),
            attempt: Attempt { token, number, is_repeat: false, deadline: now, settles_at: now },
            status: None,
            started_at: now,
            changed_at: now,
            due_at: None,
            expires_at: None,
            steps,
            delivery: None,
            case: old.and_then(|old| old.case.clone()),
            details: Details { decided_on, ..Details::default() },
        };
        Self::new(record, now, options)
    }

    fn new(record: Record, now: Moment, options: &'a Options) -> Self {
        Self {
            before: record.state,
            was_expiring: record.expires_at.is_some(),
            record,
            now,
            bodies: BodyChange::Untouched,
            options,
            steps: Vec::new(),
            raised: None,
            by_hand: false,
        }
    }

    pub(super) fn is_message(&self) -> bool {
        self.record.delivery.is_some()
    }

    pub(super) fn begin(&mut self, token: Token, timeout: Duration, settle_after: Duration) {
        let (earlier, deadline) = (self.record.attempt, self.now + timeout);
        self.record.attempt = Attempt {
            token,
            number: earlier.number.saturating_add(1),
            is_repeat: self.record.state == Unknown,
            deadline,
            settles_at: earlier.settles_at.max(deadline + settle_after),
        };
        self.record.status = None;
        self.enter(Running);
    }

    /// Records an outcome. If repeats get a replay of it, its response is kept too.
    pub(super) fn conclude(&mut self, state: State, status: Option<u16>, fields: &Fields) {
        if state != self.record.state {
            self.enter(state);
        }
        if state.is_replayed() {
            self.keep_response(status, fields);
        }
    }

    pub(super) fn keep_response(&mut self, status: Option<u16>, fields: &Fields) {
        self.record.status = status;
        self.record.request.fields.extend(fields.clone());
        self.record.details.given_fields.retain(|name| !fields.contains_key(name));
        self.bodies = BodyChange::Response(Moment::NEVER);
    }

    pub(super) fn enter(&mut self, state: State) {
        let record = &mut self.record;
        (record.state, record.changed_at, record.expires_at) = (state, self.now, None);
        record.due_at = match state {
            Running => Some(record.attempt.deadline),
            Queued | Accepted | Unknown => Some(self.now),
            NotDone | Done | Answered | Rejected | Void | Failed => None,
        };
    }

    /// Adds a step, unless it is a routine one in a history that is full.
    pub(super) fn note(&mut self, kind: StepKind, detail: &str) {
        let Record { state, steps, .. } = self.record;
        let routine = match kind {
            StepKind::Contradiction => false,
            StepKind::Response => state.is_open() || state == NotDone,
            _ => state.is_open(),
        };
        if !routine || steps < MAX_ROUTINE_STEPS {
            self.step(kind, None, detail);
        }
    }

    /// Adds a person's step, which ends the record's case.
    pub(super) fn decided(&mut self, kind: StepKind, by: &str, detail: &str) {
        self.by_hand = true;
        self.record.details.decided_on = Some(self.record.attempt.token);
        self.step(kind, Some(by), detail);
    }

    pub(super) fn step(&mut self, kind: StepKind, by: Option<&str>, detail: &str) {
        self.record.steps += 1;
        let (at, state, by) = (self.now, self.record.state, by.map(str::to_owned));
        self.steps.push(Step { at, kind, state, by, detail: detail.to_owned() });
    }

    /// Opens a case with this cause when the change is written.
    pub(super) fn raise(&mut self, cause: Cause) {
        self.raised = Some(cause);
    }

    pub(super) fn write_if_noted(self) -> Decision {
        let unchanged = self.steps.is_empty() && self.record.state == self.before;
        if unchanged { Decision::Keep } else { self.write() }
    }

    pub(super) fn write(mut self) -> Decision {
        if let Some(delivery) = &mut self.record.delivery {
            delivery.grouping = take(&mut delivery.grouping).after(self.before, self.record.state);
        }
        let cases = self.update_case();
        let bodies = self.update_expiry();
        let is_outcome = match self.record.state {
            // A changed request that came to nothing leaves the outcome that was reported before it.
            _ if self.before == Running && self.record.has_withdrawn_change() => false,
            Done | Answered | Rejected | Failed | NotDone => self.record.state != self.before,
            _ => self.raised == Some(Cause::Unknown),
        };
        let Self { record, now: at, steps, .. } = self;
        Decision::Write(Box::new(Change { record, at, steps, bodies, cases, is_outcome }))
    }

    fn update_case(&mut self) -> Vec<CaseStep> {
        let Record { state, ref request, .. } = self.record;
        let is_unreported = self.is_message() && request.report_to.is_none() && !self.by_hand;
        let wanted = self.raised.or(match state {
            Failed => Some(Cause::Failed),
            Rejected if is_unreported && self.before != Rejected => Some(Cause::Rejected),
            _ => None,
        });
        let is_over = |case: &mut OpenCase| {
            self.by_hand
                || !case.cause.holds_in(state)
                || (matches!(wanted, Some(Cause::Contradiction | Cause::Appeal))
                    && wanted != Some(case.cause))
        };
        let ended = self.record.case.take_if(is_over);
        let begun = wanted.filter(|_| self.record.case.is_none()).map(|cause| {
            let Record { name, attempt, steps, .. } = &self.record;
            let unique = [&name.id().0[..], &attempt.token.0, &steps.to_be_bytes()].concat();
            let reported_to = ended.as_ref().and_then(|case| case.report_to.as_ref());
            let report_to = self.options.report_cases_to.as_ref().or(reported_to);
            OpenCase::new(cause, &unique, report_to.filter(|_| !is_case_report(name)).cloned())
        });
        if begun.is_some() {
            self.record.case.clone_from(&begun);
        }
        let ended = ended.map(|case| self.case_step(case, false));
        ended.into_iter().chain(begun.map(|case| self.case_step(case, true))).collect()
    }

    fn case_step(&self, case: OpenCase, opens: bool) -> CaseStep {
        let last = self.steps.iter().rfind(|step| step.kind != StepKind::Waiting);
        let why = last.map(|step| format!(" ({})", step.detail)).unwrap_or_default();
        let holds_up = opens && self.record.heads_group().is_some();
        let group = if holds_up { HOLDS_UP_GROUP } else { "" };
        let detail = format!("{}{group}{why}", summary(&self.record));
        CaseStep { case, opens, at: self.now, by: last.and_then(|step| step.by.clone()), detail }
    }

    /// Retention starts when a record is settled, no case cites it, and no lookup is asking about it.
    fn update_expiry(&mut self) -> BodyChange {
        let Options { keep_keys, keep_bodies, .. } = *self.options;
        let Record { state, expires_at, due_at, ref case, ref name, .. } = self.record;
        let of_source = self.record.details.event.as_ref().and_then(|it| it.keep_bodies);
        let keep_bodies = of_source.unwrap_or(keep_bodies.min(keep_keys));
        let keep_key = match name.scope {
            Scope::Run if state != NotDone => self.record.details.keep,
            _ if name.source().is_some() => Some(keep_keys.max(KEEP_EVENTS).max(keep_bodies)),
            _ => Some(keep_keys),
        };
        let expires = !state.is_lasting() && case.is_none() && due_at.is_none();
        self.record.expires_at =
            keep_key.filter(|_| expires).map(|keep| expires_at.unwrap_or(self.now + keep));

        let expiry = if expires { self.now + keep_bodies } else { Moment::NEVER };
        let has_bodies = state.is_replayed() || self.is_message();
        match self.bodies {
            BodyChange::Response(_) => BodyChange::Response(expiry),
            BodyChange::Untouched if has_bodies && expires != self.was_expiring => {
                BodyChange::Retimed(expiry)
            }
            bodies => bodies,
        }
    }
}
