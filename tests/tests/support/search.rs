//! Finding records and cases, page by page, and the overview's figures.

use semel_tests::until;
use serde_json::json;

use crate::shop::{DAY, Shop, each, rule, text};

#[tokio::test]
async fn one_search_finds_a_key_a_caller_an_id_or_a_recorded_value_as_people_type_them() {
    let shop = Shop::start("").await;
    shop.order_of("user-7", "a/1", json!({ "sku": "ชาไทย", "cart": "Cart-A" }))
        .header("x-json", r#"{"order":1041}"#)
        .send()
        .await;
    shop.order_of("user-8", "b", json!({ "sku": "抹茶", "amount": 1041 })).send().await;
    shop.commit("user-7", "evt_1", "12.5").await;
    let id = &shop.app.order_ids()[1];
    for (typed, keys) in [
        ("a/1", &["a/1"][..]),
        ("user-7", &["evt_1", "a/1"]),
        (&id.to_uppercase(), &["b"]),
        (" #1041 ", &["b", "a/1"]),
        ("＃１０４１", &["b", "a/1"]),
        ("order = 1041", &["a/1"]),
        ("cart-a", &["a/1"]),
        ("ชาไทย", &["a/1"]),
        ("抹茶", &["b"]),
        ("12.5", &["evt_1"]),
        ("104", &[]),
        ("%", &[]),
        ("' OR 1=1 --", &[]),
        ("a\0", &[]),
        ("#", &[]),
    ] {
        let query: String = typed.bytes().map(|byte| format!("%{byte:02x}")).collect();
        assert_eq!(
            each(&shop.get(&format!("records?q={query}")).await["items"], "key"),
            keys,
            "{typed}"
        );
    }
    assert_eq!(each(&shop.get("records?q=1041&caller=user-7").await["items"], "key"), ["a/1"]);
    assert_eq!(
        shop.json(&["keys", "list", "#1041"]).await,
        shop.get("records?q=1041").await["items"].as_array().unwrap()[..]
    );
}

#[tokio::test]
async fn pages_of_records_and_of_cases_give_each_once() {
    let shop = Shop::start("").await;
    for number in 0..7 {
        shop.place("tea", &[&format!("k{number}")]).await;
        shop.commit("7", &format!("evt_{number}"), "1").await;
        shop.stuck(&format!("m{number}"), "x-refuse: 429").await;
    }
    for (list, count) in [
        ("records?q=tea", 14),
        ("records?state=failed", 7),
        ("records?caller=7", 7),
        ("cases?cause=failed", 7),
    ] {
        let (whole, mut paged, mut after) = (shop.get(list).await, Vec::new(), String::new());
        loop {
            let page = shop.get(&format!("{list}&limit=3{after}")).await;
            paged.extend(page["items"].as_array().unwrap().clone());
            let Some(next) = page["next"].as_str() else { break };
            after = format!("&after={next}");
        }
        assert_eq!((paged.len(), json!(paged)), (count, whole["items"].clone()), "{list}");
    }
    for wrong in [
        "records?limit=0",
        "records?limit=201",
        "records?after=x",
        "records?stat=done",
        "cases?cause=x",
        "records/x",
    ] {
        assert_eq!(
            shop.v1(DAY, "GET", wrong).send().await.gist(),
            "400 request_invalid",
            "{wrong}"
        );
    }
}

#[tokio::test]
async fn the_overview_counts_each_kind_of_duplicate_that_was_stopped() {
    let source = "[source.bank]\nprovider = 'unverified'\nid = '/id'\ndeliver_to = 'shop'";
    let shop = Shop::start(&format!("{}{source}", rule("confirm", "10m"))).await;
    for _ in 0..3 {
        shop.order("7", "a").send().await;
        shop.order("7", "b").send().await;
    }
    for _ in 0..2 {
        assert_eq!(
            shop.call("POST", "/.semel/webhooks/bank").json(r#"{"id":"e1"}"#).send().await.status,
            200
        );
        shop.api("POST", "shop").key("m").json("{}").send().await;
    }
    shop.stuck("ship", "x-refuse: 429").await;
    let counts = async || {
        let stopped = shop.get("overview").await["stopped"].as_array().unwrap().clone();
        ["request", "similar", "webhook", "message"].map(|kind| {
            stopped
                .iter()
                .filter(|it| it["kind"] == kind)
                .map(|it| it["count"].as_u64().unwrap())
                .sum::<u64>()
        })
    };
    until("the counts are written", async || counts().await == [2, 3, 1, 1]).await;
    let overview = shop.get("overview").await;
    assert_eq!(
        (&overview["open_cases"], &overview["destinations"][1]["backlog"]["failed"]),
        (&json!({ "failed": 1 }), &json!(1))
    );
    assert_eq!(text(&shop.record("bank:e1").await["scope"]), "source:bank");
}

#[tokio::test]
async fn an_answer_that_is_kept_with_its_cookies_is_not_shown() {
    let shop = Shop::start("replay_cookies = true").await;
    shop.order("7", "login")
        .header("x-say", "set-cookie=s=hush")
        .header("x-json", r#"{"token":"hush"}"#)
        .send()
        .await;
    shop.place("7", &["plain"]).await;
    assert!(!shop.record("login").await.to_string().contains("hush"));
    assert_eq!(shop.record("plain").await["answer"]["json"], json!({ "order": 2 }));
}
