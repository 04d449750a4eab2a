//! The ledger, for a person. These commands work on the store itself, while Semel runs or not.

pub(crate) mod cases;
pub(crate) mod destinations;
pub(crate) mod erase;
pub(crate) mod keys;
pub(crate) mod messages;
mod print;

use anyhow::{Context, Result};
use semel::internal::{self, Choice, Desk, Missing, Word, published_options};
use semel_core::ledger::Action;

use crate::config::{StoreConfig, StoreFlags};

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    store: StoreFlags,
    /// Print JSON, one item a line
    #[arg(long, global = true)]
    json: bool,
}

impl Common {
    async fn run(self, work: impl AsyncFnOnce(Desk, bool) -> Result<()>) -> Result<()> {
        let StoreConfig { location, options } = StoreConfig::load(&self.store)?;
        let opened = location.open(Missing::Refuse, options).await;
        let mut ledger =
            opened.context("check that --store or --config names the ledger that Semel uses")?;
        if self.store.config.is_none() {
            let published = published_options(&ledger).await?;
            ledger.close().await;
            ledger = location.open(Missing::Refuse, published).await?;
        }
        let result = work(Desk(ledger.clone()), self.json).await;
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

impl Signature {
    fn word(self, choice: impl Into<Choice>, checked: bool) -> Word {
        Word { choice: choice.into(), by: self.by, note: self.note, checked }
    }
}

#[derive(clap::Args)]
struct Page {
    /// How many to list at most
    #[arg(long, default_value_t = 50)]
    limit: u32,
}

impl Page {
    fn items<T, Place>(&self, page: internal::Page<T, Place>) -> Vec<T> {
        if page.next.is_some() {
            eprintln!("There are more than {}; --limit lists more.", self.limit);
        }
        page.items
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

impl From<Outcome> for Action {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Done => Self::Done,
            Outcome::Rejected => Self::Rejected,
            Outcome::NotDone => Self::NotDone,
        }
    }
}

fn field(text: &str) -> Result<(Option<String>, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((Some(name.into()), value.into()))
}
