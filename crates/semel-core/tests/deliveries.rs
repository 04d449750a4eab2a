//! The rows of the transition table that only a message has, and what they promise together.

use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use semel_core::ledger::State::{Accepted, Done, Failed, Queued, Running, Unknown};
use semel_core::ledger::*;
use semel_core::time::Moment;
use semel_core::{Name, Retry, Verdict, retry_after};

const TIMEOUT: u64 = 30;
const SETTLE_AFTER: u64 = 90;

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// One message in a store with a clock that moves only when told to.
struct Message {
    record: Record,
    now: Moment,
    limits: DeliveryLimits,
    patience: Option<Duration>,
    open_cases: Vec<OpenCase>,
    tokens: u8,
}

impl Message {
    fn new(attempts: u32, idempotent_for: Option<Duration>) -> Self {
        let mut retry = Retry::default();
        retry.attempts = attempts;
        let (timeout, settle_after) = (secs(TIMEOUT), secs(SETTLE_AFTER));
        let limits =
            DeliveryLimits { timeout, settle_after, idempotent_for, job_timeout: secs(600), retry };
        let name = Name::from_stored("destination:app", "", "k").unwrap();
        let event = Event::Enqueue(Enqueue::new(name, "app", Token([0; 16])));
        let now = Moment::from_unix_millis(1);
        let Decision::Write(change) = decide(None, &event, now, &Options::default()) else {
            panic!()
        };
        Self {
            record: change.record,
            now,
            limits,
            patience: None,
            open_cases: Vec::new(),
            tokens: 0,
        }
    }

    fn state(&self) -> State {
        self.record.state_at(self.now)
    }

    fn apply(&mut self, event: Event) -> Result<State, RefusalReason> {
        match decide(Some(&self.record), &event, self.now, &Options::default()) {
            Decision::Write(change) => {
                for CaseStep { case, opens, .. } in change.cases {
                    assert_eq!(self.open_cases.contains(&case), !opens);
                    self.open_cases.retain(|open| *open != case);
                    self.open_cases.extend(opens.then_some(case));
                }
                self.record = change.record;
            }
            Decision::Keep => {}
            Decision::Remove => panic!("a message was removed"),
            Decision::Refuse(refusal) => return Err(refusal),
        }
        Ok(self.state())
    }

    /// Takes the message. If an attempt was granted, gives the event that ends it, still without its
    /// verdict.
    fn take(&mut self) -> Option<Finish> {
        self.tokens += 1;
        let Self { limits, patience, .. } = *self;
        let token = Token([self.tokens.wrapping_mul(97); 16]);
        let take = Take {
            token,
            seen: self.record.attempt.token,
            fingerprint: None,
            fields: Fields::new(),
            report_to: None,
            limits,
            patience,
            distinct_key: None,
        };
        self.apply(Event::Take(take)).ok().filter(|_| self.record.attempt.token == token)?;
        let finish = Finish::without_response(token, Verdict::Unknown, String::new());
        Some(Finish { started_at: Some(self.record.started_at), limits: Some(limits), ..finish })
    }

    fn finish(&mut self, mut finish: Finish, verdict: Verdict) -> Result<State, RefusalReason> {
        finish.judgement.verdict = verdict;
        self.apply(Event::Finish(finish))
    }

    /// Waits until the message is due, and makes an attempt.
    fn attempt(&mut self, verdict: Verdict) -> Option<State> {
        self.now = self.now.max(self.record.due_at?);
        let finish = self.take()?;
        self.finish(finish, verdict).ok()
    }

    fn look_up(&mut self, verdict: Verdict) -> Result<State, RefusalReason> {
        let resolved_by =
            ResolvedBy::Lookup { patience: self.patience.unwrap(), limits: Some(self.limits) };
        let (token, looked_at, fields) = (self.record.attempt.token, self.now, Fields::new());
        let resolution = Resolution {
            token,
            resolved_by,
            verdict,
            looked_at,
            status: None,
            fields,
            detail: String::new(),
        };
        self.apply(Event::Settle(resolution))
    }

    fn apply_webhook(&mut self, verdict: Verdict) -> Result<State, RefusalReason> {
        let (fields, detail, limits) = (Fields::new(), String::new(), self.limits);
        self.apply(Event::ApplyWebhook(WebhookOutcome { verdict, fields, detail, limits }))
    }

    fn requeue(&mut self, checked: bool) -> Result<State, RefusalReason> {
        let (token, by, note) = (self.record.attempt.token, "support".into(), String::new());
        self.apply(Event::Requeue(Requeue { token, by, note, checked }))
    }
}

#[test]
fn the_default_retries_double_with_jitter_and_last_about_three_days() {
    let mut message = Message::new(Retry::default().attempts, None);
    let (start, mut jittered) = (message.now, 0);
    for tries in 0..24 {
        assert_eq!(message.attempt(Verdict::NotDone), Some(Queued));
        let (pause, least) =
            (message.record.due_at.unwrap().since(message.now), secs((1 << tries).min(6 * 3600)));
        assert!((least..=least * 5 / 4).contains(&pause), "{pause:?}");
        jittered += u32::from(pause > least);
    }
    assert_eq!(message.attempt(Verdict::NotDone), Some(Failed));
    assert!(jittered > 20 && (60..80).contains(&(message.now.since(start).as_secs() / 3600)));
}

#[test]
fn a_pause_uses_up_no_attempt_and_a_requeue_gives_them_all_back() {
    let mut message = Message::new(2, None);
    for _ in 0..2 {
        let states = [Verdict::Pause, Verdict::NotDone, Verdict::Pause, Verdict::NotDone]
            .map(|it| message.attempt(it).unwrap());
        assert_eq!((states, message.open_cases.len()), ([Queued, Queued, Queued, Failed], 1));
        assert_eq!((message.requeue(false), message.open_cases.len()), (Ok(Queued), 0));
    }
}

#[test]
fn a_repeat_is_sent_only_if_it_will_have_ended_while_the_receiver_remembers_the_key() {
    for (waited, is_sent) in [(100 - TIMEOUT, true), (101 - TIMEOUT, false)] {
        let mut message = Message::new(9, Some(secs(100)));
        message.attempt(Verdict::Unknown);
        message.now = message.now + secs(waited);
        assert_eq!((message.take().is_some(), message.open_cases.is_empty()), (is_sent, is_sent));
    }
}

#[test]
fn a_job_is_never_sent_again_even_to_a_receiver_that_drops_repeats() {
    let mut message = Message::new(9, Some(secs(86_400)));
    message.patience = Some(secs(60));
    assert_eq!(message.attempt(Verdict::Accepted), Some(Accepted));
    while let Some(due) = message.record.due_at {
        message.now = due;
        assert!(message.take().is_none());
        message.look_up(Verdict::Accepted).unwrap();
    }
    assert_eq!(
        (message.state(), message.now.unix_millis() / 1000, message.open_cases.len()),
        (Unknown, 660, 1)
    );
    assert_eq!(message.look_up(Verdict::NotDone), Ok(Failed));
}

#[test]
fn a_backoff_that_would_end_too_late_for_a_repeat_is_not_cut_short() {
    let mut message = Message::new(99, Some(secs(100)));
    let repeats = std::iter::from_fn(|| message.attempt(Verdict::Unknown)).count();
    assert!((6..=7).contains(&repeats) && message.open_cases.len() == 1, "{repeats}");
}

#[test]
fn a_not_found_from_before_the_job_was_accepted_is_not_believed() {
    let mut message = Message::new(9, None);
    message.patience = Some(secs(60));
    let late = message.take().unwrap();
    message.now = message.now + secs(TIMEOUT);
    assert_eq!(message.finish(late, Verdict::Accepted), Ok(Accepted));
    assert_eq!(message.look_up(Verdict::NotDone), Ok(Accepted));
    message.now = message.now + secs(1);
    assert_eq!(message.look_up(Verdict::NotDone), Ok(Failed));
}

#[test]
fn the_success_of_an_attempt_that_was_ruled_out_stops_every_later_one() {
    for second in [None, Some(Verdict::NotDone), Some(Verdict::Unknown)] {
        let mut message = Message::new(9, None);
        let first = message.take().unwrap();
        message.now = message.now + secs(TIMEOUT + SETTLE_AFTER);
        message.requeue(true).unwrap();
        let under_way = message.take().unwrap();
        second.map(|verdict| message.finish(under_way.clone(), verdict));
        assert_eq!(message.finish(first, Verdict::Done), Ok(Done));
        _ = message.finish(under_way, Verdict::NotDone);
        assert_eq!((message.state(), message.open_cases[0].cause), (Done, Cause::Contradiction));
    }
}

#[test]
fn a_webhook_about_a_message_that_was_never_sent_settles_nothing() {
    let mut message = Message::new(9, None);
    assert_eq!(
        (message.apply_webhook(Verdict::Done), message.state()),
        (Err(RefusalReason::WrongState), Queued)
    );
}

#[test]
fn a_webhook_that_says_pending_turns_an_unknown_call_into_a_job_once() {
    let mut message = Message::new(9, Some(secs(86_400)));
    message.attempt(Verdict::Unknown);
    assert_eq!(message.apply_webhook(Verdict::Accepted), Ok(Accepted));
    message.now = message.now + secs(600);
    assert!(message.take().is_none());
    assert_eq!(message.apply_webhook(Verdict::Accepted), Ok(Unknown));
}

#[test]
fn retry_after_is_seconds_or_a_date_by_the_responses_own_clock() {
    let asked = |pairs: &[(&'static str, &str)]| {
        let headers = pairs
            .iter()
            .map(|(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap()));
        retry_after(&headers.collect(), SystemTime::UNIX_EPOCH + secs(60))
    };
    let (after, date) = ("retry-after", "Thu, 01 Jan 1970 00:02:00 GMT");
    assert_eq!([asked(&[(after, " 7")]), asked(&[(after, date)])], [Some(secs(7)), Some(secs(60))]);
    assert_eq!(asked(&[(after, date), ("date", "Thu, 01 Jan 1970 00:01:55 GMT")]), Some(secs(5)));
    assert!(["-1", "soon", "NaN", "1e999"].iter().all(|wrong| asked(&[(after, wrong)]).is_none()));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The receiver takes every call as new. It acts at any time within `settle_after`, its responses
    /// come at any time or never, and lookups and people tell the truth of that moment.
    #[test]
    fn no_order_of_events_has_an_effect_twice_or_leaves_a_message_in_silence(
        has_lookup: bool,
        events in prop::collection::vec((0..9_u8, any::<bool>()), 1..60),
    ) {
        let mut message = Message::new(3, None);
        message.patience = has_lookup.then_some(secs(60));
        let (mut effects, mut calls, mut responses) = (0, Vec::new(), Vec::new());
        for (kind, heads) in events {
            calls.retain(|(_, latest)| message.now < *latest);
            let truth = if effects > 0 { Verdict::Done } else { Verdict::NotDone };
            match kind {
                0 | 1 => calls.extend(message.take().map(|it| (it, message.now + secs(TIMEOUT + SETTLE_AFTER)))),
                2 | 3 if !calls.is_empty() => {
                    effects += u32::from(heads);
                    let verdict = if heads { Verdict::Done } else { Verdict::NotDone };
                    responses.push((calls.remove(0).0, if kind == 2 { verdict } else { Verdict::Unknown }));
                }
                4 if !responses.is_empty() => {
                    // A response that stays in the list is applied again, as after a lost
                    // acknowledgement.
                    let (finish, verdict) = if heads { responses.remove(0) } else { responses[responses.len() - 1].clone() };
                    _ = message.finish(finish, verdict);
                }
                5 if has_lookup => _ = message.look_up(truth),
                6 => _ = message.requeue(truth == Verdict::NotDone),
                _ => message.now = message.now + secs(if heads { 5 } else { 70 }),
            }
            let (state, Record { due_at, case, .. }) = (message.state(), &message.record);
            prop_assert!(effects <= 1);
            prop_assert!(matches!((state, effects), (Queued | Failed, 0) | (Done, 1) | (Running | Unknown, _)));
            prop_assert!(state == Done || due_at.is_some() || case.is_some());
            prop_assert_eq!(case.as_slice(), &message.open_cases[..]);
        }
    }

    /// Each call starts a job. Its response may be lost, its webhook comes at any time after its end,
    /// and a person requeues whatever has failed.
    #[test]
    fn no_order_of_responses_and_webhooks_starts_a_job_beside_one_that_may_succeed(
        events in prop::collection::vec((0..7_u8, any::<bool>()), 1..60),
    ) {
        let mut message = Message::new(3, None);
        let (mut running, mut effects, mut responses, mut webhooks) = (0, 0, Vec::new(), Vec::new());
        for (kind, heads) in events {
            match kind {
                0 | 1 => if let Some(response) = message.take() {
                    running += 1;
                    responses.push(response);
                },
                2 if running > 0 => {
                    (running, effects) = (running - 1, effects + u32::from(heads));
                    webhooks.push(if heads { Verdict::Done } else { Verdict::NotDone });
                }
                3 if !responses.is_empty() => {
                    _ = message.finish(responses.remove(0), if heads { Verdict::Accepted } else { Verdict::Unknown });
                }
                4 if !webhooks.is_empty() => {
                    _ = message.apply_webhook(webhooks.remove(if heads { 0 } else { webhooks.len() - 1 }));
                }
                5 => _ = message.requeue(running + effects == 0),
                _ => message.now = message.now + secs(if heads { 5 } else { 400 }),
            }
            let (state, Record { due_at, case, .. }) = (message.state(), &message.record);
            prop_assert!(running + effects <= u32::from(!matches!(state, Queued | Failed)));
            prop_assert!((state, effects) == (Done, 1) || due_at.is_some() || case.is_some());
        }
    }
}

#[test]
fn a_message_under_a_key_that_has_expired_chooses_its_sent_key_anew() {
    let mut message = Message::new(3, None);
    assert_eq!(message.attempt(Verdict::Done), Some(Done));
    // No sweep has removed the record yet.
    message.now = message.record.expires_at.unwrap();
    let (name, token) = (message.record.name.clone(), Token([1; 16]));
    let again = Enqueue::new(name, "app", token);
    assert_eq!(message.apply(Event::Enqueue(again)), Ok(Queued));

    let take = Take {
        token: Token([2; 16]),
        seen: token,
        fingerprint: None,
        fields: Fields::new(),
        report_to: None,
        limits: message.limits,
        patience: None,
        distinct_key: Some("distinct".into()),
    };
    assert_eq!(message.apply(Event::Take(take)), Ok(Running));
    assert_eq!((message.record.sent_key(), message.record.attempt.number), ("distinct".into(), 1));
}

#[test]
fn a_cancelled_message_is_never_taken_and_a_repeated_outcome_leaves_it_alone() {
    let mut message = Message::new(3, None);
    let finish = message.take().unwrap();
    assert_eq!(message.apply(Event::Cancel), Err(RefusalReason::WrongState));
    assert_eq!(message.finish(finish.clone(), Verdict::NotDone), Ok(Queued));
    assert_eq!(message.apply(Event::Cancel), Ok(State::Void));
    assert_eq!(message.finish(finish, Verdict::NotDone), Ok(State::Void));
    assert!(message.take().is_none() && message.open_cases.is_empty());
}

#[test]
fn a_success_that_belies_a_cancel_is_recorded_and_opens_a_case() {
    let mut message = Message::new(3, None);
    message.patience = Some(secs(60));
    let finish = message.take().unwrap();
    message.now = message.record.attempt.settles_at;
    assert_eq!(message.look_up(Verdict::NotDone), Ok(Queued));
    assert_eq!(message.apply(Event::Cancel), Ok(State::Void));
    assert_eq!(message.finish(finish, Verdict::Done), Ok(Done));
    assert_eq!(message.open_cases[0].cause, Cause::Contradiction);
}

#[test]
fn a_given_field_outlasts_an_attempt_unless_a_response_has_replaced_it() {
    let mut message = Message::new(1, None);
    let fields = Fields::from(["order", "job"].map(|name| (name.into(), "given".into())));
    let enqueue =
        Enqueue { fields, ..Enqueue::new(message.record.name.clone(), "app", Token([1; 16])) };
    assert_eq!(message.attempt(Verdict::Done), Some(Done));
    message.now = message.record.expires_at.unwrap();
    assert_eq!(message.apply(Event::Enqueue(enqueue)), Ok(Queued));

    let finish =
        Finish { fields: Fields::from([("job".into(), "7".into())]), ..message.take().unwrap() };
    assert_eq!(message.finish(finish, Verdict::NotDone), Ok(Failed));
    let (token, by, note) = (message.record.attempt.token, "ann".into(), String::new());
    assert_eq!(
        message.apply(Event::Requeue(Requeue { token, by, note, checked: false })),
        Ok(Queued)
    );
    message.take().unwrap();
    assert_eq!(message.record.request.fields, Fields::from([("order".into(), "given".into())]));
}
