//! Stand-ins for the shop's providers, on loopback. None drops a repeat, and each counts its own effects.

mod cards;
mod mailbox;

use std::sync::Arc;

use anyhow::Result;
use axum::body::{Body, Bytes};
use axum::http::Request;
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use ppay_sandbox::Sandbox;
use serde_json::{Value, json};

use self::cards::Cards;
use self::mailbox::Mailbox;
use crate::faults::Switches;
use crate::secret;

const ANY_PORT: &str = "127.0.0.1:0";

pub(crate) struct Outside {
    pub(crate) ppay: Sandbox,
    pub(crate) ppay_token: String,
    pub(crate) cards: Arc<Cards>,
    pub(crate) mailbox: Arc<Mailbox>,
}

impl Outside {
    pub(crate) async fn start(switches: Arc<Switches>) -> Result<Self> {
        let ppay_token = secret()?;
        let ppay = Sandbox::start(ANY_PORT, &ppay_token).await?;
        Ok(Self {
            ppay,
            ppay_token,
            cards: Cards::start(switches).await?,
            mailbox: Mailbox::start().await?,
        })
    }

    /// The environment variables that `semel.toml` reads.
    pub(crate) fn variables(&self) -> [(&'static str, String); 5] {
        [
            ("PPAY_URL", self.ppay.url()),
            ("PPAY_TOKEN", self.ppay_token.clone()),
            ("CARD_URL", self.cards.url.clone()),
            ("CARD_SECRET", self.cards.secret.clone()),
            ("MAIL_SERVER", self.mailbox.address.to_string()),
        ]
    }

    pub(crate) fn effects(&self) -> Value {
        let books = self.cards.books.lock();
        json!({
            "checks": self.ppay.charges(),
            "charges": books.charges,
            "webhooks": books.webhooks,
            "refunds": books.refunds,
            "mails": *self.mailbox.subjects.lock(),
        })
    }
}

pub(crate) async fn post(url: &str, headers: &[(&str, &str)], json: String) -> Result<Bytes> {
    post_as("application/json", url, headers, json.into()).await
}

pub(crate) async fn post_as(
    media_type: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: Vec<u8>,
) -> Result<Bytes> {
    let request = Request::post(url).header("content-type", media_type);
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let answer = Client::builder(TokioExecutor::new())
        .build_http()
        .request(request.body(Body::from(body))?)
        .await?;
    anyhow::ensure!(answer.status().is_success(), "the answer was {}", answer.status());
    Ok(answer.into_body().collect().await?.to_bytes())
}
