//! Erasing one caller's data.

use serde_json::json;

use crate::shop::{DAY, ROOT, Shop, each, text};

#[tokio::test]
async fn a_callers_data_goes_and_their_keys_stay_used() {
    let shop = Shop::start("").await;
    let order = |user| {
        shop.order_of(user, "a", json!({ "sku": format!("private-{user}") }))
            .header("x-json", r#"{"to":"private street"}"#)
    };
    for user in ["7", "8"] {
        order(user).send().await;
    }
    shop.commit("7", "evt_1", "private").await;
    for number in 0..130 {
        shop.place("7", &[&format!("k{number}")]).await;
    }
    for _ in 0..2 {
        assert_eq!(
            shop.post(ROOT, "erasures", json!({ "caller": "7" })).await.json(),
            json!({ "erased": 132, "left": 0 })
        );
    }

    for id in each(&shop.get("records?caller=7&limit=200").await["items"], "id") {
        let record = shop.get(&format!("records/{id}")).await;
        assert_eq!(
            (&record["fields"], &record["answer"]["json"]),
            (&json!({ "erased_by": "root" }), &json!(null))
        );
    }
    for (words, count) in [("private-7", 0), ("private", 0), ("private-8", 1)] {
        assert_eq!(
            each(&shop.get(&format!("records?q={words}")).await["items"], "key").len(),
            count
        );
    }
    assert_eq!(order("7").send().await.gist(), "201 answer_not_kept done replayed");
    assert!(order("8").send().await.text().contains("private street"));
    shop.commit("7", "evt_1", "private").await;
    assert_eq!(
        (shop.record("evt_1").await["fields"].clone(), shop.app.orders()),
        (json!({ "erased_by": "root" }), 132)
    );
}

#[tokio::test]
async fn what_a_case_needs_is_left_until_it_is_settled_and_then_its_words_go_too() {
    let shop = Shop::flagging().await;
    shop.place("7", &["a", "b"]).await;
    let case = shop.case("duplicate").await;
    let path = format!("cases/{}", text(&case["id"]));
    shop.post(DAY, &format!("{path}/notes"), json!({ "view": "buyer", "text": "private" })).await;
    shop.order_of("7", "lost", "{}").header("x-status", "500").send().await;
    let erase = async || shop.json(&["erase", "--caller", "7"]).await.remove(0);
    assert_eq!(erase().await, json!({ "erased": 0, "left": 4 }));

    shop.decide(DAY, json!({ "as": "duplicate", "note": "private" }), &[&case]).await;
    assert_eq!(erase().await, json!({ "erased": 3, "left": 1 }));
    let left = shop.get(&path).await;
    assert!(!left.to_string().contains("private") && left["closed_by"] == "day", "{left}");
    assert_eq!(shop.order_of("7", "lost", "{}").send().await.gist(), "409 outcome_unknown unknown");
    assert_eq!(
        shop.json(&["erase", "--caller", "report"]).await,
        [json!({ "erased": 0, "left": 0 })]
    );
}
