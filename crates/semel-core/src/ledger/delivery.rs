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
//! | queued, accepted, failed | a person settles it | done or rejected |
//! | failed, rejected | a person requeues it | queued |
//! | unknown, or given up by a person | a person has checked and requeues it, after `settle_after` | queued |

use std::time::Duration;

use super::State::{Accepted, Failed, NotDone, Queued, Rejected, Unknown};
use super::edit::Edit;
use super::transition::may_repeat;
use super::{
    Bodies, Decision, Delivery, Enqueue, Finding, Finish, Record, Refusal, Requeue, State,
    StepKind, Take, Terms, Witness,
};
use crate::time::Moment;
use crate::{Verdict, report};

/// The gaps between polls of a remote job grow by half from the first of these to the second.
const POLL_GAPS: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(60));

impl Record {
    /// Whether its receiver has ever started a job for it.
    pub fn was_accepted(&self) -> bool {
        self.delivery.as_ref().is_some_and(|delivery| delivery.accepted)
    }
    /// Whether a message that reads as `state` may have had its effect. A person can give one up without
    /// knowing that it has not, and only then is it rejected with no answer.
    pub fn is_in_doubt(&self, state: State) -> bool {
        state == Unknown || (state == Rejected && self.status.is_none() && self.attempt.number > 0)
    }
}

impl Edit<'_> {
    pub(super) fn enqueue(mut self, message: &Enqueue) -> Decision {
        self.record.request.fingerprint = message.fingerprint.clone();
        self.record.request.route = message.destination.as_str().into();
        self.queue(message.destination.clone(), self.now + message.delay);
        self.bodies = Bodies::Payload;
        self.write()
    }

    pub(super) fn requeue(mut self, requeue: &Requeue) -> Decision {
        let settles_at = self.record.attempt.settles_at;
        if self.record.is_in_doubt(self.record.state) && self.now < settles_at {
            return Decision::Refuse(Refusal::TooEarly(settles_at));
        }
        self.queue(self.record.destination().into(), self.now);
        self.decided(StepKind::Requeued, &requeue.by, &requeue.note);
        self.write()
    }

    fn queue(&mut self, destination: String, due: Moment) {
        self.record.delivery =
            Some(Delivery { destination, queued_at: due, tries: 0, accepted: false });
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
                self.record.request.fields = take.fields.clone();
                self.report_to(&take.report_to);
                (self.record.started_at, self.record.attempt.settles_at) = (self.now, self.now);
                self.send(take);
            }
            Unknown if self.may_resend(take.terms, self.now) => self.send(take),
            Unknown => return self.review(take.patience),
            _ if take.patience.is_some() => self.book_poll(),
            _ => self.record.due_at = Some(self.record.attempt.settles_at),
        }
        self.write()
    }

    pub(super) fn report_to(&mut self, destination: &Option<String>) {
        let is_report = report::is_report(&self.record.name);
        self.record.request.report_to = destination.clone().filter(|_| !is_report);
    }

    fn send(&mut self, take: &Take) {
        self.begin(take.token, take.terms.timeout, take.terms.settle_after);
        self.with_delivery(|delivery| delivery.tries += 1);
    }

    /// `outcome` is what the attempt shows of the message as a whole.
    pub(super) fn end_delivery(&mut self, outcome: State, finish: &Finish) {
        if finish.judgement.verdict == Verdict::Pause {
            self.with_delivery(|delivery| delivery.tries = delivery.tries.saturating_sub(1));
        }
        let again_at = match (finish.judgement.verdict, finish.retry_after) {
            (Verdict::Pause, _) => self.now,
            (_, asked) => self.now + self.backoff(finish.terms).max(asked.unwrap_or_default()),
        };
        self.arrive_at(outcome, finish.terms, again_at);
        if self.record.state != Queued {
            self.keep_answer(finish.status, &finish.fields);
        }
        // Not once it is a person's: they may be about to send it themselves.
        let watched = self.record.state == Unknown && self.record.due_at.is_some();
        if let Some(terms) =
            finish.terms.filter(|terms| watched && self.may_resend(*terms, self.now))
        {
            // If the receiver will have forgotten the key by then, it is due once no repeat can be sent.
            let window = terms.idempotent_for.unwrap_or_default().saturating_sub(terms.timeout);
            let too_late = self.record.started_at + window + Duration::from_millis(1);
            self.record.due_at = Some(again_at.min(too_late));
        }
    }

    pub(super) fn learn_of_delivery(&mut self, outcome: State, finding: &Finding) {
        // A job that is still pending after `job_timeout` stays unknown.
        if outcome == Unknown || (outcome == Accepted && self.record.was_accepted()) {
            return;
        }
        let terms = match finding.witness {
            Witness::Lookup { terms, .. } => terms,
            Witness::Person { .. } => None,
        };
        self.arrive_at(outcome, terms, self.now + self.backoff(terms));
        self.keep_answer(finding.status, &finding.fields);
    }

    pub(super) fn arrive_at(&mut self, outcome: State, terms: Option<Terms>, again_at: Moment) {
        match outcome {
            NotDone if terms.is_some_and(|terms| self.has_tries_left(terms)) => {
                self.enter(Queued);
                self.record.due_at = Some(again_at);
            }
            NotDone => self.enter(Failed),
            Accepted => {
                self.enter(Accepted);
                self.with_delivery(|delivery| delivery.accepted = true);
                let job_timeout = terms.map(|terms| terms.job_timeout).unwrap_or_default();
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
    fn backoff(&self, terms: Option<Terms>) -> Duration {
        let [a, b, ..] = self.record.attempt.token.0;
        let pause = |terms: Terms| terms.retry.pause(self.tries(), u16::from_be_bytes([a, b]));
        terms.map(pause).unwrap_or_default()
    }

    fn may_resend(&self, terms: Terms, at: Moment) -> bool {
        self.has_tries_left(terms)
            && may_repeat(&self.record, terms.idempotent_for, at + terms.timeout)
    }

    /// The provider retries a job by itself.
    fn has_tries_left(&self, terms: Terms) -> bool {
        !self.record.was_accepted() && self.tries() < terms.retry.attempts
    }

    pub(super) fn tries(&self) -> u32 {
        self.record.delivery.as_ref().map_or(0, |delivery| delivery.tries)
    }

    pub(super) fn with_delivery(&mut self, change: impl FnOnce(&mut Delivery)) {
        self.record.delivery.as_mut().map(change);
    }
}
