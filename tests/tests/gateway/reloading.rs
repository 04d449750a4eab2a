//! Reloading settings and secrets, by SIGHUP and by `POST /v1/reload`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::routing::get;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use rustix::process::Signal;
use semel_tests::manual::{example, shell};
use semel_tests::{App, Call, Relays, Wire, until};
use serde_json::json;

use crate::load::{Load, goes_on};

const DESTINATION: &str = "[destination.app]\nurl = 'APP'\nidempotent = false\ntimeout = '1h'";

/// `gateway` continues the `[gateway]` table, and `APP` is the app's URL.
pub(crate) async fn start(app: &App, top: &str, gateway: &str) -> Relays {
    let file = format!("{top}\n[gateway]\nupstream = 'APP'\n{gateway}\n# end");
    Relays::alone(&file.replace("APP", &format!("http://{}", app.address)), &[]).await
}

pub(crate) async fn reload(node: &Relays) {
    let response = node.v1("POST", "reload").send().await;
    assert_eq!(response.json(), json!({ "reloaded": true }));
}

pub(crate) async fn refusal(node: &Relays) -> String {
    let response = node.v1("POST", "reload").send().await;
    assert_eq!(response.gist(), "409 reload_refused");
    response.json()["detail"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_hangup_brings_new_settings_to_a_connection_that_is_open() {
    let (old, new) = (App::start(), App::start());
    let node = start(&old, "", "trusted_proxies = ['127.0.0.1']").await;
    let request =
        "POST /orders HTTP/1.1\nHost: a\nX-Forwarded-For: 10.0.0.1\nContent-Length: 0\n\n";
    let mut wire = Wire::open(node.address, request).await;
    wire.read_until("}").await;
    node.order("k").send().await;

    node.edit(&old.address.to_string(), &new.address.to_string());
    node.edit("trusted_proxies = ['127.0.0.1']", "max_body = 30");
    node.signal(Signal::HUP);
    node.logs("the settings were reloaded").await;
    wire.write(request).await;
    wire.read_until("}").await;
    assert_eq!(new.last().header("x-forwarded-for"), "127.0.0.1");
    assert_eq!(node.order("k").send().await.gist(), "201 done replayed");
    assert_eq!(node.order("large").json(&"1".repeat(31)).send().await.status, 413);
    assert_eq!((old.orders(), new.orders()), (2, 1));
}

#[tokio::test]
async fn settings_that_are_wrong_or_need_a_restart_are_refused_whole_and_the_old_stay() {
    let (app, other) = (App::start(), App::start());
    let node = start(&app, "# top", "").await;
    node.edit(&app.address.to_string(), &other.address.to_string());
    std::fs::write(node.path("short"), "hush\n").unwrap();
    for (old, new, words) in [
        ("# end", "timeot = '1s'", "line 5: gateway.timeot: unknown key"),
        ("# end", "[token.a]\nrole = 'send'\nvalue = '${file:short}'", "at least 16"),
        ("# end", "[token.a]\nrole = 'send'\nvalue = '${file:absent}'", "cannot read absent"),
        (
            "# top",
            "keep_keys = '9d'\nmax_connections = 9\nmax_memory = '1 GiB'",
            "restart can change keep_keys, max_connections, max_memory",
        ),
        ("# end", "max_in_flight = 9\nforms = {}", "gateway.max_in_flight, gateway.forms"),
        ("# end", "observe = true", "gateway.observe"),
    ] {
        node.edit(old, new);
        let detail = refusal(&node).await;
        assert!(detail.contains(words) && !detail.contains("hush"), "{detail}");
        node.edit(new, old);
    }
    std::fs::remove_file(node.path("semel.toml")).unwrap();
    node.signal(Signal::HUP);
    let refused = async || node.metric(r#"semel_reloads_total{result="refused"}"#).await == 7.0;
    until("the hangup is refused too", refused).await;
    assert_eq!(node.order("k").send().await.gist(), "201 done");
    assert_eq!((app.orders(), other.orders()), (1, 0));
    assert!(!node.log().contains("hush"));
}

#[tokio::test]
async fn the_manuals_secret_is_rotated_from_a_file_however_that_is_saved() {
    let app = App::start();
    let node = start(&app, "", "").await;
    let table = example("secret-in-a-file")
        .replace("https://warehouse.example", &format!("http://{}", app.address));
    node.edit("# end", &table);
    std::fs::create_dir(node.path("secrets")).unwrap();
    let utf16 = "\u{feff}hush-4\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = ["hush-0", "hush-1\n", "hush-2\r\n", "\u{feff}hush-3 \r\n\r\n"].map(Vec::from);
    for (number, bytes) in saved.into_iter().chain([utf16]).enumerate() {
        std::fs::write(node.path("secrets/warehouse"), bytes).unwrap();
        assert_eq!(shell(&node, &example("reload")).await, r#"{"reloaded":true}"#);
        node.send("warehouse", &number.to_string(), "{}").await;
        app.has_orders(number + 1).await;
        assert_eq!(app.last().header("authorization"), format!("Bearer hush-{number}"));
    }
    std::fs::write(node.path("secrets/warehouse"), "\n").unwrap();
    assert!(refusal(&node).await.contains("secrets/warehouse is empty"));
    assert!(!node.log().contains("hush"));
}

#[tokio::test]
async fn a_sign_in_outlasts_a_reload_and_ends_with_its_token() {
    let (app, token) = (App::start(), "the-first-value-of-it");
    let node =
        start(&app, &format!("token.day = {{ role = 'support', value = '{token}' }}"), "").await;
    let admin = |method, path| Call::new(node.admin, method, path);
    let with_token =
        |method, path| admin(method, path).header("authorization", &format!("Bearer {token}"));
    let signed_in =
        admin("POST", "/console/login").form(&format!("token={token}&next=/console")).send().await;
    let console = admin("GET", "/console")
        .header("cookie", signed_in.header("set-cookie").split(';').next().unwrap());
    assert_eq!(with_token("POST", "/v1/reload").send().await.status, 403);
    assert_eq!(admin("POST", "/v1/reload").send().await.status, 401);

    reload(&node).await;
    assert_eq!(console.send().await.status, 200);
    node.edit("first", "second");
    reload(&node).await;
    assert_eq!(console.send().await.status, 303);
    assert_eq!(with_token("GET", "/v1/cases").send().await.status, 401);
}

#[tokio::test]
async fn requests_and_messages_run_once_each_through_many_reloads() {
    let (app, receiver) = (App::start(), App::start());
    let destination = DESTINATION.replace("APP", &format!("http://{}", receiver.address));
    let node = start(&app, &destination, "wait = '10s'").await;
    let load = Load::start(vec![node.call("POST", "/orders"); 4]);
    for round in 10..40 {
        for message in 0..4 {
            node.send("app", &format!("{round}-{message}"), "{}").await;
        }
        node.edit(&format!("'{round}s'"), &format!("'{}s'", round + 1));
        node.signal(Signal::HUP);
        reload(&node).await;
    }
    goes_on(&app).await;
    load.assert_each_ran_once(&app, 0).await;
    let done = async || {
        node.json(&["messages", "list", "--state", "done", "--limit", "200"]).await.len() == 120
    };
    until("every message is done", done).await;
    assert_eq!(receiver.orders(), 120);
}

#[tokio::test]
async fn a_request_from_before_a_reload_counts_against_the_limits_and_a_stop_waits_for_it() {
    let app = App::start();
    let mut node = start(&app, "", "max_in_flight = 2\nwait = '1h'\ntimeout = '1h'").await;
    let first = node.order("k").header("x-hold", "before").start();
    app.has_writes(1).await;
    first.abort();
    reload(&node).await;
    let repeat = node.order("k").start();
    node.has_waiters(1).await;
    reload(&node).await;
    assert_eq!(node.order("other").send().await.status, 503);

    node.signal(Signal::TERM);
    node.logs("draining").await;
    node.signal(Signal::HUP);
    assert!(refusal(&node).await.contains("stopping"));
    app.release();
    assert_eq!(repeat.await.unwrap().unwrap().gist(), "201 done replayed");
    assert!(node.first.exit().await.success());
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn a_destination_keeps_its_concurrency_and_its_rate_through_reloads() {
    for (limit, higher) in
        [("concurrency = 1", "concurrency = 2"), ("rate = '1/h'", "rate = '9/s'")]
    {
        let (app, witness) = (App::start(), App::start());
        let other =
            format!("[destination.other]\nurl = 'http://{}'\nidempotent = false", witness.address);
        let node = start(&app, &format!("{DESTINATION}\n{limit}\n{other}"), "").await;
        app.script(&["x-hold: after"]);
        node.send("app", "first", "{}").await;
        app.has_orders(1).await;
        node.send("app", "second", "{}").await;
        for round in ["1", "2", "3"] {
            reload(&node).await;
            // This shows that the relay has looked for work since the reload.
            node.send("other", round, "{}").await;
            assert_eq!(node.end(&format!("other/{round}")).await, "done 1");
        }
        assert_eq!(app.orders(), 1, "{limit}");

        node.edit(limit, higher);
        reload(&node).await;
        assert_eq!(node.end("app/second").await, "done 1");
        // An attempt under way ends even if its destination has left the settings.
        node.edit("destination.app", "destination.new");
        node.edit("'\nidempotent = false\ntimeout", "/new'\nidempotent = false\ntimeout");
        reload(&node).await;
        app.release();
        assert_eq!((node.end("app/first").await.as_str(), app.orders()), ("done 1", 2));
    }
}

#[tokio::test]
async fn a_source_is_added_and_its_secret_rotated_and_a_repeat_is_still_dropped() {
    let app = App::start();
    let node = start(&app, DESTINATION, "").await;
    let event = |token| {
        node.call("POST", "/.semel/webhooks/it").header("authorization", token).json(r#"{"id":1}"#)
    };
    assert_eq!(event("first").send().await.status, 404);
    node.edit(
        "# end",
        "[source.it]\nprovider = 'token'\nsecret = 'first'\nid = '/id'\ndeliver_to = 'app'",
    );
    reload(&node).await;
    assert_eq!(event("first").send().await.status, 200);
    app.has_orders(1).await;
    node.edit("first", "second");
    reload(&node).await;
    assert_eq!(
        [event("first").send().await.status, event("second").send().await.status],
        [401, 200]
    );
    assert_eq!(node.json(&["messages", "list"]).await.len(), 1);
}

#[tokio::test]
async fn published_keys_outlast_a_reload_while_their_issuer_is_down() {
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let key = EncodingKey::from_ec_pem(pair.serialize_pem().as_bytes()).unwrap();
    let keys = json!({ "keys": [Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap()] });
    let claims = json!({ "sub": "ann", "exp": 9_999_999_999_u64 });
    let token = jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &key).unwrap();
    let has_answered = Arc::new(AtomicBool::new(false));
    let only_once = async move || match has_answered.swap(true, Ordering::Relaxed) {
        false => Ok(axum::Json(keys)),
        true => Err(http::StatusCode::SERVICE_UNAVAILABLE),
    };
    let app = App::with(axum::Router::new().route("/keys", get(only_once)), None);
    let node = start(&app, "", "caller.jwt.jwks_url = 'APP/keys'").await;
    for key in ["before", "after"] {
        assert_eq!(node.order(key).header("authorization", &token).send().await.gist(), "201 done");
        reload(&node).await;
    }
}

#[tokio::test]
async fn a_double_click_with_no_script_is_one_order_though_a_reload_comes_between() {
    let app = App::start();
    let node = start(&app, "", "forms = {}\nwait = '1h'").await;
    let click = node.call("POST", "/orders").form("sku=tea").header("x-hold", "before");
    let click = click.header("accept", "text/html").header("sec-fetch-mode", "navigate");
    let click = click
        .header("sec-fetch-site", "same-origin")
        .header("cookie", "sessionid=k3j4h5g6f7d8s9a0q1w2e3r4t5y6u7i8");
    let first = click.start();
    app.has_writes(1).await;
    reload(&node).await;
    let second = click.start();
    until("the second click is in", async || {
        app.writes() > 1 || node.metric("semel_gateway_in_flight").await == 2.0
    })
    .await;
    app.release();
    for response in [first, second] {
        assert_eq!(response.await.unwrap().unwrap().status, 201);
    }
    assert_eq!(app.orders(), 1);
}

#[tokio::test]
async fn a_node_that_observes_reloads_its_upstream_and_names_what_it_cannot() {
    let (old, new) = (App::start(), App::start());
    let node = start(&old, "", "observe = true\n[[gateway.route]]\nmatch = '/orders'").await;
    node.edit(&old.address.to_string(), &new.address.to_string());
    until("the store has opened", async || node.v1("GET", "cases").send().await.status == 200)
        .await;
    reload(&node).await;
    node.order("k").send().await;
    assert_eq!((old.orders(), new.orders()), (0, 1));
    node.edit("# end", "key = '/id'");
    assert!(refusal(&node).await.contains("while observing"));
}
