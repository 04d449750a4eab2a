//! Keys claimed in an app's own transaction through SQL, and the gateway reading them.

use std::path::Path;
use std::time::Duration;

use rustix::process::Signal;
use semel_tests::{App, Peer, Semel, new_database, psql, run, until};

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

/// Does what an app does in its transaction.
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

/// Claims `key` under `name` in the gateway's own store, with no caller.
async fn claim(semel: &Semel, name: &str, key: &str, keep: Duration) {
    let (claim, store) = (semel::once(name, "", key).keep(keep), semel.store());
    let work = Ok::<_, semel::once::Error>(1);
    if store.starts_with("postgres") {
        claim.run(&sqlx::PgPool::connect(&store).await.unwrap(), async |_| work).await.unwrap();
    } else if store.starts_with("mysql") {
        claim.run(&sqlx::MySqlPool::connect(&store).await.unwrap(), async |_| work).await.unwrap();
    } else {
        claim.run(&sqlx::SqlitePool::connect(&store).await.unwrap(), async |_| work).await.unwrap();
    }
}

#[tokio::test]
async fn a_missing_claim_frees_a_key_only_if_no_sweep_can_have_taken_it() {
    const BRIEF: Duration = Duration::from_millis(1);
    let app = App::start();
    let route = |name| format!("[[gateway.route]]\nmatch = '/{name}'\nlookup.once = '{name}'\n");
    let settings =
        format!("timeout = '2s'\nsettle_after = '0s'\n{}{}", route("orders"), route("refunds"));
    let mut semel = Semel::start(&app, &settings).await;
    for name in ["orders", "refunds"] {
        claim(&semel, name, "of another request", Duration::from_secs(3600)).await;
    }
    let refund = |semel: &Semel| semel.call("POST", "/refunds").key("lost").json("{}");
    let _order = semel.order("k").header("x-hold", "after").start();
    let _refund = refund(&semel).header("x-hold", "before").header("x-refuse", "500").start();
    app.has_writes(2).await;
    app.has_orders(1).await;
    semel.signal(Signal::KILL);
    semel.exit().await;

    claim(&semel, "orders", &app.order_ids()[0], BRIEF).await;
    tokio::time::sleep(10 * BRIEF).await;
    let ledger = semel::Ledger::open(&semel.store()).await.unwrap();
    ledger.sweep().await.unwrap();
    ledger.close().await;
    let semel = semel.twin().await;
    semel.reaches("lost", "not-done").await;
    semel.reaches("k", "unknown").await;
    assert_eq!(semel.order("k").send().await.gist(), "409 outcome_unknown unknown");
    assert!(semel.keys(&["show", "k"]).await.unwrap().contains("have expired and been removed"));
    assert_eq!((refund(&semel).send().await.gist().as_str(), app.orders()), ("201 done", 2));
}

#[tokio::test]
async fn sweeps_of_older_claims_cast_no_doubt_on_a_later_attempt() {
    let app = App::start();
    let route = "[[gateway.route]]\nmatch = '/orders'\nlookup.once = 'orders'";
    let semel = Semel::start(&app, &format!("timeout = '2s'\nsettle_after = '0s'\n{route}")).await;
    claim(&semel, "orders", "lasting", Duration::from_secs(3600)).await;
    claim(&semel, "orders", "brief", Duration::from_millis(1100)).await;
    until("it is swept", async || !semel.keys(&["list"]).await.unwrap().contains("brief")).await;
    semel.order("k").header("x-refuse", "500").send().await;
    semel.reaches("k", "not-done").await;
}

#[tokio::test]
async fn a_swept_claim_does_not_free_a_request_that_was_refused_and_then_corrected() {
    let app = App::start();
    let route = "[[gateway.route]]\nmatch = '/orders'\nlookup.once = 'orders'";
    let semel = Semel::start(&app, &format!("timeout = '2s'\nsettle_after = '0s'\n{route}")).await;
    claim(&semel, "orders", "lasting", Duration::from_secs(3600)).await;
    assert_eq!(semel.order("k").header("x-status", "422").send().await.gist(), "422 rejected");
    claim(&semel, "orders", &app.order_ids()[0], Duration::from_millis(1)).await;
    // The claim is then too old to be the correction's.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let ledger = semel::Ledger::open(&semel.store()).await.unwrap();
    ledger.sweep().await.unwrap();
    ledger.close().await;

    let corrected = semel.call("POST", "/orders").key("k").json(r#"{"corrected":true}"#);
    assert_eq!(corrected.header("x-refuse", "302").send().await.gist(), "302 answered");
    let history = async || semel.keys(&["show", "k"]).await.unwrap();
    until("it is looked up", async || history().await.contains("under once:orders")).await;
    assert!(history().await.contains("have expired and been removed"), "{}", history().await);
    assert_eq!((semel.order("k").send().await.status, app.orders()), (422, 1));
}
