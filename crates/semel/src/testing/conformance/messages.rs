//! Messages, reports, cases and destinations.

use std::time::Duration;

use futures_util::future::join_all;
use semel_core::ledger::State::{Done, Failed, Queued};
use semel_core::ledger::*;
use semel_core::{Fingerprint, Id, Retry, Verdict};

use super::database::{Database, HOUR, response};
use crate::ledger::Ledger;
use crate::ledger::handover::message_name;
use crate::ledger::{Applied, CaseFilter, Due, Filter, LazyBody, SMALL_BODY};
use crate::support::Support;

pub(super) fn id(key: &str) -> Id {
    message_name("app", key).unwrap().id()
}

pub(super) fn limits() -> DeliveryLimits {
    let mut retry = Retry::default();
    retry.attempts = 1;
    DeliveryLimits {
        timeout: HOUR,
        settle_after: HOUR,
        idempotent_for: None,
        job_timeout: HOUR,
        retry,
    }
}

pub(super) fn all_due(destination: &str) -> Due {
    Due {
        destination: destination.into(),
        queued_from: None,
        newest_first: false,
        skip: Vec::new(),
        limit: 100,
    }
}

impl Ledger {
    async fn enqueue(&self, key: &str, len: usize, delay: Duration) {
        let (name, fingerprint) = (message_name("app", key).unwrap(), Some(Fingerprint(vec![1])));
        let event = Enqueue { fingerprint, delay, ..Enqueue::new(name, "app", Token([0; 16])) };
        assert_eq!(
            self.send(id(key), Event::Enqueue(event), Some(response(len))).await.refusal,
            None
        );
    }

    async fn take(&self, key: &str, token: u8) -> Applied {
        self.take_after(key, 0, token).await
    }

    /// By a relay that read the message when its attempt was `seen`.
    async fn take_after(&self, key: &str, seen: u8, token: u8) -> Applied {
        let (token, fingerprint, report_to) =
            (Token([token; 16]), Some(Fingerprint(vec![1])), Some("shop".into()));
        let take = Take {
            token,
            seen: Token([seen; 16]),
            fingerprint,
            fields: Fields::new(),
            report_to,
            limits: limits(),
            patience: None,
            distinct_key: None,
        };
        self.send(id(key), Event::Take(take), None).await
    }

    async fn end(&self, key: &str, verdict: Verdict) -> Applied {
        let finish = Finish::without_response(Token([1; 16]), verdict, "it's \"ended\"; จบ".into());
        let finish = Finish { limits: Some(limits()), status: Some(200), ..finish };
        self.send(id(key), Event::Finish(finish), Some(response(3))).await
    }

    pub(super) async fn due_keys(&self, due: Due) -> Vec<String> {
        let found = self.due_messages(due).await.unwrap();
        let mut keys: Vec<_> = found.iter().map(|it| it.record.name.key.to_string()).collect();
        keys.sort();
        keys
    }

    async fn is_ready(&self) -> bool {
        let ready = self.ready(vec!["app".into(), "other".into()]).await.unwrap();
        assert_eq!(ready.is_empty(), self.due_keys(all_due("app")).await.is_empty());
        ready == ["app"]
    }
}

pub(super) async fn a_due_message_comes_with_its_payload_until_it_is_taken(database: Database) {
    let ledger = database.open().await;
    ledger.enqueue("later", 1, HOUR).await;
    assert!(!ledger.is_ready().await);
    ledger.enqueue("small", SMALL_BODY, Duration::ZERO).await;
    ledger.enqueue("large", SMALL_BODY + 1, Duration::ZERO).await;
    assert!(ledger.is_ready().await);

    for (other, payload) in [
        ("large", LazyBody::Small(response(SMALL_BODY))),
        ("small", LazyBody::Large(SMALL_BODY + 1)),
    ] {
        let found = ledger.due_messages(Due { skip: vec![id(other)], ..all_due("app") }).await;
        assert_eq!(found.unwrap().into_iter().map(|it| it.payload).collect::<Vec<_>>(), [payload]);
    }
    assert_eq!(ledger.payload(id("large")).await.unwrap(), Some(response(SMALL_BODY + 1)));
    assert_eq!(ledger.due_keys(Due { limit: 1, ..all_due("app") }).await.len(), 1);
    tokio::time::sleep(Duration::from_millis(5)).await;
    ledger.enqueue("newest", 1, Duration::ZERO).await;
    assert_eq!(
        ledger.due_keys(Due { newest_first: true, limit: 1, ..all_due("app") }).await,
        ["newest"]
    );
    ledger.take("newest", 2).await;
    let taken = ledger.take("small", 1).await;
    assert_eq!(ledger.due_keys(all_due("app")).await, ["large"]);
    assert!(
        ledger
            .due_keys(Due { queued_from: Some(taken.after.now + HOUR), ..all_due("app") })
            .await
            .is_empty()
    );
}

pub(super) async fn of_relays_that_have_all_read_a_message_exactly_one_takes_it(
    database: Database,
) {
    let ledgers = join_all((0..3).map(|_| database.open())).await;
    for key in (0..20).map(|number| format!("key-{number}")) {
        ledgers[0].enqueue(&key, 1, Duration::ZERO).await;
        join_all(ledgers.iter().map(|ledger| ledger.due_keys(all_due("app")))).await;
        let takes =
            join_all((1..).zip(&ledgers).map(|(token, ledger)| ledger.take(&key, token))).await;
        assert_eq!(takes.iter().filter(|applied| applied.refusal.is_none()).count(), 1);
    }
}

pub(super) async fn a_message_that_was_read_before_its_last_attempt_is_not_taken(
    database: Database,
) {
    let (one, other) = (database.open().await, database.open().await);
    one.enqueue("k", 1, Duration::ZERO).await;
    one.take("k", 1).await;
    assert_eq!(one.end("k", Verdict::Pause).await.after.state(), State::Queued);
    assert!(other.take_after("k", 0, 2).await.refusal.is_some());
    assert_eq!(other.take_after("k", 1, 2).await.after.state(), State::Running);
}

pub(super) async fn an_outcome_that_is_sent_twice_has_one_case_and_one_report_of_each(
    database: Database,
) {
    let mut options = Options::default();
    options.report_cases_to = Some("support".into());
    let ledger = Ledger::open_with(&database.location, options).await.unwrap();
    ledger.enqueue("k", 1, Duration::ZERO).await;
    ledger.take("k", 1).await;
    let (first, again) =
        tokio::join!(ledger.end("k", Verdict::NotDone), ledger.end("k", Verdict::NotDone));
    let opened = [first.cases, again.cases].concat();
    assert_eq!(
        (
            opened.len(),
            ledger.due_keys(all_due("shop")).await.len(),
            ledger.due_digests().await.unwrap()[0].shown.len()
        ),
        (1, 1, 1)
    );
    assert_eq!(ledger.count_open_cases().await.unwrap(), [(Cause::Failed, 1)]);

    // A process with other settings tells whoever heard the case open.
    let requeue = Requeue {
        token: Token([1; 16]),
        by: "support".into(),
        note: String::new(),
        checked: false,
    };
    let closed =
        database.open().await.send(id("k"), Event::Requeue(requeue), None).await.cases.pop();
    let (cases, _) = ledger
        .cases(CaseFilter { closed_too: true, limit: 9, ..CaseFilter::default() })
        .await
        .unwrap();
    assert_eq!(
        cases,
        [Case {
            opened: opened[0].clone(),
            closed,
            record: Some(id("k")),
            destination: "app".into()
        }]
    );
    assert_eq!(ledger.due_digests().await.unwrap().len(), 2);
}

pub(super) async fn a_hold_or_a_pause_stops_a_destination_for_every_process(database: Database) {
    let (one, other) = (database.open().await, database.open().await);
    one.enqueue("k", 1, Duration::ZERO).await;
    for duration in [HOUR, Duration::ZERO] {
        one.hold("app", Some(duration)).await.unwrap();
        assert!(!other.is_ready().await);
    }
    let paused = join_all([&one, &other].map(|ledger| ledger.pause("app", None, "why"))).await;
    assert_eq!(paused.into_iter().filter(|paused| *paused.as_ref().unwrap()).count(), 1);
    one.hold("app", None).await.unwrap();
    assert!(!other.is_ready().await);
    assert!(
        Support(one)
            .resume("app", crate::support::PausePrecondition::Any, "support".into(), "why")
            .await
            .unwrap()
    );
    assert!(other.is_ready().await);
}

pub(super) async fn a_destination_is_unnamed_until_some_relay_announces_it(database: Database) {
    let (one, other) = (database.open().await, database.open().await);
    one.enqueue("k", 1, Duration::ZERO).await;
    one.take("k", 1).await;
    one.end("k", Verdict::Accepted).await;
    let no_message = super::keys::claim("k", 2);
    one.send(no_message.name.id(), Event::Claim(no_message), None).await;
    assert_eq!(one.announce(vec!["other".into()]).await.unwrap(), ["app"]);
    other.announce(vec!["app".into()]).await.unwrap();
    assert!(one.announce(Vec::new()).await.unwrap().is_empty());
}

pub(super) async fn a_sweep_spares_what_is_undelivered_and_a_reused_key_keeps_its_new_payload(
    database: Database,
) {
    let ledger = database.open_keeping(Duration::ZERO, Duration::ZERO).await;
    ledger.enqueue("queued", 1, HOUR).await;
    for (key, verdict) in
        [("done", Verdict::Done), ("reused", Verdict::Done), ("failed", Verdict::NotDone)]
    {
        ledger.enqueue(key, 1, Duration::ZERO).await;
        ledger.take(key, 1).await;
        assert_eq!(
            ledger.end(key, verdict).await.after.record.unwrap().state == Done,
            key != "failed"
        );
    }
    ledger.enqueue("reused", 2, Duration::ZERO).await;
    ledger.sweep().await.unwrap();
    let payloads =
        join_all(["queued", "done", "reused", "failed"].map(|key| ledger.payload(id(key)))).await;
    let payloads: Vec<_> = payloads.into_iter().map(Result::unwrap).collect();
    assert_eq!(payloads, [Some(response(1)), None, Some(response(2)), Some(response(1))]);
    assert_eq!(
        ledger.keys(Filter { destination: Some("app".into()), ..Filter::default() }).await.len(),
        3
    );

    let (backlogs, _) = ledger.backlogs().await.unwrap();
    let count = |state| {
        backlogs.iter().find(|it| it.destination == "app" && it.state == state).unwrap().count
    };
    assert_eq!((count(Queued), count(Failed)), (2, 1));
}
