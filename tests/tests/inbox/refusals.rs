//! Requests that are not taken, and what is kept of those that are.

use semel_tests::{App, Relays, SQLITE, Semel, Wire};
use serde_json::json;

use crate::vendors::{SECRET, Vendor};
use crate::{PLAIN, all_delivered, delivered, event, inbox, post, settings};

#[tokio::test]
async fn a_forgery_is_counted_and_logged_and_does_not_use_up_the_real_events_id() {
    let vendor = Vendor::new("stripe").await;
    let inbox = vendor.inbox("").await;
    let forged = vendor.event(&inbox, "1", json!({ "secret": "whsec_guess" })).await;
    assert_eq!(forged.send().await.gist(), "401 signature_invalid");
    let unsigned = inbox.call("POST", "/.semel/webhooks/it").json(r#"{"id":"1"}"#).send().await;
    assert_eq!(unsigned.gist(), "401 signature_missing");
    assert!(unsigned.text().contains("no stripe-signature header"));
    assert_eq!(inbox.logs("refused a webhook").await["reason"], "signature_invalid");
    let counted = r#"semel_inbox_requests_total{source="it",result="signature_"#;
    assert_eq!((inbox.metric(counted).await, all_delivered(&inbox).await), (2.0, 0));

    assert_eq!(vendor.event(&inbox, "1", json!({})).await.send().await.status, 200);
    vendor.accepted(&inbox, 1).await;
}

#[tokio::test]
async fn a_malformed_or_oversized_body_is_refused_with_its_cause_and_not_stored() {
    let app = App::start();
    let inbox = inbox(&app, &format!("{PLAIN}events = '/events'")).await;
    let batch =
        |count, pad| json!({ "events": vec![1; count], "pad": "x".repeat(pad) }).to_string();
    let refusals = [
        (post(&inbox, r#"{"events":[{"id":"1"}"#), "400 body_malformed", "is not JSON: EOF"),
        (post(&inbox, ""), "400 body_malformed", "is not JSON"),
        (post(&inbox, "").body("text/plain", &b"\xff"[..]), "400 body_malformed", "utf-8"),
        (post(&inbox, r#"{"events":{}}"#), "400 body_malformed", "/events is not one array"),
        (post(&inbox, r#"{"events":[],"events":[]}"#), "400 body_malformed", "not one array"),
        (post(&inbox, "{}").header("content-encoding", "gzip"), "400 body_malformed", "compressed"),
        (post(&inbox, &batch(10_001, 0)), "413 body_too_large", "more than 10000 events"),
        (post(&inbox, &batch(5_000, 5_000)), "413 body_too_large", "envelope"),
        (post(&inbox, &batch(1, 10 << 20)), "413 body_too_large", "10.0 MiB"),
        (inbox.call("GET", "/.semel/webhooks/it"), "405 method_not_allowed", "takes POST"),
    ];
    for (call, refusal, cause) in &refusals {
        let answer = call.send().await;
        assert!(answer.gist() == *refusal && answer.text().contains(cause), "{answer:?}");
    }
    let head = "POST /.semel/webhooks/it HTTP/1.1\nHost: a\nTransfer-Encoding: chunked\n\nzz\n";
    assert!(
        Wire::open(inbox.address, head).await.read_until("}}").await.contains("body_incomplete")
    );

    assert_eq!(inbox.metric("semel_inbox_requests_total").await, refusals.len() as f64 + 1.0);
    assert_eq!(all_delivered(&inbox).await, 0);
    assert_eq!(inbox.call("POST", "/.semel/webhooks/ti").send().await.status, 404);
}

#[tokio::test]
async fn no_credential_reaches_the_ledger_or_the_log_and_no_strangers_header_the_app() {
    let (vendor, app) = (Vendor::new("github").await, App::start());
    let sources = format!(
        "provider = 'github'\nsecret = '{SECRET}'\nheaders = ['x-kept-*', 'authorization', 'semel-*']\n\
         [source.by-query]\ndeliver_to = 'app'\n{PLAIN}token = 'query:t'\n\
         [source.by-header]\ndeliver_to = 'app'\n{PLAIN}token = 'header:X-Token'\nheaders = '*'"
    );
    let inbox = Relays::start(&settings(&app, &sources), &[SQLITE]).await;
    let signed = vendor.signed("1", json!({})).await;
    let extras = [
        ("authorization", "Basic hush"),
        ("cookie", "a=hush"),
        ("x-user-id", "hush"),
        ("semel-query", "hush"),
        ("x-kept-1", "yes"),
    ];
    let github =
        extras.iter().fold(crate::vendors::call(&inbox, &signed), |call, (name, value)| {
            call.header(name, value)
        });
    github.send().await;
    app.has_writes(1).await;
    assert!(
        !format!("{:?}", app.last()).contains("hush") && app.last().header("x-kept-1") == "yes"
    );

    inbox.call("POST", "/.semel/webhooks/by-query?t=token-hush").json(r#"{"id":1}"#).send().await;
    app.has_writes(2).await;
    assert_eq!(app.last().uri, "/hooks?t=token%2Dhush");
    let by_header =
        inbox.call("POST", "/.semel/webhooks/by-header").header("x-token", "token-hush");
    by_header.json(r#"{"id":1}"#).send().await;
    assert_eq!((all_delivered(&inbox).await, app.last().header("x-token")), (3, "token-hush"));

    let stored = ["semel.db", "semel.db-wal"].map(|file| std::fs::read(inbox.path(file)).unwrap());
    let all = format!("{}{}", String::from_utf8_lossy(&stored.concat()), inbox.log());
    let signature = signed["headers"]["x-hub-signature-256"].as_str().unwrap();
    assert!(
        all.contains("x-kept-1") && ["hush", SECRET, signature].iter().all(|it| !all.contains(it))
    );
}

#[tokio::test]
async fn a_source_takes_its_own_path_from_the_gateway_however_that_is_spelled() {
    let app = App::start();
    let top = settings(&app, &format!("{PLAIN}path = '/Webhooks/pay'"));
    let semel = Semel::start_with(&app, &top, "", &[]).await;
    for path in ["/Webhooks/pay", "/webhooks/pay/", "//webhooks/%70ay?a=1"] {
        let call = semel.call("POST", path).json(r#"{"id":"1"}"#);
        assert_eq!(call.send().await.status, 401);
        assert_eq!(call.header("authorization", "token-hush").send().await.status, 200);
    }
    assert_eq!(
        delivered(&Relays { first: semel.twin().await, second: None }, &app).await,
        ["it:1"]
    );
    assert_eq!(app.last().uri, "/hooks");
    assert!(semel.logs("does not get all").await["what"].as_str().unwrap().contains("`query`"));
    assert_eq!(semel.order("k").send().await.gist(), "201 done");
}

#[tokio::test]
async fn a_delivery_that_comes_back_to_its_source_is_not_taken_for_a_repeat() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    let returned = event(&inbox, "1").header("semel-source", "it").send().await;
    assert!(returned.status == 400 && returned.text().contains("leads back"));
}
