//! Keys claimed in an app's own transaction through SQL, and the gateway reading them.

use std::path::Path;

use semel_tests::{App, Peer, Semel, new_database, psql, run};

async fn migrated() -> String {
    let url = new_database().await;
    run(Path::new("/"), &[], &["migrate", "--store", &url]).await.unwrap();
    url
}

#[tokio::test]
async fn the_order_recipe_and_the_functions_work_from_psycopg() {
    let url = migrated().await;
    assert_eq!(Peer::drive("orders.py", &url).await, 8);

    // The id is worked out in Rust here, and was in SQL there.
    let show =
        ["keys", "show", "k", "--scope", "once:sums", "--caller", "ผู้ใช้", "--json", "--store", &url];
    let shown: serde_json::Value = run(Path::new("/"), &[], &show).await.unwrap().parse().unwrap();
    assert_eq!(
        (&shown["state"], shown["fields"].to_string()),
        (&"done".into(), r#"{"n":"5"}"#.into())
    );
}

#[tokio::test]
async fn the_payment_recipe_works_from_node_postgres() {
    assert_eq!(Peer::drive("payments.js", &migrated().await).await, 4);
}

async fn gateway(app: &App, url: &str, name: &str) -> Semel {
    let route = format!(
        "[[gateway.route]]\nmatch = '/orders'\nlookup.once = '{name}'\nrecord.order = 'answer:/order'"
    );
    let settings = format!("timeout = '2s'\nsettle_after = '0s'\n{route}");
    Semel::start_with(app, "", &settings, &[("SEMEL_STORE", url)]).await
}

/// What an app does in its transaction.
async fn commit(url: &str, id: &str) {
    let claim = format!("'orders', '', '{id}'");
    psql(
        url,
        &format!(r#"SELECT semel.claim({claim}); SELECT semel.finish({claim}, '{{"order":1}}')"#),
    )
    .await;
}

#[tokio::test]
async fn a_gateway_that_was_killed_settles_the_key_from_what_the_app_committed() {
    let (app, url) = (App::start(), migrated().await);
    let mut semel = gateway(&app, &url, "orders").await;
    let _first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;
    commit(&url, &app.order_ids()[0]).await;
    semel.crash_and_restart().await;

    semel.reaches("k", "done").await;
    let retry = semel.order("k").send().await;
    assert_eq!((retry.gist().as_str(), &retry.json()["order"]), ("200 done replayed", &1.into()));
    assert_eq!(retry.header("content-type"), "application/json");
    assert_eq!((app.seen().len(), &semel.show("k").await["fields"]["order"]), (1, &"1".into()));
}

#[tokio::test]
async fn nothing_committed_frees_the_key_but_not_under_a_mistyped_name() {
    let (app, url) = (App::start(), migrated().await);
    commit(&url, "of another request").await;
    psql(&url, "SELECT semel.claim('order', '7', 'k'); SELECT semel.finish('order', '7', 'k')")
        .await;
    let mistyped = gateway(&app, &url, "order").await;
    mistyped.order("k").header("x-hold", "before").header("x-refuse", "500").send().await;
    assert_eq!(mistyped.order("k").send().await.gist(), "409 outcome_unknown unknown");
    assert!(
        mistyped
            .keys(&["show", "k"])
            .await
            .unwrap()
            .contains("no key without a caller under once:order")
    );
    drop(mistyped);

    let semel = gateway(&app, &url, "orders").await;
    semel.reaches("k", "not-done").await;
    assert_eq!((semel.order("k").send().await.gist().as_str(), app.orders()), ("201 done", 1));
}

#[tokio::test]
async fn a_rule_tells_a_committed_refusal_from_a_success() {
    let (app, url) = (App::start(), migrated().await);
    let route = "[[gateway.route]]\nmatch = '/orders'\n\
                 lookup = { once = 'orders', rules = [{ when = { '/order' = 1 }, then = 'rejected' }] }";
    let semel = Semel::start_with(&app, "", route, &[("SEMEL_STORE", &url)]).await;
    semel.order("k").header("x-break", "head").send().await;
    commit(&url, &app.order_ids()[0]).await;
    semel.reaches("k", "rejected").await;
    assert_eq!(semel.order("k").send().await.gist(), "200 rejected replayed");
}

#[tokio::test]
async fn a_result_too_large_for_the_rules_stays_unknown_and_says_why() {
    let (app, url) = (App::start(), migrated().await);
    let route = "max_answer = '16KiB'\n[[gateway.route]]\nmatch = '/orders'\n\
                 lookup = { once = 'orders', rules = [{ when = { '/order' = 1 }, then = 'done' }] }";
    let semel = Semel::start_with(&app, "", route, &[("SEMEL_STORE", &url)]).await;
    let first = semel.order("k").header("x-hold", "after").header("x-break", "head").start();
    app.has_orders(1).await;
    let claim = format!("'orders', '', '{}'", app.order_ids()[0]);
    let result = "jsonb_build_object('order', 1, 'pad', repeat('a', 20000))";
    psql(&url, &format!("SELECT semel.claim({claim}); SELECT semel.finish({claim}, {result})"))
        .await;
    app.release();
    first.await.unwrap();
    assert_eq!(semel.order("k").send().await.gist(), "409 outcome_unknown unknown");
    assert!(semel.keys(&["show", "k"]).await.unwrap().contains("is over max_answer"));
}
