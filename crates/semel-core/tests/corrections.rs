//! A key with several requests, against a model of an app that may act and then refuse.

use std::collections::HashMap;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use semel_core::ledger::*;
use semel_core::time::Moment;
use semel_core::{Fingerprint, Judgement, Key, Name, Scope, Verdict};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Ledger {
    record: Option<Record>,
    millis: i64,
    tokens: u8,
}

impl Ledger {
    fn now(&self) -> Moment {
        Moment::from_unix_millis(self.millis)
    }

    fn state(&self) -> State {
        self.record.as_ref().map_or(State::NotDone, |record| record.state_at(self.now()))
    }

    fn apply(&mut self, event: Event) -> Result<(), RefusalReason> {
        match decide(self.record.as_ref(), &event, self.now(), &Options::default()) {
            Decision::Write(change) => {
                let Record { details, .. } = &change.record;
                let stored = serde_json::to_string(details).unwrap();
                assert_eq!(&serde_json::from_str::<Details>(&stored).unwrap(), details);
                self.record = Some(change.record);
            }
            Decision::Remove => self.record = None,
            Decision::Keep => {}
            Decision::Refuse(refusal) => return Err(refusal),
        }
        Ok(())
    }

    /// Gives the token of the attempt, if the request may run.
    fn claim(&mut self, request: u8) -> Result<Token, RefusalReason> {
        self.tokens += 1;
        let mut claim = Claim {
            name: Name { scope: Scope::Gateway, caller: None, key: Key::new("k").unwrap() },
            request: Request {
                fingerprint: Some(Fingerprint(vec![request])),
                ..Request::default()
            },
            token: Token([self.tokens; 16]),
            timeout: TIMEOUT,
            settle_after: Duration::ZERO,
            idempotent_for: None,
            keep: None,
            comparison: Comparison::default(),
        };
        if let Err(RefusalReason::SetAsideFirst(token)) = self.apply(Event::Claim(claim.clone())) {
            claim.comparison.set_aside = Some(token);
        }
        self.apply(Event::Claim(claim.clone())).map(|()| claim.token)
    }

    /// Sends the event twice, as a node does whose acknowledgement was lost.
    fn finish(&mut self, token: Token, verdict: Verdict, invitation: Invitation) {
        let proves_nothing = matches!(verdict, Verdict::Answered | Verdict::Rejected);
        let finish = Finish {
            judgement: Judgement::by_default(verdict),
            status: Some(200),
            follow_up: proves_nothing.then_some(FollowUp {
                invitation,
                proofs: FormTokenDigests::default(),
                has_lookup: false,
            }),
            ..Finish::without_response(token, verdict, String::new())
        };
        for _ in 0..2 {
            _ = self.apply(Event::Finish(finish.clone()));
        }
    }

    fn rule_out(&mut self, token: Token) {
        self.millis += TIMEOUT.as_millis() as i64;
        let resolved_by = ResolvedBy::Lookup { patience: TIMEOUT, limits: None };
        let (verdict, looked_at) = (Verdict::NotDone, self.now());
        let resolution = Resolution {
            token,
            resolved_by,
            verdict,
            looked_at,
            status: None,
            fields: Fields::new(),
            detail: String::new(),
        };
        self.apply(Event::Settle(resolution)).unwrap();
    }

    fn case(&self) -> Option<Cause> {
        Some(self.record.as_ref()?.case.as_ref()?.cause)
    }
}

#[test]
fn a_correction_that_was_ruled_out_and_then_succeeds_is_the_keys_outcome() {
    let mut ledger = Ledger::default();
    let first = ledger.claim(1).unwrap();
    ledger.finish(first, Verdict::Rejected, Invitation::AnyChange);
    let second = ledger.claim(2).unwrap();
    ledger.rule_out(second);
    assert_eq!(ledger.state(), State::Rejected);

    ledger.finish(second, Verdict::Done, Invitation::None);
    assert_eq!((ledger.state(), ledger.case()), (State::Done, Some(Cause::Contradiction)));
    assert_eq!(
        [1, 2, 3].map(|it| ledger.claim(it)),
        [RefusalReason::Handled(first), RefusalReason::WrongState, RefusalReason::OtherRequest]
            .map(Err)
    );
}

#[test]
fn a_person_who_looked_before_the_response_came_cannot_free_the_key() {
    for verdict in [Verdict::Answered, Verdict::Rejected] {
        let mut ledger = Ledger::default();
        let token = ledger.claim(1).unwrap();
        let found_nothing = |looked_at| {
            Event::Settle(Resolution {
                token,
                resolved_by: ResolvedBy::Person {
                    name: "support".into(),
                    report_to: None,
                    checked: true,
                },
                verdict: Verdict::NotDone,
                looked_at,
                status: None,
                fields: Fields::new(),
                detail: String::new(),
            })
        };
        let too_soon = found_nothing(ledger.now());
        ledger.millis += 1;
        ledger.finish(token, verdict, Invitation::None);
        assert_eq!(ledger.apply(too_soon), Err(RefusalReason::Stale));
        assert_eq!(ledger.claim(1), Err(RefusalReason::Handled(token)));
        assert_eq!(ledger.apply(found_nothing(ledger.now())), Ok(()));
        assert_eq!(ledger.state(), State::NotDone);
    }
}

#[test]
fn a_late_response_that_proves_nothing_takes_back_a_key_that_was_freed() {
    for verdict in [Verdict::Answered, Verdict::Rejected] {
        let mut ledger = Ledger::default();
        let token = ledger.claim(1).unwrap();
        ledger.rule_out(token);
        ledger.finish(token, verdict, Invitation::None);
        assert_eq!(
            (ledger.state(), ledger.claim(1)),
            (verdict.into(), Err(RefusalReason::Handled(token)))
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_handled_request_runs_again_and_the_state_is_the_strongest(
        tries in prop::collection::vec((0..6_u8, 0..12_usize, prop::bool::weighted(0.9)), 1..40),
    ) {
        use Verdict::{Answered, Done, NotDone, Rejected, Unknown};
        let (mut ledger, mut handled) = (Ledger::default(), HashMap::new());
        for (request, verdict, invites) in tries {
            let Ok(token) = ledger.claim(request) else { continue };
            prop_assert!(!handled.contains_key(&request) && !handled.values().any(|it| *it == Done));
            let verdict = [Done, Unknown, Unknown, NotDone, NotDone, Answered, Answered].get(verdict).copied().unwrap_or(Rejected);
            ledger.finish(token, verdict, if invites { Invitation::AnyChange } else { Invitation::None });
            match verdict {
                Unknown => ledger.rule_out(token),
                NotDone => {}
                _ => _ = handled.insert(request, verdict),
            }
            let strongest = [Done, Answered, Rejected].into_iter().find(|it| handled.values().any(|own| own == it));
            prop_assert_eq!((ledger.state(), ledger.case()), (strongest.unwrap_or(NotDone).into(), None));
        }
    }
}
