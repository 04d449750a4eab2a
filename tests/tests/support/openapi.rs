//! The OpenAPI document, judged by others' validators against what each route really takes and gives.

use semel_tests::{Call, Peer};
use serde_json::{Value, json};

use crate::shop::{ROOT, Shop, rule, text};

#[tokio::test]
async fn the_document_is_valid_and_every_route_keeps_to_it() {
    let source = "[source.bank]\nprovider = 'unverified'\nid = '/id'\ndeliver_to = 'shop'";
    let shop = Shop::start(&(rule("flag", "10m") + source)).await;
    shop.call("POST", "/.semel/webhooks/bank").json(r#"{"id":"1"}"#).send().await;
    shop.heard().await;
    shop.place("7", &["a", "b"]).await;
    let case = shop.case("duplicate").await;
    let (id, message) = (text(&case["id"]), shop.stuck("ship/1", "x-refuse: 429").await);
    let decision = |action| json!({ "as": action, "records": [{ "id": case["record"], "version": case["version"] }] });
    let appeal =
        json!({ "caller": "7", "orders": [{ "key": "a" }, { "field": "order", "value": 2 }] });

    let mut samples = Vec::new();
    for (route, path, body, status) in [
        ("overview", "overview".into(), Value::Null, 200),
        ("observed", "observed".into(), Value::Null, 200),
        ("records", "records?limit=2".into(), Value::Null, 200),
        ("records/{id}", format!("records/{message}"), Value::Null, 200),
        ("records/{id}", format!("records/{}", shop.app.order_ids()[0]), Value::Null, 200),
        ("records/{id}", format!("records/{id}"), Value::Null, 404),
        ("cases", "cases".into(), Value::Null, 200),
        (
            "cases/{id}/notes",
            format!("cases/{id}/notes"),
            json!({ "view": "buyer", "text": "twice" }),
            200,
        ),
        ("cases/{id}", format!("cases/{id}"), Value::Null, 200),
        ("decisions", "decisions".into(), decision("not-duplicate"), 200),
        ("decisions", "decisions".into(), decision("duplicate"), 409),
        ("appeals", "appeals".into(), appeal, 202),
        ("appeals/{id}", format!("appeals/{}", text(&case["record"])), Value::Null, 200),
        (
            "destinations/{name}/pause",
            "destinations/warehouse/pause".into(),
            json!({ "note": "down" }),
            200,
        ),
        ("destinations", "destinations".into(), Value::Null, 200),
        ("destinations/{name}/resume", "destinations/warehouse/resume".into(), json!({}), 200),
        ("messages/{destination}", "messages/warehouse".into(), json!([1]), 202),
        ("messages/{destination}/{key}", "messages/warehouse/ship%2F1".into(), Value::Null, 200),
        (
            "replays",
            "replays".into(),
            json!({ "source": "bank", "since": "2020-01-01T00:00:00Z" }),
            202,
        ),
        ("replays", "replays".into(), Value::Null, 200),
        ("replays/{source}/{number}", "replays/bank/1".into(), Value::Null, 200),
        ("reload", "reload".into(), json!({}), 200),
        ("erasures", "erasures".into(), json!({ "caller": "7" }), 200),
    ] {
        let answer = match &body {
            Value::Null => shop.v1(ROOT, "GET", &path).send().await,
            body => shop.v1(ROOT, "POST", &path).key("k").json(&body.to_string()).send().await,
        };
        assert_eq!(answer.status, status, "{answer:?}");
        let media_type = answer.header("content-type");
        samples.push(json!({ "path": format!("/v1/{route}"), "sent": body, "status": status, "type": media_type, "got": answer.json() }));
    }
    let document = Call::new(shop.admin, "GET", "/v1/openapi.json").send().await.json();
    std::fs::write(
        shop.path("samples.json"),
        json!({ "document": document, "samples": samples }).to_string(),
    )
    .unwrap();
    assert_eq!(
        Peer::drive("openapi.py", shop.path("samples.json").display()).await,
        json!({ "untried": [] })
    );
}
