//! Each limit on time, a few milliseconds to either side.

use std::time::Duration;

use axum::Router;
use axum::routing::get;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use semel_tests::{App, Call, Wire, until};

use crate::{Held, TOKEN, WEBHOOK, accept, begin_upload, listen, status};

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test]
async fn a_body_has_thirty_seconds_and_a_small_one_ten() {
    let app = App::start();
    let semel = Held::start(&app).await;
    for (to, path, seconds) in [
        (semel.address, "/orders", 30),
        (semel.address, WEBHOOK, 30),
        (semel.admin, "/v1/messages/app", 30),
        (semel.address, "/.semel/abandon", 10),
        (semel.admin, "/v1/decisions", 10),
        (semel.admin, "/console/login", 10),
    ] {
        let mut wire = begin_upload(to, path, "k", 2).await;
        assert_eq!(semel.ends_after(seconds * SECOND, status(&mut wire)).await, "408", "at {path}");
    }
    assert_eq!(app.writes(), 0);
}

#[tokio::test]
async fn a_stream_ends_after_five_minutes() {
    let semel = Held::start(&App::start()).await;
    let head = "GET /.semel/events?key=k HTTP/1.1\nHost: a\nX-User: 7\nConnection: close\n\n";
    let mut wire = Wire::open(semel.address, head).await;
    assert!(wire.read_until("data: ").await.starts_with("HTTP/1.1 200"));
    let rest = semel.ends_after(300 * SECOND, wire.read_to_end()).await;
    assert!(rest.ends_with(b"\r\n0\r\n\r\n"), "it broke off");
}

#[tokio::test]
async fn a_sign_in_lasts_twelve_hours() {
    let semel = Held::start(&App::start()).await;
    let form = format!("token={TOKEN}");
    let signed_in = Call::new(semel.admin, "POST", "/console/login").form(&form).send().await;
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    let page = Call::new(semel.admin, "GET", "/console").header("cookie", cookie);
    let millisecond = Duration::from_millis(1);
    semel.advance(12 * 3600 * SECOND - millisecond);
    assert_eq!(page.send().await.status, 200);
    semel.advance(millisecond);
    assert_eq!(page.send().await.header("location"), "/console/login");
}

#[tokio::test]
async fn an_app_that_is_not_connected_in_five_seconds_has_done_nothing() {
    let (silent, address) = listen().await;
    let semel = Held::with(&App::start(), &format!("upstream = 'https://{address}'")).await;
    let order = semel.order("k").start();
    let _handshake = accept(&silent).await;
    let answer = semel.ends_after(5 * SECOND, order).await.unwrap().unwrap();
    assert_eq!(answer.gist(), "503 upstream_unavailable not-done");
}

#[tokio::test]
async fn a_caller_and_published_keys_are_awaited_for_five_seconds() {
    let token = [r#"{"alg":"ES256","kid":"a"}"#, "{}", "signature"];
    let token = token.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
    for caller in ["ask", "jwt.jwks_url"] {
        let app = App::with(Router::new().route("/silent", get(std::future::pending::<()>)), None);
        let gateway = format!("upstream = 'APP'\ncaller.{caller} = 'APP/silent'");
        let semel = Held::with(&app, &gateway).await;
        let order = semel.order("k").header("authorization", &format!("Bearer {token}")).start();
        until("the app is asked", async || !app.seen().is_empty()).await;
        let answer = semel.ends_after(5 * SECOND, order).await.unwrap().unwrap();
        assert_eq!((answer.gist(), app.writes()), ("503 upstream_unavailable unknown".into(), 0));
    }
}

#[tokio::test]
async fn a_stalled_disk_is_awaited_for_ten_seconds_by_an_event_and_two_by_a_message() {
    for seconds in [10, 2] {
        let semel = Held::start(&App::start()).await;
        let call = match seconds {
            10 => semel.webhook(r#"[{"id":"a"}]"#),
            _ => semel.api("POST", "app").key("a").json("{}"),
        };
        // A relay's last write as it starts is to name its destinations. The next sync is then the call's.
        let is_named = async || {
            semel.json(&["destinations", "list"]).await.iter().any(|it| it["state"] == "open")
        };
        until("the relay has started", is_named).await;

        let mut sent = None;
        semel.stall_disk(async || sent = Some(call.start())).await;
        let answer = semel.ends_after(seconds * SECOND, sent.unwrap()).await.unwrap().unwrap();
        assert!(answer.gist().starts_with("503 store_unavailable"), "{answer:?}");
        semel.resume_disk();
        assert!(call.send().await.status < 300);
        assert_eq!(semel.json(&["messages", "list"]).await.len(), 1);
    }
}

#[tokio::test]
async fn a_client_that_sends_nothing_has_75_seconds_on_either_port() {
    let semel = Held::start(&App::start()).await;
    for to in [semel.address, semel.admin] {
        let mut silent = Wire::open(to, "").await;
        // Nothing shows when its timer is set, but for a connection that came later being served.
        let later = join_all((0..16).map(|_| Wire::open(to, "GET /healthz HTTP/1.1\nHost: a\n\n")));
        join_all(later.await.iter_mut().map(status)).await;
        assert_eq!(semel.ends_after(75 * SECOND, silent.read_to_end()).await, b"");
    }
}

#[tokio::test]
async fn a_caller_may_ask_100_times_at_once_and_then_20_times_a_second() {
    let semel = Held::start(&App::start()).await;
    let ask = semel.call("GET", "/.semel/outcome?key=k").header("x-user", "7");
    for allowed in [100, 20] {
        for _ in 0..allowed {
            assert_eq!(ask.send().await.status, 200);
        }
        assert_eq!(ask.send().await.gist(), "429 rate_limited unknown");
        semel.advance(SECOND);
    }
}
