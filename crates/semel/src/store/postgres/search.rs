//! Listing records and claims as one.

use std::cmp::Reverse;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use semel_core::Id;
use semel_core::ledger::{Record, State};
use semel_core::time::Moment;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::link::Link;
use super::{claims, rows};
use crate::store::{Cursor, Filter, Lead, Result};

/// The claims, with the columns that a search reads of a record.
const CLAIMS: &str = "(
    SELECT id, name, caller, key, fingerprint, fields, claimed_at, expires_at, claimed_at AS made_at, name AS route,
           'once' AS scope, '' AS destination, 'done' AS state, claimed_at AS deadline
    FROM semel.claims)";

/// `OFFSET 0` and `LIMIT 1` keep the planner from merging a subquery, and so from choosing another index.
fn sql(lead: Lead, table: &str) -> String {
    let is_claim = table == CLAIMS;
    let (source, place) = match lead {
        Lead::Key => {
            let has_key = match is_claim {
                true => "id BETWEEN $9 AND $10",
                false => {
                    "seq = ANY (ARRAY (SELECT record FROM semel.ids WHERE id BETWEEN $9 AND $10))"
                }
            };
            (format!("(SELECT * FROM {table} r WHERE {has_key} OFFSET 0) r"), "r")
        }
        Lead::Field => {
            let source = format!(
                "(SELECT made_at, id FROM semel.terms
                  WHERE term = semel._term($5) AND is_claim = {is_claim} AND (field = $4) IS NOT FALSE) t
                 CROSS JOIN LATERAL (SELECT * FROM {table} r WHERE made_at = t.made_at AND id = t.id LIMIT 1) r"
            );
            (source, "t")
        }
        Lead::Lasting => {
            let source = format!(
                "(SELECT made_at, id FROM (
                      SELECT made_at, id FROM {table} WHERE expires_at IS NULL AND state IN ($6, 'running')
                        AND ($7 IS NULL OR destination <> '' AND $7 IN ('', destination)) OFFSET 0
                  ) lasting ORDER BY made_at DESC, id DESC OFFSET 0) t
                 CROSS JOIN LATERAL (SELECT * FROM {table} r WHERE made_at = t.made_at AND id = t.id LIMIT 1) r"
            );
            (source, "t")
        }
        Lead::Caller | Lead::Newest => (format!("{table} r"), "r"),
    };
    format!(
        r#"SELECT now(), found.* FROM (SELECT) one LEFT JOIN (
               SELECT r.* FROM {source}
               WHERE scope <> 'mark' AND (scope = 'suspicion') = $11
                 AND ($12 IS NULL OR {place}.made_at <= $12 AND ({place}.made_at < $12 OR {place}.id < $13))
                 AND ($1 IS NULL OR key = $1)
                 AND ($2 IS NULL OR caller = $2)
                 AND ($3 IS NULL OR route = $3)
                 AND ($5 IS NULL OR CASE WHEN $4 IS NOT NULL THEN fields ->> $4 = $5 ELSE EXISTS (
                     SELECT FROM jsonb_each_text(fields) f WHERE lower(f.value COLLATE "C") = lower($5 COLLATE "C")) END)
                 AND ($7 IS NULL OR destination <> '' AND $7 IN ('', destination))
                 AND ($6 IS NULL OR $6 = CASE
                     WHEN state = 'running' AND deadline <= now() THEN 'unknown'
                     WHEN expires_at <= now() THEN 'not-done'
                     ELSE state END)
               ORDER BY {place}.made_at DESC, {place}.id DESC LIMIT $8
           ) found ON true"#
    )
}

pub(super) async fn list(
    link: &mut Link,
    filter: Filter,
) -> Result<(Vec<(Cursor, Record)>, Moment)> {
    let (lead, limit) = (filter.lead(), i64::from(filter.limit));
    let may_be_claim = !filter.suspicions
        && filter.destination.is_none()
        && matches!(filter.state, None | Some(State::Done | State::NotDone));
    let ids = Id::of_key(filter.key.as_deref().unwrap_or_default());
    let (first, last) = (&ids.start().0[..], &ids.end().0[..]);
    let after_at = filter.after.map(|it| UNIX_EPOCH + Duration::from_micros(it.0.unsigned_abs()));
    let after_id = filter.after.as_ref().map(|it| &it.1.0[..]);
    let ((field, value), state) = (filter.field.unzip(), filter.state.map(|it| it.to_string()));
    let texts = [
        filter.key,
        filter.caller,
        filter.route,
        field.flatten(),
        value,
        state,
        filter.destination,
    ];
    let more = [
        (&limit as _, Type::INT8),
        (&first as _, Type::BYTEA),
        (&last as _, Type::BYTEA),
        (&filter.suspicions as _, Type::BOOL),
        (&after_at as _, Type::TIMESTAMPTZ),
        (&after_id as _, Type::BYTEA),
    ];
    let parameters: Vec<_> = texts.iter().map(|text| (text as _, Type::TEXT)).chain(more).collect();

    let found = link.query(&sql(lead, "semel.records"), &parameters).await?;
    let claimed =
        if may_be_claim { link.query(&sql(lead, CLAIMS), &parameters).await? } else { Vec::new() };
    let records = rows::found(&found).map(|row| placed(row, rows::record(row)?));
    let claims = rows::found(&claimed).map(|row| placed(row, claims::record(row)?));
    let mut all = records.chain(claims).collect::<Result<Vec<_>>>()?;
    all.sort_by_key(|(cursor, _)| Reverse(*cursor));
    all.truncate(filter.limit as usize);
    Ok((all, rows::now(&found)?))
}

fn placed(row: &Row, record: Record) -> Result<(Cursor, Record)> {
    let made_at =
        row.try_get::<_, SystemTime>("made_at")?.duration_since(UNIX_EPOCH).unwrap_or_default();
    Ok((Cursor(made_at.as_micros() as i64, record.name.id()), record))
}
