//! Stand-ins for the providers, written from their docs and SDKs. Each counts its own effects.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use semel_tests::App;
use serde_json::{Value, json};

pub(crate) const API_KEY: &str = "sk_test_hush_4eC39HqLyj";
pub(crate) const CLIENT_SECRET: &str = "client-hush";

/// One server with the refund endpoint of each provider. A script's `x-break: head` loses a response.
pub(crate) struct Providers {
    pub(crate) app: App,
    pub(crate) books: Arc<Mutex<Books>>,
}

#[derive(Default)]
pub(crate) struct Books {
    pub(crate) refunds: usize,
    /// The request and the response of each key.
    keys: HashMap<String, (Bytes, Value)>,
    /// The one access token that works.
    pub(crate) token: Option<String>,
    pub(crate) tokens_issued: usize,
    pub(crate) token_seconds: Option<u32>,
    /// Each token ends with this.
    pub(crate) token_padding: String,
    /// Whether the client's secret must be in the form, where PayPal wants it in a header.
    pub(crate) wants_secret_in_form: bool,
    pub(crate) refuses_every_token: bool,
    /// How many further calls for a token get 503.
    pub(crate) token_outages: usize,
}

type Shared = State<Arc<Mutex<Books>>>;

impl Providers {
    pub(crate) fn start(tls: Option<rustls::ServerConfig>) -> Self {
        let books = Arc::<Mutex<Books>>::default();
        let routes = Router::new()
            .route("/v1/refunds", post(stripe))
            .route("/v1/oauth2/token", post(token))
            .route("/v2/payments/captures/{capture}/refund", post(paypal))
            .route("/v2/found/{key}", get(found))
            .route("/v72/payments/{payment}/refunds", post(adyen))
            .route("/v2/refunds", post(square));
        Self { app: App::with(routes.with_state(books.clone()), tls), books }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.app.address)
    }

    pub(crate) fn refunds(&self) -> usize {
        self.books.lock().refunds
    }

    pub(crate) fn tokens_issued(&self) -> usize {
        self.books.lock().tokens_issued
    }
}

impl Books {
    /// Makes a refund, unless the key has made one. Gives `None` if the key had another request.
    fn refund(&mut self, key: &str, request: &Bytes, response: Value) -> Option<Json<Value>> {
        if let Some((first, stored)) = self.keys.get(key).filter(|_| !key.is_empty()) {
            return (first == request).then(|| Json(stored.clone()));
        }
        self.refunds += 1;
        self.keys.insert(key.into(), (request.clone(), response.clone()));
        Some(Json(response))
    }

    fn takes_token(&self, headers: &HeaderMap) -> bool {
        let given = header(headers, "authorization").strip_prefix("Bearer ");
        given.is_some() && given == self.token.as_deref() && !self.refuses_every_token
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).map_or("", |value| value.to_str().unwrap())
}

fn error(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

/// Reads a JSON body that has no member but these.
fn members(headers: &HeaderMap, body: &[u8], known: &[&str]) -> Option<Value> {
    let json: Value = serde_json::from_slice(body).ok()?;
    let is_known = json.as_object()?.keys().all(|name| known.contains(&name.as_str()));
    (is_known && header(headers, "content-type") == "application/json").then_some(json)
}

async fn stripe(State(books): Shared, headers: HeaderMap, body: Bytes) -> Response {
    let refuse = |status, kind: &str| error(status, json!({ "error": { "type": kind } }));
    let known = ["amount", "charge", "expand", "metadata", "reverse_transfer"];
    let mut fields = str::from_utf8(&body).unwrap().split('&');
    let (key, account) = (header(&headers, "idempotency-key"), header(&headers, "stripe-account"));
    if header(&headers, "authorization") != format!("Bearer {API_KEY}") {
        return refuse(401, "invalid_request_error");
    } else if header(&headers, "content-type") != "application/x-www-form-urlencoded"
        || !fields.all(|field| known.contains(&field.split(['[', '=']).next().unwrap()))
        || key.len() > 255
    {
        return refuse(400, "invalid_request_error");
    } else if body.starts_with(b"charge=ch_missing") {
        return refuse(404, "invalid_request_error");
    }
    let refund = json!({ "id": "re_1", "object": "refund", "status": "succeeded" });
    let made = books.lock().refund(&format!("{account}{key}"), &body, refund);
    made.map_or_else(|| refuse(400, "idempotency_error"), IntoResponse::into_response)
}

async fn token(State(books): Shared, headers: HeaderMap, body: Bytes) -> Response {
    // The wait lets calls pile up behind one fetch.
    tokio::time::sleep(std::time::Duration::from_millis(30)).await;
    let (mut books, form) = (books.lock(), str::from_utf8(&body).unwrap());
    let basic = format!("Basic {}", STANDARD.encode(format!("shop:{CLIENT_SECRET}")));
    let is_known = match books.wants_secret_in_form {
        true => form.ends_with(&format!("&client_id=shop&client_secret={CLIENT_SECRET}")),
        false => header(&headers, "authorization") == basic,
    };
    if books.token_outages > 0 {
        books.token_outages -= 1;
        return error(503, json!({}));
    } else if !is_known || !form.starts_with("grant_type=client_credentials") {
        return error(401, json!({ "error": "invalid_client" }));
    }
    books.tokens_issued += 1;
    let token = format!("A21-hush-token-{}{}", books.tokens_issued, books.token_padding);
    books.token = Some(token.clone());
    let seconds = books.token_seconds.unwrap_or(32400);
    Json(json!({ "access_token": token, "token_type": "Bearer", "expires_in": seconds }))
        .into_response()
}

/// Its response quotes the token, as a careless API's might. A script's `x-revoke` then revokes that.
async fn paypal(State(books): Shared, headers: HeaderMap, body: Bytes) -> Response {
    let (mut books, key) = (books.lock(), header(&headers, "paypal-request-id"));
    if !books.takes_token(&headers) {
        return error(401, json!({ "error": "invalid_token" }));
    } else if members(&headers, &body, &["amount"]).is_none() || key.len() > 38 {
        return error(400, json!({ "name": "INVALID_REQUEST" }));
    }
    let refund = json!({ "id": "1JU0", "status": "COMPLETED", "by": books.token });
    books.token.take_if(|_| headers.contains_key("x-revoke"));
    (StatusCode::CREATED, books.refund(key, &body, refund).unwrap()).into_response()
}

/// PayPal has no such endpoint. It stands for any lookup that needs the token.
async fn found(State(books): Shared, Path(key): Path<String>, headers: HeaderMap) -> StatusCode {
    let books = books.lock();
    match (books.takes_token(&headers), books.keys.contains_key(&key)) {
        (false, _) => StatusCode::UNAUTHORIZED,
        (true, true) => StatusCode::OK,
        (true, false) => StatusCode::NOT_FOUND,
    }
}

/// A script's `x-error: STATUS CODE` gives that error, and `x-transient` marks it as transient.
async fn adyen(State(books): Shared, headers: HeaderMap, body: Bytes) -> Response {
    let refuse = |status, code: &str| error(status, json!({ "status": status, "errorCode": code }));
    let key = header(&headers, "idempotency-key");
    if header(&headers, "x-api-key") != API_KEY {
        return refuse(401, "000");
    } else if members(&headers, &body, &["amount", "merchantAccount"]).is_none() || key.len() > 64 {
        return refuse(400, "702");
    } else if let Some((status, code)) = header(&headers, "x-error").split_once(' ') {
        let mut response = refuse(status.parse().unwrap(), code);
        let transient = headers.get("x-transient").cloned();
        response
            .headers_mut()
            .extend(transient.map(|it| (http::HeaderName::from_static("transient-error"), it)));
        return response;
    }
    let refund = json!({ "pspReference": "JDD6LKT8", "status": "received" });
    (StatusCode::CREATED, books.lock().refund(key, &Bytes::new(), refund).unwrap()).into_response()
}

async fn square(State(books): Shared, headers: HeaderMap, body: Bytes) -> Response {
    let refuse = |status, code: &str| error(status, json!({ "errors": [{ "code": code }] }));
    if header(&headers, "authorization") != format!("Bearer {API_KEY}") {
        return refuse(401, "UNAUTHORIZED");
    }
    let json = members(&headers, &body, &["amount_money", "idempotency_key", "payment_id"]);
    let key = json.as_ref().and_then(|it| it["idempotency_key"].as_str());
    let Some(key) = key.filter(|it| (1..=45).contains(&it.len())) else {
        return refuse(400, "BAD_REQUEST");
    };
    let money = json!({ "amount": 500, "currency": "USD" });
    let refund = json!({ "refund": { "id": "r1", "status": "PENDING", "amount_money": money } });
    let made = books.lock().refund(key, &body, refund);
    made.map_or_else(|| refuse(400, "IDEMPOTENCY_KEY_REUSED"), IntoResponse::into_response)
}
