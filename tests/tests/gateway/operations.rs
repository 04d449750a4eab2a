//! What an operator sees: health, metrics and logs, and what none of them may hold.

use std::os::unix::fs::PermissionsExt;

use semel_tests::{App, Call, SQLITE, Semel};

#[tokio::test]
async fn serving_needs_only_an_upstream() {
    let app = App::start();
    let upstream = format!("http://{}/", app.address);
    let semel =
        Semel::in_folder(tempfile::tempdir().unwrap(), &[("SEMEL_UPSTREAM", &upstream)]).await;
    for path in ["/healthz", "/readyz"] {
        assert_eq!(Call::new(semel.admin, "GET", path).send().await.status, 200);
        assert_eq!(
            semel.call("GET", path).send().await.text(),
            "a page",
            "{path} belongs to the app"
        );
    }
    semel.order("k").send().await;
    assert_eq!(semel.order("k").send().await.gist(), "201 done replayed");
    assert_eq!(semel.path("semel.db").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn metrics_count_each_result_by_route() {
    let app = App::start();
    let semel = Semel::start(&app, "[[gateway.route]]\nname = 'orders'\nmatch = '/orders'").await;
    for order in [semel.order("a"), semel.order("a"), semel.order("a"), semel.order("a").json("[]")]
    {
        order.send().await;
    }
    semel.order("b").header("x-status", "500").send().await;

    let metrics = Call::new(semel.admin, "GET", "/metrics").send().await;
    for line in [
        r#"semel_gateway_requests_total{route="orders",result="ran"} 2"#,
        r#"semel_gateway_requests_total{route="orders",result="replayed"} 2"#,
        r#"semel_gateway_requests_total{route="orders",result="key_reused"} 1"#,
        r#"semel_gateway_attempts_total{route="orders",verdict="unknown"} 1"#,
        r#"semel_gateway_unkeyed_writes_total{route="orders"} 0"#,
        r#"semel_gateway_attempt_seconds_bucket{le="+Inf"} 2"#,
        "semel_store_errors_total 0",
    ] {
        assert!(metrics.text().lines().any(|it| it == line), "no {line} in {}", metrics.text());
    }
    let logged = semel.logs("an attempt is unknown").await;
    assert_eq!(
        [&logged["level"], &logged["route"], &logged["id"]],
        ["WARN", "orders", &app.order_ids()[1]]
    );
}

#[tokio::test]
async fn no_credential_secret_or_body_reaches_the_log_the_metrics_or_the_ledger() {
    let app = App::start();
    let settings = r#"
        [[gateway.route]]
        match = "/orders"
        lookup = { url = "APP/attempts/{id}?token=${TOKEN}", headers = { Authorization = "${TOKEN}" } }"#;
    let semel =
        Semel::start_with(&app, "", settings, &[SQLITE, ("TOKEN", "hush-configured")]).await;
    for (key, fault) in [("key-1", "none"), ("key-2", "head")] {
        let order =
            semel.call("POST", "/orders?card=hush-query").key(key).json(r#"{"card":"hush-body"}"#);
        let order = ["authorization", "x-api-key", "cookie"]
            .iter()
            .fold(order, |it, name| it.header(name, "a=hush"));
        let order = order.header("x-say", "set-cookie=hush-session").header("x-break", fault);
        order.send().await;
        assert!(order.send().await.gist().ends_with("done replayed"));
    }
    semel.logs("looked up").await;

    let read =
        |file| String::from_utf8_lossy(&std::fs::read(semel.path(file)).unwrap()).into_owned();
    let ledger = read("semel.db") + &read("semel.db-wal");
    let told = semel.log() + Call::new(semel.admin, "GET", "/metrics").send().await.text();
    assert!(ledger.contains("key-2") && !ledger.contains("hush"));
    // Where a request has no credentials, its key is its only secret.
    assert!(!told.contains("hush") && !told.contains("key-"), "{told}");
}
