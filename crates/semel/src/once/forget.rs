//! Freeing a claim, so that its work can be done again.

use semel_core::{Name, Scope};
use sqlx::Connection;

use super::database::Database;
use crate::ledger::{AppError as Error, AppStore};

/// Frees the key that [`once`](crate::once()) claimed with these arguments, and says whether it was
/// claimed. The next `once` under that key does its work again.
///
/// Use it after a bug, so that a mended handler can take a replay. Call it once, in the transaction that
/// undoes the wrong work, and never in the handler: there it would let every retry run.
pub async fn forget<C>(
    db: &mut C,
    name: &str,
    caller: impl ToString,
    key: impl ToString,
) -> Result<bool, Error>
where
    C: Connection<Database: Database<Connection = C>>,
{
    let (scope, caller, key) = (Scope::once(name), caller.to_string(), key.to_string());
    let full_name = scope.and_then(|scope| Name::from_stored(scope.as_str(), &caller, &key));
    <C::Database as AppStore>::forget(db, name, &full_name.map_err(Error::Invalid)?).await
}
