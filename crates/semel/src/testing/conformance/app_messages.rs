//! What an app's own transaction can do with a message besides sending it.

use std::time::{Duration, SystemTime};

use semel_core::Verdict;
use semel_core::ledger::{Cancellation, Rescheduling, State};
use sqlx::Pool;

use super::database::HOUR;
use super::messages::{all_due, id};
use crate::ledger::{Filter, Ledger, Messages};
use crate::once::Database;
use crate::{Message, cancel, reschedule, send};

pub(super) async fn a_staged_message_has_its_fields_its_trace_and_its_place_at_once<
    DB: Database,
>(
    ledger: Ledger,
    pool: Pool<DB>,
) {
    const TRACE: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    let db = &mut *pool.acquire().await.unwrap();
    for (key, delay) in [("delayed", HOUR), ("second", Duration::ZERO), ("third", Duration::ZERO)] {
        let message = Message::new("app", key, &1).delay(delay).group("g").record("order", 1041);
        assert!(message.traceparent(TRACE).send(db).await.unwrap());
    }
    let by_order =
        Filter { field: Some((Some("order".into()), "1041".into())), ..Filter::default() };
    assert_eq!(ledger.keys(by_order.clone()).await, ["third", "second", "delayed"]);
    assert_eq!(
        ledger.payload(id("second")).await.unwrap().unwrap().header_map()["traceparent"],
        TRACE
    );
    assert!(ledger.released(false).await.is_empty());

    assert_eq!(cancel(db, "app", "delayed").await.unwrap(), Cancellation::Cancelled);
    assert!(!send(db, "app", "delayed", &1).await.unwrap());
    assert_eq!(ledger.released(false).await, ["second"]);
    ledger.attempt("second", Verdict::Done).await;
    assert_eq!(ledger.released(false).await, ["third"]);
    assert_eq!(ledger.keys(by_order).await.len(), 3);
}

pub(super) async fn a_transaction_cancels_and_moves_just_what_the_engine_would<DB: Database>(
    ledger: Ledger,
    pool: Pool<DB>,
) {
    use Cancellation::{Cancelled, Missing, TooLate};
    use Rescheduling as Moved;
    let (db, messages) = (&mut *pool.acquire().await.unwrap(), Messages(ledger.clone()));
    let later = SystemTime::now() + HOUR;
    for (story, moved, cancelled) in [
        ("missing", Moved::Missing, Missing),
        ("staged", Moved::Rescheduled, Cancelled),
        ("waiting", Moved::Rescheduled, Cancelled),
        ("failed", Moved::TooLate, Cancelled),
        ("running", Moved::TooLate, TooLate),
        ("unknown", Moved::TooLate, TooLate),
        ("done", Moved::TooLate, TooLate),
        ("rejected", Moved::TooLate, TooLate),
        ("rejected and requeued", Moved::Rescheduled, TooLate),
    ] {
        for by_app in [true, false] {
            let key = &format!("{story} {by_app}");
            match story {
                "missing" => {}
                "waiting" => ledger.join(key, Some("g"), Duration::ZERO).await,
                _ => assert!(send(db, "app", key, &1).await.unwrap()),
            }
            match story {
                "running" => assert!(ledger.begin(key).await.is_some()),
                "failed" => ledger.attempt(key, Verdict::NotDone).await,
                "unknown" => ledger.attempt(key, Verdict::Unknown).await,
                "done" => ledger.attempt(key, Verdict::Done).await,
                _ if story.starts_with("rejected") => ledger.attempt(key, Verdict::Rejected).await,
                _ => {}
            }
            if story.ends_with("requeued") {
                ledger.requeue(key).await;
            }

            let result = match by_app {
                true => reschedule(db, "app", key, later).await.unwrap(),
                false => messages.reschedule("app", key, later).await.unwrap().0,
            };
            assert_eq!(result, moved, "{key}");
            if moved == Moved::Rescheduled {
                assert_eq!(ledger.message(key).await.due_at, Some(later.into()), "{key}");
            }
            for _ in 0..2 {
                let result = match by_app {
                    true => cancel(db, "app", key).await.unwrap(),
                    false => messages.cancel("app", key).await.unwrap().0,
                };
                assert_eq!(result, cancelled, "{key}");
            }
            if cancelled == Cancelled {
                assert_eq!(ledger.begin(key).await, None);
                assert_eq!(ledger.complete_cancels().await.unwrap(), by_app);
                let void = ledger.message(key).await;
                assert!(void.state == State::Void && void.expires_at.is_some(), "{void:?}");
            }
        }
    }

    // A relay that read the message before the cancel cannot take it.
    assert!(send(db, "app", "read", &1).await.unwrap());
    assert!(ledger.due_keys(all_due("app")).await.contains(&"read".into()));
    assert_eq!(cancel(db, "app", "read").await.unwrap(), Cancelled);
    assert_eq!(ledger.begin("read").await, None);
}
