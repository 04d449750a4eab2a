//! Providers that sign with a private key: Ed25519, and PayPal's RSA with its certificates.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use futures_util::future::join_all;
use rcgen::{CertificateParams, KeyPair, PKCS_RSA_SHA256, date_time_ymd};
use semel_tests::{App, Call, Relays};
use serde_json::json;

use crate::vendors::{Vendor, body, key_pair};
use crate::{all_delivered, delivered, inbox};

#[tokio::test]
async fn telnyxs_events_verify_and_a_trial_event_passes_its_sdk() {
    let (vendor, app) = (Vendor::new("telnyx").await, App::start());
    let inbox = inbox(&app, &format!("provider = 'telnyx'\nsecret = '{}'", vendor.verifying)).await;
    let event = vendor.event(&inbox, "1", json!({})).await;
    let forged = event.clone().json(&body("telnyx", "2"));
    assert_eq!(forged.send().await.gist(), "401 signature_invalid");
    assert_eq!([event.send().await.status, event.send().await.status], [200, 200]);
    assert_eq!(delivered(&inbox, &app).await, ["it:1"]);

    std::fs::write(inbox.path("test.pem"), &vendor.signing).unwrap();
    let url = format!("http://{}/hooks/telnyx", vendor.peer.address);
    let send = ["webhook", "send", "it", "--private-key", "test.pem", "--url", &url];
    inbox.command(&send).await.unwrap();
}

#[tokio::test]
async fn standard_webhooks_take_either_kind_of_signature_and_a_public_key_is_no_shared_secret() {
    let vendor = Vendor::new("standard").await;
    let [private, public] = key_pair(&vendor.peer, "standard").await;
    let [stranger, _] = key_pair(&vendor.peer, "standard").await;
    let as_shared = public.replace("whpk_", "whsec_");
    let shared = format!("'{}'", vendor.verifying);
    let file = vendor.settings("").replace(&shared, &format!("['{public}', {shared}]"));
    let both = Relays::alone(&file, &[]).await;
    let app = App::start();
    let only_public = inbox(&app, &format!("provider = 'standard'\nsecret = '{public}'")).await;

    for (id, secret, svix, statuses) in [
        ("1", &private, false, [200, 200]),
        ("2", &private, true, [200, 200]),
        ("3", &vendor.signing, false, [200, 401]),
        ("4", &stranger, false, [401, 401]),
        ("5", &as_shared, false, [401, 401]),
    ] {
        for (inbox, status) in [&both, &only_public].into_iter().zip(statuses) {
            let event = vendor.event(inbox, id, json!({ "secret": secret, "svix": svix })).await;
            assert_eq!(event.send().await.status, status, "{id}");
        }
    }
    vendor.accepted(&both, 3).await;
    assert_eq!(delivered(&only_public, &app).await, ["it:1", "it:2"]);
}

/// PayPal's side: a key, and a server that has its certificate.
struct PayPal {
    vendor: Vendor,
    key: String,
    certificate: String,
    server: App,
}

impl PayPal {
    async fn start() -> Self {
        let key = KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap();
        let until = |year| {
            let mut params = CertificateParams::default();
            params.not_after = date_time_ymd(year, 1, 1);
            params.self_signed(&key).unwrap().pem()
        };
        let (certificate, expired) = (until(4000), until(2020));
        let routes = Router::new()
            .route("/certs/CERT-1", get(certificate.clone() + &expired))
            .route("/certs/CERT-old", get(expired))
            .route("/certs/CERT-moved", get(Redirect::to("/uploads/CERT-1")))
            .route("/uploads/CERT-1", get(certificate.clone()));
        let (vendor, server) = (Vendor::new("paypal").await, App::with(routes, None));
        Self { vendor, key: key.serialize_pem(), certificate, server }
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.address)
    }

    fn source(&self) -> String {
        format!("provider = 'paypal'\nsecret = 'WH1'\ncertificate_urls = '{}'", self.url("/certs"))
    }

    async fn event(&self, inbox: &Relays, id: &str, url: &str, webhook: &str) -> Call {
        let request = json!({ "secret": self.key, "url": url, "webhook": webhook });
        self.vendor.event(inbox, id, request).await
    }
}

#[tokio::test]
async fn paypals_certificate_is_fetched_once_and_binds_the_body_and_the_webhook() {
    let (mut paypal, app) = (PayPal::start().await, App::start());
    let (inbox, url) = (inbox(&app, &paypal.source()).await, paypal.url("/certs/CERT-1"));
    let event = paypal.event(&inbox, "1", &url, "WH1").await;
    paypal.server.stop().await;
    assert_eq!(event.send().await.gist(), "503 upstream_unavailable");
    paypal.server.listen();
    assert!(join_all((0..10).map(|_| event.send())).await.iter().all(|it| it.status == 200));

    let for_another_merchant = paypal.event(&inbox, "2", &url, "WH2").await;
    for forged in [event.json(&body("paypal", "3")), for_another_merchant] {
        assert_eq!(forged.send().await.gist(), "401 signature_invalid");
    }
    assert_eq!(
        (delivered(&inbox, &app).await, paypal.server.seen().len()),
        (vec!["it:1".into()], 1)
    );
}

#[tokio::test]
async fn no_certificate_is_fetched_from_where_only_the_request_says() {
    let (paypal, app) = (PayPal::start().await, App::start());
    let other =
        App::with(Router::new().route("/certs/CERT-1", get(paypal.certificate.clone())), None);
    let inbox = inbox(&app, &paypal.source()).await;
    for (url, refusal) in [
        (format!("http://{}/certs/CERT-1", other.address), "401 signature_invalid"),
        (paypal.url("/uploads/CERT-1"), "401 signature_invalid"),
        (paypal.url("/certs/../uploads/CERT-1"), "401 signature_invalid"),
        (paypal.url("/certs/CERT-moved"), "503 upstream_unavailable"),
        (paypal.url("/certs/CERT-old"), "401 signature_invalid"),
    ] {
        let event = paypal.event(&inbox, "1", &url, "WH1").await;
        assert_eq!(event.send().await.gist(), refusal, "{url}");
    }
    let fetched: Vec<_> = paypal.server.seen().into_iter().map(|it| it.uri).collect();
    assert_eq!(fetched, ["/certs/CERT-moved", "/certs/CERT-old"]);
    assert_eq!((other.seen().len(), all_delivered(&inbox).await), (0, 0));
}

#[tokio::test]
async fn a_certificate_in_the_settings_is_used_without_a_fetch() {
    let (paypal, app) = (PayPal::start().await, App::start());
    let saved = format!("\u{feff}{}\r\n", paypal.certificate.replace('\n', "\r\n"));
    let source = format!("provider = 'paypal'\nsecret = 'WH1'\ncertificate = \"\"\"{saved}\"\"\"");
    let inbox = inbox(&app, &source).await;
    let event = paypal.event(&inbox, "1", &paypal.url("/certs/CERT-1"), "WH1").await;
    assert_eq!(event.send().await.status, 200);

    std::fs::write(inbox.path("test.pem"), &paypal.key).unwrap();
    let listen = inbox.address.to_string();
    let send =
        ["webhook", "send", "it", "--id", "2", "--private-key", "test.pem", "--listen", &listen];
    inbox.command(&send).await.unwrap();
    assert_eq!(delivered(&inbox, &app).await, ["it:1", "it:2"]);
    assert!(paypal.server.seen().is_empty());
}
