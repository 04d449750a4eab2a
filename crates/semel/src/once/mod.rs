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
mod error;
#[cfg(feature = "once-postgres")]
mod postgres;
pub(crate) mod send;
#[cfg(feature = "once-sqlite")]
mod sqlite;

use std::time::Duration;

use semel_core::ledger::{Fields, Options};
use semel_core::{Invalid, Name, Scope};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{Connection, Pool, Transaction};

pub use self::error::Error;
use self::sealed::Claim;

/// A database that [`once()`], [`bind`](crate::bind) and [`send`](crate::send) work on: `sqlx::Postgres` or `sqlx::Sqlite`.
pub trait Database: sealed::Backend {}

mod sealed {
    use super::{Duration, Error, Fields, Name};

    #[derive(Debug)]
    pub struct Claim {
        pub(super) label: String,
        pub(super) name: Name,
        /// As JSON.
        pub(super) request: Option<String>,
        pub(super) fields: Fields,
        /// `None` is for ever.
        pub(super) keep: Option<Duration>,
    }

    #[derive(Debug)]
    pub struct Message {
        pub(super) destination: String,
        pub(super) name: Name,
        /// As JSON.
        pub(super) payload: String,
        pub(super) delay: Duration,
    }

    #[async_trait::async_trait]
    pub trait Backend: sqlx::Database {
        const BEGIN: &'static str;

        /// `None` if the key is now this transaction's, and otherwise the first result, as JSON.
        async fn claim(db: &mut Self::Connection, claim: &Claim) -> Result<Option<String>, Error>;
        async fn finish(
            db: &mut Self::Connection,
            claim: &Claim,
            result: &str,
        ) -> Result<(), Error>;
        async fn bind(db: &mut Self::Connection, binding: [&str; 3]) -> Result<String, Error>;
        async fn unbind(db: &mut Self::Connection, binding: [&str; 3]) -> Result<bool, Error>;
        async fn send(db: &mut Self::Connection, message: &Message) -> Result<bool, Error>;
    }
}

/// Names work that must happen once. Nothing is done until [`Once::run`] or [`Once::run_in`].
///
/// - `name` says what the keys are for: 1 to 64 letters, digits, `_`, `.` or `-`.
/// - `caller` is the user's id from the login, or `""` for keys that belong to no user.
/// - `key` is 1 to 255 printable ASCII characters.
pub fn once(name: &str, caller: impl ToString, key: impl ToString) -> Once {
    let (caller, key) = (caller.to_string(), key.to_string());
    let scope = Scope::once(name);
    let full_name = scope.and_then(|scope| Name::from_stored(scope.as_str(), &caller, &key));
    Once(full_name.map_err(Error::Invalid).map(|full_name| Claim {
        label: name.into(),
        name: full_name,
        request: None,
        fields: Fields::new(),
        keep: Some(Options::default().keep_keys),
    }))
}

/// Made by [`once()`]. An argument that is not valid is reported when it is run.
#[derive(Debug)]
#[must_use = "nothing is done until it is run"]
pub struct Once(Result<Claim, Error>);

/// What the work gave, now or the first time.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The work's value.
    pub value: T,
    /// Whether the work had been done before, and so did not run.
    pub duplicate: bool,
}

impl Once {
    /// Refuses the key with [`Error::KeyReused`] if it was first used for another request. Only a
    /// digest of the request is stored.
    pub fn request(self, request: &impl Serialize) -> Self {
        Self(self.0.and_then(|claim| {
            Ok(Claim { request: Some(serde_json::to_string(request)?), ..claim })
        }))
    }

    /// Records a value to find the key by, with `semel keys list --field`.
    pub fn record(mut self, field: &str, value: impl ToString) -> Self {
        if let Ok(claim) = &mut self.0 {
            claim.fields.insert(field.into(), value.to_string());
        }
        self
    }

    /// Keeps the key and its value this long, in place of 35 days.
    pub fn keep(self, duration: Duration) -> Self {
        if duration.is_zero() {
            return Self(Err(Error::Invalid(Invalid::new("keep must be above zero"))));
        }
        Self(self.0.map(|claim| Claim { keep: Some(duration), ..claim }))
    }

    /// Keeps the key and its value for ever.
    pub fn keep_forever(self) -> Self {
        Self(self.0.map(|claim| Claim { keep: None, ..claim }))
    }

    /// Runs `work` in a transaction of its own and commits it, unless the key has been used.
    ///
    /// If `work` fails, panics or is dropped, nothing is kept and the key stays free. So a refusal
    /// that should be replayed is a value, and one that should not be is an error. On SQLite the
    /// transaction holds the only write lock: keep it short.
    pub async fn run<DB, T, E>(
        self,
        pool: &Pool<DB>,
        work: impl AsyncFnOnce(&mut DB::Connection) -> Result<T, E>,
    ) -> Result<Outcome<T>, E>
    where
        DB: Database,
        T: Serialize + DeserializeOwned,
        E: From<Error>,
    {
        let claim = self.0?;
        let transaction = pool.begin_with(DB::BEGIN).await.map_err(Error::from)?;
        complete(transaction, claim, work).await
    }

    /// Like [`Once::run`], inside the caller's transaction, which the caller commits.
    ///
    /// It runs under a savepoint, so an error or a duplicate leaves that transaction usable. On
    /// SQLite, begin that transaction with `BEGIN IMMEDIATE`.
    pub async fn run_in<DB, T, E>(
        self,
        transaction: &mut Transaction<'_, DB>,
        work: impl AsyncFnOnce(&mut DB::Connection) -> Result<T, E>,
    ) -> Result<Outcome<T>, E>
    where
        DB: Database,
        T: Serialize + DeserializeOwned,
        E: From<Error>,
    {
        let claim = self.0?;
        let savepoint = Connection::begin(&mut **transaction).await.map_err(Error::from)?;
        complete(savepoint, claim, work).await
    }
}

/// Every early return drops `transaction`, which rolls it back.
async fn complete<DB, T, E>(
    mut transaction: Transaction<'_, DB>,
    claim: Claim,
    work: impl AsyncFnOnce(&mut DB::Connection) -> Result<T, E>,
) -> Result<Outcome<T>, E>
where
    DB: Database,
    T: Serialize + DeserializeOwned,
    E: From<Error>,
{
    let outcome = match DB::claim(&mut transaction, &claim).await? {
        Some(first) => {
            Outcome { value: serde_json::from_str(&first).map_err(Error::from)?, duplicate: true }
        }
        None => {
            let value = work(&mut transaction).await?;
            let result = serde_json::to_string(&value).map_err(Error::from)?;
            // A value that no duplicate could read back, such as NaN, is better refused now.
            serde_json::from_str::<T>(&result).map_err(Error::from)?;
            DB::finish(&mut transaction, &claim, &result).await?;
            Outcome { value, duplicate: false }
        }
    };
    transaction.commit().await.map_err(Error::from)?;
    Ok(outcome)
}
