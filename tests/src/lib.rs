//! The parts that tests are made of: the real `semel` binary, an app that counts its own effects,
//! and a plain HTTP client. Everything listens on loopback.

mod app;
mod client;
mod clock;
mod disk;
pub mod manual;
mod mysql;
mod peers;
mod postgres;
mod preload;
mod process;
mod relays;
mod script;

use std::time::Duration;

pub use app::{App, ReceivedRequest};
pub use client::{Call, Response, Wire};
pub use clock::Clock;
pub use disk::Disk;
pub use mysql::{MySql, mysql, new_mysql_database, with_mysql_programs};
pub use peers::Peer;
pub use postgres::{Postgres, new_database, psql};
pub use preload::library;
pub use process::{SQLITE, Semel, binary, new_store, run};
pub use relays::Relays;

/// A test waits this long for something that should happen, and then fails.
const PATIENCE: Duration = Duration::from_secs(30);

/// Asks `probe` until it gives something.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    patiently(what, poll).await
}

/// Waits until `holds`.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(PATIENCE, future).await;
    result.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}
