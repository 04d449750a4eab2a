//! Delivering stored events again, from the command line and `/v1`.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use semel_tests::{App, Relays, until};
use serde_json::{Value, json};

use crate::{PLAIN, all_delivered, event, inbox, pause, post, refuse_records, settings};

const EVER: &str = "2020-01-01T00:00:00Z";

async fn replay(inbox: &Relays, flags: &[&str]) -> Result<String, String> {
    inbox.command(&[&["messages", "replay", "--source", "it"], flags].concat()).await
}

/// Gives a time that is after all that has happened, and before all that is to come.
async fn now() -> String {
    tokio::time::sleep(Duration::from_millis(20)).await;
    let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    tokio::time::sleep(Duration::from_millis(20)).await;
    now
}

/// Gives the key and the number of each replayed delivery, sorted.
fn replayed(app: &App) -> Vec<String> {
    let seen = app.seen().into_iter().filter(|it| it.headers.contains_key("semel-replay"));
    let named =
        seen.map(|it| format!("{} {}", it.header("idempotency-key"), it.header("semel-replay")));
    let mut all: Vec<_> = named.collect();
    all.sort();
    all
}

#[tokio::test]
async fn a_period_is_replayed_as_it_came_and_only_once_unless_that_is_asked_for() {
    let app = App::start();
    let inbox = inbox(&app, &format!("{PLAIN}headers = 'x-shop'\nquery = 'region'")).await;
    let send = async |id: &str, kind: &str| {
        let call = inbox.call("POST", "/.semel/webhooks/it?region=eu");
        let call = call.header("authorization", "token-hush").header("x-shop", id);
        call.json(&format!("{{ \"id\": \"{id}\", \"type\": \"{kind}\" }}\n")).send().await;
    };
    send("before", "charge.paid").await;
    let since = now().await;
    send("1", "charge.paid").await;
    send("2", "invoice.paid").await;
    let end = now().await;
    send("after", "charge.paid").await;
    assert_eq!(all_delivered(&inbox).await, 4);
    let first = app.seen().into_iter().find(|it| it.header("x-shop") == "1").unwrap();

    let flags = ["--since", &since, "--until", &end, "--type", "charge.*"];
    let shown = replay(&inbox, &[&flags[..], &["--dry-run"]].concat()).await.unwrap();
    assert!(shown.starts_with("This is a dry run: 1 event of it would be sent"), "{shown}");
    assert_eq!(all_delivered(&inbox).await, 4);
    for shown in join_all([replay(&inbox, &flags), replay(&inbox, &flags)]).await {
        assert!(shown.unwrap().contains("has queued 1 event"));
    }
    let respelled =
        ["--type", " Charge.* ", "--until", &end.replace('Z', "+00:00"), "--since", &since];
    assert!(replay(&inbox, &respelled).await.unwrap().contains("use --again 1"));
    assert_eq!((all_delivered(&inbox).await, replayed(&app)), (5, vec!["it:1 1".into()]));
    let mut again = app.last();
    assert_ne!(
        again.headers.insert("semel-id", first.headers["semel-id"].clone()).unwrap(),
        first.header("semel-id")
    );
    again.headers.remove("semel-replay");
    assert_eq!((again.uri, again.headers, again.body), (first.uri, first.headers, first.body));

    for _ in 0..2 {
        replay(&inbox, &[&flags[..], &["--again", "1"]].concat()).await.unwrap();
    }
    assert_eq!(all_delivered(&inbox).await, 6);
    assert_eq!(replayed(&app), ["it:1 1", "it:1 2"]);
}

#[tokio::test]
async fn a_replay_with_no_end_does_not_grow_when_it_is_run_again() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    for id in ["1", "2"] {
        event(&inbox, id).send().await;
        all_delivered(&inbox).await;
        replay(&inbox, &["--since", EVER]).await.unwrap();
    }
    assert_eq!((all_delivered(&inbox).await, replayed(&app)), (3, vec!["it:1 1".into()]));
    replay(&inbox, &["--since", EVER, "--again", "1"]).await.unwrap();
    assert_eq!(all_delivered(&inbox).await, 4);
    assert_eq!(replayed(&app), ["it:1 1", "it:1 2"]);
}

#[tokio::test]
async fn what_cannot_be_sent_is_counted_and_a_source_can_keep_its_bodies_longer() {
    let app = App::start();
    let long = format!("[source.long]\ndeliver_to = 'app'\nkeep_bodies = '30d'\n{PLAIN}");
    let inbox =
        Relays::start(&format!("keep_bodies = '1s'\n{}{long}", settings(&app, PLAIN)), &[]).await;
    let to_long = inbox.call("POST", "/.semel/webhooks/long").header("authorization", "token-hush");
    let large = json!({ "id": "large", "type": "paid", "text": "a".repeat(100_000) }).to_string();
    app.script(&["x-status: 400"]);
    to_long.clone().json(r#"{"id":"refused","type":"paid"}"#).send().await;
    inbox.has_cases(&["rejected"]).await;
    for json in [&large, r#"{"id":"untyped"}"#, r#"{"id":"large","type":"paid"}"#] {
        to_long.clone().json(json).send().await;
    }
    app.has_writes(3).await;
    event(&inbox, "short").send().await;
    let count = async |source: &str, more: &[&str]| {
        let flags = ["messages", "replay", "--source", source, "--since", EVER, "--type", "paid"];
        let shown = inbox.json(&[&flags, more].concat()).await.remove(0);
        ["events", "gone", "undelivered", "untyped"].map(|it| shown[it].as_u64().unwrap())
    };
    until("the body is gone", async || count("it", &["--dry-run"]).await == [0, 1, 0, 0]).await;
    let shown = replay(&inbox, &["--since", EVER]).await.unwrap();
    assert!(shown.contains("0 events") && shown.contains("no longer kept: 1"), "{shown}");

    pause(&inbox).await;
    to_long.json(r#"{"id":"waiting","type":"paid"}"#).send().await;
    assert_eq!(count("long", &[]).await, [2, 0, 2, 1]);
    inbox.command(&["destinations", "resume", "app"]).await.unwrap();
    app.has_writes(7).await;
    assert_eq!(replayed(&app), ["long:large 1", "long:refused 1"]);
    assert_eq!(app.seen().iter().filter(|it| it.body == large).count(), 2);
}

#[tokio::test]
async fn a_replay_that_stopped_is_resumed_and_queues_the_oldest_first() {
    const EVENTS: usize = 600;
    let app = App::start();
    let inbox = inbox(&app, &format!("{PLAIN}events = ''")).await;
    for start in (0..EVENTS).step_by(100) {
        let batch: Value =
            (start..start + 100).map(|id| json!({ "id": format!("{id:03}") })).collect();
        assert_eq!(post(&inbox, &batch.to_string()).send().await.status, 200);
    }
    app.has_writes(EVENTS).await;
    all_delivered(&inbox).await;
    pause(&inbox).await;
    refuse_records(&inbox, "caller <> '' AND key = '450'").await;
    let error = replay(&inbox, &["--since", EVER]).await.unwrap_err();
    assert!(error.contains("the same command resumes it"), "{error}");
    let stopped = inbox.v1("GET", "replays/it/1").send().await.json();
    assert!((1..500).contains(&stopped["queued"].as_u64().unwrap()), "{stopped}");
    let early = replay(&inbox, &["--since", EVER, "--again", "1"]).await.unwrap_err();
    assert!(early.contains("resume it first"), "{early}");

    refuse_records(&inbox, "FALSE").await;
    let request =
        inbox.v1("POST", "replays").json(&json!({ "source": "it", "since": EVER }).to_string());
    let (shown, resumed) = tokio::join!(replay(&inbox, &["--since", EVER]), request.send());
    assert!(shown.unwrap().contains("has queued 600 events") && resumed.json()["number"] == 1);
    let queued = inbox.json(&["messages", "list", "--state", "queued", "--limit", "9999"]).await;
    let batches: Vec<_> = queued.iter().rev().map(|it| &it["key"].as_str().unwrap()[..1]).collect();
    assert!(batches.is_sorted(), "{batches:?}");

    inbox.command(&["destinations", "resume", "app"]).await.unwrap();
    app.has_writes(2 * EVENTS).await;
    assert_eq!(all_delivered(&inbox).await, 2 * EVENTS);
    assert_eq!(replayed(&app), Vec::from_iter((0..EVENTS).map(|id| format!("it:{id:03} 1"))));
}

#[tokio::test]
async fn the_api_counts_first_replays_once_and_says_what_is_wrong_with_a_request() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    event(&inbox, "1").send().await;
    all_delivered(&inbox).await;
    let ask = async |more: Value| {
        let mut request = json!({ "source": "it", "since": EVER });
        request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        inbox.v1("POST", "replays").json(&request.to_string()).send().await
    };
    let counted = ask(json!({ "dry_run": true })).await.json();
    assert_eq!((&counted["events"], &counted["state"]), (&json!(1), &json!("not-begun")));
    for (more, status, words) in [
        (json!({ "since": "2026-03-01" }), 400, "with its zone"),
        (json!({ "until": "2999-01-01T00:00:00Z" }), 400, "not over"),
        (json!({ "until": "2019-01-01T00:00:00Z" }), 400, "end after it begins"),
        (json!({ "source": "a/b" }), 400, "source is not valid"),
        (json!({ "types": [" "] }), 400, "cannot be empty"),
        (json!({ "destination": "ap" }), 404, "no destination"),
        (json!({ "again": 1 }), 409, "not the number of a replay"),
    ] {
        let refusal = ask(more).await;
        assert!(refusal.status == status && refusal.text().contains(words), "{refusal:?}");
    }
    for begun in join_all((0..8).map(|_| ask(json!({})))).await {
        assert_eq!(begun.json()["number"], 1, "{begun:?}");
    }
    let progress = async || inbox.v1("GET", "replays/it/1").send().await.json();
    until("the replay has finished", async || progress().await["state"] == "finished").await;
    assert_eq!((&progress().await["queued"], ask(json!({})).await.status), (&json!(1), 200));
    assert_eq!((all_delivered(&inbox).await, replayed(&app)), (2, vec!["it:1 1".into()]));
    assert_eq!(inbox.v1("GET", "replays/it/2").send().await.status, 404);
}

#[tokio::test]
async fn a_wider_replay_leaves_out_what_an_earlier_one_has_sent() {
    let app = App::start();
    let inbox = inbox(&app, PLAIN).await;
    event(&inbox, "1").send().await;
    let since = now().await;
    event(&inbox, "2").send().await;
    all_delivered(&inbox).await;
    replay(&inbox, &["--since", &since]).await.unwrap();
    let shown = replay(&inbox, &["--since", &since, "--until", &now().await]).await.unwrap();
    assert!(shown.contains("0 events") && shown.contains("--again 1 would"), "{shown}");
    replay(&inbox, &["--since", EVER, "--destination", "app"]).await.unwrap();
    assert_eq!(all_delivered(&inbox).await, 4);
    assert_eq!(replayed(&app), ["it:1 2", "it:2 1"]);

    for _ in 0..2 {
        replay(&inbox, &["--since", EVER, "--again", "2"]).await.unwrap();
    }
    assert_eq!(all_delivered(&inbox).await, 6);
    assert_eq!(replayed(&app), ["it:1 2", "it:1 3", "it:2 1", "it:2 3"]);
}

#[tokio::test]
async fn an_event_that_the_app_may_still_be_working_on_is_not_replayed() {
    let app = App::start();
    let url = format!("http://{}/", app.address);
    let destination = format!("destination.app = {{ url = '{url}', idempotent = false }}");
    let settings = format!("{destination}\n[source.it]\ndeliver_to = 'app'\n{PLAIN}");
    let inbox = Relays::start(&settings, &[]).await;
    app.script(&["x-status: 500"]);
    event(&inbox, "1").send().await;
    inbox.has_cases(&["unknown"]).await;
    let shown = replay(&inbox, &["--since", EVER]).await.unwrap();
    assert!(shown.contains("0 events") && shown.contains("never sent: 1"), "{shown}");
}
