//! The transition table.
//!
//! | From | Event | To |
//! |---|---|---|
//! | not-done | claim | running |
//! | running | its holder's verdict | done, rejected, not-done or unknown |
//! | running | the deadline passes | unknown |
//! | unknown | a late answer | done, rejected or not-done |
//! | unknown | a lookup or a person says it happened | done or rejected |
//! | unknown | a lookup or a person says it did not, after `settle_after` | not-done |
//! | unknown | claim, while the receiver drops repeats | running |
//! | not-done | the attempt that was ruled out reports success after all | done |
//! | not-done | the client abandons the key | void |
//! | done, rejected, void | retention ends | not-done |
//!
//! The two rows that only need time to pass are in [`Record::state_at`].

use std::time::Duration;

use super::State::{Done, NotDone, Rejected, Running, Unknown, Void};
use super::{
    Attempt, Claim, Event, Fields, Finding, Finish, Record, Request, Retention, State, Step,
    StepKind, Token, Witness,
};
use crate::time::Moment;
use crate::{Basis, Name, Verdict};

/// Past this many steps a history takes only those that settle the key or call for a person, so a
/// client that retries for ever cannot grow it for ever.
pub const MAX_ROUTINE_STEPS: u32 = 100;

/// The gaps between background looks double from the first of these to the second.
const REVIEW_GAPS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(300));

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    Write(Box<Change>),
    /// The key is free and nothing of note ever happened to it.
    Remove,
    /// The event is accepted, and the record already shows it.
    Keep,
    Refuse(Refusal),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub record: Record,
    /// To append to the history.
    pub steps: Vec<Step>,
    /// Set where the event's answer becomes the stored one: when that answer expires.
    pub answer_expires_at: Option<Moment>,
}

impl Change {
    /// Each new step with its place in the history, which counts from 1.
    pub fn numbered_steps(&self) -> impl Iterator<Item = (u32, &Step)> {
        (self.record.steps + 1 - self.steps.len() as u32..).zip(&self.steps)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// Other credentials hold the key.
    OtherOwner,
    /// The key stands for another request.
    OtherRequest,
    /// The record's state does not allow the event.
    WrongState,
    /// The event is about an attempt that is no longer the record's.
    Stale,
    /// The receiver could still be working, until this moment.
    TooEarly(Moment),
}

/// What `event` does to `record` at `now`. An absent record is a key that is not-done.
pub fn decide(record: Option<&Record>, event: &Event, now: Moment, keep: Retention) -> Decision {
    let state = record.map_or(NotDone, |record| record.state_at(now));
    let holds = |token: Token| record.is_some_and(|record| record.attempt.token == token);
    let edit = |record: &Record| Edit::of(record, now, keep);

    match (event, record, state) {
        (Event::Claim(claim), _, NotDone) if !holds(claim.token) => {
            Edit::fresh(&claim.name, claim.token, record, now, keep).first_attempt(claim)
        }
        (Event::Claim(claim), Some(record), _) => match mismatch(record, claim, state) {
            Some(refusal) => Decision::Refuse(refusal),
            // Its own claim, whose acknowledgement was lost. A token never starts a second attempt.
            None if holds(claim.token) && state == Running => Decision::Keep,
            None if !holds(claim.token) && state == Unknown && may_repeat(record, claim, now) => {
                edit(record).further_attempt(claim)
            }
            None => Decision::Refuse(Refusal::WrongState),
        },

        (Event::Finish(finish), Some(record), _) => {
            let verdict = State::from(finish.judgement.verdict);
            // A success is a fact about the key, even from an attempt that has since been repeated.
            let speaks = holds(finish.token)
                || (verdict == Done && finish.started_at == Some(record.started_at));
            match (speaks, state, verdict) {
                (true, Running | Unknown, _) => edit(record).finish(finish),
                (true, _, _) if verdict == record.state => Decision::Keep,
                // A repeat that is turned away because an earlier attempt succeeded contradicts nothing.
                (true, Done, _) if record.attempt.is_repeat => Decision::Keep,
                // Leaving the key free would invite a duplicate that Semel knows of.
                (true, NotDone, Done) => edit(record).revive(finish),
                (true, _, Done | Rejected | NotDone) | (false, _, Done) => {
                    edit(record).contradict(finish)
                }
                _ => Decision::Refuse(Refusal::Stale),
            }
        }

        (Event::Settle(finding), Some(record), Unknown) if holds(finding.token) => {
            edit(record).settle(finding)
        }
        (Event::Settle(finding), _, _) if !holds(finding.token) => Decision::Refuse(Refusal::Stale),
        (Event::Settle(finding), _, _) if state == finding.verdict.into() => Decision::Keep,

        (Event::Abandon { name, token }, _, NotDone) => {
            Edit::fresh(name, *token, record, now, keep).abandon()
        }
        (Event::Abandon { .. }, _, Void) => Decision::Keep,

        (Event::Review { patience }, Some(record), Unknown)
            if record.due_at.is_some_and(|due| due <= now) =>
        {
            edit(record).review(*patience)
        }

        (Event::Finish(_), None, _) => Decision::Refuse(Refusal::Stale),
        _ => Decision::Refuse(Refusal::WrongState),
    }
}

/// The owner comes first, so that a stranger cannot test guesses at another's request.
fn mismatch(record: &Record, claim: &Claim, state: State) -> Option<Refusal> {
    if state == Void {
        None
    } else if record.name != claim.name || record.request.owner != claim.request.owner {
        Some(Refusal::OtherOwner)
    } else if record.request.fingerprint != claim.request.fingerprint {
        Some(Refusal::OtherRequest)
    } else {
        None
    }
}

/// Whether the receiver will still remember the key when this attempt's time is up.
fn may_repeat(record: &Record, claim: &Claim, now: Moment) -> bool {
    claim.idempotent_for.is_some_and(|window| now + claim.timeout <= record.started_at + window)
}

/// A change being made.
struct Edit {
    change: Change,
    now: Moment,
    keep: Retention,
}

impl Edit {
    /// Starts from `record`, first writing down a deadline that has passed unnoticed.
    fn of(record: &Record, now: Moment, keep: Retention) -> Self {
        let change = Change { record: record.clone(), steps: Vec::new(), answer_expires_at: None };
        let mut edit = Self { change, now, keep };
        if record.state == Running && record.state_at(now) == Unknown {
            edit.enter(Unknown);
            edit.note(StepKind::Deadline, "the deadline passed with no answer");
        }
        edit
    }

    /// Starts a free key anew. Its history, if it has one, carries on.
    fn fresh(
        name: &Name,
        token: Token,
        old: Option<&Record>,
        now: Moment,
        keep: Retention,
    ) -> Self {
        let (number, steps) = old.map_or((0, 0), |old| (old.attempt.number, old.steps));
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
        };
        Self { change: Change { record, steps: Vec::new(), answer_expires_at: None }, now, keep }
    }

    fn first_attempt(mut self, claim: &Claim) -> Decision {
        self.change.record.request = claim.request.clone();
        self.begin(claim);
        if self.change.record.steps > 0 {
            self.note(StepKind::Retry, "claimed again while it was free");
        }
        self.write()
    }

    fn further_attempt(mut self, claim: &Claim) -> Decision {
        self.begin(claim);
        self.note(StepKind::Retry, "tried again, since a repeat was declared safe");
        self.write()
    }

    fn begin(&mut self, claim: &Claim) {
        let earlier = self.change.record.attempt;
        let deadline = self.now + claim.timeout;
        self.change.record.attempt = Attempt {
            token: claim.token,
            number: earlier.number.saturating_add(1),
            is_repeat: self.change.record.state == Unknown,
            deadline,
            settles_at: earlier.settles_at.max(deadline + claim.settle_after),
        };
        self.change.record.status = None;
        self.enter(Running);
    }

    fn finish(mut self, finish: &Finish) -> Decision {
        let Record { state: before, attempt, steps, .. } = self.change.record;
        let state = match (finish.judgement.verdict, finish.judgement.basis) {
            (verdict, _) if !attempt.is_repeat => verdict.into(),
            // An earlier attempt is unknown, and a refusal speaks only for its own attempt. Even a
            // rule's not-done does: that a retry met a rate limit says nothing of the first try.
            (Verdict::Done, _) => Done,
            (Verdict::Rejected, Basis::Rule) => Rejected,
            _ => Unknown,
        };
        let plain = before == Running && state != Unknown && steps == 0;
        if plain && state == NotDone {
            return Decision::Remove;
        }
        self.change.record.status = finish.status;
        self.conclude(state, finish.status, &finish.fields);
        if !plain {
            let on_time =
                (before == Running && attempt.token == finish.token) || finish.status.is_none();
            self.note(
                if on_time { StepKind::Answer } else { StepKind::LateAnswer },
                &finish.detail,
            );
        }
        self.write()
    }

    fn revive(mut self, finish: &Finish) -> Decision {
        self.conclude(Done, finish.status, &finish.fields);
        self.contradict(finish)
    }

    /// The ledger has moved on, so the attempt's word only goes into the history.
    fn contradict(mut self, finish: &Finish) -> Decision {
        let detail =
            format!("too late, an attempt ended as {}", State::from(finish.judgement.verdict));
        self.note(StepKind::Contradiction, &format!("{detail}: {}", finish.detail));
        self.write()
    }

    fn settle(mut self, finding: &Finding) -> Decision {
        let settles_at = self.change.record.attempt.settles_at;
        let too_early = finding.verdict == Verdict::NotDone && finding.looked_at < settles_at;
        match &finding.witness {
            Witness::Person(_) if too_early => {
                return Decision::Refuse(Refusal::TooEarly(settles_at));
            }
            Witness::Lookup if too_early => {
                let doubt = "not believed yet, since the receiver could still be working";
                self.note(StepKind::Lookup, &format!("{}; {doubt}", finding.detail));
            }
            witness => {
                self.conclude(finding.verdict.into(), finding.status, &finding.fields);
                match witness {
                    Witness::Lookup => self.note(StepKind::Lookup, &finding.detail),
                    Witness::Person(name) => {
                        self.step(StepKind::Person, Some(name), &finding.detail)
                    }
                }
            }
        }
        if self.change.steps.is_empty() { Decision::Keep } else { self.write() }
    }

    fn abandon(mut self) -> Decision {
        self.enter(Void);
        self.note(StepKind::Abandoned, "the client gave the key up");
        self.write()
    }

    fn review(mut self, patience: Duration) -> Decision {
        let Record { attempt: Attempt { settles_at, .. }, changed_at, .. } = self.change.record;
        let next = self.now + self.now.since(changed_at).clamp(REVIEW_GAPS.0, REVIEW_GAPS.1);
        // One look falls on `settles_at`, the first moment at which "not found" is believed.
        let next_stop =
            [settles_at, settles_at + patience].into_iter().find(|stop| *stop > self.now);
        self.change.record.due_at =
            next_stop.map(|stop| if patience.is_zero() { stop } else { next.min(stop) });
        if next_stop.is_none() {
            self.step(StepKind::Waiting, None, "still unknown, and waiting for a person");
        }
        self.write()
    }

    /// Takes in an outcome, and with one that is replayed, its answer.
    fn conclude(&mut self, state: State, status: Option<u16>, fields: &Fields) {
        if state != self.change.record.state {
            self.enter(state);
        }
        if state.is_replayed() {
            let record = &mut self.change.record;
            record.status = status;
            record.request.fields.extend(fields.clone());
            let keep = self.keep.keep_bodies.min(self.keep.keep_keys);
            self.change.answer_expires_at = Some(self.now + keep);
        }
    }

    fn enter(&mut self, state: State) {
        let record = &mut self.change.record;
        record.state = state;
        record.changed_at = self.now;
        record.expires_at = (!state.is_open()).then(|| self.now + self.keep.keep_keys);
        record.due_at = match state {
            Running => Some(record.attempt.deadline),
            Unknown => Some(self.now),
            NotDone | Done | Rejected | Void => None,
        };
    }

    /// Adds a step, unless it is a routine one in a history that is full.
    fn note(&mut self, kind: StepKind, detail: &str) {
        let Record { state, steps, .. } = self.change.record;
        let routine = match kind {
            StepKind::Contradiction => false,
            StepKind::Answer => !state.is_replayed(),
            _ => state.is_open(),
        };
        if !routine || steps < MAX_ROUTINE_STEPS {
            self.step(kind, None, detail);
        }
    }

    fn step(&mut self, kind: StepKind, by: Option<&String>, detail: &str) {
        let Change { record, steps, .. } = &mut self.change;
        record.steps += 1;
        let (at, state) = (self.now, record.state);
        steps.push(Step { at, kind, state, by: by.cloned(), detail: detail.to_owned() });
    }

    fn write(self) -> Decision {
        Decision::Write(Box::new(self.change))
    }
}
