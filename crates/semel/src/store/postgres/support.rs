//! Notes, held reports, tallies and erasure.

use std::time::{Duration, SystemTime};

use semel_core::Id;
use semel_core::ledger::Note;
use semel_core::report::Report;
use semel_core::time::Moment;
use serde_json::json;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::write::report_json;
use super::{Postgres, rows};
use crate::store::{ERASED_BY, Held, KEEP_TALLIES, Result, StoreError, Support, TALLY_SPAN, Tally};

#[async_trait::async_trait]
impl Support for Postgres {
    async fn add_note(&self, case: Id, Note { id, at, by, view, text }: Note) -> Result<()> {
        let sql = "INSERT INTO semel.notes (case_id, id, at, person, party, text)
                   SELECT id, $2, $3, $4, $5, $6 FROM semel.cases WHERE id = $1
                   ON CONFLICT DO NOTHING RETURNING semel._require_durable()::text";
        let (case, id, at, view) = (&case.0[..], &id.0[..], SystemTime::from(at), view.as_str());
        let parameters = [
            (&case as _, Type::BYTEA),
            (&id as _, Type::BYTEA),
            (&at as _, Type::TIMESTAMPTZ),
            (&by as _, Type::TEXT),
            (&view as _, Type::TEXT),
            (&text as _, Type::TEXT),
        ];
        self.side().await?.query(sql, &parameters).await.map(drop)
    }

    async fn notes(&self, case: Id) -> Result<Vec<Note>> {
        let sql = "SELECT * FROM semel.notes WHERE case_id = $1 ORDER BY seq";
        let note = |row: &Row| {
            Ok(Note {
                id: Id(rows::bytes(row, "id")?.unwrap_or_default()),
                at: rows::moment(row, "at")?,
                by: row.try_get("person")?,
                view: rows::parsed(row, "party")?,
                text: row.try_get("text")?,
            })
        };
        self.side()
            .await?
            .query(sql, &[(&&case.0[..], Type::BYTEA)])
            .await?
            .iter()
            .map(note)
            .collect()
    }

    async fn held_reports(&self, shown: u32) -> Result<Vec<Held>> {
        let (sql, shown) = ("SELECT * FROM semel._held($1::integer)", i64::from(shown));
        let held = |row: &Row| {
            Ok(Held {
                topic: row.try_get("topic")?,
                destination: row.try_get("destination")?,
                count: row.try_get::<_, i64>("count")?.try_into().map_err(StoreError::damaged)?,
                through: row.try_get("through")?,
                oldest: row.try_get("oldest")?,
            })
        };
        self.side().await?.query(sql, &[(&shown, Type::INT8)]).await?.iter().map(held).collect()
    }

    async fn release(&self, held: Held, report: Report, quiet_for: Duration) -> Result<()> {
        let sql = "SELECT semel._release($1, $2::integer, $3, $4, make_interval(secs => $5))::text";
        let (count, report, seconds) =
            (i64::from(held.count), report_json(&report), quiet_for.as_secs_f64());
        let parameters = [
            (&held.topic as _, Type::TEXT),
            (&count as _, Type::INT8),
            (&held.through as _, Type::INT8),
            (&report as _, Type::JSONB),
            (&seconds as _, Type::FLOAT8),
        ];
        self.side().await?.query(sql, &parameters).await.map(drop)
    }

    async fn add_tallies(&self, counts: Vec<(&'static str, u32)>) -> Result<()> {
        let sql = "WITH old AS (
                       DELETE FROM semel.tallies WHERE (since, kind) IN (
                           SELECT since, kind FROM semel.tallies WHERE since < now() - make_interval(secs => $4)
                           FOR UPDATE SKIP LOCKED))
                   INSERT INTO semel.tallies AS t (since, kind, count)
                   SELECT to_timestamp(floor(extract(epoch FROM now()) / $3) * $3), * FROM unnest($1, $2) ORDER BY 2
                   ON CONFLICT (since, kind) DO UPDATE SET count = t.count + excluded.count";
        let (kinds, counts): (Vec<_>, Vec<_>) =
            counts.into_iter().map(|(kind, it)| (kind, i64::from(it))).unzip();
        let [span, keep] = [TALLY_SPAN, KEEP_TALLIES].map(|it| it.as_secs_f64());
        let parameters = [
            (&kinds as _, Type::TEXT_ARRAY),
            (&counts as _, Type::INT8_ARRAY),
            (&span as _, Type::FLOAT8),
            (&keep as _, Type::FLOAT8),
        ];
        self.side().await?.query(sql, &parameters).await.map(drop)
    }

    async fn tallies(&self) -> Result<(Vec<Tally>, Moment)> {
        let sql = "SELECT now(), t.* FROM (SELECT) one LEFT JOIN semel.tallies t ON true";
        let found = self.side().await?.query(sql, &[]).await?;
        let tally = |row: &Row| {
            let (kind, count) =
                (row.try_get("kind")?, row.try_get::<_, i64>("count")?.unsigned_abs());
            Ok(Tally { from: rows::moment(row, "since")?, kind, count })
        };
        let counted = found.iter().filter(|row| row.try_get::<_, i64>("count").is_ok());
        Ok((counted.map(tally).collect::<Result<_>>()?, rows::now(&found)?))
    }

    async fn erase(&self, ids: Vec<Id>, by: String) -> Result<u32> {
        let sql = "SELECT semel._erase($1, $2), semel._require_durable()::text";
        let (ids, marker) =
            (ids.iter().map(|id| &id.0[..]).collect::<Vec<_>>(), json!({ ERASED_BY: by }));
        let row = self
            .side()
            .await?
            .query_one(sql, &[(&ids, Type::BYTEA_ARRAY), (&marker, Type::JSONB)])
            .await?;
        Ok(row.try_get::<_, i32>(0)?.unsigned_abs())
    }
}
