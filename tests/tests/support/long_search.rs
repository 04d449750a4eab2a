//! A search that takes long.

use semel_tests::{App, Call, Relays, psql};
use sqlx::Connection;

/// A search for a recorded value runs one of these, and so stands for one that has millions of rows to read.
const ENDLESS_ON_SQLITE: &str = "
    DROP TABLE semel_terms;
    CREATE VIEW semel_terms (term, record, field) AS
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT 'tea', count(*), NULL FROM n";
const ENDLESS_ON_POSTGRES: &str = "
    CREATE OR REPLACE FUNCTION semel._term(value text) RETURNS text LANGUAGE sql IMMUTABLE
    AS 'SELECT value FROM pg_sleep(60)'";
const ENDLESS_ON_MYSQL: &str = "LOCK TABLES semel_terms WRITE";

#[tokio::test]
async fn orders_replays_deliveries_and_readiness_go_on_during_a_long_search() {
    let app = App::start();
    let settings =
        "[gateway]\nupstream = 'APP'\n[destination.app]\nurl = 'APP'\nidempotent = false";
    let node =
        Relays::alone(&settings.replace("APP", &format!("http://{}", app.address)), &[]).await;
    node.order("first").send().await;
    let mut locker = None;
    if node.store().starts_with("postgres") {
        psql(&node.store(), ENDLESS_ON_POSTGRES).await;
    } else if node.store().starts_with("mysql") {
        let db = locker.insert(sqlx::MySqlConnection::connect(&node.store()).await.unwrap());
        sqlx::raw_sql(ENDLESS_ON_MYSQL).execute(db).await.unwrap();
    } else {
        let file = rusqlite::Connection::open(node.path("semel.db")).unwrap();
        file.execute_batch(ENDLESS_ON_SQLITE).unwrap();
    }

    let search = node.v1("GET", "records?q=tea").start();
    for key in ["a", "b", "c", "d", "e"] {
        assert_eq!(node.order(key).send().await.gist(), "201 done");
        assert_eq!(node.order(key).send().await.gist(), "201 done replayed");
        node.send("app", key, "{}").await;
        assert_eq!(node.end(&format!("app/{key}")).await, "done 1");
        assert_eq!(Call::new(node.admin, "GET", "/readyz").send().await.status, 200);
    }
    assert!(!search.is_finished(), "the search was not long");
    assert_eq!(app.orders(), 11);
}
