//! Semel makes an effect happen once. An attempt is *done*, *not done* or *unknown*, and an unknown
//! one is never run again on a guess.
//!
//! - A [`Ledger`] keeps what became of each key.
//! - The [`gateway`] is a tower layer that runs a repeated HTTP request once.
//! - `once` commits a key in the same transaction as its effect, which is then never unknown.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `sqlite` | yes | a ledger in one SQLite file |
//! | `postgres` | no | a ledger in PostgreSQL, for many nodes |
//! | `gateway` | yes | the tower layer |
//! | `once-sqlite`, `once-postgres` | no | `once` and `bind`, in the app's own sqlx transactions |
//! | `jwt` | no | callers taken from a verified JSON Web Token |

// The seam between stores and doors is unused in a build that lacks either side.
#![cfg_attr(not(all(feature = "sqlite", feature = "gateway")), allow(dead_code, unused))]

#[cfg(feature = "gateway")]
mod body;
#[cfg(feature = "gateway")]
pub mod gateway;
mod job;
mod keys;
mod ledger;
mod location;
#[cfg(any(feature = "once-postgres", feature = "once-sqlite"))]
pub mod once;
#[cfg(feature = "gateway")]
mod sender;
mod store;
#[cfg(any(feature = "gateway", feature = "postgres"))]
mod tls;

#[cfg(feature = "gateway")]
pub use body::Body;
pub use ledger::Ledger;
#[cfg(any(feature = "once-postgres", feature = "once-sqlite"))]
pub use once::{bind, once, unbind};
pub use semel_core::ledger::Retention;
pub use semel_core::{Caller, FieldSelector, Invalid, Rule, Selector, UrlTemplate, Verdict};
pub use store::StoreError;

/// What the `semel` command shares with this crate. None of it is a stable interface.
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "gateway")]
    pub use crate::gateway::problem::too_many_connections;
    pub use crate::job::{Job, Running, Turn};
    pub use crate::keys::{Entry, Keys, SettleError, Settlement};
    pub use crate::location::{Location, Missing};
    #[cfg(feature = "gateway")]
    pub use crate::sender::{SendError, Sender, drop_hop_by_hop};
    pub use crate::store::Filter;
    #[cfg(feature = "postgres")]
    pub use crate::store::postgres::Url;
}
