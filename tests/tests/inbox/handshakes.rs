//! The `GET` with which a provider tests a URL.

use semel::webhook::{Refusal, Source, Verifier};
use semel_tests::manual::example;
use semel_tests::{App, Relays};

use crate::{PLAIN, all_delivered, inbox};

#[tokio::test]
async fn metas_check_is_answered_only_with_the_right_token() {
    let app = App::start();
    let file = example("meta-settings").replace("127.0.0.1:3000", &app.address.to_string());
    let env = [("META_APP_SECRET", "app-hush"), ("META_VERIFY_TOKEN", "verify hush")];
    let inbox = Relays::alone(&file, &env).await;
    let get = async |query: &str| {
        let path = format!("/.semel/webhooks/whatsapp?hub.mode=subscribe&{query}");
        inbox.call("GET", &path).send().await
    };
    let answer = get("hub.challenge=1158201444&hub.verify_token=verify+hush").await;
    assert_eq!((answer.status, answer.text()), (200, "1158201444"));
    for (query, refusal) in [
        ("hub.challenge=1&hub.verify_token=wrong-hush", "401 signature_invalid"),
        ("hub.challenge=1&hub.verify_token=app-hush", "401 signature_invalid"),
        ("hub.challenge=1&hub.verify_token=", "401 signature_invalid"),
        ("hub.challenge=1", "401 signature_missing"),
        ("hub.verify_token=verify%20hush", "400 body_malformed"),
    ] {
        assert_eq!(get(query).await.gist(), refusal, "{query}");
    }
    assert_eq!((all_delivered(&inbox).await, app.seen().len()), (0, 0));
    assert!(!inbox.log().contains("hush"));
}

#[tokio::test]
async fn a_described_handshake_echoes_its_challenge_as_plain_text() {
    let app = App::start();
    let open = inbox(&app, &format!("{PLAIN}handshake.echo = 'query:challenge'")).await;
    let answer = open.call("GET", "/.semel/webhooks/it?challenge=%3Cscript%3E").send().await;
    assert_eq!((answer.status, answer.text()), (200, "<script>"));
    let kind = (answer.header("content-type"), answer.header("x-content-type-options"));
    assert_eq!(kind, ("text/plain; charset=utf-8", "nosniff"));

    let table = "handshake = { echo = 'query:c', token = 'header:X-Verify' }";
    let closed = inbox(&app, &format!("{PLAIN}{table}\nverify_token = ['old', 'new']")).await;
    let get = closed.call("GET", "/.semel/webhooks/it?c=7");
    assert_eq!(get.clone().header("x-verify", "new").send().await.text(), "7");
    assert_eq!(get.header("x-verify", "token-hush").send().await.status, 401);
}

#[test]
fn a_verifier_in_the_app_answers_the_check_too() {
    let mut source = Source::new("meta", "app-hush".parse().unwrap());
    assert_eq!(Verifier::new(&source).unwrap_err().key(), "verify_token");
    source.verify_token = vec!["right".parse().unwrap()];
    let check = |token: &str| {
        let uri = format!("/?hub.challenge=5&hub.verify_token={token}").parse().unwrap();
        let response = Verifier::new(&source).unwrap().handshake(&uri, &http::HeaderMap::new());
        response.map(http::Response::into_body)
    };
    assert_eq!((check("right"), check("wrong")), (Ok("5".into()), Err(Refusal::Mismatch)));
}
