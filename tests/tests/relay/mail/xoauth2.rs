//! Mail to a server that offers no login but XOAUTH2.

use semel_tests::Relays;
use semel_tests::manual::example;
use serde_json::json;

use super::{RECEIPT, delivered, server, table};
use crate::providers::stand_ins::{CLIENT_SECRET, Providers};

#[tokio::test]
async fn a_token_logs_in_and_one_that_is_refused_is_replaced() {
    // The long token does not fit on the line of its command.
    for padding in [String::new(), "x".repeat(600)] {
        let issuer = Providers::start(None);
        issuer.books.lock().token_padding = padding.clone();
        let login = ["shop@example.com", &format!("A21-hush-token-2{padding}")];
        let server =
            server(json!({ "login": login, "without": ["PLAIN", "LOGIN"], "xoauth2": true })).await;
        let settings = example("xoauth2-settings")
            .replace("smtp.office365.com", &server.address.to_string())
            .replace(
                "https://login.microsoftonline.com/${TENANT}/oauth2/v2.0",
                &format!("{}/v1/oauth2", issuer.url()),
            );
        assert_eq!(settings.matches("://127.0.0.1:").count(), 2);
        let env = [("MAIL_CLIENT_ID", "shop"), ("MAIL_CLIENT_SECRET", CLIENT_SECRET)];
        let relay = Relays::alone(&settings, &env).await;
        for (key, end) in [("a", "done 2"), ("b", "done 1")] {
            relay.send("receipts", key, RECEIPT).await;
            assert_eq!(relay.end(&format!("receipts/{key}")).await, end);
        }
        let mails = server.printed(2).await;
        assert_eq!((delivered(&mails).len(), &mails[0]["user"]), (2, &json!("shop@example.com")));
        assert!(issuer.tokens_issued() == 2 && !relay.log().contains("hush"));
        assert!(
            issuer
                .app
                .last()
                .body
                .ends_with(b"&scope=https%3A%2F%2Foutlook.office365.com%2F.default")
        );
    }
}

#[tokio::test]
async fn without_oauth2_the_destination_pauses() {
    let options =
        json!({ "login": ["shop", "token"], "without": ["PLAIN", "LOGIN"], "xoauth2": true });
    let server = server(options).await;
    for (login, words) in [("shop:hush@", "so set oauth2"), ("", "530")] {
        let relay =
            Relays::alone(&table(&format!("smtp://{login}{}", server.address), ""), &[]).await;
        relay.send("mail", "k", RECEIPT).await;
        let case = &relay.has_cases(&["paused"]).await[0];
        assert!(case["summary"].as_str().unwrap().contains(words), "{case}");
        relay.message_where("mail/k", |it| it["state"] == "queued").await;
    }
    assert!(server.printed(0).await.is_empty());
}
