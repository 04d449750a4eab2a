//! The engine, which loads, decides, batches and commits for every store.
//!
//! [`Engine`] puts a call in the queue of a connection. That connection's `worker` takes the calls that are
//! waiting, and its `batch` serves them with one load and one commit. This is group commit: it never waits to fill
//! a batch, so an idle ledger adds no delay, and a busy one pays for one sync for many requests.

mod batch;
mod call;
mod guess;
mod handle;
mod overlap;
mod plan;
mod queue;
mod results;
#[cfg(all(test, feature = "sqlite"))]
mod tests;
mod turn_size;
mod worker;

pub(crate) use self::call::{CALL_TIMEOUT, LONG_TIMEOUT};
pub(crate) use self::handle::Engine;
pub(crate) use self::plan::Rules;
pub(crate) use self::results::{Applied, Snapshot};
