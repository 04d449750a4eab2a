//! An app that passes its keys where the destination belongs.

use semel_tests::manual::{example, shell};
use semel_tests::{App, Call, Relays, mysql, psql, until};
use serde_json::json;
use sqlx::Connection;

const MESSAGES: u32 = 500;

async fn send_swapped(store: &str) {
    if store.starts_with("postgres") {
        let sql = format!(
            "SELECT semel.send('order-' || n, 'app', '{{}}') FROM generate_series(1, {MESSAGES}) n"
        );
        psql(store, &sql).await;
        return;
    }
    if store.starts_with("mysql") {
        let send = |n| format!("CALL semel_send('order-{n}', 'app', '{{}}', 0, NULL, NULL, NULL);");
        mysql(store, &format!("BEGIN; {} COMMIT", (1..=MESSAGES).map(send).collect::<String>()))
            .await;
        return;
    }
    let mut db = sqlx::SqliteConnection::connect(store).await.unwrap();
    let mut transaction = db.begin_with("BEGIN IMMEDIATE").await.unwrap();
    for number in 1..=MESSAGES {
        semel::send(&mut *transaction, &format!("order-{number}"), "app", &json!({}))
            .await
            .unwrap();
    }
    transaction.commit().await.unwrap();
}

#[tokio::test]
async fn swapped_arguments_make_a_few_cases_that_name_the_mistake_and_no_new_series() {
    let app = App::start();
    let relays = Relays::to(&app, "idempotent = false").await;
    relays.pause_destination("app").await;
    relays.send("app", "real", "{}").await;
    send_swapped(&relays.store()).await;

    let unnamed = r#"semel_relay_backlog{destination="(unnamed)",state="queued"}"#;
    until("they are counted", async || relays.metric(unnamed).await == f64::from(MESSAGES)).await;
    let metrics = Call::new(relays.admin, "GET", "/metrics").send().await;
    assert!(!metrics.text().contains("order-"), "{}", metrics.text());
    let cases = relays.has_cases(&[&["unnamed"; 6][..], &["paused"]].concat()).await;
    let summaries: Vec<_> = cases[..6].iter().map(|it| it["summary"].as_str().unwrap()).collect();
    assert!(summaries.iter().all(|it| it.contains("swapped")), "{summaries:?}");
    assert!(summaries[0].contains(&format!("for {MESSAGES} destinations")), "{summaries:?}");

    shell(&relays, &example("withdraw-unnamed")).await;
    relays.has_cases(&["paused"]).await;
    until("none is counted", async || relays.metric(unnamed).await == 0.0).await;
    relays.command(&["destinations", "resume", "app"]).await.unwrap();
    assert_eq!((relays.end("app/real").await.as_str(), app.orders()), ("done 1", 1));
}
