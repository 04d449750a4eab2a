//! `semel migrate`: for teams whose running services may not change the schema.

use std::io::{Write, stdout};

use anyhow::Result;
use semel::ledger::Missing;

use crate::config::{StoreConfig, StoreFlags};

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(flatten)]
    store: StoreFlags,
    /// Print the SQL for a database of the store's kind, and connect to nothing
    #[arg(long)]
    print: bool,
    /// Print only the SQL for a database that has the schema of this version, or a later one
    #[arg(long, value_name = "N", requires = "print")]
    from: Option<i32>,
}

impl Command {
    pub(crate) async fn run(self) -> Result<()> {
        let StoreConfig { location, options } = StoreConfig::load(&self.store)?;
        if self.print {
            return Ok(write!(stdout(), "{}", location.migration(self.from)?)?);
        }
        location.open(Missing::Create, options).await?.close().await;
        Ok(writeln!(stdout(), "The schema in {location} is current.")?)
    }
}
