//! `/v1/messages`.

use futures_util::future::join_all;
use semel_tests::{App, Call, Relays, Semel, Wire};

use crate::{ONCE, keys};

#[tokio::test]
async fn copies_of_a_handover_make_one_message_and_another_payload_is_refused() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    let admins = [relays.admin, relays.second.as_ref().map_or(relays.admin, |it| it.admin)];
    let copies: Vec<_> = (0..20)
        .map(|n| {
            relays
                .api("POST", "app")
                .to(admins[n % 2])
                .key("k")
                .json([r#"{"a":1,"b":2}"#, r#"{ "b": 2.0, "a": 1 }"#][n % 2])
        })
        .collect();
    let answers = join_all(copies.iter().map(Call::send)).await;
    assert!(answers.iter().all(|answer| answer.status == 202));
    assert_eq!(answers.iter().filter(|it| it.header("idempotent-replayed").is_empty()).count(), 1);
    assert_eq!(relays.end("app/k").await, "done 1");

    let other = relays.api("POST", "app").key("k").json(r#"{"a":2}"#).send().await;
    assert_eq!(
        (other.gist().as_str(), &other.json()["earlier"]),
        ("422 key_reused", &"done".into())
    );
    assert_eq!(copies[0].send().await.gist(), "202 done replayed");
    assert_eq!(keys(&app), ["k"]);
}

#[tokio::test]
async fn a_payload_of_any_kind_and_up_to_the_limit_arrives_byte_for_byte() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    let noise = |len: usize| (0..len).map(|at| (at * 7 % 256) as u8).collect::<Vec<_>>();
    let spaced = b" { \"n\" : 12345678901234567890.10 }\r\n".to_vec();
    let payloads =
        [("image/png", noise(10 << 20)), ("application/json", spaced), ("text/plain", Vec::new())];
    for (key, (media_type, bytes)) in ["a", "b", "c"].into_iter().zip(payloads) {
        let call = relays.api("POST", "app?wait=30s").key(key).header("cookie", "hush");
        assert_eq!(call.body(media_type, bytes.clone()).send().await.gist(), "202 done");
        let seen = app.last();
        assert!(seen.body == bytes, "{key}");
        assert_eq!(
            (seen.header("content-type"), seen.header("cookie"), seen.header("authorization")),
            (media_type, "", "")
        );
    }
    let over = relays.api("POST", "app").key("d").body("image/png", noise((10 << 20) + 1));
    assert_eq!(over.send().await.gist(), "413 body_too_large unknown");
    assert_eq!(relays.api("GET", "app/d").send().await.gist(), "404 message_missing not-done");
}

#[tokio::test]
async fn a_read_waits_for_the_outcome_and_shows_the_answer_with_every_digit() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    app.script(&[r#"x-hold: after; x-json: {"id":12345678901234567890123}"#]);
    relays.send("app", "order/7 a?b", "{}").await;
    app.has_orders(1).await;
    let read = |wait| relays.api("GET", &format!("app/order/7%20a%3Fb?wait={wait}"));
    assert_eq!(read("50ms").send().await.gist(), "200 running");

    let waiting = read("60s").start();
    app.release();
    let answer = waiting.await.unwrap().unwrap();
    assert_eq!((answer.gist().as_str(), &answer.json()["status"]), ("200 done", &201.into()));
    assert!(answer.text().contains(r#""json":{"id":12345678901234567890123}"#), "{answer:?}");
}

#[tokio::test]
async fn a_delayed_message_waits() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    let before = std::time::Instant::now();
    relays.api("POST", "app?delay=1s").key("later").json("{}").send().await;
    assert_eq!(relays.end("app/later").await, "done 1");
    assert!((app.last().at - before).as_millis() >= 999);
}

#[tokio::test]
async fn what_cannot_be_a_message_is_refused_with_its_cause_and_is_not_kept() {
    let app = App::start();
    let relays = Relays::to(&app, ONCE).await;
    let post = |path| relays.api("POST", path).json("{}");
    let deep = "[".repeat(200) + &"]".repeat(200);
    for (call, code, words) in [
        (post("app"), "key_missing", "Idempotency-Key"),
        (post("app").key(&"k".repeat(256)), "key_invalid", "longer than 255"),
        (post("app").key("k").key("l"), "key_invalid", "more than once"),
        (post("two%20words").key("k"), "request_invalid", "destination"),
        (post("app?delay=10").key("k"), "request_invalid", "with its unit"),
        (post("app?delay=11y").key("k"), "request_invalid", "3650 days"),
        (post("app?dealy=1s").key("k"), "request_invalid", "dealy"),
        (post("app?wait=61s").key("k"), "request_invalid", "at most 60s"),
        (post("app").key("k").json(&deep), "body_too_complex", "nested"),
    ] {
        let answer = call.send().await;
        assert_eq!((answer.status, &answer.json()["code"]), (400, &code.into()));
        assert!(answer.text().contains(words), "{answer:?}");
    }
    let head = "POST /v1/messages/app HTTP/1.1\nhost: a\nauthorization: Bearer admin-hush-0123456789\nidempotency-key: k";
    let mut cut_off = Wire::open(relays.admin, &format!("{head}\ncontent-length: 9\n\n{{}}")).await;
    tokio::io::AsyncWriteExt::shutdown(&mut cut_off.0).await.unwrap();
    cut_off.read_to_end().await;
    assert!(relays.json(&["messages", "list"]).await.is_empty());
}

#[tokio::test]
async fn nothing_gets_in_without_the_token_and_there_is_no_default() {
    let app = App::start();
    let (relays, tokenless) = (Relays::to(&app, ONCE).await, Semel::start(&app, "").await);
    for admin in [relays.admin, tokenless.admin] {
        for given in ["", "Bearer ", "Bearer admin-hush-012345678", "Basic admin-hush-0123456789"] {
            for (method, path) in [("POST", "/v1/messages/app"), ("GET", "/v1/messages/app/k")] {
                let call = Call::new(admin, method, path).key("k").header("authorization", given);
                assert_eq!(call.send().await.gist(), "401 token_invalid unknown");
            }
        }
    }
    let closed = relays.api("GET", "app/k").to(tokenless.admin).send().await;
    assert!(closed.text().contains("without SEMEL_ADMIN_TOKEN"));
    assert!(relays.json(&["messages", "list"]).await.is_empty());
}
