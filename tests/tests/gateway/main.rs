//! The real binary in front of an app, or around a job. Effects are counted where they happen.

mod answers;
mod callers;
mod clients;
mod commands;
mod crashes;
mod deploying;
mod identity;
mod jobs;
mod limits;
mod manual;
mod operations;
mod postgres;
mod proxy;
mod repeats;
mod sdks;
mod settings;
mod sqlite_faults;
mod transactions;
mod unknowns;

/// Settings for a lookup that finds an order by its `Semel-Id`.
const LOOKUP: &str =
    "[[gateway.route]]\nmatch = 'POST /orders'\nlookup = { url = 'APP/attempts/{id}' }";

/// Compiles `peers/NAME.c`, and gives the path to put in `LD_PRELOAD`.
fn library(name: &str) -> String {
    let folder = env!("CARGO_TARGET_TMPDIR");
    // Renamed into place, since another test may be loading it.
    let draft = tempfile::NamedTempFile::new_in(folder).unwrap().into_temp_path();
    let source = format!("{}/peers/{name}.c", env!("CARGO_MANIFEST_DIR"));
    let mut cc = std::process::Command::new("cc");
    assert!(cc.args(["-shared", "-fPIC", &source, "-o"]).arg(&draft).status().unwrap().success());
    let library = format!("{folder}/{name}.so");
    draft.persist(&library).unwrap();
    library
}
