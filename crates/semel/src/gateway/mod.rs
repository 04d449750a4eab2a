//! A tower layer that runs a repeated HTTP request once.
//!
//! It guards each `POST`, `PUT`, `PATCH` and `DELETE` that carries a key, by default in the
//! `Idempotency-Key` header. Everything else streams through, even with the store down. It promises:
//!
//! - Nothing reaches the app before its claim is on disk, and no answer reaches the client before
//!   its outcome is.
//! - A repeat gets the first answer, and waits for it if need be.
//! - An attempt that may have run is *unknown*. It runs again only on a route that is
//!   [`idempotent`](Route::idempotent), or once a late answer, a lookup or a person has said that
//!   it did not happen.
//! - A client that hangs up cancels nothing. It can learn the outcome later, from the routes under
//!   `/.semel/`, which the layer answers itself.
//!
//! ```
//! use axum::{Router, routing::post};
//! use semel::Ledger;
//! use semel::gateway::{Guard, Route, Settings};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! let mut orders = Route::new("POST /orders");
//! orders.require_key = true;
//! let mut settings = Settings::default();
//! settings.routes.push(orders);
//!
//! let guard = Guard::new(Ledger::open("semel.db").await?, &settings)?;
//! let app: Router = Router::new()
//!     .route("/orders", post(async || "ordered"))
//!     .layer(guard.clone());
//!
//! # use tower::ServiceExt;
//! # for replayed in [false, true] {
//! #     let request = http::Request::post("/orders").header("idempotency-key", "1").body(String::new())?;
//! #     let answer = app.clone().oneshot(request).await?;
//! #     assert_eq!(answer.headers().contains_key("idempotent-replayed"), replayed);
//! # }
//! // Serve `app`. When the server has stopped, let the attempts under way finish:
//! guard.drain().await;
//! # Ok(()) }
//! ```
//!
//! Mount it on the outermost router, since a nested one sees only the end of the path. Put
//! compression and CORS outside it, so that they apply to replays and to Semel's own answers too.
//! A handler that is still running `settle_after` past its `timeout` is dropped.

mod admission;
mod attempt;
mod caller;
mod client;
mod code;
mod cors;
mod counters;
mod flow;
mod intake;
mod layer;
mod lookup;
mod outliving;
mod page;
mod pass_on;
mod plan;
pub(crate) mod problem;
pub(crate) mod replay;
mod review;
pub(crate) mod routes;
mod settings;
mod suspect;
mod underway;
pub(crate) mod upload;

use http::HeaderName;
use tokio::sync::Semaphore;

#[cfg(feature = "jwt")]
pub use caller::Jwt;
pub use caller::{CallerSource, Credential};
pub use layer::{Guard, Guarded};
pub use settings::{Route, Settings};

use crate::Ledger;
use crate::receive::Receiver;

const CALLER_HEADER: HeaderName = HeaderName::from_static("semel-caller");

/// What the requests of one [`Guard`] share.
struct Gateway {
    ledger: Ledger,
    plan: plan::Plan,
    in_flight: std::sync::Arc<Semaphore>,
    waiters: Semaphore,

    uploads: upload::Uploads,
    receiver: Receiver,
    attempts: underway::Underway,
    lookups: underway::Underway,
    clients: client::Clients,
}
