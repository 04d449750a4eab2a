//! What the console says of a destination that does not work.

use semel_tests::App;
use serde_json::json;

use crate::agent::{Agent, hidden, reads};
use crate::shop::{DAY, Shop, text};

fn courier(app: &App, more: &str) -> String {
    format!("[destination.courier]\nurl = 'http://{}/'\nidempotent = false\n{more}", app.address)
}

#[tokio::test]
async fn a_destination_that_refuses_connections_is_failing_and_has_a_case_until_it_works() {
    let mut app = App::start();
    app.stop().await;
    let settings =
        "alert_after = '0s'\nretry = { attempts = 1000, first = '100ms', max = '100ms' }";
    let shop = Shop::start(&courier(&app, settings)).await;
    shop.send("courier", "ship", "{}").await;
    let (agent, case) = (Agent::of(&shop, DAY).await, shop.case("failing").await);
    assert!(text(&case["summary"]).ends_with(": connection refused)"), "{case}");
    for page in ["", "/cases", "/destinations/courier"] {
        let words =
            agent.reads(page, &["courier", "ailing", "since", ": connection refused."]).await;
        assert!(!words.contains("os error"), "{words}");
    }
    let words = agent.reads("/destinations/courier", &["What waits", "Delivered 0"]).await;
    assert!(!words.contains("Failed or unknown 0") && !words.contains("No further try"), "{words}");
    assert_eq!(shop.get("destinations").await["items"][0]["failure"], "connection refused");

    app.listen();
    shop.has_cases(&[]).await;
    agent.waits_for("/destinations/courier", "Delivered 1").await;
    let words = agent.waits_for("/destinations/courier", "courier ready").await;
    assert!(words.contains("No further try"), "{words}");
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn a_destination_whose_only_message_is_at_the_receiver_has_a_try_under_way() {
    let app = App::start();
    app.script(&["x-hold: before"]);
    let shop = Shop::start(&courier(&app, "")).await;
    shop.send("courier", "ship", "{}").await;
    let agent = Agent::of(&shop, DAY).await;
    agent.waits_for("/destinations/courier", "A try is under way.").await;
    app.release();
    agent.waits_for("/destinations/courier", "No further try is planned.").await;
}

#[tokio::test]
async fn a_resume_that_does_not_hold_is_no_success() {
    let app = App::start();
    app.script(&["x-refuse: 401"; 2]);
    let shop = Shop::start(&courier(&app, "rules = [{ status = 401, then = 'pause' }]")).await;
    shop.send("courier", "ship", "{}").await;
    shop.case("paused").await;
    let (agent, page) = (Agent::of(&shop, DAY).await, "/destinations/courier");
    let form = hidden(agent.get(page).await.text()) + "&resume=true";
    agent.post(page, &form).await;
    let words = agent
        .waits_for(&format!("{page}?said=resumed"), "Resumed, and paused again by Semel: ")
        .await;
    assert!(words.contains("did not accept the credentials (401)"), "{words}");
    reads(&agent.post(page, &form).await, &["It was not resumed"]);

    shop.send("courier", "later", "{}").await;
    assert_eq!(app.writes(), 2);
    agent.reads(page, &["Nothing is tried until it is resumed", "2 waiting"]).await;
}

#[tokio::test]
async fn a_case_says_whether_the_app_has_heard_of_its_decision() {
    let mut shop = Shop::start("").await;
    shop.reports.stop().await;
    shop.stuck("ship", "x-refuse: 429").await;
    let case = shop.case("failed").await;
    assert_eq!(shop.decide(DAY, json!({ "as": "send-again" }), &[&case]).await, ["made"]);
    // The message has had another attempt since, which must not hide the report.
    assert_eq!(shop.end("warehouse/ship").await, "done 2");
    let page = format!("/cases/{}", text(&case["id"]));
    let unheard = "The app has not heard of this decision yet. The report to shop failed: connection refused.";
    Agent::of(&shop, DAY).await.waits_for(&page, unheard).await;
    shop.reports.listen();
    Agent::of(&shop, DAY).await.waits_for(&page, "The app has been told of this decision.").await;
}

#[tokio::test]
async fn a_destination_that_refuses_message_after_message_says_so_until_it_takes_one() {
    let shop = Shop::start("").await;
    let send = async |key: &str| {
        shop.send("warehouse", key, "{}").await;
        shop.end(&format!("warehouse/{key}")).await
    };
    send("before").await;
    let (agent, page) = (Agent::of(&shop, DAY).await, "/destinations/warehouse");
    agent.waits_for(page, "Delivered 1").await;
    shop.warehouse.script(&["x-refuse: 422"; 6]);
    for number in 0..6 {
        send(&format!("m{number}")).await;
    }
    let refusing = "warehouse refusing It has refused the last 6 messages, since";
    assert!(agent.waits_for(page, refusing).await.contains("(422)"));
    agent.reads("", &["1 Destinations failing, refusing or paused", refusing]).await;
    send("after").await;
    agent.waits_for(page, "warehouse ready").await;
}
