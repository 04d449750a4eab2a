//! The ledger, for a person. These commands work on the store itself, while Semel runs or not.

pub(crate) mod cases;
pub(crate) mod destinations;
pub(crate) mod keys;
pub(crate) mod messages;
mod print;

use anyhow::{Context, Result};
use semel::internal::{Missing, published_options};
use semel::{Ledger, Verdict};

use crate::config::{StoreConfig, StoreFlags};

#[derive(clap::Args)]
struct Desk {
    #[command(flatten)]
    store: StoreFlags,
    /// Print JSON, one item a line
    #[arg(long, global = true)]
    json: bool,
}

impl Desk {
    async fn run(self, work: impl AsyncFnOnce(Ledger, bool) -> Result<()>) -> Result<()> {
        let StoreConfig { location, options } = StoreConfig::load(&self.store)?;
        let opened = location.open(Missing::Refuse, options).await;
        let mut ledger =
            opened.context("check that --store or --config names the ledger that Semel uses")?;
        if self.store.config.is_none() {
            let published = published_options(&ledger).await?;
            ledger.close().await;
            ledger = location.open(Missing::Refuse, published).await?;
        }
        let result = work(ledger.clone(), self.json).await;
        ledger.close().await;
        result
    }
}

/// Who decides, and why.
#[derive(clap::Args)]
struct Signature {
    /// Your name, for the history
    #[arg(long, env = "USER", hide_env_values = true)]
    by: String,
    /// How you know, or why, for the history
    #[arg(long, default_value = "by hand")]
    note: String,
}

#[derive(clap::Args)]
struct Page {
    /// How many to list at most
    #[arg(long, default_value_t = 50)]
    limit: u32,
}

impl Page {
    /// Asks `list` for one more than fits, to be able to say that there are more.
    async fn of<T, E>(self, list: impl AsyncFnOnce(u32) -> Result<Vec<T>, E>) -> Result<Vec<T>, E> {
        let mut items = list(self.limit.saturating_add(1)).await?;
        if items.len() > self.limit as usize {
            items.pop();
            eprintln!("There are more than {}; --limit lists more.", self.limit);
        }
        Ok(items)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Outcome {
    /// The effect happened: it never runs again
    Done,
    /// A final no: it does not run again
    Rejected,
    /// The effect did not happen: a client's next retry runs, and a message has failed
    NotDone,
}

impl From<Outcome> for Verdict {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Done => Self::Done,
            Outcome::Rejected => Self::Rejected,
            Outcome::NotDone => Self::NotDone,
        }
    }
}

fn field(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}
