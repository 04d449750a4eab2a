//! `semel keys`: find keys, read their history, and settle the unknown ones.

use anyhow::{Context, Result, bail};
use semel::internal::{Filter, Keys, Settlement};
use semel_core::ledger::State;
use semel_core::{Caller, Id, Key, Name};

use super::{Desk, Outcome, Page, Signature, field, print};

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    desk: Desk,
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
        #[command(flatten)]
        page: Page,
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
        #[command(flatten)]
        signature: Signature,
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
    /// Whose key it is: gateway, run, once:NAME or source:NAME
    #[arg(long, default_value = "gateway")]
    scope: String,
}

impl Command {
    pub(crate) async fn run(self) -> Result<()> {
        self.desk.run(async |ledger, json| self.action.run(&Keys(ledger), json).await).await
    }
}

impl Action {
    async fn run(self, keys: &Keys, json: bool) -> Result<()> {
        let id = match self {
            Self::List { state, key, caller, route, field, page } => {
                let key = key.map(|key| key.to_string());
                let filter =
                    |limit| Filter { state, key, caller, route, field, destination: None, limit };
                let entries = page.of(async |limit| keys.list(filter(limit)).await).await?;
                return Ok(print::keys(&entries, json)?);
            }
            Self::Show(which) => which.find(keys).await?,
            Self::Settle { which, outcome, signature: Signature { by, note }, attempt } => {
                let id = which.find(keys).await?;
                let verdict = outcome.into();
                if !keys.settle(id, Settlement { verdict, by, note, attempt }).await? {
                    eprintln!("The key was {} already; nothing changed.", State::from(verdict));
                }
                id
            }
        };
        let entry = keys.show(id).await?.context("the record has just expired")?;
        Ok(print::one(&entry, keys.message_answer(&entry).await?.as_ref(), json)?)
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
                "there is no such record. A plain not-done leaves none, a caller's own key needs \
                 --caller, and one that is not the gateway's needs --scope; `semel keys list --key KEY` looks everywhere"
            ),
        }
    }
}
