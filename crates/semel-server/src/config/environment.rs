//! Refusing a mistyped `SEMEL_*` variable. Passed over, `SEMEL_STORE_URL` would give each node a
//! ledger of its own.

use anyhow::{Result, bail};
use clap::Args;

use super::admin::TOKEN_VARIABLE;
use super::document::Document;
use super::flags::ServeFlags;

const PREFIX: &str = "SEMEL_";
/// Semel's own tests and benchmarks are set up by variables that start with these, after the prefix.
#[rustfmt::skip]
const OF_TOOLS: [&str; 12] = [
    "BENCH_", "BIN", "CHROMIUM", "FIREFOX", "FUZZ", "MYSQL_SERVER", "NEW_FIXTURE", "PATIENCE_MS", "POSTGRES_BIN",
    "SCREENSHOTS", "SEEDS", "TEST_",
];
/// Other programs' words for Semel's settings.
const SYNONYMS: [(&[&str], &str); 4] = [
    (&["DATABASE", "DB", "DSN", "LEDGER", "MYSQL", "POSTGRES", "SQLITE"], "SEMEL_STORE"),
    (&["TOKEN"], TOKEN_VARIABLE),
    (&["ADMIN"], "SEMEL_ADMIN"),
    (&["ADDR", "BIND", "HOST", "PORT"], "SEMEL_LISTEN"),
];

/// Fails if a variable looks like one of Semel's, and neither Semel nor `document` reads it.
pub(super) fn check(document: &Document) -> Result<()> {
    let (known, mut faults) = (known(), Vec::new());
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if is_stray(&name, &value, &known) && !document.reads_variable(&name) {
            faults.push(match likely(&name, &known) {
                Some(likely) => format!("Semel reads no variable {name}; did you mean {likely}?"),
                None => format!("Semel reads no variable {name}, only {}.", known.join(", ")),
            });
        }
    }
    if !faults.is_empty() {
        faults.sort();
        bail!("{} Unset a variable that is meant for another program", faults.join(" "));
    }
    Ok(())
}

fn known() -> Vec<String> {
    let command = ServeFlags::augment_args(clap::Command::new("serve"));
    let of_flags = command.get_arguments().filter_map(|flag| flag.get_env()?.to_str());
    of_flags.chain([TOKEN_VARIABLE]).map(String::from).collect()
}

fn is_stray(name: &str, value: &str, known: &[String]) -> bool {
    if value.is_empty() || known.iter().any(|it| it == name) {
        return false;
    }
    match name.strip_prefix(PREFIX) {
        Some(rest) => {
            !OF_TOOLS.iter().any(|it| rest.starts_with(it)) && !is_service_link(name, value)
        }
        None => known.iter().any(|it| strsim::osa_distance(&name.to_uppercase(), it) <= 1),
    }
}

/// Whether Kubernetes would make this variable for a service named `semel` or `semel-…`.
fn is_service_link(name: &str, value: &str) -> bool {
    let names_port = |(_, rest): (&str, &str)| rest.starts_with(|it: char| it.is_ascii_digit());
    name.ends_with("_SERVICE_HOST")
        || name.contains("_SERVICE_PORT")
        || name.split_once("_PORT_").is_some_and(names_port)
        || (name.ends_with("_PORT") && value.contains("://"))
}

fn likely<'a>(name: &str, known: &'a [String]) -> Option<&'a str> {
    let name = name.to_uppercase();
    let distance = |it: &&String| strsim::osa_distance(&name, it);
    let misspelt = known.iter().filter(|it| distance(it) <= 2).min_by_key(distance);
    let lengthened = known.iter().filter(|it| name.starts_with(*it)).max_by_key(|it| it.len());
    let has_any = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
    let synonym = SYNONYMS.iter().find(|(words, _)| has_any(words)).map(|(_, it)| *it);
    misspelt.or(lengthened).map(String::as_str).or(synonym)
}
