//! One source with several destinations.

use futures_util::future::join_all;
use rustix::process::Signal;
use semel_tests::manual::example;
use semel_tests::{App, Relays, until};

use crate::{PLAIN, all_delivered, delivered, event, post, refuse_records};

const BOTH: &str = "['orders', 'analytics']";

fn settings([orders, analytics]: [&App; 2], deliver_to: &str, source: &str) -> String {
    let destination = |name, app: &App| {
        format!(
            "[destination.{name}]\nurl = 'http://{}/{name}'\nidempotent = false\n\
             retry = {{ attempts = 999, first = '20ms', max = '50ms' }}\n",
            app.address
        )
    };
    let destinations = destination("orders", orders) + &destination("analytics", analytics);
    format!("{destinations}[source.it]\ndeliver_to = {deliver_to}\n{source}")
}

#[tokio::test]
async fn a_destination_that_is_down_delays_no_other_and_each_gets_an_event_once() {
    let (mut orders, analytics) = (App::start(), App::start());
    orders.stop().await;
    let inbox = Relays::start(&settings([&orders, &analytics], BOTH, PLAIN), &[]).await;
    let second = inbox.second.as_ref().unwrap_or(&inbox.first).address;
    let copies = [inbox.address, second].repeat(10).into_iter();
    let copies: Vec<_> = copies.map(|to| event(&inbox, "1").to(to)).collect();
    assert!(join_all(copies.iter().map(|it| it.send())).await.iter().all(|it| it.status == 200));
    analytics.has_writes(1).await;
    assert_eq!(orders.writes(), 0);

    orders.listen();
    for app in [&orders, &analytics] {
        assert_eq!(delivered(&inbox, app).await, ["it:1"]);
    }
    let shown = inbox.json(&["messages", "show", "it:1", "--destination", "analytics"]).await;
    assert_eq!(shown[0]["id"], analytics.last().header("semel-id"));
    let found = inbox.v1("GET", "records?q=it:1").send().await.json();
    assert_eq!(found["items"].as_array().unwrap().len(), 2, "{found}");
}

#[tokio::test]
async fn the_manuals_source_gives_each_destination_the_types_that_it_names() {
    let (orders, analytics) = (App::start(), App::start());
    let file = example("several-destinations-settings")
        .replace("127.0.0.1:3000", &orders.address.to_string())
        .replace("127.0.0.1:4000", &analytics.address.to_string());
    let inbox = Relays::start(&file, &[("STRIPE_WEBHOOK_SECRET", "whsec_hush")]).await;
    let listen = inbox.address.to_string();
    for (id, kind) in [("1", "charge.succeeded"), ("2", "invoice.paid")] {
        let send = ["webhook", "send", "shop", "--listen", &listen, "--id", id, "--type", kind];
        inbox.command(&send).await.unwrap();
    }
    assert_eq!(delivered(&inbox, &orders).await, ["shop:1", "shop:2"]);
    assert_eq!(delivered(&inbox, &analytics).await, ["shop:1"]);
}

#[tokio::test]
async fn an_event_is_acknowledged_only_once_every_destination_has_its_copy() {
    let (orders, analytics) = (App::start(), App::start());
    let inbox = Relays::start(&settings([&orders, &analytics], BOTH, PLAIN), &[]).await;
    refuse_records(&inbox, "destination = 'analytics'").await;
    assert_eq!(event(&inbox, "1").send().await.status, 503);
    assert_eq!(all_delivered(&inbox).await, 1);
    assert_eq!(event(&inbox, "1").send().await.status, 503);

    // The resend comes to a node whose settings list the destinations the other way round.
    inbox.edit(BOTH, "['analytics', 'orders']");
    let inbox = inbox.restart(Signal::KILL).await;
    refuse_records(&inbox, "FALSE").await;
    for _ in 0..2 {
        assert_eq!(event(&inbox, "1").send().await.status, 200);
    }
    for app in [&orders, &analytics] {
        assert_eq!(delivered(&inbox, app).await, ["it:1"]);
    }
}

#[tokio::test]
async fn two_destinations_in_one_app_get_keys_that_differ_and_a_replay_keeps_them() {
    let app = App::start();
    let inbox = Relays::start(&settings([&app, &app], BOTH, PLAIN), &[]).await;
    event(&inbox, "1").send().await;
    let keys = delivered(&inbox, &app).await;
    assert!(keys.len() == 2 && keys[0] != keys[1] && keys.contains(&"it:1".into()), "{keys:?}");

    let replay = ["messages", "replay", "--source", "it", "--since", "2020-01-01T00:00:00Z"];
    inbox.command(&replay).await.unwrap();
    assert_eq!(all_delivered(&inbox).await, 4);
    let again = ["--destination", "analytics", "--again", "1"];
    inbox.command(&[&replay[..], &again].concat()).await.unwrap();
    assert_eq!(all_delivered(&inbox).await, 5);
    let mut sent: Vec<_> = app
        .seen()
        .iter()
        .map(|it| (it.uri.clone(), it.header("idempotency-key").to_owned()))
        .collect();
    assert_eq!(sent.iter().filter(|(uri, _)| uri == "/analytics").count(), 3);
    sent.sort();
    sent.dedup();
    assert_eq!(sent.len(), 2);
}

#[tokio::test]
async fn equal_bytes_are_not_merged_with_an_event_that_any_destination_has_had() {
    let (orders, analytics) = (App::start(), App::start());
    let source = "provider = 'token'\nsecret = 'token-hush'\nrepeats = 'deliver'";
    let inbox = Relays::start(&settings([&orders, &analytics], BOTH, source), &[]).await;
    inbox.pause_destination("orders").await;
    for count in [1, 2] {
        assert_eq!(post(&inbox, r#"{"payment":"41"}"#).send().await.status, 200);
        analytics.has_writes(count).await;
    }
}

#[tokio::test]
async fn a_doubtful_event_is_held_for_each_destination_and_an_unwanted_one_is_not_stored() {
    let (orders, analytics) = (App::start(), App::start());
    let paid = "[{ to = 'orders', types = 'paid' }, { to = 'analytics', types = ['PAID', 'a'] }]";
    let inbox = Relays::start(&settings([&orders, &analytics], paid, PLAIN), &[]).await;
    for json in [
        r#"{"id":"1","type":"paid"}"#,
        r#"{"id":"1","type":"paid","amount":2}"#,
        r#"{"id":"2","type":"viewed"}"#,
    ] {
        assert_eq!(post(&inbox, json).send().await.status, 200);
    }
    inbox.has_cases(&["conflict", "conflict"]).await;
    until("the first is delivered", async || (orders.writes(), analytics.writes()) == (1, 1)).await;
    assert_eq!(inbox.json(&["messages", "list"]).await.len(), 4);
}
