//! Access tokens: one fetch for many calls, their replacement, and their secrecy.

use std::time::Duration;

use futures_util::future::join_all;
use semel_tests::manual::example;
use semel_tests::{App, Relays, SQLITE};

use super::stand_ins::{CLIENT_SECRET, Providers};
use super::{pointed_at, relay};
use crate::details;

const REFUND: &str = r#"{"capture":"2GG2"}"#;

fn settings(paypal: &Providers, more: &str) -> String {
    pointed_at(&paypal.url(), &example("paypal-settings")) + more
}

/// Hands over 16 refunds while the destination is paused, lets them go at once, and gives their ends.
async fn sixteen_at_once(relay: &Relays, prefix: &str) -> Vec<String> {
    relay.pause_destination("paypal-refunds").await;
    let keys: Vec<_> = (0..16).map(|number| format!("{prefix}-{number}")).collect();
    join_all(keys.iter().map(|key| relay.send("paypal-refunds", key, REFUND))).await;
    relay.command(&["destinations", "resume", "paypal-refunds"]).await.unwrap();
    join_all(keys.iter().map(async |key| relay.end(&format!("paypal-refunds/{key}")).await)).await
}

async fn refund(relay: &Relays, key: &str) -> String {
    relay.send("paypal-refunds", key, REFUND).await;
    relay.end(&format!("paypal-refunds/{key}")).await
}

#[tokio::test]
async fn sixteen_calls_share_one_fetch_and_a_revoked_token_fails_none_of_them() {
    let paypal = Providers::start(None);
    let relay = relay(&settings(&paypal, "retry.attempts = 1"), &[]).await;
    assert_eq!(sixteen_at_once(&relay, "first").await, ["done 1"; 16]);
    assert_eq!((paypal.tokens_issued(), paypal.refunds()), (1, 16));

    paypal.books.lock().token = None;
    let ends = sixteen_at_once(&relay, "second").await;
    assert!(
        ends.iter().all(|end| end.starts_with("done")) && ends.contains(&"done 2".into()),
        "{ends:?}"
    );
    assert_eq!((paypal.tokens_issued(), paypal.refunds()), (2, 32));
}

#[tokio::test]
async fn a_token_is_replaced_before_it_expires_outlives_a_reload_and_is_never_stored() {
    let paypal = Providers::start(None);
    paypal.books.lock().token_seconds = Some(1);
    let settings = settings(&paypal, "").replace("record = {", "record = { by = 'answer:/by',");
    let relay = relay(&settings, &[SQLITE]).await;
    assert_eq!(refund(&relay, "first").await, "done 1");
    paypal.books.lock().token_seconds = None;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(sixteen_at_once(&relay, "later").await, ["done 1"; 16]);
    relay.edit("20ms", "30ms");
    assert_eq!(relay.v1("POST", "reload").send().await.status, 200);
    assert_eq!((refund(&relay, "reloaded").await.as_str(), paypal.tokens_issued()), ("done 1", 2));

    let message = relay.message("paypal-refunds/first").await;
    assert_eq!([&message["answer"]["json"]["by"], &message["fields"]["by"]], ["[secret]"; 2]);
    let stored = ["semel.db", "semel.db-wal"].map(|file| std::fs::read(relay.path(file)).unwrap());
    let written = String::from_utf8_lossy(&stored.concat()).into_owned() + &relay.log();
    assert!(written.contains("COMPLETED") && !written.contains("hush"));
}

#[tokio::test]
async fn bad_credentials_and_tokens_that_never_work_pause_the_destination() {
    for (secret, words, tokens) in
        [("wrong-hush", "invalid_client", 0), (CLIENT_SECRET, "each new", 3)]
    {
        let paypal = Providers::start(None);
        paypal.books.lock().refuses_every_token = true;
        let settings = settings(&paypal, "retry.attempts = 1").replace("${PAYPAL_SECRET}", secret);
        let relay = relay(&settings, &[]).await;
        relay.send("paypal-refunds", "k", REFUND).await;
        let case = relay.has_cases(&["paused"]).await[0].to_string();
        assert!(case.contains(words) && !(case.clone() + &relay.log()).contains("hush"), "{case}");
        assert_eq!((paypal.tokens_issued(), paypal.refunds()), (tokens, 0));

        paypal.books.lock().refuses_every_token = false;
        relay.edit(secret, "${PAYPAL_SECRET}");
        assert_eq!(relay.v1("POST", "reload").send().await.status, 200);
        relay.command(&["destinations", "resume", "paypal-refunds"]).await.unwrap();
        assert!(relay.end("paypal-refunds/k").await.starts_with("done") && paypal.refunds() == 1);
    }
}

#[tokio::test]
async fn a_token_endpoint_that_is_down_or_silent_is_not_done_and_one_may_want_the_secret_in_its_form()
 {
    let (paypal, mute) =
        (Providers::start(None), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    paypal.books.lock().token_outages = 2;
    paypal.books.lock().wants_secret_in_form = true;
    let more = format!(
        "[destination.mute]\nurl = '{}/'\nidempotent = false\ntimeout = '1s'\nretry.attempts = 1
        oauth2 = {{ token_url = 'http://{}/', client_id = 'a', client_secret = 'b' }}",
        paypal.url(),
        mute.local_addr().unwrap()
    );
    let relay = relay(&settings(&paypal, &more), &[]).await;
    relay.send("mute", "silent", "{}").await;
    assert_eq!((refund(&relay, "k").await.as_str(), paypal.refunds()), ("done 3", 1));
    let message = relay.message("paypal-refunds/k").await;
    assert!(details(&message)[0].contains("nothing was sent: there is no access token"));
    relay.message_where("mute/silent", |it| it["state"] == "failed").await;
    assert_eq!(paypal.app.orders(), 0);
}

#[tokio::test]
async fn a_lookup_at_the_provider_gets_the_token_and_one_elsewhere_does_not() {
    let (paypal, app) = (Providers::start(None), App::start());
    let lookup = format!(
        "idempotent = false\nsettle_after = '0s'\nlookup.url = '{}/v2/found/{{key}}'
        lookup.rules = [{{ status = 200, then = 'done' }}, {{ status = '4xx', then = 'not-done' }}]",
        paypal.url()
    );
    let relay = relay(&settings(&paypal, &lookup), &[]).await;
    // The token is revoked between the refund, whose response is lost, and its lookup.
    paypal.app.script(&["", "x-break: head; x-revoke: 1"]);
    assert_eq!((refund(&relay, "k").await.as_str(), paypal.refunds()), ("done 1", 1));
    assert_eq!(paypal.tokens_issued(), 2);

    relay.edit(&format!("{}/v2/found", paypal.url()), &format!("http://{}", app.address));
    assert_eq!(relay.v1("POST", "reload").send().await.status, 200);
    paypal.app.script(&["x-break: head"]);
    assert_eq!(refund(&relay, "other").await, "done 1");
    assert_eq!((app.last().uri.as_str(), app.last().header("authorization")), ("/other", ""));
}
