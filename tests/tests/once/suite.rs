//! What holds on every database. The parent module says which one this is.

use std::time::Duration;

use futures_util::future::join_all;
use semel::once::{Error, Outcome};
use semel::{Ledger, bind, forget, once, unbind};
use semel_tests::{App, Semel};
use sqlx::{AssertSqlSafe, Pool, query, query_scalar};
use tokio::sync::oneshot;

use super::{BEGIN, Db, new_store};
use crate::Failure;

type Connection = <Db as sqlx::Database>::Connection;

pub(super) struct Shop {
    pub(super) pool: Pool<Db>,
    pub(super) url: String,
    _folder: tempfile::TempDir,
}

impl Shop {
    pub(super) async fn open() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = new_store(folder.path()).await;
        Ledger::open(&url).await.unwrap().close().await;
        let pool = Pool::connect(&url).await.unwrap();
        let tables = "CREATE TABLE orders (id BIGINT); CREATE TABLE carts (state TEXT);
                      INSERT INTO carts VALUES ('open')";
        sqlx::raw_sql(tables).execute(&pool).await.unwrap();
        Self { pool, url, _folder: folder }
    }

    pub(super) async fn orders(&self) -> i64 {
        query_scalar("SELECT count(*) FROM orders").fetch_one(&self.pool).await.unwrap()
    }

    /// Gives the order's id, and whether it was a duplicate.
    pub(super) async fn order(&self, caller: &str, key: &str, id: i64) -> (i64, bool) {
        let order = once("orders", caller, key).run(&self.pool, async |db| insert(db, id).await);
        let Outcome { value, duplicate, .. } = order.await.unwrap();
        (value, duplicate)
    }

    /// Three contenders start while a first holds the key, which then commits or fails.
    async fn contend(&self, first_commits: bool) -> Vec<(i64, bool)> {
        let (holding, held) = oneshot::channel();
        let first = once("orders", "", "evt_1").run(&self.pool, async |db| {
            insert(db, 1).await?;
            holding.send(()).unwrap();
            super::until_others_wait(&self.pool, 3).await;
            if first_commits { Ok(1) } else { Err(Failure::OutOfStock) }
        });
        let others = async {
            held.await.unwrap();
            join_all((2..5).map(|id| self.order("", "evt_1", id))).await
        };
        let (first, others) = tokio::join!(first, others);
        assert_eq!(first.is_ok(), first_commits);
        others
    }
}

pub(super) async fn insert(db: &mut Connection, id: i64) -> Result<i64, Failure> {
    query(AssertSqlSafe(format!("INSERT INTO orders VALUES ({id})"))).execute(db).await?;
    Ok(id)
}

#[tokio::test]
async fn duplicates_wait_for_the_first_and_get_its_value() {
    let shop = Shop::open().await;
    assert_eq!((shop.contend(true).await, shop.orders().await), (vec![(1, true); 3], 1));
}

#[tokio::test]
async fn when_the_first_rolls_back_exactly_one_waiter_does_the_work() {
    let shop = Shop::open().await;
    let others = shop.contend(false).await;
    assert_eq!(others.iter().filter(|(_, duplicate)| !duplicate).count(), 1);
    assert!(others.iter().all(|(id, _)| *id == others[0].0 && *id != 1));
    assert_eq!(shop.orders().await, 1);
}

#[tokio::test]
async fn another_key_caller_or_name_is_other_work() {
    let shop = Shop::open().await;
    for (id, (caller, key)) in (1..).zip([("", "a"), ("", "b"), ("", "A"), ("7", "a"), ("8", "a")])
    {
        assert_eq!(shop.order(caller, key, id).await, (id, false));
    }
    let other = once("refunds", "", "a").run(&shop.pool, async |db| insert(db, 9).await).await;
    assert!(!other.unwrap().duplicate);
}

#[tokio::test]
async fn attempts_from_several_tabs_make_one_order_and_all_learn_which() {
    let shop = Shop::open().await;
    let attempts = (1..).zip(["tab 1", "tab 1", "tab 2", "tab 3"]).map(|(id, attempt)| {
        once("orders", 7, attempt).run(&shop.pool, async move |db| {
            let take = "UPDATE carts SET state = 'ordering' WHERE state = 'open'";
            if query(take).execute(&mut *db).await?.rows_affected() == 1 {
                return insert(db, id).await;
            }
            Ok(query_scalar("SELECT id FROM orders").fetch_one(db).await?)
        })
    });
    let outcomes: Vec<_> = join_all(attempts).await.into_iter().map(Result::unwrap).collect();
    assert!(outcomes.iter().all(|outcome| outcome.value == outcomes[0].value));
    assert_eq!((outcomes.iter().filter(|it| it.duplicate).count(), shop.orders().await), (1, 1));
}

#[tokio::test]
async fn a_key_with_another_request_or_a_bad_argument_runs_nothing() {
    let shop = Shop::open().await;
    let order =
        async |once: semel::once::Once| once.run(&shop.pool, async |db| insert(db, 1).await).await;
    let with = |amount: serde_json::Value| once("orders", 7, "k").request(&[amount]);
    order(with(500.into())).await.unwrap();
    assert!(order(with(500.0.into())).await.unwrap().duplicate);
    assert!(order(once("orders", 7, "k")).await.unwrap().duplicate);
    assert!(matches!(order(with(501.into())).await, Err(Failure::Semel(Error::KeyReused))));
    for invalid in [once("two words", 7, "k"), once("orders", "a\n", "k"), once("orders", 7, "")] {
        assert!(matches!(order(invalid).await, Err(Failure::Semel(Error::Invalid(_)))));
    }
    let unreadable =
        once("orders", 7, "nan").run(&shop.pool, async |db| insert(db, 2).await.map(|_| f64::NAN));
    assert!(matches!(unreadable.await, Err(Failure::Semel(Error::Json(_)))));
    assert_eq!(shop.orders().await, 1);
}

#[tokio::test]
async fn work_that_panics_or_is_dropped_at_any_await_leaves_nothing_and_no_open_transaction() {
    let shop = Shop::open().await;
    // With one connection, whatever a dropped run leaves on it is met by the next.
    let pool: Pool<Db> =
        sqlx::pool::PoolOptions::new().max_connections(1).connect(&shop.url).await.unwrap();
    let in_task = pool.clone();
    let panics = tokio::spawn(async move {
        once("orders", "", "0").run(&in_task, async |db| insert(db, 0).await.map(|id| 1 / id)).await
    });
    assert!(panics.await.unwrap_err().is_panic());
    assert_eq!((shop.order("", "0", 0).await, shop.orders().await), ((0, false), 1));

    for polls in 1.. {
        let key = polls.to_string();
        let mut run =
            Box::pin(once("orders", "", &key).run(&pool, async |db| insert(db, polls).await));
        let mut left = polls;
        let finished = std::future::poll_fn(|cx| {
            left -= 1;
            match run.as_mut().poll(cx).is_ready() {
                false if left > 0 => std::task::Poll::Pending,
                ready => ready.into(),
            }
        })
        .await;
        drop(run);

        // Seen from another connection, this is there only if it ran outside any transaction.
        query(AssertSqlSafe(format!("UPDATE carts SET state = '{key}'")))
            .execute(&pool)
            .await
            .unwrap();
        let state: String =
            query_scalar("SELECT state FROM carts").fetch_one(&shop.pool).await.unwrap();
        assert_eq!(state, key);
        shop.order("", &key, polls).await;
        assert_eq!(shop.orders().await, polls + 1);
        if finished {
            break;
        }
    }
}

#[tokio::test]
async fn inside_a_larger_transaction_a_duplicate_or_a_failure_leaves_it_usable() {
    let shop = Shop::open().await;
    once("orders", "", "earlier")
        .request(&1)
        .run(&shop.pool, async |db| insert(db, 1).await)
        .await
        .unwrap();
    for commits in [false, true] {
        let mut tx = shop.pool.begin_with(BEGIN).await.unwrap();
        let mut run = async |key, request: i64| {
            let work = async |db: &mut Connection| match insert(db, request).await? {
                0 => Err(Failure::OutOfStock),
                id => Ok(id),
            };
            once("orders", "", key)
                .request(&request)
                .run_in(&mut tx, work)
                .await
                .map(|it| it.duplicate)
        };
        assert!(run("earlier", 1).await.unwrap());
        assert!(matches!(run("earlier", 2).await, Err(Failure::Semel(Error::KeyReused))));
        assert!(matches!(run("new", 0).await, Err(Failure::OutOfStock)));
        assert!(!run("new", 3).await.unwrap());
        if commits { tx.commit().await } else { tx.rollback().await }.unwrap();
    }
    assert_eq!((shop.order("", "new", 9).await, shop.orders().await), ((3, true), 2));
}

#[tokio::test]
async fn a_value_has_one_owner_for_good_while_keys_expire_and_are_swept() {
    let shop = Shop::open().await;
    let offers = ["1", "2", "3"].map(|order| {
        let brief = once("payments", "", order).keep(Duration::from_millis(1));
        brief.run(&shop.pool, async move |db| bind(db, "slip", "R1", order).await)
    });
    let owners: Vec<_> = join_all(offers).await.into_iter().map(|it| it.unwrap().value).collect();
    assert_eq!(owners, vec![owners[0].clone(); 3]);
    let kept = once("orders", "", "kept").keep_forever().record("sku", "tea");
    kept.run(&shop.pool, async |db| insert(db, 1).await).await.unwrap();

    tokio::time::sleep(Duration::from_millis(5)).await;
    let again = once("payments", "", "1").run(&shop.pool, async |db| insert(db, 2).await).await;
    assert!(!again.unwrap().duplicate);
    Ledger::open(&shop.url).await.unwrap().sweep().await.unwrap();
    let left =
        semel_tests::run("/".as_ref(), &[], &["keys", "list", "--json", "--store", &shop.url])
            .await
            .unwrap();
    assert!(left.lines().count() == 2 && left.contains(r#"{"sku":"tea"}"#), "{left}");
    assert_eq!(shop.order("", "kept", 9).await, (1, true));

    let mut db = shop.pool.acquire().await.unwrap();
    assert_eq!(bind(&mut *db, "slip", "R1", "4").await.unwrap(), owners[0]);
    assert!(!unbind(&mut *db, "slip", "R1", "4").await.unwrap());
    assert!(unbind(&mut *db, "slip", "R1", &owners[0]).await.unwrap());
    assert_eq!(bind(&mut *db, "slip", "R1", "4").await.unwrap(), "4");
}

#[tokio::test]
async fn the_apps_own_migrations_and_semels_leave_each_other_alone() {
    let (shop, folder) = (Shop::open().await, tempfile::tempdir().unwrap());
    for version in [1, 2] {
        let sql = format!("CREATE TABLE app_{version} (id BIGINT)");
        std::fs::write(folder.path().join(format!("{version}_table.sql")), sql).unwrap();
        sqlx::migrate::Migrator::new(folder.path()).await.unwrap().run(&shop.pool).await.unwrap();
        Ledger::open(&shop.url).await.unwrap().close().await;
        assert_eq!(shop.order("", "k", version).await, (1, version == 2));
    }
}

#[tokio::test]
async fn a_gateway_that_was_killed_settles_its_key_from_what_once_committed() {
    let (shop, app) = (Shop::open().await, App::start());
    let settings = "timeout = '2s'\n[[gateway.route]]\nmatch = '/orders'\nlookup.once = 'orders'";
    let mut semel = Semel::start_with(&app, "", settings, &[("SEMEL_STORE", &shop.url)]).await;
    let _first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;
    shop.order("", &app.order_ids()[0], 41).await;
    semel.crash_and_restart().await;

    semel.reaches("k", "done").await;
    let retry = semel.order("k").send().await;
    assert_eq!((retry.gist().as_str(), retry.text(), app.writes()), ("200 done replayed", "41", 1));
}

#[tokio::test]
async fn a_claim_that_is_forgotten_runs_once_more_unless_that_rolls_back() {
    let shop = Shop::open().await;
    let first = once("orders", "7", "k").record("order", "A-1").keep_forever();
    first.run(&shop.pool, async |db| insert(db, 1).await).await.unwrap();
    shop.order("8", "k", 2).await;
    let mut transaction = shop.pool.begin().await.unwrap();
    assert!(forget(&mut *transaction, "orders", "7", "k").await.unwrap());
    transaction.rollback().await.unwrap();
    assert_eq!(shop.order("7", "k", 3).await, (1, true));

    let mut db = shop.pool.acquire().await.unwrap();
    for was_claimed in [true, false] {
        assert_eq!(forget(&mut *db, "orders", "7", "k").await.unwrap(), was_claimed);
    }
    assert!(matches!(forget(&mut *db, "orders", "7", "").await, Err(Error::Invalid(_))));
    let again = join_all((4..8).map(|id| shop.order("7", "k", id))).await;
    assert_eq!(again.iter().filter(|(_, is_duplicate)| !is_duplicate).count(), 1);
    assert_eq!((shop.order("8", "k", 9).await, shop.orders().await), ((2, true), 3));

    let own = once("orders", "", "own");
    let own = own.run(&shop.pool, async |db| forget(db, "orders", "", "own").await).await;
    assert!(matches!(own, Err(Error::Invalid(_))), "{own:?}");
}
