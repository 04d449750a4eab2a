//! Following one order through Semel: the fields of a hand-over, and the trace.

use semel_tests::{App, Relays, new_database, psql};
use serde_json::json;

use crate::ONCE;

const TRACE: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
const SOURCE: &str =
    "[source.shop]\ndeliver_to = 'app'\nprovider = 'token'\nsecret = 'token-hush'\nid = '/id'\n";

async fn post_event(relays: &Relays, json: &str) {
    let call = relays.call("POST", "/.semel/webhooks/shop").header("authorization", "token-hush");
    assert_eq!(call.header("traceparent", TRACE).json(json).send().await.status, 200);
}

#[tokio::test]
async fn one_search_finds_the_request_the_claim_the_delayed_mail_and_the_webhook() {
    let (app, url) = (App::start(), new_database().await);
    let file = format!(
        "[gateway]\nupstream = 'http://{0}'\n[[gateway.route]]\nmatch = '/orders'\nrecord.order = '/order'
         [destination.app]\nurl = 'http://{0}/hooks'\n{ONCE}record.order = '/order'\n{SOURCE}",
        app.address
    );
    let relays = Relays::alone(&file, &[("SEMEL_STORE", &url)]).await;
    assert_eq!(relays.order("request").json(r#"{"order":1041}"#).send().await.status, 201);
    let transaction = r#"BEGIN;
        SELECT semel.claim('orders', '', 'claim', fields => '{"order": 1041}');
        SELECT semel.send('receipts', 'mail', '{}', '1 day', '{"order": 1041, "coupon": null}');
        SELECT semel.finish('orders', '', 'claim');
        COMMIT"#;
    psql(&url, transaction).await;
    post_event(&relays, r#"{"id":"webhook","order":1041}"#).await;
    app.has_writes(2).await;

    let found = relays.v1("GET", "records?q=1041").send().await.json();
    let keys: Vec<_> = found["items"].as_array().unwrap().iter().map(|it| &it["key"]).collect();
    assert_eq!(keys, ["webhook", "mail", "claim", "request"]);
}

#[tokio::test]
async fn the_fields_of_a_handover_are_found_at_once_and_outlast_each_attempt() {
    let app = App::start();
    let relays = Relays::to(&app, &format!("{ONCE}record.sku = '/sku'")).await;
    let fields = "%7B%22order%22:12345678901234567890,%22by%22:%22%E8%8C%B6%22,%22no%22:null%7D";
    relays.send(&format!("app?delay=1h&fields={fields}"), "k", r#"{"sku":"tea"}"#).await;
    assert_eq!(
        relays.json(&["messages", "list", "--field", "order=12345678901234567890"]).await.len(),
        1
    );

    app.script(&["x-refuse: 429"]);
    relays.api("PATCH", "app/k").json(r#"{"at":"2020-01-01T00:00:00Z"}"#).send().await;
    assert_eq!(relays.end("app/k").await, "done 2");
    let kept = json!({ "order": "12345678901234567890", "by": "茶", "sku": "tea" });
    assert_eq!(relays.message("app/k").await["fields"], kept);
}

#[tokio::test]
async fn a_group_or_fields_past_their_limits_are_refused_with_the_cause() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    for (query, words) in [
        ("group=".into(), "1 to 255 bytes"),
        ("group=a%0Ab".into(), "control characters"),
        ("fields=order".into(), "JSON object"),
        ("fields=%7B%22a%22:%5B%5D%7D".into(), "strings or numbers"),
        ("fields=%7B%22a%22:%22%5Cu0000%22%7D".into(), "NUL"),
        (format!("fields=%7B%22a%22:%22{}%22%7D", "x".repeat(513)), "up to 512"),
    ] {
        let response = relays.api("POST", &format!("app?{query}")).key("k").json("{}").send().await;
        assert!(response.status == 400 && response.text().contains(words), "{response:?}");
    }
    assert!(relays.json(&["messages", "list"]).await.is_empty());
}

#[tokio::test]
async fn every_attempt_carries_on_the_trace_of_its_request_or_webhook() {
    let app = App::start();
    let relays = Relays::to(&app, &format!("{ONCE}{SOURCE}")).await;
    let hand_over = async |key: &str, trace: &str| {
        let call = relays.api("POST", "app?wait=30s").key(key).header("traceparent", trace);
        assert_eq!(
            call.header("tracestate", "shop=1").json("{}").send().await.json()["state"],
            "done"
        );
    };
    app.script(&["x-refuse: 429"]);
    hand_over("traced", TRACE).await;
    // A retry of the hand-over is in another span, and is the same message.
    hand_over("traced", &TRACE.replace("00f0", "11f1")).await;
    hand_over("garbled", "00-0-0-0").await;
    post_event(&relays, r#"{"id":"e"}"#).await;
    app.has_writes(4).await;

    let seen = app.seen();
    let traces: Vec<_> =
        seen.iter().map(|it| (it.header("traceparent"), it.header("tracestate"))).collect();
    assert_eq!(traces, [(TRACE, "shop=1"), (TRACE, "shop=1"), ("", ""), (TRACE, "")]);
}

#[tokio::test]
async fn sql_passes_over_a_bad_trace_and_refuses_other_bad_arguments() {
    let (app, url) = (App::start(), new_database().await);
    let file = format!("[destination.app]\nurl = 'http://{}/'\n{ONCE}", app.address);
    let _relays = Relays::alone(&file, &[("SEMEL_STORE", &url)]).await;
    let pool = sqlx::PgPool::connect(&url).await.unwrap();
    let zeros = TRACE.replace("00f067aa0ba902b7", "0000000000000000");
    for (key, trace) in
        [format!(" {TRACE}\r\n"), format!("{TRACE}\nx-more:1"), zeros].iter().enumerate()
    {
        let send =
            sqlx::query(r#"SELECT semel.send('app', $1, '{}', "group" => 'g', traceparent => $2)"#);
        send.bind(key.to_string()).bind(trace).execute(&pool).await.unwrap();
    }
    app.has_writes(3).await;
    assert_eq!(
        app.seen().iter().map(|it| it.header("traceparent")).collect::<Vec<_>>(),
        [TRACE, "", ""]
    );

    for call in [
        r#"SELECT semel.send('app', 'k', '{}', "group" => '')"#,
        r#"SELECT semel.send('app', 'k', '{}', "group" => E'a\n')"#,
        r#"SELECT semel.send('app', 'k', '{}', fields => '[1]')"#,
        r#"SELECT semel.send('app', 'k', '{}', fields => '{"a": {}}')"#,
        "SELECT semel.send('app', 'k', '{}', fields => jsonb_build_object('a', repeat('x', 513)))",
        "SELECT semel.cancel('app', NULL)",
        "SELECT semel.cancel('a b', 'k')",
        "SELECT semel.reschedule('app', 'k', NULL)",
        "SELECT semel.reschedule('app', 'k', 'infinity')",
    ] {
        let error = sqlx::query(call).execute(&pool).await.unwrap_err();
        assert_eq!(error.as_database_error().unwrap().code().unwrap(), "SE001", "{call}");
    }
}
