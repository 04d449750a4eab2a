//! The keys that apps claim in their own transactions, read as records that are done.

use semel_core::ledger::{Attempt, Record, Request, State, Token};
use semel_core::{Fingerprint, Id, Name, Scope};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::link::Link;
use super::rows;
use crate::store::{Answer, Kept, Result, Snapshot, StoreError};

/// A result longer than `max_body` is only measured.
pub(super) async fn read(link: &mut Link, id: Id, max_body: usize) -> Result<Snapshot> {
    let sql = "SELECT now(), c.*, result::text AS body FROM (SELECT) one LEFT JOIN semel.claims c ON id = $1";
    let found = link.query(sql, &[(&&id.0[..], Type::BYTEA)]).await?;
    let row = rows::found(&found).next();
    let answer = match row.map(|row| row.try_get::<_, String>("body")).transpose()? {
        None => Kept::Nothing,
        Some(body) if body.len() > max_body => Kept::Large(body.len()),
        Some(body) => Kept::Small(Answer::json(body)),
    };
    Ok(Snapshot { record: row.map(record).transpose()?, answer, now: rows::now(&found)? })
}

pub(super) const UNSEEN: &str = "
    SELECT c.* FROM semel.unseen u CROSS JOIN LATERAL (
        SELECT id, name, caller, key, fingerprint, fields, claimed_at, expires_at
        FROM semel.claims WHERE id = u.id LIMIT 1
    ) c ORDER BY u.at LIMIT $1";

pub(super) fn record(row: &Row) -> Result<Record> {
    let (route, at) = (row.try_get::<_, String>("name")?, rows::moment(row, "claimed_at")?);
    let scope = Scope::once(&route).map_err(StoreError::damaged)?;
    let name = Name::from_stored(scope.as_str(), row.try_get("caller")?, row.try_get("key")?);
    let name = name.map_err(StoreError::damaged)?;
    let (token, fingerprint) = (Token(name.id().0), row.try_get::<_, Option<_>>("fingerprint")?);
    Ok(Record {
        name,
        state: State::Done,
        request: Request {
            fingerprint: fingerprint.map(Fingerprint),
            route,
            fields: rows::fields(row)?,
            ..Request::default()
        },
        attempt: Attempt { token, number: 1, is_repeat: false, deadline: at, settles_at: at },
        status: None,
        started_at: at,
        changed_at: at,
        due_at: None,
        expires_at: rows::some_moment(row, "expires_at")?,
        steps: 0,
        delivery: None,
        case: None,
    })
}
