//! A provider and an app, both played by the vendor's own SDK, with Semel between them.

use semel_tests::{Call, Peer, Relays};
use serde_json::{Value, json};

pub(crate) const PUBLIC_URL: &str = "https://shop.example/hooks/in";
/// The secrets are valid as text, as hexadecimal and as base64, so every provider with a shared
/// secret takes them.
pub(crate) const SECRET: &str = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";
pub(crate) const NEXT_SECRET: &str =
    "ffeeddccbbaa99887766554433221100ffeeddccbbaa99887766554433221100";

pub(crate) const SHARED: [&str; 16] = [
    "standard", "stripe", "github", "shopify", "slack", "line", "paddle", "square", "twilio",
    "adyen", "meta", "mollie", "razorpay", "paystack", "omise", "gitlab",
];

/// Makes one event with this id. A provider that has its ids in a header is given the id too.
pub(crate) fn body(provider: &str, id: &str) -> String {
    let json = match provider {
        "standard" => json!({ "type": "invoice.paid", "data": { "note": "ชำระแล้ว" } }),
        "stripe" => json!({ "id": id, "object": "event", "type": "charge.succeeded", "data": {} }),
        "github" => json!({ "action": "opened", "issue": { "title": "誤字" } }),
        "shopify" => json!({ "id": 820982911946154508_u64 }),
        "slack" => {
            json!({ "type": "event_callback", "event_id": id, "event": { "type": "app_mention" } })
        }
        "line" => {
            json!({ "destination": "U1", "events": [{ "type": "follow", "webhookEventId": id }] })
        }
        "paddle" => {
            json!({ "event_id": id, "event_type": "customer.created", "data": { "id": "c" } })
        }
        "square" => json!({ "event_id": id, "type": "payment.updated" }),
        "twilio" => return "MessageStatus=delivered&To=%2B15005550006&a=x+y&B=2&B=1&B=1".into(),
        "adyen" => {
            json!({ "live": "false", "notificationItems": [adyen_item(id, "Shop", "order-1")] })
        }
        "meta" => json!({ "object": "page", "entry": [{ "messaging": [{ "mid": id }] }] }),
        "telnyx" => json!({ "data": { "id": id, "event_type": "message.received" } }),
        "paypal" => json!({ "id": id, "event_type": "PAYMENT.CAPTURE.COMPLETED", "summary": "€" }),
        "mollie" => json!({ "resource": "event", "id": id, "type": "payment-link.paid" }),
        "razorpay" => json!({ "entity": "event", "event": "payment.captured" }),
        "paystack" => json!({ "event": "charge.success", "data": { "reference": id } }),
        "omise" => json!({ "object": "event", "id": id, "key": "charge.complete" }),
        "gitlab" => json!({ "object_kind": "push" }),
        _ => json!([{ "sg_event_id": id, "event": "delivered" }]),
    };
    serde_json::to_string_pretty(&json).unwrap()
}

pub(crate) fn adyen_item(psp_reference: &str, account: &str, reference: &str) -> Value {
    json!({ "NotificationRequestItem": {
        "pspReference": psp_reference, "merchantAccountCode": account, "merchantReference": reference,
        "amount": { "value": 1250, "currency": "EUR" }, "eventCode": "AUTHORISATION", "success": "true",
    } })
}

pub(crate) struct Vendor {
    pub(crate) provider: &'static str,
    pub(crate) peer: Peer,
    /// The provider signs with one key, and the other verifies that.
    pub(crate) signing: String,
    pub(crate) verifying: String,
}

impl Vendor {
    pub(crate) async fn new(provider: &'static str) -> Self {
        let peer = Peer::serve("vendors.js").await;
        let mut keys = [SECRET; 2].map(str::to_owned);
        if ["sendgrid", "telnyx"].contains(&provider) {
            keys = key_pair(&peer, provider).await;
        } else if ["standard", "stripe", "gitlab"].contains(&provider) {
            keys = keys.map(|key| format!("whsec_{key}"));
        }
        let [signing, verifying] = keys;
        let vendor = Self { provider, peer, signing, verifying };
        vendor.expect(&vendor.verifying, PUBLIC_URL).await;
        vendor
    }

    async fn ask(&self, action: &str, request: Value) -> Value {
        let call = Call::new(self.peer.address, "POST", &format!("/{action}/{}", self.provider));
        let answer = call.json(&request.to_string()).send().await;
        assert_eq!(answer.status, 200, "{}", answer.text());
        answer.json()
    }

    /// Tells the app what to check deliveries with.
    pub(crate) async fn expect(&self, secret: &str, url: &str) {
        self.ask("expect", json!({ "secret": secret, "url": url })).await;
    }

    /// Writes the source `it`, with no more than a user has to give. `more` continues its table.
    pub(crate) fn settings(&self, more: &str) -> String {
        let Self { provider, verifying, .. } = self;
        let needed = match *provider {
            "square" | "twilio" => format!("public_url = '{PUBLIC_URL}'"),
            "meta" => "verify_token = 'verify-hush'".into(),
            _ => String::new(),
        };
        format!(
            "[destination.app]\nurl = 'http://{}/hooks/{provider}'\nidempotent = false\n\
             retry = {{ attempts = 999, first = '20ms', max = '50ms' }}\n\
             [source.it]\nprovider = '{provider}'\nsecret = '{verifying}'\ndeliver_to = 'app'\n{needed}\n{more}",
            self.peer.address
        )
    }

    pub(crate) async fn inbox(&self, more: &str) -> Relays {
        Relays::start(&self.settings(more), &[]).await
    }

    /// Signs an event as the provider would send it. `request` overrides what `/sign` is given.
    pub(crate) async fn signed(&self, id: &str, request: Value) -> Value {
        let body = body(self.provider, id);
        let mut all = json!({ "secret": self.signing, "url": PUBLIC_URL, "id": id, "body": body });
        all.as_object_mut().unwrap().extend(request.as_object().unwrap().clone());
        self.ask("sign", all).await
    }

    pub(crate) async fn event(&self, inbox: &Relays, id: &str, request: Value) -> Call {
        call(inbox, &self.signed(id, request).await)
    }

    /// Waits for the app to have had `count` deliveries, each of which its SDK accepts.
    pub(crate) async fn accepted(&self, inbox: &Relays, count: usize) -> Vec<Value> {
        let first = self.peer.printed(count).await;
        assert!(first.iter().all(|it| it["verified"] == true), "{first:?}");
        assert_eq!(crate::all_delivered(inbox).await, count);
        let mut all = self.peer.printed(count).await;
        assert_eq!(all.len(), count);
        all.sort_by_key(|it| it["key"].to_string());
        all
    }
}

/// Makes a private key and its public key, each in the form that the provider's users see.
pub(crate) async fn key_pair(peer: &Peer, provider: &str) -> [String; 2] {
    let pair = Call::new(peer.address, "GET", &format!("/keys/{provider}")).send().await.json();
    ["private", "public"].map(|it| pair[it].as_str().unwrap().into())
}

pub(crate) fn call(inbox: &Relays, signed: &Value) -> Call {
    let query = signed["url"].as_str().and_then(|url| Some(&url[url.find('?')?..]));
    let call = inbox.call("POST", &format!("/.semel/webhooks/it{}", query.unwrap_or_default()));
    let headers = signed["headers"].as_object().unwrap().iter();
    let call = headers.fold(call, |call, (name, value)| call.header(name, value.as_str().unwrap()));
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    call.body(&text(&signed["headers"]["content-type"]), text(&signed["body"]))
}
