//! `semel keys`: find keys, read their history, and settle the unknown ones.

use anyhow::{Context, Result, bail};
use semel::internal::{Desk, Filter, Keys, Seen};
use semel_core::ledger::{self, State};
use semel_core::{Caller, Id, Key, Name};

use super::{Common, Outcome, Page, Signature, field, print};

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List keys, newest first
    List {
        /// Only those with this as their id, their key, their caller or a recorded value
        text: Option<String>,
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
        field: Option<(Option<String>, String)>,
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
        self.common.run(async |desk, json| self.action.run(desk, json).await).await
    }
}

impl Action {
    async fn run(self, desk: Desk, json: bool) -> Result<()> {
        let keys = &Keys(desk.0.clone());
        let id = match self {
            Self::List { text, state, key, caller, route, field, page } => {
                let key = key.map(|key| key.to_string());
                let filter = Filter {
                    state,
                    key,
                    caller,
                    route,
                    field,
                    limit: page.limit,
                    ..Filter::default()
                };
                let found = keys.search(&text.unwrap_or_default(), filter).await?;
                return Ok(print::keys(&page.items(found), json)?);
            }
            Self::Show(which) => which.find(keys).await?,
            Self::Settle { which, outcome, signature, attempt } => {
                let (id, action) = (which.find(keys).await?, ledger::Action::from(outcome));
                if !desk.decide(id, Seen::Attempt(attempt), &signature.word(action, false)).await? {
                    eprintln!("The key was {} already; nothing changed.", action.as_str());
                }
                id
            }
        };
        let entry = keys.show(id).await?.context("the record has just expired")?;
        Ok(print::one(&entry, keys.answer(&entry).await?.as_ref(), json)?)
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
