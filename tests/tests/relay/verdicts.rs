//! Receivers that act and then refuse, and those that say whether a repeat is of any use.

use semel_tests::{App, Relays};

use crate::{ONCE, REPEATABLE};

/// Gives how the message ends, and how many calls the receiver got.
async fn deliver(app: &App, relays: &Relays, key: &str, steps: &[&str]) -> (String, usize) {
    let before = app.writes();
    app.script(steps);
    relays.send("app", key, "{}").await;
    (relays.end(&format!("app/{key}")).await, app.writes() - before)
}

#[tokio::test]
async fn a_receiver_that_keeps_no_keys_never_gets_again_what_it_has_handled() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    for status in ["307", "308", "403", "404", "405", "409"] {
        let end = if status < "400" { "unknown 1 case" } else { "rejected 1 case" };
        assert_eq!(
            deliver(&app, &relays, status, &[&format!("x-status: {status}")]).await,
            (end.into(), 1)
        );
    }
    let advised = ["x-status: 500; x-say: stripe-should-retry=true"];
    assert_eq!(deliver(&app, &relays, "advised", &advised).await, ("unknown 1 case".into(), 1));
}

#[tokio::test]
async fn an_idempotent_receiver_is_asked_again_until_it_speaks_for_the_key() {
    let app = App::start();
    let relays = Relays::to(&app, REPEATABLE).await;
    let lost = "x-break: head";
    for (key, steps, end) in [
        ("in-use", &["x-refuse: 409"][..], "done 2"),
        ("deploying", &["x-refuse: 404"], "done 2"),
        ("invalid", &["x-refuse: 400"], "rejected 1 case"),
        ("locked", &["x-refuse: 400; x-say: stripe-should-retry=true"], "done 2"),
        ("refused-repeat", &[lost, "x-refuse: 402"], "done 3"),
        ("replayed", &[lost, "x-refuse: 402; x-say: idempotent-replayed=true"], "rejected 2 case"),
        ("semel", &[lost, "x-refuse: 402; x-say: semel-outcome=rejected"], "rejected 2 case"),
        ("hopeless", &[lost, "x-refuse: 500; x-say: stripe-should-retry=false"], "unknown 2 case"),
        (
            "replayed-error",
            &[lost, "x-refuse: 500; x-say: idempotent-replayed=true"],
            "unknown 2 case",
        ),
        ("over-quota", &["x-refuse: 429; x-say: stripe-should-retry=false"], "failed 1 case"),
    ] {
        assert_eq!(deliver(&app, &relays, key, steps).await.0, end, "{key}");
    }
    app.script(&["x-refuse: 429"]);
    relays.command(&["messages", "requeue", "over-quota"]).await.unwrap();
    assert_eq!(relays.end("app/over-quota").await, "done 3");
}

#[tokio::test]
async fn an_event_that_an_idempotent_handler_refuses_is_delivered_again() {
    let app = App::start();
    let source = "[source.shop]\nprovider = 'unverified'\nid = '/id'\ndeliver_to = 'app'";
    let relays = Relays::to(&app, &format!("{REPEATABLE}{source}")).await;
    app.script(&["x-refuse: 400", "x-refuse: 422"]);
    relays.call("POST", "/.semel/webhooks/shop").json(r#"{"id":"price-1"}"#).send().await;
    app.has_orders(1).await;
    assert_eq!(crate::keys(&app), ["shop:price-1"; 3]);
}

#[tokio::test]
async fn a_message_that_may_have_happened_is_withdrawn_only_by_someone_who_has_checked() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    deliver(&app, &relays, "k", &["x-status: 500"]).await;
    let withdraw = ["messages", "settle", "k", "--as", "rejected"];
    assert!(relays.command(&withdraw).await.unwrap_err().contains("--checked"));
    assert_eq!(relays.end("app/k").await, "unknown 1 case");
    relays.command(&[&withdraw[..], &["--checked"]].concat()).await.unwrap();
    assert_eq!(relays.end("app/k").await, "rejected 1");
}

#[tokio::test]
async fn secrets_that_an_error_page_quotes_are_not_stored() {
    let app = App::start();
    let table = format!(
        "[destination.app]\nurl = 'http://{}/bot${{BOT}}/send'\n{ONCE}headers.Authorization = 'Bearer ${{TOKEN}}'",
        app.address
    );
    let relays =
        Relays::start(&table, &[("BOT", "12345:hush-in-the-url"), ("TOKEN", "hush{key}{x9}")])
            .await;
    for status in ["403", "404", "500"] {
        let page = format!(
            "x-refuse: {status}; x-json: Cannot POST /bot12345:hush-in-the-url/send as hush{{key}}{{x9}}"
        );
        deliver(&app, &relays, status, &[&page]).await;
        let answer = &relays.message(&format!("app/{status}")).await["answer"];
        assert_eq!(answer["text"], "Cannot POST /[secret]/send as [secret]");
    }
    assert_eq!(app.last().header("authorization"), "Bearer hush{key}{x9}");

    deliver(&app, &relays, "echo", &["x-json: bot12345:hush-in-the-url as hush{key}{x9}"]).await;
    let answer = &relays.message("app/echo").await["answer"];
    assert_eq!(answer["text"], "bot12345:hush-in-the-url as [secret]");
}
