//! Webhooks: checking that a request is its provider's, splitting it into events, and signing each
//! again for the app.
//!
//! A provider is data, in `providers.toml`, in the form in which users describe their own. Only
//! the checks which that form cannot express have code, as do the ids that several events can share.

mod acknowledgement;
mod allow_list;
mod batch;
mod check;
mod deliver_to;
mod event;
mod event_types;
mod handshake;
mod identity;
mod layout;
mod live;
mod posting;
mod provider;
mod refusal;
mod secret;
mod shared_ids;
mod source;

pub use acknowledgement::Answer;
pub use check::certificate::Certificate;
pub use check::scheme::Scheme;
pub use deliver_to::{DeliverTo, Subscription};
pub use event::{Event, Verified};
pub use event_types::EventTypes;
pub use identity::KnownKeyAction;
pub use layout::Place;
pub use live::LiveRule;
pub use posting::WebhookRequest;
pub use provider::Provider;
pub use refusal::Refusal;
pub use secret::Secret;
pub use source::{Handshake, Repeats, Settles, Source};
