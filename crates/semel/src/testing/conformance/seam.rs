//! Each method of the seam, called directly. These are the first tests to pass when a store is added.

use semel_core::ledger::*;
use semel_core::time::Moment;
use semel_core::{Id, Verdict};

use super::database::{Database, HOUR, response};
use super::keys::{claim, id};
use crate::ledger::{CaseFilter, Filter, LazyBody, StoredBody, message_name};
use crate::store::kv::KeyRange;
use crate::store::{
    Count, DueQuery, Effect, Shift, Store, StoredRecord, Transaction, Wanted, Write, WriteAction,
};

pub(super) async fn now(store: &mut dyn Store) -> Moment {
    store.load(&[], 0).await.unwrap().1
}

async fn load(store: &mut dyn Store, id: Id) -> Option<StoredRecord> {
    store.load(&[Wanted { id, may_be_claim: true }], 100).await.unwrap().0.remove(0).unwrap()
}

async fn transact(
    store: &mut dyn Store,
    expected: &[(&str, Option<&str>)],
    effects: Vec<Effect>,
) -> bool {
    let expected =
        expected.iter().map(|(key, value)| (key.to_string(), value.map(str::to_owned))).collect();
    store.transact(&Transaction { expected, effects }).await.unwrap()
}

async fn scan(store: &mut dyn Store, range: KeyRange) -> Vec<String> {
    store
        .scan(&range)
        .await
        .unwrap()
        .0
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect()
}

fn put(key: &str, value: &str) -> Effect {
    Effect::Put { key: key.into(), value: value.into() }
}

/// Gives the write that claims a new key.
pub(super) fn claiming(key: &str, revision: i64, now: Moment) -> Write {
    let Decision::Write(change) =
        decide(None, &Event::Claim(claim(key, 1)), now, &Options::default())
    else {
        panic!("a free key was refused");
    };
    let (indexed_fields, effects) = (Some(Fields::new()), vec![put(key, &revision.to_string())]);
    let (record, steps, action) = (change.record, change.steps, WriteAction::Nothing);
    Write { id: id(key), replaces: None, revision, record, indexed_fields, steps, action, effects }
}

pub(super) async fn a_commit_makes_only_the_writes_whose_records_are_as_they_were_loaded(
    database: Database,
) {
    let store = &mut *database.connect().await;
    let now = now(store).await;
    let committed = store.commit(&[&claiming("old", 1, now)]).await.unwrap();
    let first = load(store, id("old")).await.unwrap();
    assert_eq!((first.record, first.version.revision), (claiming("old", 1, now).record, 1));
    assert!(committed.seqs == [Some(first.version.seq)] && committed.now >= now);

    let mut writes = [claiming("old", 2, now), claiming("new", 3, now)];
    writes.sort_by_key(|write| write.id);
    let made: Vec<_> =
        store.commit(&writes.each_ref()).await.unwrap().seqs.iter().map(Option::is_some).collect();
    assert_eq!(made, writes.map(|write| write.id == id("new")));

    for (revision, is_made) in [(4, true), (5, false)] {
        let action = WriteAction::SetResponse(Some(response(revision as usize)), now + HOUR);
        let write =
            Write { replaces: Some(first.version), action, ..claiming("old", revision, now) };
        assert_eq!(store.commit(&[&write]).await.unwrap().seqs[0].is_some(), is_made);
    }
    assert_eq!(load(store, id("old")).await.unwrap().body, LazyBody::Small(response(4)));
    assert_eq!(scan(store, KeyRange::under("")).await, ["new=3", "old=4"]);
    assert_eq!(store.unseen(10).await.unwrap(), []);
}

pub(super) async fn a_write_with_fields_that_loses_its_race_fails_no_other(database: Database) {
    let store = &mut *database.connect().await;
    let (now, value) = (now(store).await, "it's \\ \"ไทย\" 😀");
    let with_fields = |key, revision| {
        let mut write = Write { effects: Vec::new(), ..claiming(key, revision, now) };
        write.record.request.fields.insert("sku".into(), value.into());
        write
    };
    store.commit(&[&with_fields("old", 1)]).await.unwrap();
    let mut writes = [with_fields("old", 2), with_fields("new", 3)];
    writes.sort_by_key(|write| write.id);
    let seqs = store.commit(&writes.each_ref()).await.unwrap().seqs;
    assert!(seqs.iter().map(Option::is_some).eq(writes.iter().map(|it| it.id == id("new"))));
    let filter =
        Filter { field: Some((Some("sku".into()), value.into())), limit: 9, ..Filter::default() };
    assert_eq!(store.search(&filter).await.unwrap().0.len(), 2);
}

pub(super) async fn a_confirmed_write_outlasts_the_closing_of_its_connection(database: Database) {
    let (one, other) = (&mut *database.connect().await, &mut *database.connect().await);
    let write = claiming("k", 1, now(one).await);
    one.commit(&[&write]).await.unwrap();
    assert!(load(one, id("k")).await.is_some());
    one.confirm().await.unwrap();
    assert!(one.acknowledged().is_none_or(|writes| writes.require_no_doubt().is_ok()));
    one.close().await;
    assert_eq!(load(other, id("k")).await.unwrap().record, write.record);
}

pub(super) async fn a_transaction_writes_only_if_every_expectation_holds(database: Database) {
    let (one, other) = (&mut *database.connect().await, &mut *database.connect().await);
    assert!(transact(one, &[("a", None)], vec![put("a", "1")]).await);
    for expected in [&[("a", None)][..], &[("a", Some("2"))], &[("a", Some("1")), ("b", Some(""))]]
    {
        assert!(
            !transact(other, expected, vec![put("a", "3"), put("b", "3")]).await,
            "{expected:?}"
        );
    }
    assert_eq!(scan(other, KeyRange::under("")).await, ["a=1"]);
    let effects = vec![Effect::Delete { key: "a".into() }, put("b", "it's \"ไทย\"")];
    assert!(transact(other, &[("a", Some("1")), ("b", None)], effects).await);
    assert_eq!(scan(one, KeyRange::under("")).await, ["b=it's \"ไทย\""]);
}

pub(super) async fn entries_are_scanned_in_the_order_of_their_bytes(database: Database) {
    let store = &mut *database.connect().await;
    let keys = ["a b/1", "a-b/1", "a/B", "a/_", "a/a", "a/a0", "a/~", "a0"];
    transact(store, &[], keys.iter().rev().map(|key| put(key, "")).collect()).await;
    assert_eq!(scan(store, KeyRange::under("")).await, keys.map(|key| format!("{key}=")));
    assert_eq!(scan(store, KeyRange { limit: 2, ..KeyRange::under("a/") }).await, ["a/B=", "a/_="]);
    assert_eq!(scan(store, KeyRange::under("a/").after("a/a")).await, ["a/a0=", "a/~="]);
    assert!(scan(store, KeyRange::only("a/")).await.is_empty());
}

pub(super) async fn a_staged_message_is_found_by_every_query_and_is_staged_once(
    database: Database,
) {
    let store = &mut *database.connect().await;
    let (name, at) = (message_name("app", "k").unwrap(), now(store).await.less(HOUR));
    for json in ["[1]", "[2]"] {
        let stage =
            Effect::Stage { name: name.clone(), destination: "app".into(), json: json.into(), at };
        transact(store, &[], vec![stage]).await;
    }
    let id = name.id();
    let enqueue = Enqueue::new(name, "app", Token(id.0));
    let Decision::Write(queued) = decide(None, &Event::Enqueue(enqueue), at, &Options::default())
    else {
        panic!("a free key was refused");
    };
    assert_eq!(load(store, id).await.unwrap().record, queued.record);

    let (destinations, payload) =
        (vec!["other".into(), "app".into()], LazyBody::Small(StoredBody::json("[1]")));
    let query = DueQuery {
        destinations,
        states: &[State::Queued],
        limit: 9,
        max_body: 3,
        ..DueQuery::default()
    };
    let due: Vec<_> =
        store.due(&query).await.unwrap().into_iter().map(|it| (it.record, it.body)).collect();
    assert_eq!(due, [(queued.record.clone(), payload.clone())]);
    assert_eq!(store.payloads(&[id, Id([0; 16])], 3).await.unwrap(), [(id, payload)]);
    assert_eq!(store.payloads(&[id], 2).await.unwrap(), [(id, LazyBody::Large(3))]);
    let (found, _) = store
        .search(&Filter { key: Some("k".into()), limit: 9, ..Filter::default() })
        .await
        .unwrap();
    assert_eq!(found.into_iter().map(|(_, record)| record).collect::<Vec<_>>(), [queued.record]);
    assert_eq!(store.waiting_destinations().await.unwrap(), ["app"]);
    let counted = store.count(&Count::Messages).await.unwrap().0.remove(0);
    assert_eq!(
        (&*counted.name, counted.state.as_deref(), counted.count, counted.oldest),
        ("app", Some("queued"), 1, Some(at))
    );
}

pub(super) async fn cases_and_notes_are_listed_in_order_and_swept_together(database: Database) {
    let store = &mut *database.connect().await;
    let at = now(store).await.less(HOUR);
    let step = |number, opens| {
        let case = OpenCase::new(Cause::Failed, &[number], Some("support".into()));
        CaseStep { case, opens, at, by: Some("support".into()), detail: "it's \"so\"".into() }
    };
    let open = |number| Effect::OpenCase {
        step: step(number, true),
        record: Some(id("k")),
        destination: "app".into(),
    };
    let [first, second, absent] = [1, 2, 3].map(|number| step(number, true).case.id);
    let note = |text: &str| Note::new(at, "support".into(), Party::Buyer, text.into());
    let notes = [(first, "z"), (first, "a"), (first, "z"), (absent, "z")];
    let notes = notes.map(|(case, text)| Effect::AddNote { case, note: note(text) });
    transact(store, &[], [open(1), open(2), open(1)].into_iter().chain(notes).collect()).await;
    assert_eq!(store.notes(first).await.unwrap(), [note("z"), note("a")]);
    assert_eq!(store.notes(absent).await.unwrap(), []);

    transact(store, &[], vec![Effect::CloseCase { step: step(1, false), expires_at: at }]).await;
    let all = CaseFilter { closed_too: true, limit: 9, ..CaseFilter::default() };
    for (filter, expected) in [
        (all.clone(), &[second, first][..]),
        (CaseFilter { closed_too: false, ..all.clone() }, &[second]),
        (CaseFilter { after: Some(second), record: Some(id("k")), ..all.clone() }, &[first]),
        (CaseFilter { id: Some(first), ..all.clone() }, &[first]),
        (CaseFilter { cause: Some(Cause::Paused), ..all.clone() }, &[]),
        (CaseFilter { destination: Some("other".into()), ..all.clone() }, &[]),
    ] {
        let (cases, _) = store.cases(&filter).await.unwrap();
        assert_eq!(
            cases.iter().map(|it| it.opened.case.id).collect::<Vec<_>>(),
            expected,
            "{filter:?}"
        );
    }
    assert_eq!(store.sweep(10).await.unwrap(), 1);
    assert_eq!(
        (store.cases(&all).await.unwrap().0.len(), store.notes(first).await.unwrap()),
        (1, Vec::new())
    );
}

pub(super) async fn a_history_is_erased_or_removed_with_its_record(database: Database) {
    let store = &mut *database.connect().await;
    let now = now(store).await;
    let step = |detail: &str| Step {
        at: now,
        kind: StepKind::Retry,
        state: State::Running,
        by: None,
        detail: detail.into(),
    };
    let mut first = Write { steps: vec![step("one"), step("two")], ..claiming("k", 1, now) };
    (first.record.steps, first.action) = (2, WriteAction::SetPayload(response(1)));
    store.commit(&[&first]).await.unwrap();
    assert_eq!(store.history(id("k")).await.unwrap(), [step("one"), step("two")]);

    let erase = WriteAction::Erase { response: None, payload: Some(response(2)) };
    for (revision, action, history, payload) in [
        (2, erase, vec![step("erased"); 2], Some((id("k"), LazyBody::Small(response(2))))),
        (3, WriteAction::Remove, Vec::new(), None),
    ] {
        let replaces = load(store, id("k")).await.map(|it| it.version);
        store.commit(&[&Write { replaces, action, ..claiming("k", revision, now) }]).await.unwrap();
        assert_eq!(store.history(id("k")).await.unwrap(), history);
        assert_eq!(store.payloads(&[id("k")], 9).await.unwrap().pop(), payload);
    }
    assert!(load(store, id("k")).await.is_none());
}

pub(super) async fn a_shift_says_what_is_due_and_what_has_expired(database: Database) {
    const TWO_HOURS: i64 = 2 * 60 * 60 * 1000;
    let (ledger, mut store) = (database.open_keeping(HOUR, HOUR).await, database.connect().await);
    ledger.claim(claim("running", 1)).await;
    ledger.run("done", Verdict::Done, Some(response(1))).await;
    let (checked_at, later) =
        (now(&mut *store).await, Shift { offset: TWO_HOURS, ..Shift::default() });
    let query = DueQuery {
        destinations: vec![String::new()],
        states: &[State::Running],
        limit: 9,
        ..DueQuery::default()
    };
    for (shift, due, has_response, swept) in [
        (Shift::default(), 0, true, 0),
        (Shift { lag: TWO_HOURS, ..later }, 1, true, 0),
        (Shift { checked_at, ..later }, 1, false, 0),
        (later, 1, false, 1),
    ] {
        store.set_shift(shift);
        assert_eq!(store.due(&query).await.unwrap().len(), due);
        assert_eq!(
            load(&mut *store, id("done")).await.unwrap().body != LazyBody::Nothing,
            has_response
        );
        assert_eq!(store.sweep(9).await.unwrap(), swept);
    }
}
