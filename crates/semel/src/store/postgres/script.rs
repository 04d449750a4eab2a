//! The schema and its upgrades as one statement, for an app's own migration tool.

use std::fmt::Write;

use super::schema::{MEND, MIGRATION_LOCK, SCHEMA};
use crate::store::error::Result;
use crate::store::migration::Upgrade;

/// Gives SQL that brings the schema of version `from` up to date, or with `None`, any schema or an empty database.
/// Each step runs only if the database needs it, so the SQL is safe to repeat.
pub(in crate::store) fn script(from: Option<i32>) -> Result<String> {
    let mut steps = match from {
        None => when("to_regclass('semel.schema_version') IS NULL", SCHEMA.current),
        Some(_) => String::new(),
    };
    steps += &when("NOT EXISTS (SELECT FROM semel.schema_version)", MEND);
    if let Some(from) = from {
        _ = writeln!(
            steps,
            "IF (SELECT version FROM semel.schema_version) < {from} THEN\n    \
             RAISE 'this SQL is for schema {from} or later; run that of semel migrate --print';\nEND IF;"
        );
    }
    for (version, Upgrade { start, remaining, batch, finish }) in SCHEMA.upgrades_from(from)? {
        _ = writeln!(
            steps,
            "IF (SELECT version FROM semel.schema_version) = {version} THEN\n{start}\
             LOOP\nEXECUTE $step$\n{remaining}$step$ INTO remaining;\nEXIT WHEN remaining = 0;\n\
             EXECUTE $step$\n{batch}$step$;\nEND LOOP;\nEXECUTE $step$\n{finish}$step$;\nEND IF;",
            start = when(
                &format!("(SELECT usable_from FROM semel.schema_version) <= {version}"),
                start
            ),
        );
    }
    Ok(format!(
        "DO $migration$\nDECLARE\n    remaining bigint;\n    own_timeout text := current_setting('lock_timeout');\nBEGIN\n\
         PERFORM {MIGRATION_LOCK};\n{steps}PERFORM set_config('lock_timeout', own_timeout, true);\nEND $migration$;\n"
    ))
}

fn when(condition: &str, script: &str) -> String {
    format!("IF {condition} THEN EXECUTE $step$\n{script}$step$;\nEND IF;\n")
}
