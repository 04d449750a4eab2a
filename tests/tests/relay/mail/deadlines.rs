//! An attempt whose time runs out before its final dot.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustix::process::Signal;
use semel_tests::{Relays, until};
use serde_json::json;

use super::{RECEIPT, certificate, delivered, relays, server, table};
use crate::details;

/// It is somewhat more than the sockets' buffers hold.
fn large() -> String {
    let file = json!({ "name": "a.bin", "base64": STANDARD.encode(vec![7; 4 << 20]) });
    json!({ "to": "buyer@example.com", "subject": "s", "text": "t", "attachments": [file] })
        .to_string()
}

#[tokio::test]
async fn time_that_runs_out_at_any_step_before_the_dot_is_not_done() {
    let slow_to_build =
        json!({ "to": "a@example.com", "subject": "s", "text": "=\n".repeat(3 << 20) });
    for (fault, timeout, mail, doing) in [
        ("ok", "150ms", slow_to_build.to_string(), "time ran out"),
        ("hang-at-rcpt", "2s", RECEIPT.into(), "waiting for the reply to RCPT"),
        ("hang-in-body", "10s", large(), "writing the mail"),
    ] {
        let server = server(json!({ "script": [fault] })).await;
        let relays = relays(&server, &format!("timeout = '{timeout}'\nretry.attempts = 1")).await;
        relays.send("mail", "k", &mail).await;
        let message = relays.message_where("mail/k", |it| it["state"] == "failed").await;
        let attempts: Vec<_> =
            details(&message).into_iter().filter(|it| it.starts_with("attempt")).collect();
        assert!(
            matches!(attempts[..], [it] if it.contains("not-done") && it.contains(doing)),
            "{message}"
        );
        assert!(delivered(&server.printed(0).await).is_empty());
    }
}

#[tokio::test]
async fn a_node_that_wakes_in_the_middle_of_a_mail_does_not_end_it() {
    let (_folder, [cert, key]) = certificate();
    for tls in ["none", "starttls"] {
        let options = json!({ "script": ["hang-in-body"], "tls": tls, "cert": cert, "key": key });
        let mut server = server(options).await;
        let more = format!("timeout = '6s'\nsettle_after = '2s'\nca_file = {cert:?}");
        let file = table(&format!("smtp://{}", server.address), &more);
        let mut relays = Relays::alone(&file, &[]).await;
        relays.send("mail", "k", &large()).await;
        assert_eq!(server.printed(1).await[0]["hanging"], true);
        relays.pause().await;
        server.nudge().await;
        let twin = relays.twin().await;
        let sleeper = std::mem::replace(&mut relays.first, twin);

        assert_eq!(relays.end("mail/k").await, "unknown 1 case");
        let free = ["messages", "requeue", "k", "--checked"];
        until("the message may be freed", async || relays.command(&free).await.is_ok()).await;
        assert_eq!(relays.end("mail/k").await, "done 2");
        sleeper.signal(Signal::CONT);
        // The third line is the first attempt's, which the server prints at its dot or its end.
        assert_eq!(delivered(&server.printed(3).await).len(), 1, "{tls}");
    }
}
