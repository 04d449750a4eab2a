//! Erasing one caller's data.

use semel_tests::until;
use serde_json::{Value, json};

use crate::shop::{DAY, ROOT, Shop, each, text};

/// Gives the counts of an erasure, with each kind of thing that stays.
fn counts(erasure: &Value) -> Value {
    let mut counts = json!({ "erased": erasure["erased"], "left": erasure["left"] });
    for kept in erasure["kept"].as_array().unwrap() {
        counts[text(&kept["kind"])] = kept["count"].clone();
    }
    counts
}

impl Shop {
    async fn erase(&self, caller: &str) -> Value {
        self.post(ROOT, "erasures", json!({ "caller": caller })).await.json()
    }

    /// Gives all that `/v1`, the console and the commands show of every record and case, and the
    /// log.
    async fn everything(&self) -> String {
        let (cookie, mut all) = (self.sign_in(ROOT).await, self.log());
        let cases = self.get("cases?closed_too=true&limit=200").await;
        let records = self.get("records?limit=200").await;
        let subjects =
            cases["items"].as_array().unwrap().iter().filter_map(|it| it["record"].as_str());
        let records = each(&records["items"], "id").into_iter().chain(subjects);
        let paths = records.map(|id| format!("records/{id}"));
        for path in paths.chain(each(&cases["items"], "id").iter().map(|id| format!("cases/{id}")))
        {
            all += &self.get(&path).await.to_string();
            all += self.page(&cookie, "GET", &format!("/{path}")).send().await.text();
        }
        all += &self.command(&["cases", "list"]).await.unwrap();
        all + &self.stored_payloads().await
    }

    /// Runs the query that suits the store, and gives all of its text.
    async fn select(&self, on_postgres: &str, on_mysql: &str, on_sqlite: &str) -> String {
        let store = self.store();
        if store.starts_with("postgres") {
            return semel_tests::psql(&store, on_postgres).await;
        }
        if store.starts_with("mysql") {
            return semel_tests::mysql(&store, on_mysql).await;
        }
        let pool = sqlx::SqlitePool::connect(&store).await.unwrap();
        let query = sqlx::query_scalar::<_, String>(sqlx::AssertSqlSafe(on_sqlite));
        query.fetch_all(&pool).await.unwrap().concat()
    }

    async fn stored_payloads(&self) -> String {
        self.select(
            "SELECT convert_from(body, 'UTF8') FROM semel.payloads UNION ALL SELECT value FROM semel.kv",
            "SELECT body FROM semel_payloads UNION ALL SELECT value FROM semel_kv
             UNION ALL SELECT name FROM semel_terms",
            "SELECT CAST(body AS TEXT) FROM semel_payloads UNION ALL SELECT value FROM semel_kv",
        )
        .await
    }

    async fn stored_responses(&self) -> String {
        self.select(
            "SELECT convert_from(body, 'UTF8') FROM semel.answers",
            "SELECT body FROM semel_answers UNION ALL SELECT body FROM semel_records",
            "SELECT CAST(body AS TEXT) FROM semel_answers WHERE body IS NOT NULL",
        )
        .await
    }

    /// Makes two orders, an appeal, a note and a decision, each of which holds `secret`.
    async fn appeal_and_decide(&self, user: &str, secret: &str) {
        for key in ["a", "b"] {
            let order = self.order_of(user, key, json!({ "sku": secret }));
            order.header("x-json", &json!({ "to": secret }).to_string()).send().await;
        }
        let appeal =
            json!({ "caller": user, "orders": [{ "key": "a" }, { "key": "b" }], "reason": secret });
        assert_eq!(self.post(ROOT, "appeals", appeal).await.status, 202);
        let open = self.get("cases?cause=appeal").await;
        let case = self.get(&format!("cases/{}", text(&open["items"][0]["id"]))).await;
        let note = json!({ "view": "buyer", "text": secret });
        self.post(DAY, &format!("cases/{}/notes", text(&case["id"])), note).await;
        self.decide(DAY, json!({ "as": "duplicate", "note": secret }), &[&case]).await;
    }

    async fn has_delivered_all(&self) {
        until("the reports are delivered", async || {
            let reports = self.get("records?destination=shop&limit=200").await;
            each(&reports["items"], "state").iter().all(|state| *state == "done")
        })
        .await;
    }
}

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
    for erased in [132, 0] {
        assert_eq!(
            counts(&shop.erase("7").await),
            json!({ "erased": erased, "left": 0, "used_keys": 132 })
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
async fn the_responses_of_keys_that_were_freed_are_erased_too() {
    let shop = Shop::start("").await;
    for user in ["7", "8"] {
        // The page sends its key again, so a changed request may follow it.
        let secret = |what| format!(r#"<form hx-vals='{{"key":"b"}}'>{what}-of-{user}</form>"#);
        let limited = shop.order(user, "a").header("x-refuse", "429");
        assert_eq!(limited.header("x-json", &secret("limit")).send().await.gist(), "429 not-done");
        for page in ["first", "second"] {
            let form = shop.call("POST", "/orders").header("x-user", user).key("b");
            let form = form.header("accept", "text/html").header("sec-fetch-mode", "navigate");
            let form = form.header("x-status", "200").header("x-json", &secret(page));
            let form = form.header("x-say", "content-type=text/html").form(&format!("sku={page}"));
            assert_eq!(form.send().await.gist(), "200 answered");
        }
        let free = ["keys", "settle", "b", "--caller", user, "--as", "not-done", "--attempt", "2"];
        shop.command(&free).await.unwrap();
    }
    let kept = async || {
        let stored = shop.stored_responses().await;
        ["limit-of-7", "first-of-7", "limit-of-8", "first-of-8"].map(|it| stored.contains(it))
    };
    assert_eq!(kept().await, [true; 4]);
    shop.erase("7").await;
    assert_eq!(kept().await, [false, false, true, true]);
    assert!(!shop.stored_responses().await.contains("of-7"));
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
    assert_eq!(
        counts(&erase().await),
        json!({ "erased": 0, "left": 4, "unsettled": 2, "needed": 2 })
    );

    shop.decide(DAY, json!({ "as": "duplicate", "note": "private" }), &[&case]).await;
    shop.has_delivered_all().await;
    let erasure = erase().await;
    assert_eq!(counts(&erasure), json!({ "erased": 3, "left": 1, "unsettled": 1, "used_keys": 3 }));
    assert_eq!(erasure["kept"][0]["ids"], json!([shop.record("lost").await["id"]]));
    let left = shop.get(&path).await;
    assert!(!left.to_string().contains("private") && left["closed_by"] == "day", "{left}");
    assert_eq!(shop.order_of("7", "lost", "{}").send().await.gist(), "409 outcome_unknown unknown");
    let nothing = json!({ "erased": 0, "reports": 0, "left": 0, "kept": [] });
    assert_eq!(shop.erase("report").await, nothing);
}

#[tokio::test]
async fn delivered_reports_lose_the_callers_data_and_nobody_elses() {
    let shop = Shop::start("report_to = 'shop'\n[destination.shop.record]\nsku = '/record/fields/sku'\necho = 'answer:/to'").await;
    shop.reports.script(&[r#"x-json: {"to":"private"}"#; 3]);
    shop.appeal_and_decide("7", "private").await;
    shop.has_delivered_all().await;
    shop.appeal_and_decide("8", "public").await;
    shop.has_delivered_all().await;
    let before = shop.everything().await;
    assert!(before.contains("private") && !shop.log().contains("private"));

    assert_eq!(shop.erase("7").await["reports"], 3);
    assert_eq!(shop.erase("7").await["reports"], 0);
    let after = shop.everything().await;
    assert!(!after.contains("private"), "{after}");
    assert_eq!(after.matches("public").count(), before.matches("public").count());
    assert_eq!(shop.get("records?q=private").await["items"], json!([]));
    assert_eq!(shop.reports.writes(), 6);
}

#[tokio::test]
async fn a_queued_decision_is_delivered_without_the_callers_data() {
    let shop = Shop::start("").await;
    shop.pause_destination("shop").await;
    shop.appeal_and_decide("7", "private").await;
    shop.erase("7").await;
    shop.command(&["destinations", "resume", "shop"]).await.unwrap();

    let [report] = &shop.heard().await[..] else { panic!("not one report") };
    let (decision, duplicate) = (&report["decision"], &report["decision"]["duplicates"][0]);
    assert_eq!(
        json!([
            report["erased"],
            decision["as"],
            decision["original"]["key"],
            duplicate["key"],
            duplicate["id"]
        ]),
        json!([true, "duplicate", "a", "b", shop.app.order_ids()[1]])
    );
    assert!(!report.to_string().contains("private"), "{report}");
}

#[tokio::test]
async fn a_report_that_was_under_way_is_repeated_under_the_same_key_without_the_data() {
    let shop = Shop::start("").await;
    shop.reports.script(&["x-hold: after; x-break: head"]);
    shop.appeal_and_decide("7", "private").await;
    shop.reports.has_orders(1).await;
    assert_eq!(counts(&shop.erase("7").await)["reports_under_way"], 1);
    shop.reports.release();
    shop.has_delivered_all().await;

    let [first, second] = &shop.reports.seen()[..] else { panic!("not two attempts") };
    assert_eq!(first.header("idempotency-key"), second.header("idempotency-key"));
    let [first, second]: [Value; 2] =
        [first, second].map(|it| serde_json::from_slice(&it.body).unwrap());
    assert_eq!(first["id"], second["id"]);
    assert!(first.to_string().contains("private") && !shop.everything().await.contains("private"));
    assert!(!second.to_string().contains("private"), "{second}");
}

#[tokio::test]
async fn keys_on_an_anonymous_route_go_with_their_claims_and_appeals() {
    let shop = Shop::start("anonymous = true\nreport_to = 'shop'").await;
    for (user, key, secret) in [("7", "a", "private"), ("7", "b", "private"), ("8", "c", "public")]
    {
        shop.order_of(user, key, json!({ "sku": secret })).send().await;
        shop.commit("", shop.app.order_ids().last().unwrap(), secret).await;
    }
    let appeal = json!({ "orders": [{ "key": "a" }, { "key": "b" }], "reason": "private" });
    shop.post(ROOT, "appeals", appeal).await;
    let case = shop.case("appeal").await;
    shop.has_delivered_all().await;
    assert_eq!(
        counts(&shop.erase("7").await),
        json!({ "erased": 0, "left": 5, "unsettled": 1, "needed": 4, "shared_keys": 2 })
    );

    shop.decide(DAY, json!({ "as": "duplicate" }), &[&case]).await;
    shop.has_delivered_all().await;
    assert_eq!(shop.erase("7").await["erased"], 5);
    let shown = shop.everything().await;
    assert!(!shown.contains("private") && shown.contains("public"), "{shown}");
    let retry = shop.order_of("7", "a", json!({ "sku": "private" })).send().await;
    assert_eq!(
        (retry.gist().as_str(), shop.app.orders()),
        ("201 answer_not_kept done replayed", 3)
    );
}

#[tokio::test]
async fn what_cannot_be_traced_to_a_caller_is_named_and_counted() {
    let shop = Shop::start("").await;
    shop.place("7", &["a"]).await;
    for key in ["one", "two"] {
        shop.send("warehouse", key, "{}").await;
    }
    assert_eq!(
        counts(&shop.erase("7").await),
        json!({ "erased": 1, "left": 0, "used_keys": 1, "messages": 2 })
    );
    let said = shop.command(&["erase", "--caller", "7"]).await.unwrap();
    assert!(said.contains("2  The app's own messages"), "{said}");

    let cookie = shop.sign_in(ROOT).await;
    let form = shop.page(&cookie, "GET", "/erase").send().await;
    let proof =
        form.text().split(r#"name="proof" value=""#).nth(1).unwrap().split('"').next().unwrap();
    let page =
        shop.page(&cookie, "POST", "/erase").form(&format!("proof={proof}&caller=7")).send().await;
    assert!(page.text().contains("<strong>2</strong>: The app"), "{page:?}");
}

#[tokio::test]
async fn the_log_has_no_note_caller_or_recorded_field() {
    let shop = Shop::start("[destination.shop.record]\nto = 'answer:/to'").await;
    shop.reports.script(&[r#"x-json: {"to":"private"}"#]);
    shop.payment("private", "lost").header("x-status", "500").send().await;
    let case = shop.case("unknown").await;
    let record = shop.ripe(text(&case["record"]), "done").await;
    shop.decide(DAY, json!({ "as": "done", "note": "private" }), &[&record]).await;
    let pause = json!({ "note": "private" });
    assert_eq!(shop.post(ROOT, "destinations/warehouse/pause", pause).await.status, 200);
    until("all is logged", async || {
        let log = shop.log();
        ["a case has closed", "an attempt ended", r#""cause":"paused""#]
            .iter()
            .all(|it| log.contains(it))
    })
    .await;
    assert!(!shop.log().contains("private"), "{}", shop.log());
}
