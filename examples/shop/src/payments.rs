//! Paying by bank slip or by card: starting a payment, and hearing how it ended.

use std::sync::Arc;

use axum::extract::{Multipart, Path, State};
use axum::http::HeaderMap;
use axum::{Extension, Json};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use semel::Caller;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::db::{Tx, Work};
use crate::error::Error;
use crate::orders::{Order, guarded_key};
use crate::{Shop, faults};

const BAHT_FOR_A_POINT: i64 = 100;

pub(crate) async fn by_slip(
    State(shop): State<Arc<Shop>>,
    Extension(customer): Extension<Caller>,
    Path(order): Path<i64>,
    headers: HeaderMap,
    mut form: Multipart,
) -> Result<Json<()>, Error> {
    let file = async { form.next_field().await.ok()??.bytes().await.ok() };
    let slip = file
        .await
        .filter(|it| !it.is_empty())
        .ok_or(Error::invalid("Choose a slip of up to 2 MB."))?;
    faults::stall_provider(&shop);
    let start = Start { customer, order, slip: Some(STANDARD.encode(slip)) };
    Ok(Json(shop.perform(guarded_key("payments", &headers), start).await?))
}

pub(crate) async fn by_card(
    State(shop): State<Arc<Shop>>,
    Extension(customer): Extension<Caller>,
    Path(order): Path<i64>,
    headers: HeaderMap,
) -> Result<Json<()>, Error> {
    let start = Start { customer, order, slip: None };
    Ok(Json(shop.perform(guarded_key("payments", &headers), start).await?))
}

struct Start {
    customer: Caller,
    order: i64,
    slip: Option<String>,
}

impl Work for Start {
    type Result = ();

    async fn perform(self, mut tx: Tx<'_>) -> Result<(), Error> {
        let order = Order::lock(&mut tx, self.order).await?;
        // Two tabs have two keys. The order's state lets only one of them start a payment.
        if order.customer != self.customer.as_str() || order.state != "unpaid" {
            return Err(Error::invalid("This order is not waiting for your payment."));
        }
        let Order { id, total, .. } = order;
        let is_new = match self.slip {
            Some(slip) => {
                let key = format!("order-{id}-{}", hex::encode(Sha256::digest(&slip)));
                // The relay sends this member as a file in a multipart form.
                let slip = json!({ "name": "slip", "base64": slip });
                tx.send("slips", &key, json!({ "reference": id.to_string(), "slip": slip })).await?
            }
            None => {
                tx.send("charges", &format!("order-{id}"), json!({ "order": id, "amount": total }))
                    .await?
            }
        };
        if !is_new {
            return Err(Error::invalid("That has been tried for this order already."));
        }
        order.enter(&mut tx, "paying", "").await
    }
}

/// What PPay has found.
pub(crate) struct SlipChecked {
    pub(crate) order: i64,
    /// The slip's digest. It is all that there is to know a slip by when a person has approved it.
    pub(crate) file: Option<String>,
    /// The bank's reference, or else PPay's code for why it refused.
    pub(crate) transfer: Result<String, String>,
}

impl Work for SlipChecked {
    type Result = ();

    async fn perform(self, mut tx: Tx<'_>) -> Result<(), Error> {
        let order = Order::lock(&mut tx, self.order).await?;
        let is_unused = match (&self.transfer, &self.file) {
            (Ok(_), Some(file)) => tx.bind_transfer(file, order.id).await?,
            _ => true,
        };
        let refusal = match self.transfer {
            // PPay may well notice a slip that it has seen. The shop does not rely on that.
            Ok(reference) if is_unused && tx.bind_transfer(&reference, order.id).await? => {
                if order.state != "paid" && order.state != "refunded" {
                    return receive(&mut tx, &order, 0).await;
                }
                // Support has sent a check again, after the order was paid in another way.
                let refund = json!({ "order": order.id, "amount": order.total });
                return tx
                    .send("refunds", &format!("transfer-{reference}"), refund)
                    .await
                    .map(drop);
            }
            Ok(_) => "That slip has paid for another order.".into(),
            Err(code) => format!("The slip was refused: {code}."),
        };
        Refused(self.order, refusal).perform(tx).await
    }
}

/// This order's payment has come to nothing, for this reason.
pub(crate) struct Refused(pub(crate) i64, pub(crate) String);

impl Work for Refused {
    type Result = ();

    async fn perform(self, mut tx: Tx<'_>) -> Result<(), Error> {
        let order = Order::lock(&mut tx, self.0).await?;
        if order.state == "paying" { order.enter(&mut tx, "unpaid", &self.1).await } else { Ok(()) }
    }
}

/// The card provider has charged for this order.
pub(crate) struct Charged(pub(crate) i64);

impl Work for Charged {
    type Result = ();

    async fn perform(self, mut tx: Tx<'_>) -> Result<(), Error> {
        let order = Order::lock(&mut tx, self.0).await?;
        receive(&mut tx, &order, order.total / BAHT_FOR_A_POINT).await
    }
}

async fn receive(tx: &mut Tx<'_>, order: &Order, points: i64) -> Result<(), Error> {
    if order.state == "cancelled" {
        return order.refund(tx).await;
    }
    order.enter(tx, "paid", "").await?;
    let grant = "UPDATE orders SET points = points + CAST($2 AS BIGINT) WHERE id = $1";
    tx.run::<()>(grant, order.id, &[&points.to_string()]).await?;
    order.mail(tx, "receipt").await
}
