//! The shop with Semel off, written as many are: it does what it is asked each time, calls providers
//! after its commit, and tries again when one does not respond.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};

use serde_json::Value;
use tokio::time::timeout;

use crate::db::Message;
use crate::outside::{post, post_as};
use crate::payments::SlipChecked;
use crate::{Shop, secret};

const PATIENCE: Duration = Duration::from_secs(2);
const TRIES: usize = 3;

pub(crate) async fn send_all(shop: Arc<Shop>, mut messages: Vec<Message>) {
    while let Some((destination, payload)) = messages.pop() {
        for _ in 0..TRIES {
            if let Ok(Ok(further)) = timeout(PATIENCE, send(&shop, destination, &payload)).await {
                messages.extend(further);
                break;
            }
        }
    }
}

/// Gives the type and the bytes of the multipart form that PPay takes.
fn slip_form(reference: &str, slip: &[u8]) -> Result<(String, Vec<u8>)> {
    let boundary = secret()?;
    let part = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
    let head = format!("{part}reference\r\n\r\n{reference}\r\n{part}slip; filename=slip\r\n\r\n");
    let form = [head.as_bytes(), slip, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
    Ok((format!("multipart/form-data; boundary=\"{boundary}\""), form))
}

async fn send(shop: &Shop, destination: &str, payload: &Value) -> Result<Vec<Message>> {
    let text = |value: &Value| value.as_str().map(str::to_owned).context("a member is missing");
    let outside = &shop.outside;
    match destination {
        "mail" => {
            let mail = lettre::Message::builder()
                .from("shop@example.com".parse()?)
                .to(text(&payload["to"])?.parse()?);
            let mail = mail.subject(text(&payload["subject"])?).body(text(&payload["text"])?)?;
            let server = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous("127.0.0.1");
            server
                .port(outside.mailbox.address.port())
                .build::<Tokio1Executor>()
                .send(mail)
                .await?;
        }
        "slips" => {
            let (url, token) = (
                format!("{}/api/v1/verify", outside.ppay.url()),
                format!("Bearer {}", outside.ppay_token),
            );
            let slip = STANDARD.decode(text(&payload["slip"]["base64"])?)?;
            let (media_type, form) = slip_form(&text(&payload["reference"])?, &slip)?;
            let check = post_as(&media_type, &url, &[("authorization", &token)], form).await?;
            let check: Value = serde_json::from_slice(&check)?;
            let transfer = match check["result"] == "valid" {
                true => Ok(text(&check["slip"]["reference"])?),
                false => Err(text(&check["code"])?),
            };
            let checked = shop.db.every_time(SlipChecked {
                order: text(&payload["reference"])?.parse()?,
                file: None,
                transfer,
            });
            return Ok(checked.await.map_err(|_| anyhow!("the check was not stored"))?.1);
        }
        _ => drop(
            post(&format!("{}/{destination}", outside.cards.url), &[], payload.to_string()).await?,
        ),
    }
    Ok(Vec::new())
}
