//! Semel makes an effect happen once. An attempt is *done*, *not done* or *unknown*, and an unknown
//! one is never run again on a guess.
//!
//! - A [`Ledger`] keeps what became of each key.
//! - The [`gateway`] is a tower layer that runs a repeated HTTP request once.
//! - `once` commits a key in the same transaction as its effect, which is then never unknown.
//! - `send` hands over a mail or a call in that transaction, and the `relay` delivers it.
//! - [`similar`] catches a duplicate that comes under a new key.
//! - `webhook` verifies a provider's request, and gives each event with an id for `once`.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `sqlite` | yes | a ledger in one SQLite file |
//! | `postgres` | no | a ledger in PostgreSQL, for many nodes |
//! | `mysql` | no | a ledger in MySQL or MariaDB, for many nodes |
//! | `gateway` | yes | the tower layer |
//! | `once-sqlite`, `once-postgres`, `once-mysql` | no | `once`, `bind` and `send`, in the app's own sqlx transactions |
//! | `webhooks` | no | verifying providers' webhooks |
//! | `relay` | no | delivery of messages over HTTP |
//! | `smtp` | no | the relay, and delivery by mail |
//! | `jwt` | no | callers taken from a verified JSON Web Token |

// Dead code is reported in every build that has the default features. Without the gateway or a store,
// much of the ledger has no user.
#![cfg_attr(not(all(feature = "sqlite", feature = "gateway")), allow(dead_code, unused))]

#[cfg(feature = "gateway")]
pub mod gateway;
#[cfg(feature = "_once")]
pub mod once;
#[cfg(feature = "relay")]
pub mod relay;
pub mod similar;
#[cfg(feature = "webhooks")]
pub mod webhook;

// The `semel` command uses these too. None of them is a stable interface.
#[doc(hidden)]
pub mod capacity;
#[cfg(feature = "_http")]
#[doc(hidden)]
pub mod http;
#[cfg(feature = "relay")]
#[doc(hidden)]
pub mod inbox;
#[doc(hidden)]
pub mod job;
#[doc(hidden)]
pub mod ledger;
#[doc(hidden)]
pub mod support;

#[cfg(feature = "_http")]
mod policy;
mod store;
#[cfg(any(test, feature = "_fuzz"))]
mod testing;
#[cfg(any(feature = "_http", feature = "postgres"))]
mod tls;

pub use semel_core::ledger::{Cancellation, Options, Rescheduling};
pub use semel_core::{
    Caller, FieldSelector, Invalid, InvalidSettings, Rule, Selector, UrlTemplate, Verdict,
};

#[cfg(feature = "_http")]
pub use self::http::body::Body;
pub use self::ledger::{Ledger, StoreError, StoreErrorKind};
#[cfg(feature = "_once")]
pub use self::once::{
    bind::{bind, unbind},
    cancel::{cancel, reschedule},
    forget::forget,
    once,
    send::{Message, send, send_after},
};
#[cfg(feature = "_http")]
pub use self::policy::lookup::Lookup;
#[cfg(feature = "_http")]
#[doc(hidden)]
pub use self::policy::settings::{size, some_size};
#[cfg(feature = "_fuzz")]
#[doc(hidden)]
pub use self::testing::fuzz::{Target, Targets, all as fuzz_targets};
