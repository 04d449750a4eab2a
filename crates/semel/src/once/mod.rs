//! Exactly once inside the app's own transaction, on sqlx.
//!
//! The key commits together with the effect or not at all, so the outcome is never unknown. A
//! duplicate waits for the first transaction, and then gets its value, or takes over if it rolled
//! back. Only what is inside the transaction is covered: hand a mail or an API call to
//! [`send`](crate::send), and a relay makes it after the commit.
//!
//! Start with [`once()`]. Semel's tables must be in the same database: [`Ledger::open`](crate::Ledger)
//! makes them, as does `semel migrate`.

pub(crate) mod bind;
pub(crate) mod cancel;
mod database;
pub(crate) mod forget;
mod run;
pub(crate) mod send;

pub use self::database::Database;
pub use self::run::{Once, Outcome, once};
#[doc(inline)]
pub use crate::ledger::AppError as Error;
