//! What a collation, a lax session, the server's JSON or its packets could do to an argument.

use semel::once::Error;
use semel::{bind, once};
use semel_tests::mysql;
use serde_json::value::RawValue;

use super::Session;
use super::suite::{Shop, insert};
use crate::Failure;

#[tokio::test]
async fn keys_callers_and_values_that_a_collation_would_merge_stay_apart() {
    let shop = Shop::open().await;
    let mut db = shop.pool.acquire().await.unwrap();
    for (id, text) in (1..).zip(["a", "A", "a ", "á", "a\u{301}"]) {
        assert_eq!(shop.order(text, "k", id).await, (id, false));
        assert_eq!(bind(&mut *db, "slip", text, text).await.unwrap(), text);
        if text.is_ascii() {
            assert_eq!(shop.order("", text, id).await, (id, false));
            assert!(semel::send(&mut *db, "mail", text, &id).await.unwrap());
        }
    }
}

#[tokio::test]
async fn a_lax_session_gets_no_argument_cut_or_guessed() {
    let shop = Shop::open().await;
    let mut app = Session::open(&shop.url).await;
    app.run("SET sql_mode = ''; BEGIN").await;
    for call in [
        "claim('orders', '', REPEAT('k', 300), NULL, NULL, 60)",
        r"claim('orders', '', 'k\n', NULL, NULL, 60)",
        r"claim('orders\n', '', 'k', NULL, NULL, 60)",
        "claim(REPEAT('n', 65), '', 'k', NULL, NULL, 60)",
        "claim('orders', '', 'é', NULL, NULL, 60)",
        "claim('orders', NULL, 'k', NULL, NULL, 60)",
        "claim('orders', REPEAT('é', 128), 'k', NULL, NULL, 60)",
        "claim('orders', x'ff', 'k', NULL, NULL, 60)",
        "claim('orders', x'c285', 'k', NULL, NULL, 60)",
        "claim('orders', '', 'k', NULL, NULL, '35 days')",
        "claim('orders', '', 'k', NULL, NULL, 0)",
        "claim('orders', '', 'k', NULL, '[]', 60)",
        r#"claim('orders', '', 'k', NULL, '{"id": 12345678901234567890123}', 60)"#,
        "finish('orders', '', 'k', 'not JSON')",
        "bind('slip', REPEAT('v', 256), 1)",
        "bind('slip', 'v', x'ff')",
        "send('mail', 'k', NULL, 0, NULL, NULL, NULL)",
        "send('mail', 'k', x'22ff22', 0, NULL, NULL, NULL)",
        "send('mail', 'k', CONCAT(REPEAT('[', 101), REPEAT(']', 101)), 0, NULL, NULL, NULL)",
        "send('mail', 'k', '1', '1 hour', NULL, NULL, NULL)",
        "send('mail', 'k', '1', 3651 * 86400, NULL, NULL, NULL)",
        r#"send('mail', 'k', '1', 0, '{"a": []}', NULL, NULL)"#,
        "send('mail', 'k', '1', 0, NULL, '', NULL)",
        "send('mail', 'k', '1', 0, NULL, REPEAT('g', 256), NULL)",
        "reschedule('mail', 'k', '2030-01-01 00:00:00')",
        "reschedule('mail', 'k', NULL)",
        "sweep('all')",
    ] {
        assert_eq!(app.run(&format!("CALL semel_{call}")).await, "SE001", "{call}");
    }
    let rows =
        ["claims", "records", "bindings"].map(|it| format!("SELECT count(*) FROM semel_{it}"));
    assert_eq!(app.run(&rows.join(";")).await, "0 0 0");
}

#[tokio::test]
async fn requests_are_compared_by_every_digit_and_in_the_documented_spelling() {
    let shop = Shop::open().await;
    let order = async |json: &str| {
        let request = RawValue::from_string(json.into()).unwrap();
        let order = once("orders", 7, "k").request(&request);
        order.run(&shop.pool, async |db| insert(db, 1).await).await
    };
    order(r#"{"total":500.00,"id":12345678901234567890123,"to":"\u00e9"}"#).await.unwrap();
    let spelled = r#"{"id": 12345678901234567890123, "to": "é", "total": 500}"#;
    assert!(order(spelled).await.unwrap().duplicate);
    let other = order(&spelled.replace("123,", "124,")).await;
    assert!(matches!(other, Err(Failure::Semel(Error::KeyReused))));

    let claim = format!("BEGIN; CALL semel_claim('orders', 7, 'k', '{spelled}', NULL, 60); COMMIT");
    assert_eq!((mysql(&shop.url, &claim).await.as_str(), shop.orders().await), ("0\t1", 1));
}

#[tokio::test]
async fn a_result_and_recorded_fields_keep_every_character_in_a_latin1_database() {
    let shop = Shop::open().await;
    mysql(&shop.url, "ALTER DATABASE CHARACTER SET latin1; DROP PROCEDURE semel_claim").await;
    semel::Ledger::open(&shop.url).await.unwrap().close().await;
    let text = "Tea \"ชา\" \\ 😀 É";
    let order = || once("orders", "ก", "k").record(text, text);
    for _ in 0..2 {
        let outcome = order().run(&shop.pool, async |_| Ok::<_, Error>(text.to_owned())).await;
        assert_eq!(outcome.unwrap().value, text);
    }
    let list =
        ["keys", "list", "--json", "--field", &format!("{text}={text}"), "--store", &shop.url];
    let found = semel_tests::run("/".as_ref(), &[], &list).await.unwrap();
    assert_eq!(found.parse::<serde_json::Value>().unwrap()["fields"][text], text);
}

#[tokio::test]
async fn a_payload_of_ten_mebibytes_of_quotes_is_stored_and_a_longer_one_is_refused() {
    const LIMIT: usize = 10 * 1024 * 1024;
    let shop = Shop::open().await;
    let mut db = shop.pool.acquire().await.unwrap();
    let quotes = "'".repeat(LIMIT - 2);
    assert!(semel::send(&mut *db, "mail", "k", &quotes).await.unwrap());
    assert_eq!(
        mysql(&shop.url, "SELECT LENGTH(body) FROM semel_payloads").await,
        LIMIT.to_string()
    );
    let longer = semel::send(&mut *db, "mail", "longer", &(quotes + "'")).await;
    assert!(matches!(longer, Err(Error::Invalid(_))));
}
