//! Ordering groups: which message is released, and when.

use std::time::Duration;

use futures_util::future::join_all;
use semel_core::Verdict;
use semel_core::ledger::*;

use super::database::{Database, HOUR, response};
use super::messages::{all_due, id, limits};
use crate::ledger::{CaseFilter, Filter, LazyBody, Ledger, message_name, new_token};

impl Ledger {
    pub(super) async fn join(&self, key: &str, group: Option<&str>, delay: Duration) {
        let enqueue = Enqueue::new(message_name("app", key).unwrap(), "app", new_token().unwrap());
        let event = Event::Enqueue(Enqueue { group: group.map(Into::into), delay, ..enqueue });
        assert_eq!(self.send(id(key), event, Some(response(3))).await.refusal, None);
    }

    pub(super) async fn message(&self, key: &str) -> Record {
        self.read(id(key)).await.unwrap().record.unwrap()
    }

    /// Begins an attempt, and gives its token if it was granted.
    pub(super) async fn begin(&self, key: &str) -> Option<Token> {
        let (Record { attempt, request, .. }, token) =
            (self.message(key).await, new_token().unwrap());
        let (fields, report_to, distinct_key, patience) = Default::default();
        let (seen, fingerprint, limits) = (attempt.token, request.fingerprint, limits());
        let take =
            Take { token, seen, fingerprint, fields, report_to, distinct_key, limits, patience };
        self.send(id(key), Event::Take(take), None).await.refusal.is_none().then_some(token)
    }

    pub(super) async fn attempt(&self, key: &str, verdict: Verdict) {
        let finish =
            Finish::without_response(self.begin(key).await.unwrap(), verdict, String::new());
        let finish = Finish { limits: Some(limits()), status: Some(200), ..finish };
        self.send(id(key), Event::Finish(finish), None).await;
    }

    pub(super) async fn requeue(&self, key: &str) {
        let (token, by) = (self.message(key).await.attempt.token, "ann".into());
        let requeue = Requeue { token, by, note: String::new(), checked: false };
        assert_eq!(self.send(id(key), Event::Requeue(requeue), None).await.refusal, None);
    }

    /// Releases what may be released, and gives the keys that are then due.
    pub(super) async fn released(&self, stops_at_unread: bool) -> Vec<String> {
        self.release_next("app", stops_at_unread).await.unwrap();
        self.due_keys(all_due("app")).await
    }

    async fn has_changed_groups(&self) -> bool {
        let found = self.with_changed_groups(vec!["app".into(), "other".into()]).await.unwrap();
        assert!(found.iter().all(|name| name == "app"));
        !found.is_empty()
    }
}

pub(super) async fn a_group_releases_its_oldest_message_once_its_head_is_settled(
    database: Database,
) {
    let ledger = database.open().await;
    for (key, group) in [("c", "g"), ("b", "g"), ("a", "g"), ("other", "G")] {
        ledger.join(key, Some(group), Duration::ZERO).await;
    }
    assert!(ledger.due_keys(all_due("app")).await.is_empty() && ledger.has_changed_groups().await);
    assert_eq!(ledger.released(false).await, ["c", "other"]);
    assert!(!ledger.has_changed_groups().await);
    assert_eq!(ledger.begin("b").await, None);
    let queued = Filter { state: Some(State::Queued), ..Filter::default() };
    assert_eq!(ledger.keys(queued).await, ["other", "a", "b", "c"]);
    let backlogs = ledger.backlogs().await.unwrap().0;
    assert_eq!(
        backlogs.iter().filter(|it| it.state == State::Queued).map(|it| it.count).sum::<u64>(),
        4
    );

    ledger.begin("other").await.unwrap();
    ledger.attempt("c", Verdict::NotDone).await;
    for (key, group) in [("last", "g"), ("behind-running", "G")] {
        ledger.join(key, Some(group), Duration::ZERO).await;
    }
    assert!(ledger.released(false).await.is_empty());
    let (cases, _) = ledger.cases(CaseFilter { limit: 9, ..CaseFilter::default() }).await.unwrap();
    assert!(
        cases[0].opened.detail.ends_with("3 messages wait behind it in the group g"),
        "{cases:?}"
    );

    // A head keeps its place through a requeue, and a message that had been settled waits for the present head.
    ledger.requeue("c").await;
    ledger.attempt("c", Verdict::Rejected).await;
    assert_eq!(ledger.released(false).await, ["b"]);
    ledger.requeue("c").await;
    assert_eq!(ledger.released(false).await, ["b"]);
    for (head, next) in [("b", "c"), ("c", "a"), ("a", "last")] {
        ledger.attempt(head, Verdict::Done).await;
        assert_eq!(ledger.released(false).await, [next]);
    }
}

pub(super) async fn unread_messages_come_oldest_first_and_stop_the_release_of_newer_ones(
    database: Database,
) {
    let ledger = database.open().await;
    ledger.join("before", Some("early"), Duration::ZERO).await;
    ledger.join("delayed", None, HOUR).await;
    ledger.join("alone", None, HOUR / 2).await;
    ledger.join("after", Some("g"), Duration::ZERO).await;
    ledger.join("elsewhere", Some("h"), Duration::ZERO).await;
    assert_eq!(ledger.with_unread(vec!["other".into(), "app".into()]).await.unwrap(), ["app"]);
    let first = ledger.unread_messages("app", 1).await.unwrap();
    let first: Vec<_> = first.iter().map(|it| (it.record.name.key.as_str(), &it.payload)).collect();
    assert_eq!(first, [("delayed", &LazyBody::Small(response(3)))]);
    assert_eq!(ledger.released(true).await, ["before"]);
    assert!(ledger.has_changed_groups().await);

    for (key, group) in [("alone", None), ("delayed", Some("g".into()))] {
        ledger.send(id(key), Event::JoinGroup(JoinGroup { fingerprint: None, group }), None).await;
    }
    assert!(ledger.unread_messages("app", 9).await.unwrap().is_empty());
    assert_eq!(ledger.released(true).await, ["before", "elsewhere"]);
    assert_eq!(ledger.message("delayed").await.heads_group(), Some("g"));
    assert_eq!(ledger.message("alone").await.grouping(), &Grouping::Ungrouped);
}

pub(super) async fn of_relays_that_release_at_once_each_group_gets_one_head(database: Database) {
    let ledgers = [database.open().await, database.open().await, database.open().await];
    let mut heads: Vec<_> = (0..20).map(|group| format!("{group}-0")).collect();
    for step in 0..3 {
        let join = async |group: usize| {
            let ledger = &ledgers[(group + step) % 3];
            ledger.join(&format!("{group}-{step}"), Some(&group.to_string()), Duration::ZERO).await;
            ledger.release_next("app", false).await.unwrap();
        };
        join_all((0..20).map(join)).await;
    }
    heads.sort();
    assert_eq!(ledgers[0].due_keys(all_due("app")).await, heads);
}

pub(super) async fn a_message_under_an_expired_key_goes_to_the_end_of_its_group(
    database: Database,
) {
    let ledger = database.open_keeping(Duration::ZERO, Duration::ZERO).await;
    ledger.join("reused", None, Duration::ZERO).await;
    ledger.attempt("reused", Verdict::Done).await;
    for key in ["new", "reused"] {
        ledger.join(key, Some("g"), Duration::ZERO).await;
    }
    assert_eq!(ledger.released(false).await, ["new"]);
}
