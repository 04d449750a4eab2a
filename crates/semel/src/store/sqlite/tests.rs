//! What is particular to SQLite. The rest is in the conformance suite.

use rusqlite::Connection;
use semel_core::Name;
use tempfile::TempDir;

use super::*;
use crate::Ledger;

pub(crate) fn empty() -> (String, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (folder.path().join("semel.db").display().to_string(), folder)
}

#[tokio::test]
async fn commits_are_synced_to_a_write_ahead_log() {
    let (path, _folder) = empty();
    let store = Sqlite::open(path.as_ref(), Missing::Create, Options::default()).unwrap();
    let settings = "SELECT * FROM pragma_journal_mode, pragma_synchronous";
    let found = store.writer.write(|db, _| Ok(db.query_row(settings, [], |row| row.try_into())?));
    let full = 2;
    assert_eq!(found.await.map(|it: (String, u8)| it).unwrap(), ("wal".into(), full));
}

#[tokio::test]
async fn one_failing_call_is_undone_and_does_not_fail_its_batch() {
    let (path, _folder) = empty();
    let store = Sqlite::open(path.as_ref(), Missing::Create, Options::default()).unwrap();
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();

    let add = |amount: u32| {
        store.writer.write(move |db, _| {
            db.execute("UPDATE semel_schema SET probes = probes + ?", [amount])?;
            if amount == 10 { Err(StoreError::new("damaged")) } else { Ok(()) }
        })
    };
    // The lock gathers the three into one batch. A read gets past it, and shows that they arrived.
    let release = async {
        store.writer.read(|_, _| Ok(())).await.unwrap();
        other.execute_batch("COMMIT").unwrap();
    };
    let (first, second, third, ()) = tokio::join!(biased; add(1), add(10), add(100), release);
    assert_eq!([first.is_ok(), second.is_ok(), third.is_ok()], [true, false, true]);
    assert_eq!(other.query_row("SELECT probes FROM semel_schema", [], |row| row.get(0)), Ok(101));
}

#[tokio::test]
async fn the_apps_own_tables_and_version_are_left_alone_and_a_current_schema_is_not_written() {
    let (path, _folder) = empty();
    let app = Connection::open(&path).unwrap();
    app.execute_batch("CREATE TABLE orders (id); PRAGMA user_version = 7").unwrap();
    Ledger::open(&path).await.unwrap().close().await;
    assert_eq!(app.query_row("PRAGMA user_version", [], |row| row.get(0)), Ok(7));

    app.execute_batch("BEGIN IMMEDIATE; INSERT INTO orders VALUES (1)").unwrap();
    assert!(Ledger::open(&path).await.is_ok(), "opening needed the write lock");
}

#[tokio::test]
async fn a_newer_schema_is_used_if_it_allows_this_release_and_refused_by_name_if_not() {
    let (path, _folder) = empty();
    Ledger::open(&path).await.unwrap().close().await;
    let newer = Connection::open(&path).unwrap();
    newer.execute_batch("UPDATE semel_schema SET version = 99").unwrap();
    Ledger::open(&path).await.unwrap().check().await.unwrap();

    newer
        .execute_batch("UPDATE semel_schema SET usable_from = 99, oldest_release = '9.0.0'")
        .unwrap();
    let refusal = Ledger::open(&path).await.unwrap_err().to_string();
    assert!(refusal.contains("needs Semel 9.0.0 or later"), "{refusal}");
}

#[tokio::test]
async fn a_store_that_would_forget_is_refused() {
    for store in [":memory:", "sqlite::memory:", ""] {
        assert!(Ledger::open(store).await.unwrap_err().to_string().contains("forgets"));
    }
}

fn name(key: usize) -> Name {
    Name::from_stored("gateway", "", &key.to_string()).unwrap()
}

fn add(db: &Db, key: usize, now: Moment) -> Result<()> {
    let event = Event::Abandon { name: name(key), token: Token([1; 16]) };
    let Decision::Write(change) = decide(None, &event, now, &Options::default()) else { panic!() };
    rows::save(db, name(key).id(), None, &change, None)
}

fn present(db: &Db, keys: usize) -> Result<Vec<bool>> {
    (0..keys).map(|key| Ok(rows::find(db, name(key).id())?.is_some())).collect()
}

#[tokio::test]
async fn a_key_that_another_process_makes_between_a_read_and_its_write_is_found() {
    // With many keys after it, it has left the log for the index.
    for keys in [1, 40] {
        let (path, _folder) = empty();
        let open = || Sqlite::open(path.as_ref(), Missing::Create, Options::default()).unwrap();
        let (own, other) = (open(), open());
        let miss = |db: &Db, _| {
            assert_eq!(present(db, 1)?, [false]);
            db.ids.borrow_mut().note_missing(&name(0).scope, name(0).id());
            Ok(())
        };
        own.writer.read(miss).await.unwrap();
        for key in 0..keys {
            other.writer.write(move |db, now| add(db, key, now)).await.unwrap();
        }
        assert_eq!(own.writer.write(|db, _| present(db, 1)).await.unwrap(), [true]);
    }
}

#[tokio::test]
async fn a_sweep_spares_the_rows_between_those_that_have_expired() {
    let (path, _folder) = empty();
    let store = Sqlite::open(path.as_ref(), Missing::Create, Options::default()).unwrap();
    let fill = |db: &Db, now| {
        (0..6).try_for_each(|key| add(db, key, now))?;
        Ok(db.execute_batch(
            "INSERT INTO semel_answers SELECT seq, iif(seq = 3, 0, 1 << 60), x'', x'' FROM semel_records;
             UPDATE semel_records SET expires_at = 0 WHERE seq IN (1, 2, 4, 6)",
        )?)
    };
    store.writer.write(fill).await.unwrap();
    assert_eq!(store.sweep(100).await.unwrap(), 4);

    let left = store.reader.read(|db, _| present(db, 6)).await.unwrap();
    assert_eq!(left, [false, false, true, false, true, false]);
    let rows = "SELECT (SELECT group_concat(record) FROM semel_answers),
                       (SELECT group_concat(DISTINCT record) FROM semel_history)";
    let left = Connection::open(&path).unwrap().query_row(rows, [], |row| row.try_into());
    assert_eq!(left, Ok(("5".to_owned(), "3,5".to_owned())));
}

/// Three connections add and remove records in seeded turns, with a commit that fails now and then.
#[tokio::test]
async fn every_process_finds_each_record_through_merges_of_the_id_log() {
    let (path, _folder) = empty();
    let open = || Sqlite::open(path.as_ref(), Missing::Create, Options::default()).unwrap();
    let (mut stores, mut expected) = ([open(), open(), open()], [false; 40]);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..600 {
        let (which, key, fails) = (random.usize(..3), random.usize(..40), random.u8(..8) == 0);
        if random.u8(..20) == 0 {
            stores[which] = open();
        }
        let toggle = stores[which].writer.write(move |db, now| {
            match rows::find(db, name(key).id())? {
                Some((seq, _)) => rows::remove(db, seq, seq)?,
                None => add(db, key, now)?,
            }
            if fails {
                db.ids.borrow_mut().merge_some(db)?;
                return Err(StoreError::new("the disk is full"));
            }
            Ok(())
        });
        expected[key] ^= toggle.await.is_ok();
        let asked = &stores[random.usize(..3)];
        let asked = [&asked.reader, &asked.writer][random.usize(..2)];
        assert_eq!(asked.read(|db, _| present(db, 40)).await.unwrap(), expected);
    }
    let length = "SELECT count(*) FROM semel_id_log";
    assert!(
        Connection::open(&path).unwrap().query_row(length, [], |row| row.get::<_, u32>(0)).unwrap()
            < 16
    );
}

#[test]
fn a_ledger_outlives_the_runtime_that_opened_it() {
    let ((path, _folder), runtime) = (empty(), || tokio::runtime::Runtime::new().unwrap());
    let ledger = runtime().block_on(Ledger::open(&path)).unwrap();
    runtime().block_on(ledger.check()).unwrap();
}

#[tokio::test]
async fn a_ledger_that_would_keep_no_key_is_refused() {
    let ((path, _folder), mut options) = (empty(), Options::default());
    options.keep_keys = Duration::ZERO;
    assert!(
        Ledger::open_with(&path, options)
            .await
            .unwrap_err()
            .to_string()
            .contains("every repeat would run")
    );
}
