//! The manual's examples, run as they are written.

use futures_util::future::join_all;
use semel_tests::manual::{example, shell};
use semel_tests::{Call, Peer, Relays, new_database, psql};
use serde_json::json;

use crate::all_delivered;
use crate::vendors::Vendor;

semel_tests::include_example!("axum-webhook-handler");

#[tokio::test]
async fn fifty_copies_of_a_payment_grant_points_once_and_mail_one_receipt() {
    let database = new_database().await;
    psql(&database, "CREATE TABLE users AS SELECT 7 AS id, 0 AS points").await;
    let app = Peer::serve_with("points_app.py", &[&database, "whsec_hush"]).await;
    let mail = Peer::serve_with("smtp_server.py", &["{}"]).await;
    let file = example("stripe-inbox-settings")
        .replace("127.0.0.1:3000", &app.address.to_string())
        .replace("127.0.0.1:1025", &mail.address.to_string());
    let env =
        [("SEMEL_STORE", &*database), ("STRIPE_WEBHOOK_SECRET", "whsec_hush"), ("PGPASSWORD", "p")];
    let inbox = Relays::start(&file, &env).await;

    let shown = shell(&inbox, &example("send-a-test-webhook")).await;
    assert!(shown.contains("50 x 200 OK"), "{shown}");
    assert_eq!(mail.printed(1).await[0]["subject"], "Your receipt");
    assert_eq!((all_delivered(&inbox).await, mail.printed(1).await.len()), (2, 1));
    assert_eq!(psql(&database, "SELECT points FROM users").await, "12");

    // The event comes again, as Semel would send it after a timeout.
    let (id, url) =
        (shown.split(' ').nth(1).unwrap(), format!("http://{}/webhooks/stripe", app.address));
    inbox.command(&["webhook", "send", "stripe", "--id", id, "--url", &url]).await.unwrap();
    assert_eq!(psql(&database, "SELECT points FROM users").await, "12");

    // A bank debit is paid some days after its checkout, and Stripe may make two events of either step.
    let listen = inbox.address.to_string();
    for (id, kind, status, points) in [
        ("evt_a", "completed", "unpaid", "12"),
        ("evt_b", "async_payment_succeeded", "paid", "17"),
        ("evt_c", "async_payment_succeeded", "paid", "17"),
        ("evt_d", "completed", "paid", "17"),
    ] {
        let checkout = json!({
            "id": "cs_2", "client_reference_id": "7", "amount_total": 500, "payment_status": status,
            "customer_details": { "email": "buyer@example.com" },
        });
        let kind = format!("checkout.session.{kind}");
        let event =
            json!({ "id": id, "object": "event", "type": kind, "data": { "object": checkout } });
        std::fs::write(inbox.path("event.json"), event.to_string()).unwrap();
        let send = ["webhook", "send", "stripe", "--body", "event.json", "--listen", &listen];
        inbox.command(&send).await.unwrap();
        all_delivered(&inbox).await;
        assert_eq!(psql(&database, "SELECT points FROM users").await, points, "{id}");
    }
    assert_eq!((all_delivered(&inbox).await, mail.printed(2).await.len()), (7, 2));

    // A bug has given no points for the second checkout, though it was claimed.
    let broken =
        "UPDATE users SET points = 12; CREATE TABLE missed_checkouts AS SELECT 'cs_2' AS id";
    psql(&database, broken).await;
    psql(&database, &example("forget-claims")).await;
    let since = "2020-01-01T00:00:00Z";
    let script = example("replay-events").replace("2026-03-01T09:00:00Z", since);
    let shown = shell(&inbox, &format!("export USER=support\n{script}")).await;
    assert!(shown.contains("has queued 5 events"), "{shown}");
    assert_eq!((all_delivered(&inbox).await, mail.printed(2).await.len()), (12, 2));
    assert_eq!(psql(&database, "SELECT points FROM users").await, "17");
}

#[tokio::test]
async fn the_rust_handler_acts_once_for_a_charge_and_never_on_a_forgery() {
    let (vendor, folder) = (Vendor::new("stripe").await, tempfile::tempdir().unwrap());
    let url = format!("sqlite://{}/shop.db", folder.path().display());
    semel::Ledger::open(&url).await.unwrap();
    let pool = SqlitePool::connect(&url).await.unwrap();
    sqlx::query("CREATE TABLE users AS SELECT 0 AS points").execute(&pool).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(
        axum::serve(listener, app(pool.clone(), &vendor.verifying).unwrap()).into_future(),
    );

    for (id, kind) in [("evt_1", "succeeded"), ("evt_2", "succeeded"), ("evt_3", "refunded")] {
        let kind = format!("charge.{kind}");
        let event = json!({ "id": id, "type": kind, "data": { "object": { "id": "ch_1" } } });
        let signed = vendor.signed(id, json!({ "body": event.to_string() })).await;
        let call = Call::new(address, "POST", "/webhooks/stripe")
            .header("stripe-signature", signed["headers"]["stripe-signature"].as_str().unwrap());
        assert_eq!(call.clone().json(r#"{"id":"evt_9"}"#).send().await.status, 401);
        let real = call.json(&event.to_string());
        assert!(join_all((0..10).map(|_| real.send())).await.iter().all(|it| it.status == 200));
    }
    let points: i64 =
        sqlx::query_scalar("SELECT points FROM users").fetch_one(&pool).await.unwrap();
    assert_eq!(points, 1);
}
