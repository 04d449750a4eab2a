//! Erasing a caller from reports, while relays and other erasures work on them.

use std::time::Duration;

use futures_util::future::join_all;
use semel_core::ledger::*;
use semel_core::{Caller, Fingerprint, Id, Owner, Retry, Verdict};

use super::database::{Database, HOUR, response};
use super::keys::claim;
use crate::ledger::Ledger;
use crate::ledger::digests::CaseDigest;
use crate::ledger::{Filter, LazyBody, Records};
use crate::support::Support;

/// A request of `caller` that has recorded a secret, and whose outcome is reported.
fn order(caller: &str) -> Claim {
    let mut claim = claim("k", 1);
    claim.name.caller = Some(Caller::new(caller).unwrap());
    claim.request.fields = Fields::from([("name".into(), format!("secret-{caller}"))]);
    claim.request.report_to = Some("shop".into());
    claim
}

fn take(report: &Record, fields: Fields) -> Event {
    let (retry, idempotent_for) = (Retry::default(), None);
    Event::Take(Take {
        token: Token([2; 16]),
        seen: report.attempt.token,
        fingerprint: report.request.fingerprint.clone(),
        fields,
        report_to: None,
        limits: DeliveryLimits {
            timeout: HOUR,
            settle_after: HOUR,
            idempotent_for,
            job_timeout: HOUR,
            retry,
        },
        patience: None,
        distinct_key: None,
    })
}

fn done(token: u8) -> Event {
    Event::Finish(Finish::without_response(Token([token; 16]), Verdict::Done, "ended".into()))
}

impl Ledger {
    async fn erase(&self, caller: &str) -> usize {
        Support(self.clone()).erase(caller, "admin").await.unwrap().reports
    }

    async fn newest_report(&self) -> Record {
        let filter = Filter { destination: Some(String::new()), limit: 1, ..Filter::default() };
        Records(self.clone()).list(filter).await.unwrap().items.remove(0).record
    }

    async fn payload_text(&self, id: Id) -> String {
        String::from_utf8(self.payload(id).await.unwrap().unwrap().body.into()).unwrap()
    }

    /// Gives the report of its outcome.
    async fn place(&self, caller: &str) -> Record {
        self.claim(order(caller)).await;
        self.send(order(caller).name.id(), done(1), None).await;
        self.newest_report().await
    }

    async fn release_held(&self, all: Vec<CaseDigest>) {
        for digest in all {
            self.release(digest).await.unwrap();
        }
    }
}

/// A ledger that holds the report of one case for each caller.
async fn with_held_cases(database: &Database, callers: &[&str]) -> Ledger {
    let mut options = Options::default();
    options.report_cases_to = Some("support".into());
    let ledger = Ledger::open_with(&database.location, options).await.unwrap();
    for caller in callers {
        let mut overdue = Claim { timeout: Duration::ZERO, ..order(caller) };
        overdue.request.report_to = None;
        ledger.claim(overdue).await;
        ledger.send(order(caller).name.id(), Event::Review { patience: None }, None).await;
    }
    ledger
}

pub(super) async fn a_relay_that_read_a_report_before_an_erasure_cannot_take_it(
    database: Database,
) {
    let (relay, support) = (database.open().await, database.open().await);
    let read = relay.place("7").await;
    let id = read.name.id();
    assert!(relay.payload_text(id).await.contains("secret-7"));
    assert_eq!(support.erase("7").await, 1);

    assert!(relay.send(id, take(&read, Fields::new()), None).await.refusal.is_some());
    assert!(!relay.payload_text(id).await.contains("secret"));
    let read_again = relay.newest_report().await;
    assert_eq!(relay.send(id, take(&read_again, Fields::new()), None).await.refusal, None);
}

pub(super) async fn a_relay_that_read_held_reports_before_an_erasure_releases_nothing(
    database: Database,
) {
    let ledger = with_held_cases(&database, &["6", "7", "8"]).await;
    let stale = ledger.due_digests().await.unwrap();
    assert_eq!(ledger.erase("7").await, 1);
    ledger.release_held(stale).await;
    ledger.release_held(ledger.due_digests().await.unwrap()).await;

    let group = ledger.payload_text(ledger.newest_report().await.name.id()).await;
    let shown = ["secret-6", "secret-7", "secret-8", r#""count":3"#].map(|it| group.contains(it));
    assert_eq!(shown, [true, false, true, true], "{group}");
}

pub(super) async fn erasures_at_once_each_take_their_caller_out_of_a_shared_report(
    database: Database,
) {
    let callers = ["1", "2", "3", "4", "5", "6"];
    let ledger = with_held_cases(&database, &[&callers[..], &["other"]].concat()).await;
    ledger.release_held(ledger.due_digests().await.unwrap()).await;
    let ledgers = join_all(callers.map(|_| database.open())).await;
    let counts = join_all(ledgers.iter().zip(callers).map(|(it, caller)| it.erase(caller))).await;

    let group = ledger.payload_text(ledger.newest_report().await.name.id()).await;
    assert_eq!((counts, group.matches("secret-").count()), (vec![1; 6], 1), "{group}");
    assert!(group.contains("secret-other"));
}

pub(super) async fn a_report_whose_payload_has_expired_loses_its_recorded_fields(
    database: Database,
) {
    let ledger = database.open_keeping(HOUR, Duration::ZERO).await;
    for caller in ["7", "8"] {
        let report = ledger.place(caller).await;
        ledger.send(report.name.id(), take(&report, order(caller).request.fields), None).await;
        ledger.send(report.name.id(), done(2), None).await;
        ledger.sweep().await.unwrap();
        assert_eq!(ledger.payload(report.name.id()).await.unwrap(), None);
    }
    let erasure = Support(ledger.clone()).erase("7", "admin").await.unwrap();
    let kept: Vec<_> = erasure.kept.iter().map(|it| (it.kind.as_str(), it.count)).collect();
    assert_eq!((erasure.reports, kept), (1, vec![("used_keys", 1), ("old_reports", 1)]));
    for (value, count) in [("secret-7", 0), ("secret-8", 2)] {
        let filter = Filter { field: Some((None, value.into())), ..Filter::default() };
        assert_eq!(ledger.keys(filter).await.len(), count);
    }
}

/// A request of `caller` on an anonymous route. With the token 2 it corrects the request with the token 1.
fn by(caller: &str, token: u8) -> Claim {
    let mut claim = claim("k", token);
    claim.request.fingerprint = Some(Fingerprint(vec![token]));
    claim.request.owner = Some(Owner::of_caller(claim.name.id(), &Caller::new(caller).unwrap()));
    claim.comparison.set_aside = Some(Token([1; 16]));
    claim
}

fn answered(token: u8) -> Event {
    let follow_up = FollowUp {
        invitation: Invitation::AnyChange,
        proofs: FormTokenDigests::default(),
        has_lookup: false,
    };
    let finish = Finish::without_response(Token([token; 16]), Verdict::Answered, "a page".into());
    Event::Finish(Finish { follow_up: Some(follow_up), status: Some(200), ..finish })
}

pub(super) async fn a_digest_counts_the_reports_that_it_does_not_show(database: Database) {
    let callers: Vec<_> = (0..53).map(|number| number.to_string()).collect();
    let ledger =
        with_held_cases(&database, &callers.iter().map(String::as_str).collect::<Vec<_>>()).await;
    ledger.release_held(ledger.due_digests().await.unwrap()).await;
    let digest = ledger.payload_text(ledger.newest_report().await.name.id()).await;
    assert_eq!((digest.matches("secret-").count(), digest.contains(r#""count":53"#)), (50, true));
    assert!(ledger.held_after(None, 1).await.unwrap().is_empty());
}

pub(super) async fn the_responses_to_earlier_requests_go_with_their_key(database: Database) {
    let ledger = database.open().await;
    let (key, earlier) = (claim("k", 1).name.id(), Token([1; 16]));
    let kept = response_name(earlier).id();
    ledger.claim(by("7", 1)).await;
    ledger.send(key, answered(1), Some(response(3))).await;
    let set_aside = SetAside { token: earlier, asked_by: None, status: Some(200), keep: HOUR };
    ledger.send(kept, Event::SetAside(set_aside), Some(response(3))).await;
    assert_eq!(ledger.claim(by("7", 2)).await.refusal, None);
    ledger.send(key, answered(2), Some(response(4))).await;

    for (caller, count) in [("8", 0), ("7", 1)] {
        assert_eq!(Support(ledger.clone()).erase(caller, "admin").await.unwrap().erased, count);
        for id in [key, kept] {
            assert_eq!(ledger.read(id).await.unwrap().response == LazyBody::Nothing, count == 1);
        }
    }
}
