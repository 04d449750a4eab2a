//! Claiming a key, doing its work and storing the result, all in one transaction.

use std::time::Duration;

use semel_core::ledger::{Fields, Options};
use semel_core::{Invalid, Name, Scope};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::pool::PoolConnection;
use sqlx::{Connection, Pool, SqlStr, Transaction};

use super::database::Database;
use crate::ledger::{AppClaim, AppError as Error};

/// Names work that must happen once. Nothing is done until [`Once::run`] or [`Once::run_in`].
///
/// - `name` says what the keys are for: 1 to 64 letters, digits, `_`, `.` or `-`.
/// - `caller` is the user's id from the login, or `""` for keys that belong to no user.
/// - `key` is 1 to 255 printable ASCII characters.
pub fn once(name: &str, caller: impl ToString, key: impl ToString) -> Once {
    let (caller, key) = (caller.to_string(), key.to_string());
    let scope = Scope::once(name);
    let full_name = scope.and_then(|scope| Name::from_stored(scope.as_str(), &caller, &key));
    Once(full_name.map_err(Error::Invalid).map(|full_name| AppClaim {
        label: name.into(),
        name: full_name,
        request: None,
        fields: Fields::new(),
        keep: Some(Options::default().keep_keys),
    }))
}

/// [`once()`] makes this. An argument that is not valid is reported when it is run.
#[derive(Debug)]
#[must_use = "nothing is done until it is run"]
pub struct Once(Result<AppClaim, Error>);

/// What the work gave, now or the first time.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// This is the work's value.
    pub value: T,
    /// This is set if the work had been done before, and so did not run.
    pub duplicate: bool,
}

impl Once {
    /// Refuses the key with [`Error::KeyReused`] if it was first used for another request. Only a
    /// digest of the request is stored.
    pub fn request(self, request: &impl Serialize) -> Self {
        Self(self.0.and_then(|claim| {
            Ok(AppClaim { request: Some(serde_json::to_string(request)?), ..claim })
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
        Self(self.0.map(|claim| AppClaim { keep: Some(duration), ..claim }))
    }

    /// Keeps the key and its value for ever.
    pub fn keep_forever(self) -> Self {
        Self(self.0.map(|claim| AppClaim { keep: None, ..claim }))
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
        let connection = pool.acquire().await.map_err(Error::from)?;
        let mut lease = Lease { connection, is_fit: DB::SURVIVES_DROP };
        let begin = SqlStr::from_static(DB::BEGIN);
        let transaction = lease.connection.begin_with(begin).await.map_err(Error::from)?;
        let result = complete(transaction, claim, work).await;
        lease.is_fit = true;
        result
    }

    /// Works as [`Once::run`] does, but inside the caller's transaction, which the caller commits.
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

/// A connection that goes back to its pool only if it is fit for use, and is otherwise closed.
struct Lease<DB: Database> {
    connection: PoolConnection<DB>,
    is_fit: bool,
}

impl<DB: Database> Drop for Lease<DB> {
    fn drop(&mut self) {
        if !self.is_fit {
            self.connection.close_on_drop();
        }
    }
}

/// Every early return drops `transaction`, which rolls it back.
async fn complete<DB, T, E>(
    mut transaction: Transaction<'_, DB>,
    claim: AppClaim,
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
