//! The key as a provider gets it: in headers of its own choosing, and distinct across one account.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::future::join_all;
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use rustix::process::Signal;
use semel_tests::{App, Relays};

/// This records what was done under each key. A key that is known does nothing more, whatever it is
/// sent to.
type Account = Arc<Mutex<HashMap<String, String>>>;

/// Acts on every call, and loses the response to those for `/lossy`.
fn provider() -> (App, Account) {
    let account = Account::default();
    let act =
        async |State(account): State<Account>, Path(kind): Path<String>, headers: HeaderMap| {
            let key = headers["paypal-request-id"].to_str().unwrap();
            let done = account.lock().entry(key.into()).or_insert(kind.clone()).clone();
            (if kind == "lossy" { StatusCode::BAD_GATEWAY } else { StatusCode::OK }, Json(done))
        };
    let find =
        async |State(account): State<Account>, Path(key): Path<String>, headers: HeaderMap| {
            assert_eq!(headers["x-about"], *key);
            Json(serde_json::json!({ "kind": account.lock().get(&key) }))
        };
    let routes = Router::new().route("/v2/{kind}", post(act)).route("/found/{key}", get(find));
    (App::with(routes.with_state(account.clone()), None), account)
}

fn table(name: &str, app: &App) -> String {
    let origin = format!("http://{}", app.address);
    format!(
        "[destination.{name}]
        url = '{origin}/v2/{name}?for={{key}}'
        idempotent = false
        headers = {{ PayPal-Request-Id = '{{key}}', X-Account = 'acct_{{account}}' }}
        record.account = '/account'
        lookup.url = '{origin}/found/{{key}}'
        lookup.headers.X-About = '{{key}}'
        lookup.rules = [{{ when = {{ '/kind' = '{name}' }}, then = 'done' }}]\n"
    )
}

const PAYLOAD: &str = r#"{"account":7}"#;

#[tokio::test]
async fn placeholders_in_headers_are_filled_and_a_message_that_cannot_fill_one_is_refused() {
    let (app, account) = provider();
    let relays = Relays::start(&table("refunds", &app), &[]).await;
    for key in ["a", "b", "c"] {
        relays.send("refunds", key, PAYLOAD).await;
        assert_eq!(relays.end(&format!("refunds/{key}")).await, "done 1");
        assert_eq!(
            (app.last().header("paypal-request-id"), app.last().header("x-account")),
            (key, "acct_7")
        );
    }
    for (key, payload) in [("missing", "{}"), ("two-lines", r#"{"account":"7\r\nX-Admin: 1"}"#)] {
        let response = relays.api("POST", "refunds").key(key).json(payload).send().await;
        assert_eq!(response.gist(), "400 request_invalid");
    }
    assert_eq!((account.lock().len(), app.writes()), (3, 3));
}

#[tokio::test]
async fn a_key_that_another_destination_has_used_at_the_origin_is_made_distinct() {
    let ((app, account), (elsewhere, _)) = (provider(), provider());
    // The first is sent before the others are set up.
    let relays = Relays::start(&table("captures", &app), &[]).await;
    relays.send("captures", "order-1", PAYLOAD).await;
    relays.end("captures/order-1").await;
    let all = [table("captures", &app), table("lossy", &app), table("other", &elsewhere)];
    std::fs::write(relays.path("semel.toml"), all.concat()).unwrap();
    let relays = relays.restart(Signal::TERM).await;

    for (name, key) in [("lossy", "order-1"), ("lossy", "order-2"), ("other", "order-1")] {
        relays.send(name, key, PAYLOAD).await;
        assert_eq!(relays.end(&format!("{name}/{key}")).await, "done 1");
    }
    let second = relays.message("lossy/order-1").await;
    assert_eq!(second["sent_key"], second["id"]);
    let done = |key: &str| account.lock()[key].clone();
    assert_eq!(
        [done("order-1"), done(second["id"].as_str().unwrap()), done("order-2")],
        ["captures", "lossy", "lossy"]
    );
    assert_eq!(app.seen()[1].uri, "/v2/lossy?for=order-1");
    assert_eq!(elsewhere.last().header("idempotency-key"), "order-1");
}

#[tokio::test]
async fn of_two_destinations_that_take_up_one_key_at_once_exactly_one_sends_it_bare() {
    let (app, account) = provider();
    let relays = Relays::start(&(table("captures", &app) + &table("refunds", &app)), &[]).await;
    let keys: Vec<_> = (0..40).map(|number| format!("order-{number}")).collect();
    join_all(
        keys.iter().flat_map(|key| ["captures", "refunds"].map(|to| relays.send(to, key, PAYLOAD))),
    )
    .await;
    app.has_writes(80).await;
    semel_tests::until("the provider has acted on each", async || account.lock().len() == 80).await;
    assert!(keys.iter().all(|key| account.lock().contains_key(key)));
}

#[tokio::test]
async fn a_call_that_may_be_filed_under_the_key_in_its_url_is_not_sent_again_on_a_lookup_by_the_other()
 {
    let is_filed = async |Path(key): Path<String>| {
        if key == "order-7" { StatusCode::OK } else { StatusCode::NOT_FOUND }
    };
    let app = App::with(Router::new().route("/filed/{key}", get(is_filed)), None);
    let settings = "
        destination.captures = { url = 'APP/orders/{key}/captures', idempotent = false }
        [destination.refunds]
        url = 'APP/orders/{key}/refunds'
        idempotent = false
        timeout = '2s'
        settle_after = '0s'
        lookup = { url = 'APP/filed/{key}', give_up_after = '0s', rules = [{ status = 404, then = 'not-done' }] }";
    let relays =
        Relays::start(&settings.replace("APP", &format!("http://{}", app.address)), &[]).await;
    relays.send("captures", "order-7", "{}").await;
    relays.end("captures/order-7").await;
    app.script(&["x-break: head"]);
    relays.send("refunds", "order-7", "{}").await;
    assert_eq!((relays.end("refunds/order-7").await.as_str(), app.orders()), ("unknown 1 case", 2));
}

#[tokio::test]
async fn a_message_that_is_handed_to_an_old_and_a_new_name_has_one_key() {
    let (app, account) = provider();
    let twin = |name: &str| {
        let url = format!("http://{}/v2/refunds", app.address);
        format!(
            "[destination.{name}]\nurl = '{url}'\nidempotent = true\nkey_header = 'PayPal-Request-Id'\n"
        )
    };
    let relays = Relays::start(&(twin("old") + &twin("new")), &[]).await;
    let send = async |name: &str, key: &str, payload: &str| {
        relays.send(name, key, payload).await;
        assert_eq!(relays.end(&format!("{name}/{key}")).await, "done 1");
    };
    send("old", "retried", PAYLOAD).await;
    send("new", "retried", PAYLOAD).await;
    tokio::join!(send("old", "racing", PAYLOAD), send("new", "racing", PAYLOAD));
    assert_eq!(account.lock().len(), 2);
    tokio::join!(send("old", "reused", PAYLOAD), send("new", "reused", "{}"));
    assert_eq!(account.lock().len(), 4);
}
