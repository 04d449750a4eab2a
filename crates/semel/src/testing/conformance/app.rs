//! `once`, `bind` and `send` in an app's own transactions, and what the ledger makes of what they write.

use std::time::Duration;

use futures_util::future::join_all;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use semel_core::ledger::{Event, State};
use semel_core::{Id, Name, Scope, Verdict};
use serde_json::value::RawValue;
use sqlx::Pool;

use super::database::{HOUR, response};
use super::messages::all_due;
use crate::ledger::{Filter, HandoverError, LazyBody, Ledger, Messages, StoredBody, message_name};
use crate::once::{Database, Error, Once, Outcome};
use crate::store::kv::CLOCK;
use crate::store::{Effect, Store, Transaction, Wanted};
use crate::{bind, once, send, send_after, unbind};

fn id(caller: &str, key: &str) -> Id {
    Name::from_stored("once:orders", caller, key).unwrap().id()
}

async fn run<DB: Database>(
    pool: &Pool<DB>,
    claim: Once,
    value: u32,
) -> Result<Outcome<Option<u32>>, Error> {
    claim.run(pool, async |_| Ok(Some(value))).await
}

pub(super) async fn of_many_claims_in_transactions_one_runs_and_the_ledger_reads_it<
    DB: Database,
>(
    ledger: Ledger,
    pool: Pool<DB>,
) {
    let order = |request: &str| once("orders", 7, "k").request(&request);
    let failed = order("tea").run(&pool, async |_| Err::<u32, _>(Error::KeyReused)).await;
    assert!(failed.is_err() && ledger.read_any(id("7", "k")).await.unwrap().record.is_none());

    let outcomes = join_all((0..8).map(|value| run(&pool, order("tea"), value))).await;
    let outcomes: Vec<_> = outcomes.into_iter().map(Result::unwrap).collect();
    assert_eq!(outcomes.iter().filter(|it| !it.duplicate).count(), 1);
    assert!(outcomes.iter().all(|it| it.value == outcomes[0].value));
    assert!(matches!(run(&pool, order("coffee"), 9).await, Err(Error::KeyReused)));

    let seen = ledger.read_any(id("7", "k")).await.unwrap();
    let result = StoredBody::json(outcomes[0].value.unwrap().to_string());
    assert_eq!((seen.state(), seen.response), (State::Done, LazyBody::Small(result.clone())));
    let token = seen.record.unwrap().attempt.token;
    assert_eq!(ledger.response(id("7", "k"), token).await.unwrap(), Some(result));
    assert_eq!(
        ledger.keys(Filter { route: Some("orders".into()), ..Filter::default() }).await,
        ["k"]
    );
}

pub(super) async fn a_claim_is_unseen_until_it_is_marked_and_can_be_retained_and_erased<
    DB: Database,
>(
    ledger: Ledger,
    pool: Pool<DB>,
) {
    let (id, order) = (id("7", "k"), || once("orders", 7, "k").record("sku", "Tea").keep(HOUR));
    run(&pool, once("orders", 7, "plain"), 1).await.unwrap();
    run(&pool, order(), 1).await.unwrap();
    let claim = ledger.read_any(id).await.unwrap().record.unwrap();
    assert_eq!(ledger.unseen(9).await.unwrap(), std::slice::from_ref(&claim));
    ledger.mark_seen(vec![id]).await.unwrap();
    assert_eq!(ledger.unseen(9).await.unwrap(), []);

    ledger.retain(vec![id], 3 * HOUR).await.unwrap();
    let expiry = ledger.read_any(id).await.unwrap().record.unwrap().expires_at;
    assert!(expiry >= Some(claim.started_at + 3 * HOUR));
    assert_eq!(run(&pool, order(), 2).await.unwrap().value, Some(1));

    let with_value =
        |value: &str| Filter { field: Some((None, value.into())), ..Filter::default() };
    assert_eq!(ledger.keys(with_value("tea")).await, ["k"]);
    assert_eq!(ledger.send(id, Event::Erase { by: "admin".into() }, None).await.refusal, None);
    assert!(ledger.keys(with_value("tea")).await.is_empty());
    assert_eq!(ledger.keys(with_value("admin")).await, ["k"]);
    let repeat = run(&pool, order(), 3).await.unwrap();
    assert_eq!((repeat.value, repeat.duplicate), (None, true));
}

pub(super) async fn a_swept_claim_without_a_caller_is_accounted_for<DB: Database>(
    ledger: Ledger,
    pool: Pool<DB>,
) {
    let scope = || Scope::once("orders").unwrap();
    let sweep = async |caller| {
        while ledger.read_any(id(caller, "k")).await.unwrap().record.is_some() {
            ledger.sweep().await.unwrap();
        }
        ledger.swept_claims(scope()).await.unwrap().latest
    };
    let brief = |caller| once("orders", caller, "k").keep(Duration::from_millis(1));
    run(&pool, brief("7"), 1).await.unwrap();
    assert_eq!((ledger.has_shared_claims(scope()).await.unwrap(), sweep("7").await), (false, None));

    run(&pool, brief(""), 1).await.unwrap();
    let made_at = ledger.read_any(id("", "k")).await.unwrap().record.unwrap().started_at;
    assert!(ledger.has_shared_claims(scope()).await.unwrap());
    assert!(sweep("").await >= Some(made_at));
    assert_eq!(ledger.swept_claims(Scope::once("other").unwrap()).await.unwrap().latest, None);
    assert!(!run(&pool, brief(""), 2).await.unwrap().duplicate);
}

pub(super) async fn a_value_is_bound_to_one_owner<DB: Database>(ledger: Ledger, pool: Pool<DB>) {
    let bind_to =
        async |owner| bind(&mut *pool.acquire().await.unwrap(), "slip", "A1", owner).await.unwrap();
    let owners = join_all(["1", "2", "3", "4"].map(bind_to)).await;
    assert!(owners.iter().all(|owner| *owner == owners[0]));
    assert_eq!(ledger.count_bindings().await.unwrap(), 1);
    for (owner, is_freed) in [("5", false), (&*owners[0], true)] {
        assert_eq!(
            unbind(&mut *pool.acquire().await.unwrap(), "slip", "A1", owner).await.unwrap(),
            is_freed
        );
    }
    assert_eq!(bind_to("5").await, "5");
}

pub(super) async fn a_message_that_is_sent_in_a_transaction_is_due_only_if_that_commits<
    DB: Database,
>(
    ledger: Ledger,
    pool: Pool<DB>,
) {
    for (key, delay, commits) in
        [("undone", Duration::ZERO, false), ("later", HOUR, true), ("now", Duration::ZERO, true)]
    {
        let mut transaction = pool.begin_with(DB::BEGIN).await.unwrap();
        assert!(send_after(&mut *transaction, "app", key, &[1], delay).await.unwrap());
        assert!(ledger.due_messages(all_due("app")).await.unwrap().is_empty());
        if commits { transaction.commit().await } else { transaction.rollback().await }.unwrap();
    }
    let due = ledger.due_messages(all_due("app")).await.unwrap();
    let due: Vec<_> =
        due.iter().map(|it| (it.record.name.key.as_str(), it.payload.clone())).collect();
    assert_eq!(due, [("now", LazyBody::Small(StoredBody::json("[1]")))]);
    assert_eq!(
        ledger.keys(Filter { state: Some(State::Queued), ..Filter::default() }).await,
        ["now", "later"]
    );
}

pub(super) async fn a_payload_has_one_fingerprint_however_it_is_handed_over<DB: Database>(
    ledger: Ledger,
    pool: Pool<DB>,
) {
    let in_transaction = async |key: &str, json: &str| {
        let payload = RawValue::from_string(json.into()).unwrap();
        let sent = send(&mut *pool.acquire().await.unwrap(), "app", key, &payload).await;
        sent.map_err(|error| assert!(matches!(error, Error::KeyReused), "{error}"))
    };
    let over_http = async |key: &str, json: &str| {
        let headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let sent = Messages(ledger.clone())
            .send("app", key, headers, json.to_owned().into(), Default::default())
            .await;
        sent.map(|(_, is_new)| is_new)
            .map_err(|error| assert!(matches!(error, HandoverError::KeyReused(_))))
    };
    // Each row has two spellings of one value, and then another value.
    for (number, [json, respelled, other]) in [
        [
            r#"{"total":500.00,"a":[],"bb":{},"é":null}"#,
            r#"{ "é": null, "bb": {}, "a": [], "total": 5E+2 }"#,
            "{}",
        ],
        [
            r#"[-0.0, 1.50e-3, 1e300, -12e-1]"#,
            r#"[0,0.0015,10e299,-1.20]"#,
            r#"[0,0.0015,10e299,1.20]"#,
        ],
        [r#"9007199254740993"#, r#"9007199254740993.0"#, r#"9007199254740992"#],
        [
            r#""\b\t\n\u000b\f\r\u001f\u007f\"\\\/😀""#,
            r#""\u0008\u0009\u000a\u000B\u000c\u000d\u001F\u007F\u0022\u005c/\ud83d\ude00""#,
            r#""""#,
        ],
        [
            r#"{"\n":1,"b":2,"\"a":3,"aa":"1.0,"}"#,
            r#"{"aa":"1.0,","\u0022a":3,"b":2,"\u000a":1}"#,
            r#"{"\n":1,"b":2,"\"a":3,"aa":"1,"}"#,
        ],
    ]
    .into_iter()
    .enumerate()
    {
        let (sent, posted) = (&format!("sent-{number}"), &format!("posted-{number}"));
        assert_eq!(
            [in_transaction(sent, json).await, over_http(posted, json).await],
            [Ok(true); 2]
        );
        for key in [sent, posted] {
            let repeats = [in_transaction(key, respelled).await, over_http(key, respelled).await];
            let others = [in_transaction(key, other).await, over_http(key, other).await];
            assert_eq!((repeats, others), ([Ok(false); 2], [Err(()); 2]), "{key}: {json}");
        }
    }
}

pub(super) async fn only_the_bodies_of_settled_records_go_early_and_never_a_claims_result<
    DB: Database,
>(
    ledger: Ledger,
    pool: Pool<DB>,
) {
    let order = || once("orders", 7, "k").keep(HOUR);
    run(&pool, order(), 1).await.unwrap();
    send(&mut *pool.acquire().await.unwrap(), "app", "queued", &1).await.unwrap();
    ledger.run("k", Verdict::Done, Some(response(1000))).await;
    let size = 1000 + response(0).headers.len() as u64;
    assert_eq!(ledger.excess_bodies(size).await.unwrap(), None);
    ledger.drop_bodies(ledger.excess_bodies(size - 1).await.unwrap().unwrap()).await.unwrap();

    let seen = ledger.read(super::keys::id("k")).await.unwrap();
    assert_eq!((seen.state(), seen.response), (State::Done, LazyBody::Nothing));
    assert_eq!(ledger.excess_bodies(0).await.unwrap(), None);
    assert_eq!(run(&pool, order(), 2).await.unwrap().value, Some(1));
    let queued = message_name("app", "queued").unwrap().id();
    assert!(ledger.payload(queued).await.unwrap().is_some());
}

/// A mark whose offset is wrong reads as a clock that has jumped since the mark was made.
pub(super) async fn meets_a_jump<DB: Database>(mut store: Box<dyn Store>, pool: Pool<DB>) {
    const FORTY_DAYS: i64 = 40 * 24 * 60 * 60 * 1000;
    let marked_at = store.load(&[], 0).await.unwrap().1;
    let order = |key: &str| once("orders", 7, key).keep(HOUR);
    run(&pool, order("before"), 1).await.unwrap();
    for (key, offset) in [("behind", -FORTY_DAYS), ("ahead", FORTY_DAYS)] {
        let mark = serde_json::json!({ "at": marked_at.unix_millis(), "offset": offset, "lag": 0, "is_watched": true });
        let effects = vec![Effect::Put { key: CLOCK.into(), value: mark.to_string() }];
        store.transact(&Transaction { effects, ..Transaction::default() }).await.unwrap();

        assert!(run(&pool, order("before"), 2).await.unwrap().duplicate);
        run(&pool, order(key), 1).await.unwrap();
        send(&mut *pool.acquire().await.unwrap(), "app", key, &1).await.unwrap();
        let ids = [id("7", key), message_name("app", key).unwrap().id()];
        let (found, _) =
            store.load(&ids.map(|id| Wanted { id, may_be_claim: true }), 0).await.unwrap();
        let found: Vec<_> = found.into_iter().map(|it| it.unwrap().unwrap().record).collect();
        assert!(found[0].expires_at >= Some(marked_at + HOUR), "{key}");
        assert!(found[1].due_at.unwrap() <= marked_at + Duration::from_secs(15), "{key}");
    }
}
