//! Attempts that may have happened, and each way out.

use semel_tests::{App, Relays};

use crate::{LOOKUP, ONCE, REPEATABLE, keys};

#[tokio::test]
async fn a_lost_answer_is_sent_again_only_to_a_receiver_that_drops_repeats() {
    for (settings, end, calls) in [(ONCE, "unknown 1 case", 1), (REPEATABLE, "done 2", 2)] {
        let app = App::start();
        let relays = Relays::to(&app, settings).await;
        app.script(&["x-break: head"]);
        relays.send("app", "k", "{}").await;
        assert_eq!(
            (relays.end("app/k").await.as_str(), keys(&app)),
            (end, vec!["k".to_owned(); calls])
        );
    }
}

#[tokio::test]
async fn a_late_answer_settles_the_message_and_closes_its_case() {
    for (late, end, calls) in
        [("x-hold: after", "done 1", 1), ("x-hold: before; x-refuse: 429", "done 2", 2)]
    {
        let app = App::start();
        let relays = Relays::to(&app, &format!("{ONCE}timeout = '1s'")).await;
        app.script(&[late]);
        relays.send("app", "k", "{}").await;
        relays.has_cases(&["unknown"]).await;
        app.release();
        relays.has_cases(&[]).await;
        assert_eq!(
            (relays.end("app/k").await.as_str(), app.writes(), app.orders()),
            (end, calls, 1)
        );
        let closed = &relays.json(&["cases", "list", "--all"]).await[0];
        assert!(
            closed["closed_by"].is_null()
                && closed["resolution"].as_str().unwrap().contains("attempt 1")
        );
    }
}

#[tokio::test]
async fn a_lookup_that_finds_the_effect_settles_it_with_no_second_call() {
    let app = App::start();
    let relays = Relays::to(&app, &format!("{ONCE}{LOOKUP}")).await;
    app.script(&["x-status: 500"]);
    relays.send("app", "k", "{}").await;
    assert_eq!((relays.end("app/k").await.as_str(), app.writes()), ("done 1", 1));
    assert_eq!(relays.message("app/k").await["answer"]["json"]["order"], 1);
    assert!(relays.json(&["cases", "list", "--all"]).await.is_empty());
}

#[tokio::test]
async fn not_found_is_believed_only_once_the_receiver_cannot_still_be_working() {
    let app = App::start();
    let relays =
        Relays::to(&app, &format!("{ONCE}{LOOKUP}timeout = '1s'\nsettle_after = '1s'")).await;
    app.script(&["x-refuse: 500"]);
    let before = std::time::Instant::now();
    relays.send("app", "k", "{}").await;
    assert_eq!((relays.end("app/k").await.as_str(), app.writes(), app.orders()), ("done 2", 2, 1));
    assert!((app.last().at - before).as_millis() >= 1999);
    assert!(app.seen().iter().filter(|seen| seen.method == "GET").count() >= 2);
}

#[tokio::test]
async fn a_lookup_that_settles_nothing_ends_in_a_case() {
    let app = App::start();
    let mistyped = "lookup = { url = 'APP/atempts/{id}', give_up_after = '0s' }";
    let relays =
        Relays::to(&app, &format!("{ONCE}timeout = '1s'\nsettle_after = '0s'\n{mistyped}")).await;
    app.script(&["x-status: 500"]);
    relays.send("app", "k", "{}").await;
    assert_eq!((relays.end("app/k").await.as_str(), app.writes()), ("unknown 1 case", 1));
}

#[tokio::test]
async fn refusals_after_an_unknown_attempt_end_as_unknown_and_not_as_failed() {
    let mut app = App::start();
    let relays = Relays::to(&app, &format!("{REPEATABLE}retry.attempts = 3")).await;
    app.script(&["x-hold: after"]);
    relays.send("app", "k", "{}").await;
    app.has_orders(1).await;
    app.stop().await;
    assert_eq!(relays.end("app/k").await, "unknown 3 case");
    relays.has_cases(&["unknown"]).await;
    assert!(crate::details(&relays.message("app/k").await)[2].contains("nothing was sent"));
}

#[tokio::test]
async fn an_outage_longer_than_the_receivers_memory_ends_the_repeats() {
    let mut app = App::start();
    let relays =
        Relays::to(&app, &format!("{REPEATABLE}timeout = '1s'\nidempotent_for = '2s'")).await;
    app.script(&["x-hold: after"]);
    relays.send("app", "k", "{}").await;
    app.has_orders(1).await;
    app.stop().await;
    let end = relays.end("app/k").await;
    assert!(end.starts_with("unknown") && end.ends_with("case"), "{end}");

    app.listen();
    relays.send("app", "next", "{}").await;
    assert_eq!(relays.end("app/next").await, "done 1");
    assert_eq!(keys(&app), ["k", "next"]);
}

#[tokio::test]
async fn an_attempt_that_becomes_unknown_while_its_destination_is_stopped_has_its_case() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    app.script(&["x-hold: after; x-status: 500", "x-refuse: 429; x-say: retry-after=3600"]);
    relays.send("app", "k", "{}").await;
    app.has_orders(1).await;
    relays.send("app", "held", "{}").await;
    relays.message_where("app/held", |it| it["steps"] == 1).await;
    app.release();
    assert_eq!(relays.end("app/k").await, "unknown 1 case");
}
