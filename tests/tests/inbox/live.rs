//! Requests whose sender waits for the app's own reply.

use futures_util::future::join_all;
use rustix::process::Signal;
use semel_tests::manual::example;
use semel_tests::{App, Call, Relays};
use serde_json::json;

use crate::vendors::{PUBLIC_URL, SECRET, Vendor};
use crate::{PLAIN, all_delivered, event, inbox, pause, post, settings};

const LIVE: &str = "live = [{ when = { '/type' = 'ask' } }]";

fn ask(inbox: &Relays) -> Call {
    post(inbox, r#"{"id":"1","type":"ask"}"#)
}

#[tokio::test]
async fn each_providers_live_request_gets_the_apps_reply_and_reaches_the_app_once() {
    let authorization = r#"{"id":"evt_1","type":"issuing_authorization.request"}"#;
    for (provider, live, stored) in [
        ("stripe", authorization, r#"{"id":"evt_2","type":"issuing_authorization.created"}"#),
        ("slack", "command=%2Fweather&trigger_id=1", r#"{"event_id":"2","event":{"type":"a"}}"#),
        (
            "twilio",
            "CallSid=CA1&CallStatus=ringing",
            "CallSid=CA1&CallStatus=ringing&CallbackSource=call-progress-events",
        ),
    ] {
        let (vendor, app) = (Vendor::new(provider).await, App::start());
        let (secret, url) = (&vendor.verifying, format!("public_url = '{PUBLIC_URL}'"));
        let inbox =
            inbox(&app, &format!("provider = '{provider}'\nsecret = '{secret}'\n{url}")).await;
        app.script(&[
            r#"x-status: 200; x-json: {"approved":true}; x-say: stripe-version=2026-01-28"#,
        ]);
        let request = vendor.event(&inbox, "1", json!({ "body": live })).await;
        for reply in join_all((0..8).map(|_| request.send())).await {
            let got = (reply.status, reply.text(), reply.header("stripe-version"));
            assert_eq!(got, (200, r#"{"approved":true}"#, "2026-01-28"), "{provider}");
        }
        assert_eq!((app.writes(), all_delivered(&inbox).await), (1, 0));

        let event = vendor.event(&inbox, "2", json!({ "body": stored })).await;
        assert_eq!(event.send().await.status, 200);
        assert_eq!((all_delivered(&inbox).await, app.writes()), (1, 2), "{provider}");
    }
}

#[tokio::test]
async fn a_live_request_passes_the_apps_own_check_of_its_signature() {
    let vendor = Vendor::new("slack").await;
    let inbox = vendor.inbox("").await;
    let request = vendor.event(&inbox, "1", json!({ "body": "payload=%7B%7D" })).await;
    assert_eq!(request.send().await.json(), json!({ "verified": true }));
    assert!(!inbox.log().contains(SECRET));
}

#[tokio::test]
async fn a_request_that_cannot_be_passed_on_is_refused_with_the_reason_and_never_queued() {
    let mut app = App::start();
    let unwanted = inbox(&app, &format!("{PLAIN}{LIVE}\ntypes = 'paid'")).await;
    let refusal = ask(&unwanted).send().await;
    assert!(refusal.status == 400 && refusal.text().contains("no destination"), "{refusal:?}");

    let inbox = inbox(&app, &format!("{PLAIN}{LIVE}")).await;
    pause(&inbox).await;
    let refusal = ask(&inbox).send().await;
    assert!(refusal.status == 503 && refusal.text().contains("app is paused"), "{refusal:?}");
    inbox.command(&["destinations", "resume", "app"]).await.unwrap();
    app.stop().await;
    let refusal = ask(&inbox).send().await;
    assert!(refusal.status == 503 && refusal.text().contains("nothing was sent"), "{refusal:?}");

    app.listen();
    event(&inbox, "2").send().await;
    assert_eq!((all_delivered(&inbox).await, app.writes()), (1, 1));
    assert_eq!((ask(&inbox).send().await.status, app.writes()), (201, 2));
    let other = post(&inbox, r#"{"id":"1","type":"ask","amount":2}"#);
    assert_eq!((other.send().await.gist().as_str(), app.writes()), ("422 key_reused", 2));
}

#[tokio::test]
async fn a_request_that_the_app_may_have_had_before_a_kill_is_not_passed_again() {
    let app = App::start();
    let file = settings(&app, &format!("{PLAIN}{LIVE}"))
        .replace("idempotent = false", "idempotent = true\ntimeout = '2s'\nsettle_after = '0s'");
    let inbox = Relays::start(&file, &[]).await;
    app.script(&["x-hold: after"]);
    let _first = ask(&inbox).start();
    app.has_orders(1).await;
    let inbox = inbox.restart(Signal::KILL).await;
    assert_eq!(ask(&inbox).send().await.gist(), "409 outcome_unknown");
    inbox.has_cases(&["unknown"]).await;
    assert_eq!(app.writes(), 1);
}

#[tokio::test]
async fn the_manuals_rule_makes_an_incoming_text_message_live() {
    let (vendor, app) = (Vendor::new("twilio").await, App::start());
    let rule = example("live-settings");
    let source =
        format!("provider = 'twilio'\nsecret = '{SECRET}'\npublic_url = '{PUBLIC_URL}'\n{rule}");
    let inbox = inbox(&app, &source).await;
    let text = vendor.event(&inbox, "1", json!({ "body": "SmsStatus=received&Body=hi" })).await;
    assert_eq!(text.send().await.json(), json!({ "order": 1 }));
}
