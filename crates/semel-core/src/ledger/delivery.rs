//! The rows of the transition table that only a message has.
//!
//! | From | Event | To |
//! |---|---|---|
//! | not-done | it is handed over | queued |
//! | queued | a relay takes it | running |
//! | running, unknown | it did not happen | queued, or failed with its attempts used up |
//! | running | the destination is paused | queued, with no attempt used up |
//! | running, unknown | a remote job is under way | accepted |
//! | unknown | a relay takes it, while the receiver drops repeats | running |
//! | accepted | the job ends | done, rejected or failed |
//! | accepted | `job_timeout` passes | unknown |
//! | unknown | a person says it did not happen | failed |
//! | queued, failed | a person settles it | done or rejected |
//! | unknown, accepted | a person settles it | done, or rejected once they have checked |
//! | failed, rejected | a person requeues it | queued |
//! | unknown, or given up by a person | a person has checked and requeues it, after `settle_after` | queued |

use std::time::Duration;

use super::decision::{BodyChange, Decision, RefusalReason};
use super::edit::Edit;
use super::event::{DeliveryLimits, Enqueue, Finish, Requeue, Resolution, ResolvedBy, Take};
use super::grouping::Grouping;
use super::history::StepKind;
use super::record::{Delivery, Record};
use crate::identity::report_name::is_report;
use crate::outcome::state::State::{self, Accepted, Failed, NotDone, Queued, Rejected, Unknown};
use crate::outcome::verdict::Verdict;
use crate::time::Moment;

/// The gaps between polls of a remote job grow by half from the first of these to the second.
const POLL_GAPS: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(60));

impl Edit<'_> {
    pub(super) fn enqueue(mut self, message: &Enqueue) -> Decision {
        self.record.request.fingerprint = message.fingerprint.clone();
        // An expired record may not have been swept yet. Its attempts were another message's.
        self.record.attempt.number = 0;
        self.record.request.fields = message.fields.clone();
        self.record.details.given_fields = message.fields.keys().cloned().collect();
        self.hand_over(&message.destination, message.delay);
        match message.group {
            Some(_) => self.join_group(&message.group),
            None => self.write(),
        }
    }

    pub(super) fn join_group(mut self, group: &Option<String>) -> Decision {
        let grouping = group.clone().map_or(Grouping::Ungrouped, Grouping::Waiting);
        self.with_delivery(|delivery| delivery.grouping = grouping);
        self.write()
    }

    pub(super) fn hand_over(&mut self, destination: &str, delay: Duration) {
        self.record.request.route = destination.into();
        self.queue(destination.into(), self.now + delay);
        self.bodies = BodyChange::Payload;
    }

    pub(super) fn requeue(mut self, requeue: &Requeue) -> Decision {
        let settles_at = self.record.attempt.settles_at;
        if self.record.is_in_doubt(self.record.state) && self.now < settles_at {
            return Decision::Refuse(RefusalReason::TooEarly(settles_at));
        }
        self.record.details.was_rejected |= self.record.state == Rejected;
        self.queue(self.record.destination().into(), self.now);
        self.record.details.forbids_retry = false;
        self.decided(StepKind::Requeued, &requeue.by, &requeue.note);
        self.write()
    }

    fn queue(&mut self, destination: String, due: Moment) {
        let grouping = self.record.grouping().clone();
        self.record.delivery =
            Some(Delivery { destination, queued_at: due, tries: 0, accepted: false, grouping });
        self.enter(Queued);
        self.record.due_at = Some(due);
    }

    pub(super) fn take(mut self, take: &Take) -> Decision {
        if self.record.state == Accepted && self.now >= self.record.attempt.settles_at {
            self.enter(Unknown);
            self.note(StepKind::Deadline, "the job did not end within job_timeout");
        }
        match self.record.state {
            Queued => {
                // An id from an earlier attempt would lead a lookup to that attempt's outcome.
                let Record { request, details, .. } = &mut self.record;
                request.fields.retain(|name, _| details.given_fields.contains(name));
                request.fields.extend(take.fields.clone());
                self.report_to(&take.report_to);
                self.record.details.sent_unfilled = false;
                if self.record.attempt.number == 0 && take.distinct_key.is_some() {
                    self.record.details.sent_key = take.distinct_key.clone();
                }
                (self.record.started_at, self.record.attempt.settles_at) = (self.now, self.now);
                self.send(take);
            }
            Unknown if self.may_resend(take.limits, self.now) => self.send(take),
            Unknown => return self.review(take.patience),
            _ if take.patience.is_some() => self.book_poll(),
            _ => self.record.due_at = Some(self.record.attempt.settles_at),
        }
        self.write()
    }

    pub(super) fn report_to(&mut self, destination: &Option<String>) {
        self.record.request.report_to =
            destination.clone().filter(|_| !is_report(&self.record.name));
    }

    fn send(&mut self, take: &Take) {
        self.begin(take.token, take.limits.timeout, take.limits.settle_after);
        self.with_delivery(|delivery| delivery.tries += 1);
    }

    /// `outcome` is what the attempt shows of the message as a whole.
    pub(super) fn end_delivery(&mut self, outcome: State, finish: &Finish) {
        if finish.judgement.verdict == Verdict::Pause {
            self.with_delivery(|delivery| delivery.tries = delivery.tries.saturating_sub(1));
        }
        self.record.details.forbids_retry |= finish.forbids_retry;
        let again_at = match (finish.judgement.verdict, finish.retry_after) {
            (Verdict::Pause, _) => self.now,
            (_, asked) => self.now + self.backoff(finish.limits).max(asked.unwrap_or_default()),
        };
        self.move_delivery_to(outcome, finish.limits, again_at);
        if self.record.state != Queued {
            self.keep_response(finish.status, &finish.fields);
        }
        // A message that has been left to a person is not resent, since they may be about to send it
        // themselves.
        let watched = self.record.state == Unknown && self.record.due_at.is_some();
        if let Some(limits) =
            finish.limits.filter(|limits| watched && self.may_resend(*limits, self.now))
        {
            // If the receiver will have forgotten the key by then, it is due once no repeat can be sent.
            let window = limits.idempotent_for.unwrap_or_default().saturating_sub(limits.timeout);
            let too_late = self.record.started_at + window + Duration::from_millis(1);
            self.record.due_at = Some(again_at.min(too_late));
        }
    }

    pub(super) fn learn_of_delivery(&mut self, outcome: State, resolution: &Resolution) {
        // A job that is still pending after `job_timeout` stays unknown.
        if outcome == Unknown || (outcome == Accepted && self.record.was_accepted()) {
            return;
        }
        let limits = match resolution.resolved_by {
            ResolvedBy::Lookup { limits, .. } => limits,
            ResolvedBy::Person { .. } => None,
        };
        self.move_delivery_to(outcome, limits, self.now + self.backoff(limits));
        self.keep_response(resolution.status, &resolution.fields);
    }

    pub(super) fn move_delivery_to(
        &mut self,
        outcome: State,
        limits: Option<DeliveryLimits>,
        again_at: Moment,
    ) {
        match outcome {
            NotDone if limits.is_some_and(|limits| self.has_tries_left(limits)) => {
                self.enter(Queued);
                self.record.due_at = Some(again_at);
            }
            NotDone => self.enter(Failed),
            Accepted => {
                self.enter(Accepted);
                self.with_delivery(|delivery| delivery.accepted = true);
                let job_timeout = limits.map(|limits| limits.job_timeout).unwrap_or_default();
                self.record.attempt.settles_at = self.now + job_timeout;
                self.book_poll();
            }
            outcome if outcome != self.record.state => self.enter(outcome),
            _ => {}
        }
    }

    fn book_poll(&mut self) {
        let gap = (self.now.since(self.record.changed_at) / 2).clamp(POLL_GAPS.0, POLL_GAPS.1);
        self.record.due_at = Some(self.record.attempt.settles_at.min(self.now + gap));
    }

    /// The jitter comes from the attempt's token, so deciding stays a function of its arguments.
    fn backoff(&self, limits: Option<DeliveryLimits>) -> Duration {
        let [a, b, ..] = self.record.attempt.token.0;
        let pause =
            |limits: DeliveryLimits| limits.retry.pause(self.tries(), u16::from_be_bytes([a, b]));
        limits.map(pause).unwrap_or_default()
    }

    fn may_resend(&self, limits: DeliveryLimits, at: Moment) -> bool {
        self.has_tries_left(limits)
            && self.record.may_repeat(limits.idempotent_for, at + limits.timeout)
    }

    /// An accepted message has no tries left, because the provider retries its job by itself.
    fn has_tries_left(&self, limits: DeliveryLimits) -> bool {
        !self.record.was_accepted()
            && !self.record.details.forbids_retry
            && self.tries() < limits.retry.attempts
    }

    pub(super) fn tries(&self) -> u32 {
        self.record.delivery.as_ref().map_or(0, |delivery| delivery.tries)
    }

    pub(super) fn with_delivery(&mut self, change: impl FnOnce(&mut Delivery)) {
        self.record.delivery.as_mut().map(change);
    }
}
