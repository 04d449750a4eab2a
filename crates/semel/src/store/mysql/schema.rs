//! The database's `semel_*` tables and procedures.
//!
//! DDL commits by itself, so a script can stop halfway. Each of its statements is therefore safe to repeat.

use std::collections::HashSet;
use std::convert::identity;
use std::sync::LazyLock;

use super::durability;
use super::link::Link;
use super::rows::{self, get, text};
use super::statement::{NOW_MICROS, Statement};
use crate::store::error::{Result, StoreError};
use crate::store::migration::{Found, Installed, Migrator, Schema};

/// This expression gives the id of `p_kind`, `p_name`, `p_caller` and `p_key`. Each item follows its length, which has
/// eight bytes. The procedures have it in place, since a call would cost more than the hashes do.
const ID: &str = "UNHEX(CONCAT(
        LEFT(SHA2(CONCAT(x'0000000000000009', 'semel key', x'00000000000000', CHAR(LENGTH(p_key)), p_key), 256), 8),
        LEFT(SHA2(CONCAT(
            x'0000000000000008', 'semel id', x'00000000000000', CHAR(LENGTH(p_kind) + LENGTH(p_name)), p_kind, p_name,
            x'00000000000000', CHAR(LENGTH(p_caller)), p_caller, x'00000000000000', CHAR(LENGTH(p_key)), p_key), 256), 24)))";

/// Gives the expression for a value's search term. MySQL has no normal forms, but the weights of this collation leave
/// out width and case.
pub(super) fn term_of(value: &str) -> String {
    format!(
        "LEFT(WEIGHT_STRING(REGEXP_REPLACE(LEFT(CONVERT({value} USING utf8mb4), 128), '[[:space:][:punct:]]', '')
            COLLATE utf8mb4_unicode_520_ci), 128)"
    )
}

/// Gives the statement that finishes a usual claim: one that has no fields and is under a second old, while the ledger's
/// time is the server's. It changes nothing unless `semel_finish` has read the clock in this session within a second.
/// With a tenth of that, `once` loses about a twentieth of its speed.
pub(super) fn finish_usual_claim(result: &str, id: &str) -> String {
    format!(
        "UPDATE semel_claims FORCE INDEX (PRIMARY)
        SET expires_at = expires_at - made_at DIV 1000 - @semel_lag + {NOW_MICROS} DIV 1000,
            result = {result}, open_in = NULL, revision = revision + 1
        WHERE id = {id} AND open_in + 0 = CONNECTION_ID() AND fields IS NULL
          AND {NOW_MICROS} - made_at BETWEEN 0 AND 1000000 AND made_at DIV 1000 >= @semel_from
          AND {NOW_MICROS} - @semel_read_at BETWEEN 0 AND 1000000 AND CAST(DATABASE() AS BINARY) = @semel_read_in"
    )
}

static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let script = concat!(
        include_str!("begin.sql"),
        include_str!("dumps.sql"),
        include_str!("tables.sql"),
        include_str!("calls.sql"),
        include_str!("arguments.sql"),
        include_str!("fields.sql"),
        include_str!("clock.sql"),
        include_str!("once.sql"),
        include_str!("bind.sql"),
        include_str!("send.sql"),
        include_str!("amend.sql"),
        include_str!("sweep.sql"),
        include_str!("effects.sql"),
        include_str!("groups.sql"),
        include_str!("write.sql"),
        include_str!("plain.sql"),
        include_str!("end.sql"),
    );
    let tables: Vec<_> = names(script, "TABLE").map(|name| format!("'{name}'")).collect();
    script
        .replace("{tables}", &tables.join(", "))
        .replace("{claim the key}", include_str!("claiming.sql").trim())
        .replace("{finish a usual claim}", &finish_usual_claim("p_result", "{id of the claim}"))
        .replace("{refuse each unsafe setting}", &durability::refusals())
        .replace("{id}", ID)
        .replace("{id of the claim}", &ID.replace("p_kind", "'once:'"))
        .replace("{term of v_value}", &term_of("v_value"))
});

pub(super) static SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema {
    // The lock ends with its session, which is closed once the schema is current.
    begin: "DO GET_LOCK(CONCAT('semel:migrate:', CRC32(DATABASE())), 600)",
    current: &SCRIPT,
    first_version: 2,
    upgrades: &[],
});

/// Gives SQL for the command-line client that brings the schema of version `from` up to date, and is safe to repeat.
pub(in crate::store) fn script(from: Option<i32>) -> Result<String> {
    SCHEMA.upgrades_from(from).map(|_| SCHEMA.current.into())
}

/// Gives the names of the tables or the procedures that a script makes, in their order.
fn names(script: &'static str, kind: &str) -> impl Iterator<Item = &'static str> {
    let start = format!("CREATE {kind} IF NOT EXISTS ");
    script.lines().filter_map(move |line| line.strip_prefix(&start)?.split([' ', '(']).next())
}

/// `DELIMITER` is a command of the client. The server finds a procedure's end by itself.
fn without_delimiters(script: &str) -> String {
    let lines = script.lines().filter(|line| !line.starts_with("DELIMITER "));
    lines.map(|line| if line == "END //" { "END;" } else { line }).collect::<Vec<_>>().join("\n")
}

#[async_trait::async_trait]
impl Migrator for Link {
    async fn installed(&mut self) -> Result<Found> {
        let list = Statement::script(
            r"SELECT table_name AS name FROM information_schema.tables
              WHERE table_schema = DATABASE() AND table_name LIKE 'semel\_%';
              SELECT routine_name AS name FROM information_schema.routines
              WHERE routine_schema = DATABASE() AND routine_name LIKE 'semel\_%'",
        );
        let found = self.query(list).await?;
        let found = found.iter().map(|row| text(row, "name")).collect::<Result<HashSet<_>>>()?;
        let has = |kind| names(SCHEMA.current, kind).map(|name| found.contains(name));
        // The script itself refuses to mend a ledger that has lost a table, or is being loaded.
        let incomplete = Found::Incomplete { mend: SCHEMA.current };
        if found.contains("semel_loading") {
            return Ok(incomplete);
        }
        if !found.contains("semel_schema_version") {
            return Ok(if has("TABLE").any(identity) { incomplete } else { Found::Nothing });
        }
        let Some(row) =
            self.query(Statement::new("SELECT * FROM semel_schema_version")).await?.pop()
        else {
            return Ok(incomplete);
        };
        let (version, usable_from) = (get(&row, "version")?, get(&row, "usable_from")?);
        // A dump leaves out the procedures, unless it is told otherwise.
        if version == SCHEMA.version() && !has("TABLE").chain(has("PROCEDURE")).all(identity) {
            return Ok(incomplete);
        }
        Ok(Found::Whole(Installed {
            version,
            usable_from,
            oldest_release: get(&row, "oldest_release")?,
        }))
    }

    async fn select_number(&mut self, sql: &str) -> Result<i64> {
        let sql = format!("SELECT ({sql}) AS count");
        rows::number(&self.query_one(Statement::script(sql)).await?, "count")
    }

    async fn execute_script(&mut self, sql: &str) -> Result<()> {
        // The server's words for a missing right to make procedures read as if the login had failed.
        let explain = |error: StoreError| {
            StoreError::new(error.kind(), format!("its schema cannot be made: {error}"))
        };
        self.query(Statement::script(without_delimiters(sql))).await.map(drop).map_err(explain)
    }
}
