//! Takes in providers' webhooks, so that the app gets each event once however often it arrives.
//!
//! - Nothing is stored before its signature is verified, so a forgery cannot use up an event's id.
//! - Nothing is acknowledged before every event of the request is on disk. A repeat is acknowledged
//!   like the first.
//! - An event is one guarded insert under its id. No read comes first, which two copies could
//!   both pass.
//! - Only a known repeat is dropped. What may be another event gets a key of its own.
//! - The app is not waited for: the relay delivers each event as a message, one for each destination.
//!   Only a request that needs the app's own reply is passed on at once.

mod certificates;
mod deduplicator;
mod endpoint;
mod fan_out;
mod live;
mod router;
mod settler;
mod step;

pub use self::router::Inbox;
