//! The manual's fixed limits, each at its edge and one past it. Those that are settings, times or loads
//! have tests of their own.

use semel_tests::{Call, Wire};
use serde_json::{Value, json};

use crate::shop::{DAY, SENDER, Shop, each, rule, text};

const MIB: usize = 1 << 20;

/// `call` makes a request of the given size. At `limit` it gets `within`, and just past that `beyond`.
async fn edge(limit: usize, [within, beyond]: [&str; 2], call: impl Fn(usize) -> Call) {
    for (size, gist) in [(limit, within), (limit + 1, beyond)] {
        let got = call(size).send().await.gist();
        assert!(got.starts_with(gist), "at {size}: {got}");
    }
}

fn padded(json: Value, size: usize) -> String {
    let json = json.to_string();
    " ".repeat(size - json.len()) + &json
}

#[tokio::test]
async fn a_guarded_request() {
    let shop = Shop::start("").await;
    let order = |size: usize| shop.order("7", &format!("size-{size}"));
    edge(255, ["201", "400 key_invalid"], |size| shop.order("7", &"k".repeat(size))).await;
    edge(255, ["201", "401 caller_missing"], |size| shop.order(&"u".repeat(size), "k")).await;
    edge(10 * MIB, ["201", "413 body_too_large"], |size| {
        order(size).body("image/png", vec![7; size])
    })
    .await;
    edge(128, ["201", "400 body_too_complex"], |size| {
        order(size).json(&("[".repeat(size) + &"]".repeat(size)))
    })
    .await;
    edge(10_000, ["201", "400 body_too_complex"], |size| {
        order(size).form(&vec!["a=1"; size].join("&"))
    })
    .await;

    let large = |size: usize| order(size).header("x-size", &size.to_string());
    edge(MIB, ["201 done", "201 done"], large).await;
    edge(MIB, ["201 done replayed", "201 answer_not_kept"], large).await;

    for (size, is_recorded) in [(512, true), (513, false)] {
        order(size).json(&json!({ "sku": "s".repeat(size) }).to_string()).send().await;
        assert_eq!(
            shop.record(&format!("size-{size}")).await["fields"]["sku"].is_string(),
            is_recorded
        );
    }
}

#[tokio::test]
async fn the_routes_for_clients() {
    let shop = Shop::start("").await;
    let keys: Vec<_> = (0..11).map(|key| key.to_string()).collect();
    shop.place("7", &keys.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let post = |path, body: String| shop.call("POST", path).header("x-user", "7").json(&body);
    let appeal = |orders: usize, reason: usize| {
        let orders: Value = keys[..orders].iter().map(|key| json!({ "key": key })).collect();
        post(
            "/.semel/appeals",
            json!({ "orders": orders, "reason": "ก".repeat(reason) }).to_string(),
        )
    };
    edge(8192, ["200", "413 body_too_large"], |size| {
        post("/.semel/abandon", padded(json!({ "key": "k" }), size))
    })
    .await;
    edge(10, ["202", "400 request_invalid"], |size| appeal(size, 1)).await;
    edge(2000, ["202", "400 request_invalid"], |size| appeal(2, size)).await;

    let mut streams = Vec::new();
    let mut stream = async |user: usize, keys: usize| {
        let query: Vec<_> = (0..keys).map(|key| format!("key=open-{key}")).collect();
        let head =
            format!("GET /.semel/events?{} HTTP/1.1\nHost: a\nX-User: {user}\n\n", query.join("&"));
        let mut wire = Wire::open(shop.address, &head).await;
        let status = wire.read_until("\r\n").await[9..12].to_owned();
        streams.push(wire);
        status
    };
    assert_eq!(stream(0, 33).await, "400");
    for user in 0..4096 / 32 {
        assert_eq!(stream(user, 32).await, "200");
    }
    assert_eq!(stream(0, 1).await, "503");
}

#[tokio::test]
async fn a_message() {
    let shop = Shop::start("").await;
    let send = |size: usize, query: String| {
        shop.v1(SENDER, "POST", &format!("messages/warehouse?{query}"))
            .key(&size.to_string())
            .json("{}")
    };
    edge(10 * MIB, ["202", "413 body_too_large"], |size| {
        send(size, String::new()).body("image/png", vec![7; size])
    })
    .await;
    edge(3650 * 86_400, ["202", "400 request_invalid"], |size| {
        send(size, format!("delay={size}s"))
    })
    .await;
    edge(60_000, ["202", "400 request_invalid"], |size| send(size, format!("wait={size}ms"))).await;
}

#[tokio::test]
async fn a_webhook() {
    let shop = Shop::start("[source.open]\nprovider = 'unverified'\nevents = ''\ntype = '/t'\ntypes = 'wanted'\nid = '/id'\ndeliver_to = 'shop'").await;
    let post = |body: String| shop.call("POST", "/.semel/webhooks/open").json(&body);
    edge(10 * MIB, ["200", "413 body_too_large"], |size| post(padded(json!([]), size))).await;
    let batch = |size| {
        post((0..size).map(|id| json!({ "id": id, "t": "other" })).collect::<Value>().to_string())
    };
    edge(10_000, ["200", "413 body_too_large"], batch).await;
}

#[tokio::test]
async fn the_api() {
    let shop = Shop::start("").await;
    shop.stuck("ship", "x-refuse: 429").await;
    let notes = format!("cases/{}/notes", text(&shop.case("failed").await["id"]));
    let post = |path: &str, body: String| shop.v1(DAY, "POST", path).json(&body);
    let note = |text: String| json!({ "view": "shop", "text": text });
    edge(128 * 1024, ["20", "413 body_too_large"], |size| {
        post(&notes, padded(note("padded".into()), size))
    })
    .await;
    edge(4000, ["20", "400 request_invalid"], |size| {
        post(&notes, note("ก".repeat(size)).to_string())
    })
    .await;
    for number in 3..200 {
        post(&notes, note(number.to_string()).to_string()).send().await;
    }
    edge(200, ["20", "400 request_invalid"], |size| {
        post(&notes, note(size.to_string()).to_string())
    })
    .await;
    edge(200, ["200", "400 request_invalid"], |size| {
        shop.v1(DAY, "GET", &format!("records?limit={size}"))
    })
    .await;

    let version = shop.case("failed").await["version"].clone();
    let decide = |size| {
        let records: Value =
            (0..size).map(|id| json!({ "id": format!("{id:032x}"), "version": version })).collect();
        post("decisions", json!({ "as": "done", "records": records }).to_string())
    };
    let [within, beyond] = [decide(200).send().await, decide(201).send().await];
    assert_eq!((within.status, beyond.gist().as_str()), (409, "400 request_invalid"));
}

#[tokio::test]
async fn the_copies_of_a_batchs_envelope() {
    let shop = Shop::start("[source.open]\nprovider = 'unverified'\nevents = '/e'\ntype = '/t'\ntypes = 'wanted'\nid = '/id'\ndeliver_to = 'shop'").await;
    let events: Value = (0..16).map(|id| json!({ "id": id, "t": "other" })).collect();
    let uncopied = events.to_string().len() - "[]".len();
    let header = "content-type".len() + "application/json".len();
    edge(MIB, ["200", "413 body_too_large"], |size| {
        let body = padded(json!({ "e": events }), size - header + uncopied);
        shop.call("POST", "/.semel/webhooks/open").json(&body)
    })
    .await;
}

#[tokio::test]
async fn an_answer_in_a_page_and_in_a_commands_output() {
    let shop = Shop::start("").await;
    let cookie = shop.sign_in(DAY).await;
    for size in [2000, 2001, 4000, 4001] {
        let (key, answer) = (size.to_string(), "a".repeat(size - 1) + "~");
        shop.order("7", &key).header("x-json", &answer).send().await;
        let id = text(&shop.record(&key).await["id"]).to_owned();
        let page = shop.page(&cookie, "GET", &format!("/records/{id}")).send().await;
        assert!(page.text().contains(&answer[..size - 1]));
        assert_eq!(page.text().contains(&answer), size <= 4000, "at {size}");
        let printed = shop.keys(&["show", &id]).await.unwrap();
        assert_eq!(printed.contains(&answer), size <= 2000, "at {size}");
        assert!(shop.keys(&["show", &id, "--json"]).await.unwrap().contains(&answer));
    }
}

#[tokio::test]
async fn a_form_that_a_page_can_send_again() {
    let route = "[[gateway.route]]\nmatch = 'POST /checkout'\nname = 'checkout'\nrecord = { sku = 'form:sku', amount = 'form:amount' }";
    let shop = Shop::start(&format!("{route}\n{}", rule("confirm", "10m"))).await;
    let order = |key: &str, note: usize| {
        let call = shop.call("POST", "/checkout").header("x-user", "7").key(key);
        let form = format!("sku=tea&amount=500&note={}", "n".repeat(note));
        call.header("sec-fetch-mode", "navigate").form(&form)
    };
    assert_eq!(order("a", 0).send().await.status, 201);
    let room = MIB - "skuteaamount500noteSemel-Confirma".len();
    for (note, has_button) in [(room, true), (room + 1, false)] {
        let page = order(&note.to_string(), note).send().await;
        assert_eq!((page.status, page.text().contains("<button>")), (409, has_button));
    }
    assert_eq!(shop.app.orders(), 1);
}

#[tokio::test]
async fn the_orders_that_are_remembered_as_alike() {
    let shop = Shop::asking().await;
    // A confirmed order that is then found not to have happened is no longer asked about.
    for (user, later, gist) in
        [("7", 15, "409 suspected_duplicate not-done"), ("8", 16, "201 done")]
    {
        let key = |number: usize| format!("{user}-{number}");
        shop.place(user, &[&key(0)]).await;
        for number in 1..=later {
            let order = shop.order(user, &key(number)).header("semel-confirm", &key(number - 1));
            assert_eq!(order.header("x-status", "500").send().await.gist(), "500 unknown");
        }
        for number in 1..=later {
            shop.keys(&["settle", &key(number), "--caller", user, "--as", "rejected"])
                .await
                .unwrap();
        }
        assert_eq!(shop.order(user, "last").send().await.gist(), gist);
    }
}

#[tokio::test]
async fn the_cases_that_are_shown_with_a_record() {
    let shop = Shop::start("").await;
    let id = shop.stuck("ship", "x-refuse: 429").await;
    let shown = async || each(&shop.get(&format!("records/{id}")).await["cases"], "id").join(" ");
    let first = shown().await;
    for count in 2..=21 {
        shop.warehouse.script(&["x-refuse: 422"]);
        shop.command(&["messages", "requeue", "ship"]).await.unwrap();
        assert!(shop.end("warehouse/ship").await.ends_with("case"));
        let shown = shown().await;
        assert_eq!(
            (shown.split(' ').count(), shown.contains(&first)),
            (count.min(20), count <= 20)
        );
    }
}

#[tokio::test]
async fn the_suspicions_whose_cases_are_shown_with_a_record() {
    let shop = Shop::start("").await;
    shop.place("7", &["first"]).await;
    for count in 1..=21 {
        let key = format!("other-{count}");
        shop.place("7", &[&key]).await;
        let appeal =
            json!({ "caller": "7", "orders": [{ "key": "first" }, { "key": key }], "reason": "" });
        assert_eq!(shop.post(SENDER, "appeals", appeal).await.status, 202);
        assert_eq!(each(&shop.record("first").await["cases"], "id").len(), count.min(20));
    }
}
