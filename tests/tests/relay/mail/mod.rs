//! Mail, to a real SMTP server that reads it with Python's own parser.

mod content;
mod deadlines;
mod replies;
mod xoauth2;

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use semel_tests::{App, Peer, Relays, patiently};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::{ONCE, details};

const RECEIPT: &str = r#"{"to":"buyer@example.com","subject":"Your receipt","text":"Thank you"}"#;

async fn server(options: Value) -> Peer {
    Peer::serve_with("smtp_server.py", &[&options.to_string()]).await
}

fn table(url: &str, more: &str) -> String {
    format!("[destination.mail]\nurl = '{url}'\n{ONCE}from = 'Shop <shop@example.com>'\n{more}")
}

async fn relays(server: &Peer, more: &str) -> Relays {
    Relays::start(&table(&format!("smtp://{}", server.address), more), &[]).await
}

/// Writes a certificate for 127.0.0.1 and its key to files, which last as long as the folder.
fn certificate() -> (TempDir, [PathBuf; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let [cert, key] = ["cert.pem", "key.pem"].map(|name| folder.path().join(name));
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    std::fs::write(&cert, issued.cert.pem()).unwrap();
    std::fs::write(&key, issued.signing_key.serialize_pem()).unwrap();
    (folder, [cert, key])
}

fn delivered(mails: &[Value]) -> Vec<&Value> {
    mails.iter().filter(|mail| mail["delivered"] == true).collect()
}

#[tokio::test]
async fn a_large_mail_goes_while_a_hung_destination_holds_the_memory_for_payloads() {
    let (server, hung) = (server(json!({})).await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (mail, address) = (format!("smtp://{}", server.address), hung.local_addr().unwrap());
    let more = format!("[destination.hung]\nurl = 'http://{address}/'\n{ONCE}timeout = '1h'");
    let relays = Relays::alone(&table(&mail, &more), &[]).await;
    let message = relays.api("POST", "hung").key("k").body("image/png", vec![7; 10 << 20]);
    assert_eq!(message.send().await.status, 202);
    let _unread = patiently("the relay connects", hung.accept()).await;

    let file = json!({ "name": "a.bin", "base64": STANDARD.encode(vec![7; 5 << 20]) });
    let mail =
        json!({ "to": "buyer@example.com", "subject": "Large", "text": "", "attachments": [file] });
    relays.send("mail", "k", &mail.to_string()).await;
    assert_eq!(delivered(&server.printed(1).await).len(), 1);
    assert_eq!(relays.end("mail/k").await, "done 1");
    assert_eq!(relays.metric(r#"semel_memory_shortages_total{part="deliveries""#).await, 1.0);
}

#[tokio::test]
async fn what_goes_wrong_before_the_final_dot_is_tried_again_under_one_message_id() {
    let server = server(json!({ "script": ["rcpt-450", "data-451", "drop-at-rcpt", "drop-at-data", "drop-in-body"] })).await;
    let relays = relays(&server, "").await;
    // The mail is more than the sockets' buffers hold, so the line drops while it is still being
    // written.
    let file = json!({ "name": "a.bin", "base64": STANDARD.encode(vec![7; 7 << 20]) });
    let mail =
        json!({ "to": "buyer@example.com", "subject": "Large", "text": "", "attachments": [file] });
    relays.send("mail", "k", &mail.to_string()).await;
    let mails = server.printed(6).await;
    assert_eq!((relays.end("mail/k").await.as_str(), delivered(&mails).len()), ("done 6", 1));
    let message = relays.message("mail/k").await;
    let id = format!("<{}@example.com>", message["id"].as_str().unwrap());
    assert_eq!([&mails[1]["message_id"], &mails[5]["message_id"]], [&id, &id]);
    assert!(details(&message)[5].contains("250 2.0.0 Ok: queued as Q1"));
}

#[tokio::test]
async fn a_permanent_refusal_is_rejected_and_a_drop_after_the_dot_is_unknown() {
    let server = server(json!({ "script": ["rcpt-550", "data-554", "drop-after-dot"] })).await;
    let relays = relays(&server, "").await;
    for (key, end) in [("a", "rejected 1 case"), ("b", "rejected 1 case"), ("c", "unknown 1 case")]
    {
        relays.send("mail", key, RECEIPT).await;
        assert_eq!(relays.end(&format!("mail/{key}")).await, end);
    }
    assert_eq!(relays.message("mail/b").await["answer"]["json"]["text"], "5.6.0 Message refused");

    let one_wrong =
        json!({ "to": ["buyer@example.com", "nobody@example.com"], "subject": "s", "text": "t" });
    relays.send("mail", "d", &one_wrong.to_string()).await;
    assert_eq!(relays.end("mail/d").await, "rejected 1 case");
    assert!(details(&relays.message("mail/d").await)[0].contains("nobody@example.com with 550"));
    let mails = server.printed(4).await;
    assert_eq!((mails.len(), delivered(&mails).len()), (4, 1));
}

#[tokio::test]
async fn a_server_that_is_slow_after_the_dot_is_heard_out_and_one_that_never_greets_is_not_done() {
    let mut server = server(json!({ "script": ["hang-after-dot"] })).await;
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let more = format!(
        "timeout = '2s'\n[destination.mute]\nurl = 'smtp://{}'\n{ONCE}from = 'shop@example.com'\ntimeout = '1s'\nretry.attempts = 1",
        mute.local_addr().unwrap()
    );
    let relays = relays(&server, &more).await;
    relays.send("mail", "k", RECEIPT).await;
    relays.send("mute", "k", RECEIPT).await;
    assert_eq!(relays.end("mail/k").await, "unknown 1 case");
    server.nudge().await;
    relays.has_cases(&["failed"]).await;
    assert_eq!((relays.end("mail/k").await.as_str(), server.printed(1).await.len()), ("done 1", 1));
}

#[tokio::test]
async fn tls_is_verified_before_the_login_and_a_wrong_password_pauses_the_destination() {
    let (_folder, [cert, key]) = certificate();
    let (trusted, password) = (format!("ca_file = {cert:?}"), "hush/+@:#?");

    for (tls, scheme, without) in [("starttls", "smtp", "LOGIN"), ("implicit", "smtps", "PLAIN")] {
        let server = server(json!({ "tls": tls, "cert": cert, "key": key, "login": ["shop@example.com", password], "without": [without] })).await;
        let start = async |password, more: &str| {
            let url = format!("{scheme}://shop@example.com:${{PASSWORD}}@{}", server.address);
            let relays = Relays::start(
                &table(&url, &format!("retry.attempts = 1\n{more}")),
                &[("PASSWORD", password)],
            )
            .await;
            relays.send("mail", "k", RECEIPT).await;
            relays
        };
        let distrustful = start(password, "").await;
        assert_eq!(distrustful.end("mail/k").await, "failed 1 case");
        let mistaken = start("wrong-hush", &trusted).await;
        let case = &mistaken.has_cases(&["paused"]).await[0];
        assert!(case["summary"].as_str().unwrap().contains("535"), "{case}");
        mistaken.message_where("mail/k", |it| it["state"] == "queued").await;

        let right = start(password, &trusted).await;
        assert_eq!(right.end("mail/k").await, "done 1");
        let [mail] = &server.printed(1).await[..] else { panic!() };
        assert_eq!((&mail["tls"], &mail["user"]), (&json!(true), &json!("shop@example.com")));
        assert!([distrustful, mistaken, right].iter().all(|it| !it.log().contains("hush")));
    }
}

#[tokio::test]
async fn nothing_is_sent_in_the_clear_where_starttls_is_required() {
    let server = server(json!({})).await;
    let relays = relays(&server, "starttls = true\nretry.attempts = 1").await;
    relays.send("mail", "k", RECEIPT).await;
    assert_eq!(relays.end("mail/k").await, "failed 1 case");
    assert!(
        details(&relays.message("mail/k").await)[0].contains("STARTTLS")
            && server.printed(0).await.is_empty()
    );
}

#[tokio::test]
async fn a_rule_reads_the_reply_and_support_is_told_of_a_case_by_mail() {
    let (server, app) = (server(json!({ "script": ["data-554"] })).await, App::start());
    let more = format!(
        "to = 'support@example.com'\nrules = [{{ status = 554, when = {{ '/text' = '5.6.0*' }}, then = 'not-done' }}]\n\
         [destination.app]\nurl = 'http://{}/'\n{ONCE}[cases]\nreport_to = 'mail'",
        app.address
    );
    let relays = relays(&server, &more).await;
    app.script(&["x-status: 500"]);
    relays.send("app", "order-7", "{}").await;
    let mails = server.printed(2).await;
    let [mail] = delivered(&mails)[..] else { panic!() };
    assert_eq!(mail["subject"], "[Semel] Case opened: The message order-7 for app is unknown");
    assert_eq!(mail["recipients"], json!(["support@example.com"]));
    assert!(mail["text"].as_str().unwrap().contains(r#""cause": "unknown""#));
}

#[tokio::test]
async fn a_password_with_a_percent_sign_works_as_it_is_and_encoded() {
    let server = server(json!({ "login": ["shop", "hush%41"] })).await;
    for password in ["hush%41", "hush%2541"] {
        let url = format!("smtp://shop:{password}@{}", server.address);
        let relays = Relays::start(&table(&url, ""), &[]).await;
        for key in ["a", "b"] {
            relays.send("mail", key, RECEIPT).await;
            assert_eq!(relays.end(&format!("mail/{key}")).await, "done 1");
        }
    }
    assert!(server.printed(4).await.iter().all(|mail| mail["user"] == "shop"));
}
