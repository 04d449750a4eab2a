//! The manual's examples, run as they are written.

use semel_tests::manual::{blocks, example, pages, shell};
use semel_tests::{App, Call, Semel, run};

mod layer {
    semel_tests::include_example!("axum-guard");

    pub(super) async fn app(store: &str) -> Router {
        guarded_app(store).await.unwrap().0
    }
}

#[tokio::test]
async fn every_example_of_settings_is_valid() {
    let blocks = pages().into_iter().chain(["examples/shop/README.md".into()]).flat_map(blocks);
    let examples: Vec<_> = blocks.filter(|it| it.language == "toml").map(|it| it.code).collect();
    assert!(examples.len() > 10);
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("words-de.toml"), example("forms-words-file")).unwrap();
    let secret = "s".repeat(32);
    std::fs::create_dir(folder.path().join("secrets")).unwrap();
    std::fs::write(folder.path().join("secrets/warehouse"), &secret).unwrap();
    let env =
        ["JWT_SECRET", "LOOKUP_TOKEN", "PGPASSWORD", "PAY_TOKEN", "SMTP_PASSWORD", "SHOP_SECRET"];
    let env = env.into_iter().chain(["STRIPE_WEBHOOK_SECRET", "SUPPORT_TOKEN", "MYSQL_PASSWORD"]);
    let env = env.chain(["STRIPE_KEY", "ADYEN_KEY", "SQUARE_TOKEN", "PPAY_TOKEN", "FAR_TOKEN"]);
    let env = env.chain(["PAYPAL_CLIENT_ID", "PAYPAL_SECRET", "META_APP_SECRET", "TENANT"]);
    let env = env.chain(["META_VERIFY_TOKEN", "MAIL_CLIENT_ID", "MAIL_CLIENT_SECRET"]);
    let env = env.map(|name| (name, &*secret)).chain([("PPAY_URL", "http://127.0.0.1:1")]);
    let env: Vec<_> = env.collect();
    // The relay's tests run the first with certificates of their own, and the inbox's put the second in a source.
    let run_elsewhere = ["network-settings", "live-settings"].map(example);
    for example in examples.into_iter().filter(|it| !run_elsewhere.contains(it)) {
        std::fs::write(folder.path().join("semel.toml"), &example).unwrap();
        let check = ["check", "--config", "semel.toml", "--upstream", "http://127.0.0.1:3000"];
        run(folder.path(), &env, &check).await.expect(&example);
    }
}

#[tokio::test]
async fn the_first_example_orders_once() {
    let app = App::start();
    let shown = shell(&Semel::start(&app, "").await, &example("order-twice")).await;
    assert_eq!(shown.matches(r#"{"order":1}"#).count(), 2, "{shown}");
    assert_eq!((shown.matches("idempotent-replayed: true").count(), app.orders()), (1, 1));
}

#[tokio::test]
async fn the_commands_for_a_person_settle_an_unknown() {
    let app = App::start();
    let semel = Semel::start(&app, "").await;
    semel.order("7f3c").header("x-status", "500").send().await;
    shell(&semel, &example("settle-an-unknown")).await;
    assert_eq!(semel.order("7f3c").send().await.gist(), "200 answer_not_kept done replayed");
}

#[tokio::test]
async fn the_batch_job_runs_once() {
    let semel = Semel::start(&App::start(), "").await;
    assert_eq!(shell(&semel, &example("run-a-job")).await, "sending the invoices\n");
    assert_eq!(shell(&semel, &example("run-a-job")).await, "");
}

#[tokio::test]
async fn the_problem_document_and_the_page_are_as_shown() {
    let app = App::start();
    let template = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&template, example("problem-page-template")).unwrap();
    let semel = Semel::start(&app, &format!("wait = '0s'\npage = {:?}", template.path())).await;
    let _first = semel.order("k").header("x-hold", "after").start();
    app.has_orders(1).await;

    let mut shown: serde_json::Value = example("problem-document").parse().unwrap();
    shown["id"] = app.order_ids()[0].as_str().into();
    assert_eq!(semel.order("k").send().await.json(), shown);
    let in_browser = semel.order("k").header("sec-fetch-mode", "navigate").send().await;
    assert!(in_browser.text().contains("<p>This is still being worked on (in_progress)</p>"));
}

#[tokio::test]
async fn an_outcome_is_as_shown() {
    let app = App::start();
    let semel = Semel::start(&app, "").await;
    semel.order("7f3c").send().await;
    let shown: serde_json::Value = example("outcome-document").parse().unwrap();
    assert_eq!(semel.call("GET", "/.semel/outcome?key=7f3c").send().await.json(), shown);
}

#[tokio::test]
async fn the_axum_layer_requires_a_key_and_replays_a_repeat() {
    let folder = tempfile::tempdir().unwrap();
    let app = layer::app(folder.path().join("semel.db").to_str().unwrap()).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let order = Call::new(listener.local_addr().unwrap(), "POST", "/orders");
    tokio::spawn(axum::serve(listener, app).into_future());

    assert_eq!(order.send().await.status, 400);
    let order = order.key("k");
    assert_eq!(order.send().await.text(), "ordered");
    let repeat = order.send().await;
    assert_eq!((repeat.text(), repeat.header("idempotent-replayed")), ("ordered", "true"));
}
