//! The transition table.
//!
//! | From | Event | To |
//! |---|---|---|
//! | not-done | claim | running |
//! | running | its holder's verdict | done, answered, rejected, not-done or unknown |
//! | running | the deadline passes | unknown |
//! | unknown | a late response | done, answered, rejected or not-done |
//! | unknown | a lookup or a person says it happened | done or rejected |
//! | unknown | a lookup or a person says it did not, after `settle_after` | not-done |
//! | unknown | claim, while the receiver drops repeats | running |
//! | answered, rejected | claim for a changed request that the last response invites | running |
//! | answered | a lookup or a person says what happened | done, rejected or not-done |
//! | rejected by default | a person says what happened | done or not-done |
//! | not-done | the attempt that was ruled out reports success after all | done |
//! | rejected | a success contradicts it, and a person says it happened | done |
//! | not-done | the client abandons the key | void |
//! | done, answered, rejected, void | retention ends | not-done |
//!
//! The two rows that only need time to pass are in [`Record::state_at`]. How a key remembers several
//! requests is in `handled` and `correction`. What a message does besides is in `delivery`, `arrival`,
//! `grouping`, `cancellation` and `webhook_outcome`, and suspected duplicates are in `duplicate_review`.

use super::case::Cause;
use super::claim::Claim;
use super::decision::{Decision, RefusalReason};
use super::edit::Edit;
use super::event::{Event, Finish, ResolvedBy};
use super::grouping::Grouping;
use super::handled::{Handled, response_name};
use super::options::Options;
use super::record::Record;
use super::token::Token;
use super::version::Version;
use super::{duplicate_review, erasure, retention};
use crate::identity::scope::Scope;
use crate::outcome::state::State::{
    self, Accepted, Answered, Done, Failed, NotDone, Queued, Rejected, Running, Unknown, Void,
};
use crate::time::Moment;

/// What `event` does to `record` at `now`. An absent record is a key that is not-done.
pub fn decide(record: Option<&Record>, event: &Event, now: Moment, options: &Options) -> Decision {
    let state = record.map_or(NotDone, |record| record.state_at(now));
    let holds = |token: Token| record.is_some_and(|record| record.attempt.token == token);
    let is_due = record.and_then(|record| record.due_at).is_some_and(|due| due <= now);
    let edit = |record: &Record| Edit::of(record, now, options);
    let fresh = |name: &_, token| Edit::fresh(name, token, record, now, options);

    match (event, record, state) {
        (Event::Claim(claim), _, NotDone) if !holds(claim.token) => {
            match claim.comparison.awaited {
                Some(awaited) => Decision::Refuse(RefusalReason::Awaited(awaited)),
                None => fresh(&claim.name, claim.token).first_attempt(claim),
            }
        }
        (Event::Claim(claim), Some(record), _) => claim_used_key(record, claim, now, options),
        (Event::Finish(finish), Some(record), _) => finish_attempt(record, finish, now, options),

        (Event::Settle(resolution), _, _) if !holds(resolution.token) => {
            Decision::Refuse(RefusalReason::Stale)
        }
        (Event::Settle(resolution), Some(record), _)
            if record.name.scope != Scope::DuplicateReview =>
        {
            let (verdict, by_hand) = (
                State::from(resolution.verdict),
                matches!(resolution.resolved_by, ResolvedBy::Person { .. }),
            );
            match (state, verdict) {
                (Unknown, _) => edit(record).settle(resolution),
                // The person looked before the response came, when the app may still have been working.
                (Answered | Rejected, NotDone)
                    if by_hand
                        && record.is_unproven(state)
                        && resolution.looked_at < record.changed_at =>
                {
                    Decision::Refuse(RefusalReason::Stale)
                }
                (Answered, _) => edit(record).settle(resolution),
                (Rejected, Done | NotDone) if by_hand && record.is_unproven(state) => {
                    edit(record).settle(resolution)
                }
                // Only the receiver can say that a job which it took has come to nothing.
                (Accepted, _) if !by_hand || verdict.is_replayed() => {
                    edit(record).settle(resolution)
                }
                // A person gives a message up, or has done its work in some other way.
                (Queued | Failed, Done | Rejected) if by_hand => edit(record).settle(resolution),
                (Rejected, Done) if by_hand && may_be_corrected(record) => {
                    edit(record).settle(resolution)
                }
                (Failed, NotDone) => Decision::Keep,
                _ if state != verdict => Decision::Refuse(RefusalReason::WrongState),
                _ if by_hand && record.case.is_some() => edit(record).confirm(resolution),
                _ => Decision::Keep,
            }
        }

        (Event::Abandon { name, token }, _, NotDone) => fresh(name, *token).abandon(),
        (Event::Abandon { .. }, _, Void) => Decision::Keep,
        (Event::Abandon { .. }, Some(record), Answered | Rejected)
            if record.details.handled.last().is_some_and(Handled::invites_any) =>
        {
            edit(record).withdraw_invitation()
        }

        (Event::Review { patience }, Some(record), Unknown | Answered) if is_due => {
            edit(record).review(*patience)
        }

        (Event::Enqueue(message), _, NotDone) => {
            fresh(&message.name, message.token).enqueue(message)
        }
        (Event::Enqueue(message), Some(record), _) => match holds(message.token) {
            _ if record.request.fingerprint != message.fingerprint => {
                Decision::Refuse(RefusalReason::OtherRequest)
            }
            true => Decision::Keep,
            false => Decision::Refuse(RefusalReason::WrongState),
        },

        (Event::JoinGroup(join), Some(record), Queued)
            if *record.grouping() == Grouping::Unread
                && record.request.fingerprint == join.fingerprint =>
        {
            edit(record).join_group(&join.group)
        }
        (Event::Cancel, Some(record), Void) if record.due_at.is_none() => Decision::Keep,
        (Event::Cancel, Some(record), _) if state == Void || record.may_be_cancelled() => {
            edit(record).cancel()
        }
        (Event::Reschedule(at), Some(record), Queued) => edit(record).reschedule(*at),

        (Event::Take(take), _, Running) if holds(take.token) => Decision::Keep,
        (Event::Take(take), Some(record), Queued | Accepted | Unknown)
            if is_due
                && !record.is_waiting()
                && holds(take.seen)
                && !holds(take.token)
                && record.request.fingerprint == take.fingerprint =>
        {
            edit(record).take(take)
        }

        (Event::Requeue(requeue), _, _) if !holds(requeue.token) => {
            Decision::Refuse(RefusalReason::Stale)
        }
        (Event::Requeue(_), _, Queued) if is_due => Decision::Keep,
        (Event::Requeue(requeue), Some(record), Queued | Failed | Rejected | Unknown)
            if record.delivery.is_some() && (!record.is_in_doubt(state) || requeue.checked) =>
        {
            edit(record).requeue(requeue)
        }

        (Event::ApplyWebhook(outcome), Some(record), _)
            if record.delivery.is_some() && record.attempt.number > 0 && state != NotDone =>
        {
            edit(record).apply_webhook(outcome)
        }
        (Event::Arrive(arrival), _, NotDone) => fresh(&arrival.name, arrival.token).arrive(arrival),
        (Event::Arrive(arrival), Some(record), _) => edit(record).meet_known_key(arrival),

        (Event::SetAside(response), _, NotDone) => {
            fresh(&response_name(response.token), response.token).set_aside(response)
        }
        (Event::SetAside(_), _, _) => Decision::Keep,

        (Event::SetRegister(register), _, _) if holds(register.token) => Decision::Keep,
        (Event::SetRegister(register), _, _) if register.seen.map_or(state == NotDone, holds) => {
            fresh(&register.name, register.token).set_register(register)
        }
        (Event::DuplicateReview(event), _, _)
            if record.is_none_or(|it| it.name.scope == Scope::DuplicateReview) =>
        {
            duplicate_review::decide(record, event, now, options)
        }

        (Event::Erase { by }, Some(record), _) => erasure::erase(record, by, now),
        (Event::Redact(redaction), Some(record), _) => erasure::redact(record, redaction, now),
        (Event::Retain(duration), Some(record), _) => retention::retain(record, *duration, now),
        (Event::LostWrite, Some(record), Queued | Failed | Running | Unknown)
            if record.delivery.is_some() =>
        {
            edit(record).allow_for_lost_attempt()
        }
        (Event::Erase { .. } | Event::Retain(_), None, _) | (Event::LostWrite, _, _) => {
            Decision::Keep
        }

        (Event::IfUnchanged(seen, event), Some(found), _) if Version::of(found, state) == *seen => {
            decide(record, event, now, options)
        }

        (Event::Finish(_) | Event::Redact(_), None, _) | (Event::IfUnchanged(..), _, _) => {
            Decision::Refuse(RefusalReason::Stale)
        }
        _ => Decision::Refuse(RefusalReason::WrongState),
    }
}

/// Whether a rejection has been contradicted, and is not an app's own response, which clients have had
/// replayed.
fn may_be_corrected(record: &Record) -> bool {
    record.case.as_ref().is_some_and(|case| case.cause == Cause::Contradiction)
        && (record.delivery.is_some() || record.status.is_none())
}

fn claim_used_key(record: &Record, claim: &Claim, now: Moment, options: &Options) -> Decision {
    let (state, awaited) = (record.state_at(now), claim.comparison.awaited);
    let is_own = record.attempt.token == claim.token;
    let handled = &record.details.handled;
    let repeated = handled.iter().find(|it| Some(it.token) == awaited || it.is_repeated_by(claim));

    Decision::Refuse(match (repeated, handled.last()) {
        _ if state == Void => RefusalReason::WrongState,
        _ if record.name != claim.name => RefusalReason::OtherOwner,
        (Some(repeated), _) if repeated.owner != claim.request.owner => RefusalReason::OtherOwner,
        (Some(repeated), _) => RefusalReason::Handled(repeated.token),
        // The owner does not count here, since a response that asks for a correction may set new cookies.
        (None, Some(latest)) if !is_own && record.invites(claim, state) => match awaited {
            Some(awaited) => RefusalReason::Awaited(awaited),
            None if latest.is_set_aside || claim.comparison.set_aside == Some(latest.token) => {
                return Edit::of(record, now, options).changed_attempt(claim);
            }
            None => RefusalReason::SetAsideFirst(latest.token),
        },
        // The owner comes first, so that a stranger cannot test guesses at another's request.
        _ if record.request.owner != claim.request.owner => RefusalReason::OtherOwner,
        _ if !claim.has_fingerprint(&record.request.fingerprint) || record.is_unproven(state) => {
            RefusalReason::OtherRequest
        }
        // The claim is the record's own, sent again because its acknowledgement was lost. A token never
        // starts a second attempt.
        _ if is_own && state == Running => return Decision::Keep,
        _ if !is_own
            && awaited.is_none()
            && state == Unknown
            && record.may_repeat(claim.idempotent_for, now + claim.timeout) =>
        {
            return Edit::of(record, now, options).further_attempt(claim);
        }
        _ => RefusalReason::WrongState,
    })
}

fn finish_attempt(record: &Record, finish: &Finish, now: Moment, options: &Options) -> Decision {
    let edit = || Edit::of(record, now, options);
    let verdict = State::from(finish.judgement.verdict);
    let happened = matches!(verdict, Done | Accepted);
    // A success is a fact about the key, even from an attempt that has since been repeated.
    let speaks = record.attempt.token == finish.token
        || (happened && finish.started_at == Some(record.started_at));
    let is_message = record.delivery.is_some();
    // These are the states of the latest request, which need not be the key's.
    let (written, state) = match record.has_withdrawn_change() {
        true => (NotDone, NotDone),
        false => (record.state, record.state_at(now)),
    };
    let proves_nothing = finish.follow_up.is_some();
    match (speaks, state, verdict) {
        _ if proves_nothing && record.handled_by(finish.token).is_some() => Decision::Keep,
        (true, _, Accepted) if record.was_accepted() => Decision::Keep,
        (true, Running | Unknown, _) | (true, Accepted, Done | Rejected) => edit().finish(finish),
        (true, _, _) if verdict == written => Decision::Keep,
        (true, Answered, Rejected) | (true, Queued | Failed | Void, NotDone) => Decision::Keep,
        (true, Done | Rejected, Accepted) => Decision::Keep,
        // A repeat that is turned away because an earlier attempt succeeded contradicts nothing.
        (true, Done | Accepted, _) if record.attempt.is_repeat || proves_nothing => Decision::Keep,
        // Leaving the key free would invite a duplicate that Semel knows of.
        (true, NotDone | Queued | Failed, _) if happened || proves_nothing => edit().revive(finish),
        // A message was cancelled on the word of a lookup or a person, and that was wrong.
        (_, Void, Done | Accepted) if is_message => edit().revive(finish),
        // Every attempt of a message has the same payload, so any one's success is its own.
        (false, Queued | Running | Unknown | Failed, Done | Accepted) if is_message => {
            edit().revive(finish)
        }
        (true, _, Done | Answered | Rejected | NotDone)
        | (false, _, Done | Answered | Accepted) => edit().contradict(finish),
        _ => Decision::Refuse(RefusalReason::Stale),
    }
}
