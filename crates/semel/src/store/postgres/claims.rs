//! The keys that apps claim in their own transactions, read as records that are done.

use semel_core::ledger::{Attempt, Record, Request, State, Token};
use semel_core::{Fingerprint, Id, Name, Scope};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::link::Link;
use super::rows;
use crate::store::{JSON_HEADERS, Kept, Result, Snapshot, StoreError};

/// Some claims at one moment of the database's clock.
pub(super) struct Claims(Vec<Row>);

impl Claims {
    /// A result longer than `max_body` is measured and not read.
    pub(super) async fn of(link: &mut Link, ids: &[Id], max_body: usize) -> Result<Self> {
        let sql = "SELECT now(), id, name, caller, key, fingerprint, fields, claimed_at, expires_at,
                          $3 AS headers, octet_length(result::text) AS body_length,
                          CASE WHEN octet_length(result::text) <= $2 THEN convert_to(result::text, 'UTF8') END AS body
                   FROM (SELECT) one LEFT JOIN semel.claims ON id = ANY ($1)";
        let ids: Vec<&[u8]> = ids.iter().map(|id| &id.0[..]).collect();
        let max_body = i32::try_from(max_body).unwrap_or(i32::MAX);
        let parameters = [
            (&ids as _, Type::BYTEA_ARRAY),
            (&max_body as _, Type::INT4),
            (&JSON_HEADERS as _, Type::BYTEA),
        ];
        link.query(sql, &parameters).await.map(Self)
    }

    pub(super) fn snapshot(&self, id: Id) -> Result<Snapshot> {
        let row =
            self.0.iter().find(|row| row.try_get::<_, &[u8]>("id").is_ok_and(|it| it == id.0));
        let answer = row.map(rows::kept).transpose()?.unwrap_or(Kept::Nothing);
        Ok(Snapshot { record: row.map(record).transpose()?, answer, now: rows::now(&self.0)? })
    }
}

pub(super) const UNSEEN: &str = "
    SELECT c.* FROM semel.unseen u CROSS JOIN LATERAL (
        SELECT id, name, caller, key, fingerprint, fields, claimed_at, expires_at
        FROM semel.claims WHERE id = u.id LIMIT 1
    ) c ORDER BY u.at LIMIT $1";

pub(super) fn record(row: &Row) -> Result<Record> {
    let (route, at) = (row.try_get::<_, &str>("name")?, rows::moment(row, "claimed_at")?);
    let scope = Scope::once(route).map_err(StoreError::damaged)?;
    let name = Name::from_stored(scope.as_str(), row.try_get("caller")?, row.try_get("key")?);
    let name = name.map_err(StoreError::damaged)?;
    let (token, fingerprint) = (Token(name.id().0), row.try_get::<_, Option<_>>("fingerprint")?);
    Ok(Record {
        name,
        state: State::Done,
        request: Request {
            fingerprint: fingerprint.map(Fingerprint),
            route: route.into(),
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
