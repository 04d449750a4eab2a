//! Each provider's preset, with the manual's own settings.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ppay_sandbox::Sandbox;
use rustls::version::TLS13;
use semel_tests::manual::example;
use semel_tests::{App, Peer, Relays, new_database, psql};
use serde_json::{Value, json};

use super::stand_ins::{API_KEY, Providers};
use super::{Certificate, pointed_at, relay};
use crate::{ONCE, details};

const ADYEN_REFUND: &str =
    r#"{"payment":"993617","amount":{"currency":"EUR","value":500},"merchantAccount":"Shop"}"#;
const SQUARE_REFUND: &str =
    r#"{"amount_money":{"amount":500,"currency":"USD"},"payment_id":"R2B3"}"#;

mod recipe {
    semel_tests::include_example!("provider-from-rust");

    pub(super) fn settings(url: &str, key: &str) -> Settings {
        stripe(url, key).unwrap()
    }
}

#[tokio::test]
async fn the_vendors_sdks_send_the_same_requests() {
    let certificate = Certificate::new();
    let (plain, secure) =
        (Providers::start(None), Providers::start(certificate.server(&TLS13, None)));
    let stripe = r#"{"charge":"ch_1","amount":500,"reverse_transfer":true,
        "metadata":{"order":"1041","note":"ชา & 100% (a+b)=c!*'~ [x]\r\n😀","gone":null,"a b":{"c":[1.50,{"d":false}]}},
        "expand":["charge","balance_transaction"]}"#;
    let calls = json!({
        "key": API_KEY, "port": plain.app.address.port(), "securePort": secure.app.address.port(),
        "ca": certificate.issued.cert.pem(), "stripe": stripe,
    });
    Peer::drive("provider_sdks.js", calls).await;

    let adyen = pointed_at(&format!("https://{}", secure.app.address), &example("adyen-settings"));
    let settings = [
        pointed_at(&plain.url(), &example("stripe-settings")),
        pointed_at(&plain.url(), &example("square-settings")),
        format!("{adyen}ca_file = {:?}", certificate.file.path()),
    ];
    let relay = relay(&settings.concat(), &[]).await;
    for (name, key, payload) in [
        ("refunds", "a", stripe),
        ("square-refunds", "b", SQUARE_REFUND),
        ("adyen-refunds", "c", ADYEN_REFUND),
    ] {
        relay.send(name, key, payload).await;
        assert_eq!(relay.end(&format!("{name}/{key}")).await, "done 1", "{name}");
    }
    let (seen, adyen) = (plain.app.seen(), secure.app.seen());
    for (sdk, own) in [(&seen[0], &seen[2]), (&seen[1], &seen[3]), (&adyen[0], &adyen[1])] {
        assert_eq!((&own.method, &own.uri, &own.body), (&sdk.method, &sdk.uri, &sdk.body));
        for name in ["authorization", "x-api-key", "content-type", "idempotency-key"] {
            assert_eq!(own.header(name), sdk.header(name), "{name} for {}", own.uri);
        }
    }
    // Each stand-in has taken Semel's call for a repeat of the SDK's.
    assert_eq!((plain.refunds(), secure.refunds()), (2, 1));
}

#[tokio::test]
async fn a_refund_that_sql_hands_over_is_sent_as_a_form_if_its_transaction_commits() {
    let (stripe, store) = (Providers::start(None), new_database().await);
    let settings = pointed_at(&stripe.url(), &example("stripe-settings"));
    let relay = relay(&settings, &[("SEMEL_STORE", &store)]).await;
    let sql = example("stripe-refund-sql");
    psql(&store, &sql.replace("COMMIT", "ROLLBACK").replace("1041", "1040")).await;
    stripe.app.script(&["x-break: head"]);
    psql(&store, &sql).await;
    assert_eq!(relay.end("refunds/refund-1041").await, "done 2");
    assert_eq!((stripe.refunds(), stripe.app.writes()), (1, 2));
    assert_eq!(stripe.app.last().body, example("stripe-refund-form").trim());

    psql(&store, "SELECT semel.send('refunds', 'list', '[1]')").await;
    assert_eq!(relay.end("refunds/list").await, "failed 1 case");
    assert!(details(&relay.message("refunds/list").await)[0].contains("this is an array"));
    assert_eq!(stripe.app.writes(), 2);
}

#[tokio::test]
async fn a_relay_in_a_rust_app_refunds_with_the_same_preset() {
    let (stripe, folder) = (Providers::start(None), tempfile::tempdir().unwrap());
    let store = format!("sqlite://{}", folder.path().join("shop.db").display());
    let settings = recipe::settings(&format!("{}/v1/refunds", stripe.url()), API_KEY);
    assert!(!format!("{settings:?}").contains("hush"));
    let ledger = semel::Ledger::open(&store).await.unwrap();
    let relay = semel::relay::Relay::start(ledger, &settings).unwrap();
    let pool = sqlx::SqlitePool::connect(&store).await.unwrap();
    for (charge, commits) in [("ch_undone", false), ("ch_kept", true)] {
        let mut tx = pool.begin().await.unwrap();
        semel::send(&mut *tx, "refunds", charge, &json!({ "charge": charge })).await.unwrap();
        if commits { tx.commit().await } else { tx.rollback().await }.unwrap();
    }
    stripe.app.has_writes(1).await;
    relay.drain().await;
    assert_eq!((stripe.refunds(), stripe.app.last().body), (1, "charge=ch_kept".into()));
}

#[tokio::test]
async fn each_call_names_its_own_account_and_one_that_cannot_is_refused_or_gets_a_case() {
    let stripe = Providers::start(None);
    let connect = pointed_at(&stripe.url(), &example("stripe-connect-settings"));
    let relay = relay(&connect.replace("refunds", "later"), &[]).await;
    let holes = [r#"{"charge":"ch_1"}"#, r#"{"charge":"ch_1","account":"acct_1\r\nX-Admin: 1"}"#];
    // While no relay names the destination, nothing can be known at hand-over.
    for (key, payload) in ["early-0", "early-1"].into_iter().zip(holes) {
        relay.send("refunds", key, payload).await;
    }
    relay.edit("destination.later", "destination.refunds");
    relay.edit("v1/later", "v1/refunds");
    assert_eq!(relay.v1("POST", "reload").send().await.status, 200);
    for (key, payload) in ["early-0", "early-1"].into_iter().zip(holes) {
        let refused = relay.api("POST", "refunds").key("late").json(payload).send().await;
        assert_eq!(refused.gist(), "400 request_invalid");
        assert!(refused.text().contains("{account} in stripe-account"), "{refused:?}");
        relay.message_where(&format!("refunds/{key}"), |it| it["state"] == "failed").await;
        let repeat = relay.api("POST", "refunds").key(key).json(payload).send().await;
        assert_eq!(repeat.gist(), "202 failed replayed");
    }
    assert_eq!(
        (relay.api("GET", "refunds/late").send().await.status, stripe.app.writes()),
        (404, 0)
    );

    for account in ["acct_1", "acct_2"] {
        let payload = json!({ "account": account, "charge": "ch_1" });
        relay.send("refunds", account, &payload.to_string()).await;
        assert_eq!(relay.end(&format!("refunds/{account}")).await, "done 1");
        let call = stripe.app.last();
        assert_eq!((call.header("stripe-account"), &call.body[..]), (account, &b"charge=ch_1"[..]));
    }
    assert_eq!(stripe.refunds(), 2);

    let beside = "refunds?fields=%7B%22account%22:%22acct_3%22%7D";
    relay.send(beside, "beside", r#"{"charge":"ch_1"}"#).await;
    assert_eq!(relay.end("refunds/beside").await, "done 1");
    assert_eq!((stripe.app.last().header("stripe-account"), stripe.refunds()), ("acct_3", 3));
}

#[tokio::test]
async fn a_missing_charge_is_rejected_at_once_and_a_wrong_key_pauses_until_it_is_rotated() {
    let stripe = Providers::start(None);
    let relay = relay(&pointed_at(&stripe.url(), &example("stripe-settings")), &[]).await;
    relay.send("refunds", "missing", r#"{"charge":"ch_missing"}"#).await;
    assert_eq!(relay.end("refunds/missing").await, "rejected 1 case");

    relay.edit("${STRIPE_KEY}", "sk_test_hush_revoked");
    assert_eq!(relay.v1("POST", "reload").send().await.status, 200);
    relay.send("refunds", "k", r#"{"charge":"ch_1"}"#).await;
    relay.has_cases(&["paused", "rejected"]).await;
    relay.edit("sk_test_hush_revoked", "${STRIPE_KEY}");
    assert_eq!(relay.v1("POST", "reload").send().await.status, 200);
    relay.command(&["destinations", "resume", "refunds"]).await.unwrap();
    assert_eq!((relay.end("refunds/k").await.as_str(), stripe.refunds()), ("done 2", 1));
    assert!(!relay.log().contains("hush"));
}

#[tokio::test]
async fn a_lost_response_gives_one_refund_for_each_key_however_long() {
    let providers = Providers::start(None);
    let examples =
        [example("paypal-settings"), example("adyen-settings"), example("square-settings")];
    let relay = relay(&examples.map(|it| pointed_at(&providers.url(), &it)).concat(), &[]).await;
    let mut refunds = 0;
    for (name, longest, payload) in [
        ("paypal-refunds", 38, r#"{"capture":"2GG2"}"#),
        ("adyen-refunds", 64, ADYEN_REFUND),
        ("square-refunds", 45, SQUARE_REFUND),
    ] {
        let fitting = format!("{name:k<longest$}");
        for (key, is_replaced) in
            [(fitting.clone(), false), (fitting.clone() + "1", true), (fitting + "2", true)]
        {
            // PayPal's first call is for its token.
            providers.app.script(&["", "x-break: head"][usize::from(refunds > 0)..]);
            relay.send(name, &key, payload).await;
            refunds += 1;
            let end = relay.end(&format!("{name}/{key}")).await;
            assert_eq!((end.as_str(), providers.refunds()), ("done 2", refunds), "{key}");
            let message = relay.message(&format!("{name}/{key}")).await;
            assert_eq!(message["sent_key"] == message["id"], is_replaced, "{message}");
        }
    }
}

#[tokio::test]
async fn adyen_is_asked_again_after_a_transient_error_and_not_after_another() {
    let adyen = Providers::start(None);
    let relay = relay(&pointed_at(&adyen.url(), &example("adyen-settings")), &[]).await;
    let busy = ["x-error: 422 000; x-transient: true", "x-error: 422 704", "x-error: 503 703"];
    for (key, script, end) in [
        ("busy", &busy[..], "done 4"),
        ("passing", &["x-error: 500 905; x-transient: true"], "done 2"),
        ("invalid", &["x-error: 422 167"], "rejected 1 case"),
        ("broken", &["x-error: 500 905"], "unknown 1 case"),
    ] {
        adyen.app.script(script);
        relay.send("adyen-refunds", key, ADYEN_REFUND).await;
        assert_eq!(relay.end(&format!("adyen-refunds/{key}")).await, end, "{key}");
    }
    assert_eq!((adyen.refunds(), adyen.app.writes()), (2, 8));
}

#[tokio::test]
async fn a_slip_from_a_transaction_is_checked_once_byte_for_byte() {
    let (ppay, store) =
        (Sandbox::start("127.0.0.1:0", "hush").await.unwrap(), new_database().await);
    let env = [("SEMEL_STORE", &*store), ("PPAY_URL", &ppay.url()), ("PPAY_TOKEN", "hush")];
    let relay = relay(&example("ppay-settings"), &env).await;
    let image: Vec<u8> = (0..=255).chain(*b"\r\n--\r\n").cycle().take(30_000).collect();
    let table = "CREATE TABLE slips AS SELECT 1041 AS order_id, decode('IMAGE', 'base64') AS image";
    psql(&store, &table.replace("IMAGE", &STANDARD.encode(&image))).await;
    let sql = example("ppay-slip-sql");
    psql(&store, &format!("BEGIN; {} ROLLBACK", sql.replace("'order-'", "'undone-'"))).await;
    psql(&store, &sql).await;
    assert_eq!(relay.end("slips/order-1041").await, "done 1");
    let [call] = &ppay.calls()[..] else { panic!() };
    assert!(call.slip == image && call.reference == "order-1041" && ppay.charges() == 1);

    let slip =
        |base64: String| json!({ "reference": "r", "slip": { "name": "a.png", "base64": base64 } });
    let broken = slip("%".repeat(20_000)).to_string();
    let refused = relay.api("POST", "slips").key("large").json(&broken).send().await;
    assert!(refused.status == 400 && refused.text().contains("no valid `base64`"), "{refused:?}");
    let large = image.repeat(60);
    relay.send("slips", "large", &slip(STANDARD.encode(&large)).to_string()).await;
    assert_eq!(relay.end("slips/large").await, "done 1");
    assert!(ppay.calls()[1].slip == large);
}

#[tokio::test]
async fn the_202_of_another_semel_is_done_whatever_becomes_of_the_message_there() {
    let app = App::start();
    let far = Relays::to(&app, ONCE).await;
    let token = far.env().find(|(name, _)| *name == "SEMEL_ADMIN_TOKEN").unwrap().1;
    let settings = example("another-semel-settings")
        .replace("https://semel.example", &format!("http://{}", far.admin))
        .replace("messages/warehouse", "messages/app");
    let near = relay(&settings, &[("FAR_TOKEN", token)]).await;
    near.send("warehouse", "new", "{}").await;
    assert_eq!(
        (near.end("warehouse/new").await, far.end("app/new").await),
        ("done 1".into(), "done 1".into())
    );

    // The other Semel has these already, as it would after a lost 202.
    for (key, step, there) in
        [("a", "x-refuse: 400", "rejected 1 case"), ("b", "x-status: 500", "unknown 1 case")]
    {
        app.script(&[step]);
        far.send("app", key, "{}").await;
        assert_eq!(far.end(&format!("app/{key}")).await, there);
        near.send("warehouse", key, "{}").await;
        assert_eq!(near.end(&format!("warehouse/{key}")).await, "done 1");
    }
    far.send("app", "reused", "{}").await;
    far.end("app/reused").await;
    near.send("warehouse", "reused", &Value::from(7).to_string()).await;
    assert_eq!((near.end("warehouse/reused").await.as_str(), app.writes()), ("rejected 1 case", 4));
}
