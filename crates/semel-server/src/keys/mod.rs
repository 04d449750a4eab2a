//! `semel keys`: the ledger, for a person. It works on the store itself, while Semel runs or not.

mod print;

use anyhow::{Context, Result, bail};
use semel::Verdict;
use semel::internal::{Filter, Keys, Missing, Settlement};
use semel_core::ledger::State;
use semel_core::{Caller, Id, Key, Name};

use crate::config::{StoreConfig, StoreFlags};

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    store: StoreFlags,
    /// Print JSON, one record a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List keys, newest first
    List {
        /// not-done, running, unknown, done, rejected or void
        #[arg(long)]
        state: Option<State>,
        /// Only this key, whoever its caller is
        #[arg(long, allow_hyphen_values = true)]
        key: Option<Key>,
        /// Only this caller's keys
        #[arg(long)]
        caller: Option<String>,
        /// Only this route's keys, by its name
        #[arg(long)]
        route: Option<String>,
        /// Only keys with this recorded field
        #[arg(long, value_name = "NAME=VALUE", value_parser = field)]
        field: Option<(String, String)>,
        /// How many to list at most
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// Show one key and its history
    Show(Which),
    /// Say what became of an unknown attempt, once you have checked in the app
    Settle {
        #[command(flatten)]
        which: Which,
        /// What you found
        #[arg(long = "as", value_name = "OUTCOME")]
        outcome: Outcome,
        /// Your name, for the history
        #[arg(long, env = "USER", hide_env_values = true)]
        by: String,
        /// How you know, for the history
        #[arg(long, default_value = "settled by hand")]
        note: String,
        /// The attempt that you checked, as `show` numbers it; needed to free any but the first
        #[arg(long, value_name = "NUMBER")]
        attempt: Option<u32>,
    },
}

#[derive(clap::Args)]
struct Which {
    /// The record's id, or else its key
    #[arg(value_name = "ID|KEY")]
    text: String,
    /// The caller whose key it is
    #[arg(long)]
    caller: Option<String>,
    /// Whose key it is: gateway, run or once:NAME
    #[arg(long, default_value = "gateway")]
    scope: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Outcome {
    /// The effect happened: the key never runs again
    Done,
    /// The app gave a final no: the key never runs again
    Rejected,
    /// The effect did not happen: the next retry runs
    NotDone,
}

fn field(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl Command {
    pub(crate) async fn run(self) -> Result<()> {
        let StoreConfig { location, retention } = StoreConfig::load(&self.store)?;
        let opened = location.open(Missing::Refuse, retention).await;
        let keys =
            Keys(opened.context("check that --store or --config names the gateway's ledger")?);
        let result = self.action.run(&keys, self.json).await;
        keys.0.close().await;
        result
    }
}

impl Action {
    async fn run(self, keys: &Keys, json: bool) -> Result<()> {
        let id = match self {
            Self::List { state, key, caller, route, field, limit } => {
                let key = key.map(|key| key.to_string());
                let filter =
                    Filter { state, key, caller, route, field, limit: limit.saturating_add(1) };
                let mut entries = keys.list(filter).await?;
                if entries.len() > limit as usize {
                    entries.pop();
                    eprintln!("There are more than {limit}; --limit lists more.");
                }
                return Ok(print::list(&entries, json)?);
            }
            Self::Show(which) => which.find(keys).await?,
            Self::Settle { which, outcome, by, note, attempt } => {
                let id = which.find(keys).await?;
                let verdict = match outcome {
                    Outcome::Done => Verdict::Done,
                    Outcome::Rejected => Verdict::Rejected,
                    Outcome::NotDone => Verdict::NotDone,
                };
                if !keys.settle(id, Settlement { verdict, by, note, attempt }).await? {
                    eprintln!("The key was {} already; nothing changed.", State::from(verdict));
                }
                id
            }
        };
        Ok(print::one(&keys.show(id).await?.context("the record has just expired")?, json)?)
    }
}

impl Which {
    /// A key can look like an id, so both readings are tried, and two finds are an error.
    async fn find(&self, keys: &Keys) -> Result<Id> {
        let caller = self.caller.as_deref().map(Caller::new).transpose()?;
        let as_id = self.text.parse::<Id>().ok().filter(|_| caller.is_none());
        let as_key = self
            .text
            .parse()
            .ok()
            .map(|key| Name { scope: self.scope.as_str().into(), caller, key }.id());
        let mut found = Vec::new();
        for id in as_id.into_iter().chain(as_key) {
            found.extend(keys.show(id).await?.map(|_| id));
        }
        match found[..] {
            [id] => Ok(id),
            [_, of_key] => bail!(
                "that is the id of one record and the key of another, {of_key}; \
                 name the one you mean by its other name"
            ),
            _ => bail!(
                "there is no such record. A plain not-done leaves none, and a caller's own key needs \
                 --caller; `semel keys list --key KEY` looks everywhere"
            ),
        }
    }
}
