//! The flags and variables that win over the file. They are taken as text and parsed later, because clap's
//! errors repeat the value, and a URL may hold a password.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, anyhow};

#[derive(clap::Args, Clone, Default)]
pub(crate) struct StoreFlags {
    /// The settings file
    #[arg(long, short, global = true, env = "SEMEL_CONFIG", value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// The ledger: an SQLite file, or a postgres:// or mysql:// URL [default, except for `run`: semel.db]
    #[arg(
        long,
        global = true,
        env = "SEMEL_STORE",
        hide_env_values = true,
        value_name = "PATH|URL"
    )]
    pub(crate) store: Option<String>,
}

#[derive(clap::Args, Clone, Default)]
pub(crate) struct ServeFlags {
    /// The app, such as http://127.0.0.1:3000
    #[arg(long, env = "SEMEL_UPSTREAM", hide_env_values = true, value_name = "URL")]
    pub(crate) upstream: Option<String>,
    /// Guard nothing, and count the writes that are repeats; `semel observed` shows them
    #[arg(
        long,
        env = "SEMEL_OBSERVE",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "true",
        value_parser = clap::builder::BoolishValueParser::new(),
        hide_possible_values = true,
        value_name = "BOOL"
    )]
    pub(crate) observe: Option<bool>,
    /// Protect the site's forms, with no change to the site
    #[arg(
        long,
        env = "SEMEL_FORMS",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "true",
        value_parser = clap::builder::BoolishValueParser::new(),
        hide_possible_values = true,
        value_name = "BOOL"
    )]
    pub(crate) forms: Option<bool>,
    /// Where clients connect [default: 127.0.0.1:8080]
    #[arg(long, env = "SEMEL_LISTEN", value_name = "ADDR")]
    pub(crate) listen: Option<String>,
    /// Where health, metrics, /v1 and the console are served [default: 127.0.0.1:8081]
    #[arg(long, env = "SEMEL_ADMIN", value_name = "ADDR")]
    pub(crate) admin: Option<String>,
    #[command(flatten)]
    pub(crate) store: StoreFlags,
    /// error, warn, info or debug [default: info]
    #[arg(long, env = "SEMEL_LOG_LEVEL", value_name = "LEVEL")]
    pub(crate) log_level: Option<String>,
    /// json or text [default: text on a terminal, otherwise json]
    #[arg(long, env = "SEMEL_LOG_FORMAT", value_name = "FORMAT")]
    pub(crate) log_format: Option<String>,
}

pub(super) fn flag<T: FromStr<Err: Display>>(
    name: &str,
    text: &Option<String>,
) -> Result<Option<T>> {
    text.as_deref().map(str::parse).transpose().map_err(|error| anyhow!("--{name}: {error}"))
}
