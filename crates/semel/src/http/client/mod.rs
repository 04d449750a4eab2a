//! An HTTP client for one origin that knows whether a failed request was ever written.
//!
//! General clients cannot say that, and many retry or follow redirects by themselves. This client
//! follows no redirect, and sends a request again only if not a byte of it has left.

mod connect;
pub(crate) mod deadline_stream;
mod error;
mod headers;
mod network;
mod new_session;
mod pool;
pub(crate) mod proxy;
mod send_by;
mod sender;

pub use self::error::SendError;
#[cfg(feature = "relay")]
pub(crate) use self::headers::OTHER_KEY_HEADER;
pub use self::headers::drop_hop_by_hop;
pub(crate) use self::headers::{ID_HEADER, KEY_HEADER, SOURCE_HEADER, may_carry_key, name_attempt};
pub(crate) use self::network::Network;
pub(crate) use self::send_by::SendBy;
pub use self::sender::Sender;
