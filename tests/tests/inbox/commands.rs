//! `semel webhook send`.

use semel_tests::manual::example;
use semel_tests::{App, Relays, run};

use crate::vendors::{SECRET, SHARED, Vendor};
use crate::{PLAIN, delivered, inbox};

async fn send(inbox: &Relays, args: &[&str]) -> Result<String, String> {
    let listen = inbox.address.to_string();
    inbox.command(&[&["webhook", "send", "--listen", &listen], args].concat()).await
}

#[tokio::test]
async fn each_providers_sample_passes_its_sdk_and_many_copies_are_one_event() {
    for provider in SHARED {
        let vendor = Vendor::new(provider).await;
        let inbox = Relays::alone(&vendor.settings(""), &[]).await;
        let shown = send(&inbox, &["it", "--times", "20", "--id", "evt_7"]).await.unwrap();
        let id = if ["meta", "paystack"].contains(&provider) { "sha256:" } else { "evt_7" };
        assert!(
            shown.starts_with(&format!("event {id}")) && shown.ends_with("20 x 200 OK\n"),
            "{shown}"
        );
        vendor.accepted(&inbox, 1).await;

        let app = format!("http://{}/hooks/{provider}", vendor.peer.address);
        assert!(send(&inbox, &["it", "--url", &app]).await.unwrap().ends_with("1 x 200 OK\n"));
    }
}

#[tokio::test]
async fn sendgrids_sample_needs_a_test_key_and_then_passes_its_sdk() {
    let vendor = Vendor::new("sendgrid").await;
    let inbox = vendor.inbox("").await;
    assert!(send(&inbox, &["it"]).await.unwrap_err().contains("--private-key test.pem"));
    std::fs::write(inbox.path("test.pem"), &vendor.signing).unwrap();
    let app = format!("http://{}/hooks/sendgrid", vendor.peer.address);
    for to in [&["it"][..], &["it", "--url", &app]] {
        send(&inbox, &[to, &["--private-key", "test.pem"]].concat()).await.unwrap();
    }
}

#[tokio::test]
async fn a_described_source_gets_a_sample_in_its_own_layout() {
    let app = App::start();
    let file =
        example("custom-scheme-settings").replace("127.0.0.1:3000", &app.address.to_string());
    let inbox = Relays::start(&file, &[("PAY_TOKEN", SECRET)]).await;
    send(&inbox, &["carrier", "--id", "P1", "--type", "lost"]).await.unwrap();
    assert_eq!(delivered(&inbox, &app).await, ["carrier:P1:lost"]);
}

#[tokio::test]
async fn a_body_of_ones_own_is_sent_as_it_is_and_a_refusal_fails_the_command() {
    let app = App::start();
    let inbox = inbox(&app, &format!("{PLAIN}types = 'order.*'")).await;
    let own = "\u{feff}{ \"id\": 1, \"type\": \"order.paid\" }\r\n";
    std::fs::write(inbox.path("own.json"), own).unwrap();
    send(&inbox, &["it", "--body", "own.json"]).await.unwrap();
    app.has_writes(1).await;
    assert_eq!(app.last().body, own);
    assert!(send(&inbox, &["it"]).await.unwrap().contains("(order.sample)"));
    assert!(send(&inbox, &["it", "--type", "refund"]).await.unwrap().contains("leaves out"));
    assert_eq!(delivered(&inbox, &app).await.len(), 2);

    let other = "store = '${UNSET}'\n[source.it]\nprovider = 'token'\nsecret = 'other'\n[source.b]\nsecret = '${UNSET}'";
    std::fs::write(inbox.path("other.toml"), other).unwrap();
    let listen = inbox.address.to_string();
    let args = ["webhook", "send", "it", "--config", "other.toml", "--listen", &listen];
    assert!(run(&inbox.path(""), &[], &args).await.unwrap_err().contains("not every copy"));
    assert!(send(&inbox, &["ti"]).await.unwrap_err().contains("has no [source.ti]"));
}
