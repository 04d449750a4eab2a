//! Reports of outcomes and cases.

use rustix::process::Signal;
use semel_tests::{App, Relays, until};
use serde_json::{Value, json};

use crate::{ONCE, REPEATABLE, bodies, keys};

/// `app` reports its outcomes to `shop`, and `support` hears of cases.
async fn start([app, shop, support]: &[App; 3], more: &str) -> Relays {
    let told = |name, app: &App| {
        format!("[destination.{name}]\nurl = 'http://{}/'\n{REPEATABLE}", app.address)
    };
    let (shop, support) =
        (told("shop", shop) + "report_to = 'support'\n", told("support", support));
    Relays::to(
        app,
        &format!("{ONCE}report_to = 'shop'\n{more}\n{shop}{support}[cases]\nreport_to = 'support'"),
    )
    .await
}

fn gists(reports: &[Value]) -> Vec<String> {
    let gist =
        |it: &Value| format!("{} {} {}", it["type"], it["record"]["key"], it["record"]["state"]);
    let mut gists: Vec<_> = reports.iter().map(|it| gist(it).replace('"', "")).collect();
    gists.sort();
    gists
}

#[tokio::test]
async fn each_outcome_is_reported_once_and_a_reported_rejection_needs_no_case() {
    let apps @ [app, shop, support] = &[App::start(), App::start(), App::start()];
    let relays = start(apps, "retry.attempts = 2\nrecord.order = '/order'").await;
    for (key, script, end) in [
        ("a", &["x-refuse: 429", ""][..], "done 2"),
        ("b", &["x-refuse: 422"], "rejected 1"),
        ("c", &["x-refuse: 429"; 2], "failed 2 case"),
        ("d", &["x-status: 500"], "unknown 1 case"),
    ] {
        app.script(script);
        relays.send("app", key, r#"{"order":7}"#).await;
        assert_eq!(relays.end(&format!("app/{key}")).await, end);
    }
    relays.command(&["messages", "settle", "d", "--as", "done"]).await.unwrap();

    let (outcomes, cases) = (bodies(shop, 6).await, bodies(support, 3).await);
    assert_eq!(
        gists(&outcomes),
        [
            "decision d done",
            "outcome a done",
            "outcome b rejected",
            "outcome c failed",
            "outcome d done",
            "outcome d unknown"
        ]
    );
    assert_eq!(
        gists(&cases),
        ["case.closed d done", "case.opened c failed", "case.opened d unknown"]
    );
    let done = outcomes.iter().find(|it| it["record"]["key"] == "a").unwrap();
    assert_eq!(
        done["answer"],
        json!({ "content_type": "application/json", "json": { "order": 1 } })
    );
    assert_eq!(
        (&done["record"]["fields"], &done["record"]["status"]),
        (&json!({ "order": "7" }), &json!(201))
    );
    assert_eq!(
        keys(shop),
        outcomes.iter().map(|it| it["id"].as_str().unwrap()).collect::<Vec<_>>()
    );
    let closed = cases.iter().find(|it| it["type"] == "case.closed").unwrap();
    assert_eq!(
        (&closed["case"]["by"], &closed["case"]["cause"]),
        (&json!("support"), &json!("unknown"))
    );
    assert_eq!(relays.json(&["messages", "list"]).await.len(), 4 + 6 + 3);
    until("the gauge counts", async || relays.metric("semel_open_cases").await == 1.0).await;
}

#[tokio::test]
async fn a_report_that_cannot_be_delivered_opens_a_case_and_the_chain_ends_there() {
    let apps @ [_, shop, support] = &[App::start(), App::start(), App::start()];
    let relays = start(apps, "").await;
    shop.script(&["x-refuse: 400"]);
    support.script(&["x-refuse: 400"]);
    relays.send("app", "k", "{}").await;
    relays.has_cases(&["rejected", "rejected"]).await;
    assert_eq!(
        (relays.json(&["messages", "list"]).await.len(), shop.writes(), support.writes()),
        (3, 1, 1)
    );
}

#[tokio::test]
async fn a_gateway_route_reports_and_its_unknown_has_a_case_until_it_is_settled() {
    let apps @ [app, shop, support] = &[App::start(), App::start(), App::start()];
    let gateway = "[gateway]\nupstream = 'APP'\ntimeout = '1s'\nsettle_after = '1s'\n\
                   [[gateway.route]]\nmatch = '/orders'\nreport_to = 'shop'";
    let relays = start(apps, gateway).await;
    for _ in 0..2 {
        assert_eq!(relays.order("a").send().await.status, 201);
    }
    relays.order("b").header("x-status", "500").send().await;
    relays.has_cases(&["unknown"]).await;
    relays.keys(&["settle", "b", "--as", "done"]).await.unwrap();
    relays.has_cases(&[]).await;

    let outcomes = bodies(shop, 4).await;
    assert_eq!(
        gists(&outcomes),
        ["decision b done", "outcome a done", "outcome b done", "outcome b unknown"]
    );
    assert_eq!(
        (&outcomes[0]["record"]["path"], &outcomes[0]["answer"]["json"]),
        (&json!("/orders"), &json!({ "order": 1 }))
    );
    assert_eq!(gists(&bodies(support, 2).await), ["case.closed b done", "case.opened b unknown"]);
    assert_eq!(app.orders(), 2);
}

#[tokio::test]
async fn a_message_for_an_unnamed_destination_is_kept_reported_and_sent_once_it_is_named() {
    let apps @ [app, _, support] = &[App::start(), App::start(), App::start()];
    let relays = start(apps, "").await;
    relays.send("later", "a", "{}").await;
    relays.send("later", "b", "{}").await;
    let opened = &bodies(support, 1).await[0];
    assert_eq!(
        (&opened["case"]["cause"], &opened["case"]["destination"]),
        (&json!("unnamed"), &json!("later"))
    );

    let file = std::fs::read_to_string(relays.path("semel.toml")).unwrap();
    let named = format!("{file}\n[destination.later]\nurl = 'http://{}/'\n{ONCE}", app.address);
    std::fs::write(relays.path("semel.toml"), named).unwrap();
    let relays = relays.restart(Signal::TERM).await;
    assert_eq!([relays.end("later/a").await, relays.end("later/b").await], ["done 1", "done 1"]);
    relays.has_cases(&[]).await;
    assert_eq!((bodies(support, 2).await.len(), app.orders()), (2, 2));
}
