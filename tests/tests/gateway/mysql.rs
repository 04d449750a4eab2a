//! Nodes with their ledger in MariaDB or MySQL, whatever the store of the run.

mod dumps;
mod losses;
mod schema;
mod servers;

use std::path::Path;

use futures_util::{StreamExt, stream};
use semel_tests::manual::example;
use semel_tests::{App, Relays, Semel, mysql, new_mysql_database, run, until};
use sqlx::{Connection, MySqlConnection, raw_sql};

async fn migrate(url: &str) -> Result<String, String> {
    run(Path::new("/"), &[], &["migrate", "--store", url]).await
}

async fn node(app: &App, url: &str) -> Semel {
    Semel::start_with(app, "", "", &[("SEMEL_STORE", url)]).await
}

async fn relay(app: &App, url: &str) -> Relays {
    let to = |name| {
        format!("destination.{name} = {{ url = 'http://{}/', idempotent = false }}\n", app.address)
    };
    Relays::alone(&(to("app") + &to("receipts")), &[("SEMEL_STORE", url)]).await
}

#[tokio::test]
async fn batches_of_two_nodes_that_make_and_change_the_same_keys_never_deadlock() {
    let (app, server) = (App::start(), semel_tests::MySql::stopped());
    server.start(&[]).await;
    let one = node(&app, &server.url()).await;
    let other = one.twin().await;
    let orders = stream::iter(0..600).map(async |number| {
        [&one, &other][number % 2].order(&(number / 2).to_string()).send().await
    });
    orders.buffer_unordered(64).for_each(async |response| assert_eq!(response.status, 201)).await;
    assert_eq!(app.orders(), 300);
    let deadlocks =
        "SELECT count FROM information_schema.innodb_metrics WHERE name = 'lock_deadlocks'";
    assert_eq!(mysql(&server.url(), deadlocks).await, "0");
}

#[tokio::test]
async fn new_keys_and_their_responses_need_no_call_of_the_slow_procedure() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let semel = node(&app, &url).await;
    mysql(&url, "DROP PROCEDURE semel__write").await;
    // A short response is kept in its record, and a long one apart from it.
    for (size, apart) in [(100, "0"), (5000, "200")] {
        for gist in ["201 done", "201 done replayed"] {
            let orders = stream::iter(0..200).map(async |key| {
                let order = semel.order(&format!("{size}-{key}"));
                order.header("x-size", &size.to_string()).send().await
            });
            let at_once = if gist == "201 done" { 50 } else { 1 };
            for response in orders.buffer_unordered(at_once).collect::<Vec<_>>().await {
                assert_eq!((response.gist().as_str(), response.text().len()), (gist, size));
            }
        }
        assert_eq!(mysql(&url, "SELECT count(*) FROM semel_answers").await, apart);
    }
    assert_eq!(app.orders(), 400);
}

#[tokio::test]
async fn each_key_keeps_its_own_response_where_the_server_numbers_rows_in_steps() {
    let (app, server) = (App::start(), semel_tests::MySql::stopped());
    server.start(&["--auto-increment-increment=7", "--auto-increment-offset=3"]).await;
    let one = node(&app, &server.url()).await;
    let other = one.twin().await;
    let place_all = async |nodes: [&Semel; 2]| {
        let orders = stream::iter(0..300).map(async |key: usize| {
            let response = nodes[key % 2].order(&key.to_string()).send().await;
            (response.status, response.text().to_owned())
        });
        orders.buffered(64).collect::<Vec<_>>().await
    };
    let first = place_all([&one, &other]).await;
    assert!(first.iter().all(|(status, _)| *status == 201));
    assert_eq!((place_all([&other, &one]).await, app.orders()), (first, 300));
}

#[tokio::test]
async fn a_burst_of_responses_that_are_too_long_for_a_script_is_stored_and_replayed() {
    let app = App::start();
    let semel = node(&app, &new_mysql_database().await).await;
    for (gist, at_once) in [("201 done", 200), ("201 done replayed", 8)] {
        let orders = stream::iter(0..400).map(async |key: usize| {
            let size = 17_000 + key;
            (size, semel.order(&key.to_string()).header("x-size", &size.to_string()).send().await)
        });
        for (size, response) in orders.buffer_unordered(at_once).collect::<Vec<_>>().await {
            assert_eq!((response.gist().as_str(), response.text().len()), (gist, size));
        }
    }
    assert_eq!(app.orders(), 400);
}

#[tokio::test]
async fn a_call_that_is_given_up_is_ended_on_the_server_and_sessions_do_not_pile_up() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let semel = node(&app, &url).await;
    let mut locker = MySqlConnection::connect(&url).await.unwrap();
    raw_sql("LOCK TABLES semel_records WRITE").execute(&mut locker).await.unwrap();
    let waiting = async || {
        let sql = "SELECT id FROM information_schema.processlist
                   WHERE db = DATABASE() AND state LIKE 'Waiting%' AND info LIKE '%AS now%'";
        mysql(&url, sql).await
    };
    let first = semel.order("k").start();
    let stuck = semel_tests::eventually("the load waits", async || {
        Some(waiting().await).filter(|it| !it.is_empty())
    });
    let stuck = stuck.await;
    assert_eq!(first.await.unwrap().unwrap().status, 503);
    until("the statement is gone", async || waiting().await != stuck).await;
    assert_eq!(semel.order("k").send().await.status, 503);
    let sessions =
        "SELECT count(*) - 2 <= 5 FROM information_schema.processlist WHERE db = DATABASE()";
    until("the node has only its own sessions", async || mysql(&url, sessions).await == "1").await;

    locker.close().await.unwrap();
    until("the order runs", async || semel.order("k").send().await.status == 201).await;
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn a_message_that_an_open_transaction_holds_delays_no_other() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let relay = relay(&app, &url).await;
    let mut db = MySqlConnection::connect(&url).await.unwrap();
    let mut transaction = db.begin().await.unwrap();
    semel::send(&mut *transaction, "app", "held", &serde_json::json!({})).await.unwrap();

    let repeat = relay.api("POST", "app").key("held").json("{}");
    let (held, ()) = tokio::join!(repeat.send(), async {
        for key in ["a", "b", "c"] {
            relay.send("app", key, "{}").await;
            assert_eq!(relay.end(&format!("app/{key}")).await, "done 1");
        }
    });
    assert_eq!(held.status, 503);
    transaction.commit().await.unwrap();
    assert!([200, 202].contains(&repeat.send().await.status));
    assert_eq!((relay.end("app/held").await.as_str(), app.writes()), ("done 1", 4));
}

#[tokio::test]
async fn two_payloads_of_ten_mebibytes_of_quotes_come_by_http_at_once_and_are_delivered() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let relay = relay(&app, &url).await;
    let payload = format!("\"{}\"", "'".repeat(10 * 1024 * 1024 - 2));
    let send = async |key| {
        let call = relay.api("POST", "app").key(key).json(&payload);
        until("it is taken", async || call.send().await.status != 503).await;
        relay.end(&format!("app/{key}")).await
    };
    assert_eq!(tokio::join!(send("a"), send("b")), ("done 1".into(), "done 1".into()));
    assert!(app.writes() == 2 && app.last().body == payload);
}

#[tokio::test]
async fn the_manuals_transaction_places_one_order_and_sends_one_receipt() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let relay = relay(&app, &url).await;
    mysql(&url, "CREATE TABLE orders (id SERIAL, sku TEXT) AUTO_INCREMENT = 1041").await;
    let sql = example("mysql-claim-and-send");
    assert_eq!(mysql(&url, &sql).await, "1\tNULL\n1");
    let (claim, _) = sql.split_once("INSERT").unwrap();
    assert_eq!(mysql(&url, claim).await, "0\t{\"order\": 1041}");
    assert_eq!((relay.end("receipts/order-1041").await.as_str(), app.writes()), ("done 1", 1));
}

#[tokio::test]
async fn a_lookup_takes_a_claim_that_was_committed_unfinished_for_no_proof() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let settings = "timeout = '2s'\n[[gateway.route]]\nmatch = '/orders'\nlookup.once = 'orders'";
    let mut semel = Semel::start_with(&app, "", settings, &[("SEMEL_STORE", &url)]).await;
    let _first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;
    let name = format!("'orders', '', '{}'", app.order_ids()[0]);
    mysql(&url, &format!("BEGIN; CALL semel_claim({name}, NULL, NULL, 60); COMMIT")).await;
    semel.crash_and_restart().await;

    let shown = async || semel.keys(&["show", "k"]).await.unwrap();
    until("the lookup has read it", async || shown().await.contains("without finishing it")).await;
    semel.reaches("k", "unknown").await;
    assert_eq!(app.writes(), 1);
}

#[tokio::test]
async fn a_node_opens_a_case_for_an_unfinished_claim_and_a_decision_closes_it() {
    let (app, url) = (App::start(), new_mysql_database().await);
    let relay = relay(&app, &url).await;
    let claim = "BEGIN; CALL semel_claim('orders', '7', 'k', NULL, NULL, NULL); COMMIT";
    mysql(&url, &format!("{claim}; UPDATE semel_claims SET made_at = made_at - 60000000")).await;
    let open = async || relay.command(&["cases", "list", "--json"]).await.unwrap();
    until("the case is open", async || !open().await.is_empty()).await;
    let case: serde_json::Value = open().await.parse().unwrap();
    let case =
        relay.v1("GET", &format!("cases/{}", case["id"].as_str().unwrap())).send().await.json();
    let records = serde_json::json!([{ "id": case["record"], "version": case["version"] }]);
    let decision = serde_json::json!({ "as": "done", "note": "it is whole", "records": records });
    let decided = relay.v1("POST", "decisions").json(&decision.to_string()).send().await;
    assert_eq!(decided.status, 200, "{decided:?}");
    assert_eq!([open().await, mysql(&url, claim).await], ["", "0\tnull"]);
    assert_eq!(mysql(&url, "SELECT expires_at FROM semel_claims").await, "NULL");
}
