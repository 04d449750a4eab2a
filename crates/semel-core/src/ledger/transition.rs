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
//! | rejected | a success contradicts it, and a person says it happened | done |
//! | not-done | the client abandons the key | void |
//! | done, rejected, void | retention ends | not-done |
//!
//! The two rows that only need time to pass are in [`Record::state_at`]. What a message does
//! besides is in `delivery` and `news`, and suspected duplicates are in `suspicion`.

use std::time::Duration;

use super::State::{Accepted, Done, Failed, NotDone, Queued, Rejected, Running, Unknown, Void};
use super::edit::Edit;
use super::{
    Cause, Change, Claim, Event, Options, Record, State, Token, Version, Witness, suspicion,
};
use crate::Scope;
use crate::time::Moment;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    Write(Box<Change>),
    /// The key is free and nothing of note ever happened to it.
    Remove,
    /// The event is accepted, and the record already shows it.
    Keep,
    Refuse(Refusal),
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
pub fn decide(record: Option<&Record>, event: &Event, now: Moment, options: &Options) -> Decision {
    let state = record.map_or(NotDone, |record| record.state_at(now));
    let holds = |token: Token| record.is_some_and(|record| record.attempt.token == token);
    let is_due = record.and_then(|record| record.due_at).is_some_and(|due| due <= now);
    let edit = |record: &Record| Edit::of(record, now, options);
    let fresh = |name, token| Edit::fresh(name, token, record, now, options);

    match (event, record, state) {
        (Event::Claim(claim), _, NotDone) if !holds(claim.token) => {
            fresh(&claim.name, claim.token).first_attempt(claim)
        }
        (Event::Claim(claim), Some(record), _) => match mismatch(record, claim, state) {
            Some(refusal) => Decision::Refuse(refusal),
            // Its own claim, whose acknowledgement was lost. A token never starts a second attempt.
            None if holds(claim.token) && state == Running => Decision::Keep,
            None if !holds(claim.token)
                && state == Unknown
                && may_repeat(record, claim.idempotent_for, now + claim.timeout) =>
            {
                edit(record).further_attempt(claim)
            }
            None => Decision::Refuse(Refusal::WrongState),
        },

        (Event::Finish(finish), Some(record), _) => {
            let verdict = State::from(finish.judgement.verdict);
            let happened = matches!(verdict, Done | Accepted);
            // A success is a fact about the key, even from an attempt that has since been repeated.
            let speaks =
                holds(finish.token) || (happened && finish.started_at == Some(record.started_at));
            let is_message = record.delivery.is_some();
            match (speaks, state, verdict) {
                (true, _, Accepted) if record.was_accepted() => Decision::Keep,
                (true, Running | Unknown, _) | (true, Accepted, Done | Rejected) => {
                    edit(record).finish(finish)
                }
                (true, _, _) if verdict == record.state => Decision::Keep,
                (true, Queued | Failed, NotDone) | (true, Done | Rejected, Accepted) => {
                    Decision::Keep
                }
                // A repeat that is turned away because an earlier attempt succeeded contradicts nothing.
                (true, Done | Accepted, _) if record.attempt.is_repeat => Decision::Keep,
                // Leaving the key free would invite a duplicate that Semel knows of.
                (true, NotDone | Queued | Failed, Done | Accepted) => edit(record).revive(finish),
                // Every attempt of a message has the same payload, so any one's success is its own.
                (false, Queued | Running | Unknown | Failed, Done | Accepted) if is_message => {
                    edit(record).revive(finish)
                }
                (true, _, Done | Rejected | NotDone) | (false, _, Done | Accepted) => {
                    edit(record).contradict(finish)
                }
                _ => Decision::Refuse(Refusal::Stale),
            }
        }

        (Event::Settle(finding), _, _) if !holds(finding.token) => Decision::Refuse(Refusal::Stale),
        (Event::Settle(finding), Some(record), _) if record.name.scope != Scope::Suspicion => {
            let (verdict, by_hand) =
                (State::from(finding.verdict), matches!(finding.witness, Witness::Person { .. }));
            match (state, verdict) {
                (Unknown, _) => edit(record).settle(finding),
                // Only the receiver can say that a job which it took has come to nothing.
                (Accepted, _) if !by_hand || verdict.is_replayed() => edit(record).settle(finding),
                // A person gives a message up, or has done its work in some other way.
                (Queued | Failed, Done | Rejected) if by_hand => edit(record).settle(finding),
                (Rejected, Done) if by_hand && may_be_corrected(record) => {
                    edit(record).settle(finding)
                }
                (Failed, NotDone) => Decision::Keep,
                _ if state != verdict => Decision::Refuse(Refusal::WrongState),
                _ if by_hand && record.case.is_some() => edit(record).confirm(finding),
                _ => Decision::Keep,
            }
        }

        (Event::Abandon { name, token }, _, NotDone) => fresh(name, *token).abandon(),
        (Event::Abandon { .. }, _, Void) => Decision::Keep,

        (Event::Review { patience }, Some(record), Unknown) if is_due => {
            edit(record).review(*patience)
        }

        (Event::Enqueue(message), _, NotDone) => {
            fresh(&message.name, message.token).enqueue(message)
        }
        (Event::Enqueue(message), Some(record), _) => match holds(message.token) {
            _ if record.request.fingerprint != message.fingerprint => {
                Decision::Refuse(Refusal::OtherRequest)
            }
            true => Decision::Keep,
            false => Decision::Refuse(Refusal::WrongState),
        },

        (Event::Take(take), _, Running) if holds(take.token) => Decision::Keep,
        (Event::Take(take), Some(record), Queued | Accepted | Unknown)
            if is_due
                && holds(take.seen)
                && !holds(take.token)
                && record.request.fingerprint == take.fingerprint =>
        {
            edit(record).take(take)
        }

        (Event::Requeue(requeue), _, _) if !holds(requeue.token) => {
            Decision::Refuse(Refusal::Stale)
        }
        (Event::Requeue(_), _, Queued) if is_due => Decision::Keep,
        (Event::Requeue(requeue), Some(record), Queued | Failed | Rejected | Unknown)
            if record.delivery.is_some() && (!record.is_in_doubt(state) || requeue.checked) =>
        {
            edit(record).requeue(requeue)
        }

        (Event::Hear(news), Some(record), _)
            if record.delivery.is_some() && record.attempt.number > 0 && state != NotDone =>
        {
            edit(record).hear(news)
        }
        (Event::File { name, token, detail }, _, NotDone) => fresh(name, *token).file(detail),

        (Event::Mark(mark), _, _) if holds(mark.token) => Decision::Keep,
        (Event::Mark(mark), _, _) if mark.seen.map_or(state == NotDone, holds) => {
            fresh(&mark.name, mark.token).mark(mark)
        }
        (Event::Suspect(event), _, _)
            if record.is_none_or(|it| it.name.scope == Scope::Suspicion) =>
        {
            suspicion::decide(record, event, now, options)
        }

        (Event::IfUnchanged(seen, event), Some(found), _) if Version::of(found, state) == *seen => {
            decide(record, event, now, options)
        }

        (Event::Finish(_), None, _) | (Event::IfUnchanged(..), _, _) => {
            Decision::Refuse(Refusal::Stale)
        }
        _ => Decision::Refuse(Refusal::WrongState),
    }
}

/// Whether a rejection has been contradicted, and is not an app's own answer, which clients have had replayed.
fn may_be_corrected(record: &Record) -> bool {
    record.case.as_ref().is_some_and(|case| case.cause == Cause::Contradiction)
        && (record.delivery.is_some() || record.status.is_none())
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

/// Whether the receiver will still remember the key at `deadline`, when a repeat's time is up.
pub(super) fn may_repeat(record: &Record, window: Option<Duration>, deadline: Moment) -> bool {
    window.is_some_and(|window| deadline <= record.started_at + window)
}
