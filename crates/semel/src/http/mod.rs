//! HTTP as every part uses it: bodies, uploads, problem documents and the client.

pub(crate) mod body;
pub(crate) mod buffer;
pub(crate) mod client;
pub(crate) mod code;
mod field;
pub(crate) mod grace;
pub(crate) mod listen;
mod metered;
mod paced;
#[cfg(feature = "gateway")]
pub(crate) mod page;
pub(crate) mod path;
#[cfg(feature = "gateway")]
mod prefixed;
pub(crate) mod problem;
pub(crate) mod quotation;
pub(crate) mod receive;
pub(crate) mod upload;

pub use self::body::IncompleteBody;
pub use self::client::proxy::Proxy;
pub use self::client::{SendError, Sender, drop_hop_by_hop};
pub use self::code::Code;
pub use self::field::in_words;
pub use self::grace::{GRACE, count_displaced};
pub use self::metered::{MAX_BUFFER, Metered, SMALL_BUFFER};
pub use self::paced::Paced;
pub use self::problem::Problem;
pub use self::upload::{Uploads, discard, read_json, read_small};
