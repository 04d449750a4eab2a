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
//! | `gateway` | yes | the tower layer |
//! | `once-sqlite`, `once-postgres` | no | `once`, `bind` and `send`, in the app's own sqlx transactions |
//! | `webhooks` | no | verifying providers' webhooks |
//! | `relay` | no | delivery of messages over HTTP |
//! | `smtp` | no | the relay, and delivery by mail |
//! | `jwt` | no | callers taken from a verified JSON Web Token |

// The seam between stores and doors is partly unused in a build that lacks any of them.
#![cfg_attr(
    not(all(feature = "sqlite", feature = "gateway", feature = "smtp", feature = "once-sqlite")),
    allow(dead_code, unused)
)]

#[cfg(feature = "_http")]
mod body;
#[cfg(feature = "_http")]
mod buffer;
mod cases;
#[cfg(all(test, feature = "gateway", feature = "relay"))]
mod fuzz;
#[cfg(feature = "gateway")]
pub mod gateway;
mod grant;
#[cfg(all(feature = "gateway", feature = "relay"))]
mod inbox;
mod job;
mod keys;
mod ledger;
mod location;
#[cfg(feature = "_http")]
mod lookup;
mod messages;
#[cfg(any(feature = "once-postgres", feature = "once-sqlite"))]
pub mod once;
mod published;
#[cfg(feature = "_http")]
mod receive;
#[cfg(feature = "_http")]
mod recorder;
#[cfg(feature = "relay")]
pub mod relay;
#[cfg(feature = "_http")]
mod sender;
#[cfg(feature = "_http")]
mod settings;
pub mod similar;
#[cfg(all(test, feature = "gateway", feature = "relay"))]
mod simulation;
mod store;
mod support;
mod tally;
#[cfg(any(feature = "_http", feature = "postgres"))]
mod tls;
#[cfg(feature = "webhooks")]
pub mod webhook;

#[cfg(feature = "_http")]
pub use body::Body;
pub use ledger::Ledger;
#[cfg(feature = "_http")]
pub use lookup::Lookup;
#[cfg(any(feature = "once-postgres", feature = "once-sqlite"))]
pub use once::{
    bind::{bind, unbind},
    once,
    send::{send, send_after},
};
pub use semel_core::ledger::Options;
pub use semel_core::{
    Caller, FieldSelector, Invalid, InvalidSettings, Rule, Selector, UrlTemplate, Verdict,
};
pub use store::StoreError;

/// What the `semel` command shares with this crate. None of it is a stable interface.
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "_http")]
    pub use crate::buffer::{Budget, Room};
    #[cfg(feature = "gateway")]
    pub use crate::gateway::{
        problem::{Code, Problem},
        replay::room_for_answer,
        upload::{Uploads, discard, read_json, read_small},
    };
    #[cfg(all(feature = "gateway", feature = "relay"))]
    pub use crate::inbox::Inbox;
    pub use crate::job::{Job, Running, Turn};
    pub use crate::keys::{Entry, Keys, Page, Stored};
    pub use crate::location::{Location, Missing};
    pub use crate::messages::{HandoverError, MAX_PAYLOAD, Messages, message_name};
    pub use crate::published::published_options;
    #[cfg(feature = "_http")]
    pub use crate::sender::{SendError, Sender, drop_hop_by_hop};
    pub use crate::similar::appeals::{AppealError, Appeals};

    #[cfg(feature = "postgres")]
    pub use crate::store::postgres::Url;
    pub use crate::store::{Backlog, CaseFilter, Cursor, ERASED_BY, Filter, SMALL_ANSWER, Tally};
    pub use crate::support::{
        Choice, Desk, DeskError, Dossier, Erasure, Exhibit, MAX_NOTE, Seen, SeenPause, Standing,
        Subject, Word,
    };
    pub use crate::tally::Stopped;
}
