//! `semel demo`: the same mishaps sent to an unprotected API directly, and then through the gateway.

mod shop;

use std::io::{Write, stdout};
use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use http::Request;
use http_body_util::BodyExt;
use semel::internal::Sender;

use self::shop::Shop;
use crate::config::{Config, ServeFlags, StoreFlags};
use crate::serve::Server;

#[derive(Clone, Copy)]
enum Mishap {
    Copies(usize),
    LostAnswer,
}

const MISHAPS: [(&str, Mishap); 3] = [
    ("a double click", Mishap::Copies(2)),
    ("50 copies at once", Mishap::Copies(50)),
    ("a retry after a lost answer", Mishap::LostAnswer),
];

pub(crate) async fn run() -> Result<()> {
    let shop = Shop::open().await?;
    let folder = tempfile::tempdir()?;
    let config = Config::load(&ServeFlags {
        upstream: Some(format!("http://{}", shop.address)),
        listen: Some("0".into()),
        admin: Some("0".into()),
        store: StoreFlags {
            config: None,
            store: Some(folder.path().join("semel.db").display().to_string()),
        },
        ..ServeFlags::default()
    })?;
    let gateway = Server::start(&config).await?;
    let listen = gateway.listen.context("the gateway is not listening")?;

    let mut out = stdout();
    writeln!(out, "An order API with no protection is at http://{}.", shop.address)?;
    writeln!(out, "Semel is in front of it at http://{listen}, on a temporary SQLite file.")?;
    writeln!(
        out,
        "Each line below is one customer who wants one order. The API does the counting."
    )?;
    for (title, address) in [("Directly", shop.address), ("Through Semel", listen)] {
        writeln!(out, "\n{title}")?;
        for (name, mishap) in MISHAPS {
            let before = *shop.orders.borrow();
            let replays = suffer(mishap, &shop, address, &format!("{title}: {name}")).await?;
            let (first, last) = (before + 1, *shop.orders.borrow());
            let made = match last - before {
                1 => format!(" 1 order  (#{first})"),
                count => format!("{count:2} orders (#{first} to #{last})"),
            };
            let replays = if replays > 0 { format!(", {replays} replayed") } else { String::new() };
            writeln!(out, "  {name:30}{made}{replays}")?;
        }
    }
    gateway.stop(config.drain).await;

    let program = std::env::args().next().unwrap_or_else(|| "semel".into());
    writeln!(
        out,
        "\nFor your own app, send each order with an Idempotency-Key header to port 8080 of:"
    )?;
    Ok(writeln!(out, "\n  {program} serve --upstream http://127.0.0.1:3000")?)
}

/// Gives the number of answers that were replays.
async fn suffer(mishap: Mishap, shop: &Shop, address: SocketAddr, key: &str) -> Result<usize> {
    let sender = Sender::new(&format!("http://{address}").parse()?, None)?;
    let copies = match mishap {
        Mishap::Copies(copies) => copies,
        Mishap::LostAnswer => {
            let mut orders = shop.orders.clone();
            orders.mark_unchanged();
            // The connection is dropped once the order is made, and before its answer comes.
            tokio::select! {
                made = orders.changed() => made?,
                early = order(&sender, key) => bail!("the answer came before the order: {early:?}"),
            }
            1
        }
    };
    let replayed = try_join_all((0..copies).map(|_| order(&sender, key))).await?;
    Ok(replayed.into_iter().filter(|replayed| *replayed).count())
}

/// Gives whether the answer was a replay.
async fn order(sender: &Sender, key: &str) -> Result<bool> {
    let request = Request::post("/orders")
        .header("content-type", "application/json")
        .header("idempotency-key", key)
        .body(Bytes::from_static(br#"{"sku":"teapot"}"#).into())?;
    let (answer, body) = sender.send(request).await?.into_parts();
    body.collect().await.map_err(|error| anyhow!(error))?;
    ensure!(answer.status.is_success(), "an order was answered with {}", answer.status);
    Ok(answer.headers.contains_key("idempotent-replayed"))
}
