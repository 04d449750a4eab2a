//! `semel messages`: find messages, and decide on those that need a person, one or many at a time.

use std::io::{Write, stdout};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, stream};
use semel::internal::{Again, Entry, Filter, Keys, SettleError, Settlement, message_name};
use semel_core::ledger::State;
use semel_core::{Id, Name, Scope};

use super::{Desk, Outcome, Page, Signature, field, print};

/// Decisions that wait together share a commit.
const AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    desk: Desk,
    /// Only this destination's messages
    #[arg(long, global = true, value_name = "NAME")]
    destination: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List messages, newest first
    List {
        #[command(flatten)]
        search: Search,
        /// Only this key
        #[arg(long, allow_hyphen_values = true)]
        key: Option<String>,
        #[command(flatten)]
        page: Page,
    },
    /// Show one message, its answer and its history
    Show {
        /// The message's id, or else its key
        #[arg(value_name = "ID|KEY")]
        name: String,
        /// Print only its payload, byte for byte
        #[arg(long)]
        payload: bool,
    },
    /// Have messages sent again, with all their attempts
    Requeue {
        #[command(flatten)]
        choice: Choice,
        /// You have made sure that a message which is unknown, or was given up, had no effect
        #[arg(long)]
        checked: bool,
        #[command(flatten)]
        signature: Signature,
    },
    /// Say what became of messages, once you have checked with the receiver
    Settle {
        #[command(flatten)]
        choice: Choice,
        /// What you found
        #[arg(long = "as", value_name = "OUTCOME")]
        outcome: Outcome,
        #[command(flatten)]
        signature: Signature,
    },
}

#[derive(clap::Args)]
struct Search {
    /// queued, running, accepted, unknown, done, rejected or failed
    #[arg(long)]
    state: Option<State>,
    /// Only messages with this recorded field
    #[arg(long, value_name = "NAME=VALUE", value_parser = field)]
    field: Option<(String, String)>,
}

#[derive(clap::Args)]
struct Choice {
    /// Each message's id, or else its key
    #[arg(value_name = "ID|KEY", required_unless_present = "all", conflicts_with_all = ["all", "state", "field"])]
    names: Vec<String>,
    /// Every message that `list` finds with the same --state, --destination and --field
    #[arg(long, requires = "state")]
    all: bool,
    #[command(flatten)]
    search: Search,
    /// The attempt that you checked, as `show` numbers it; needed once a message has been requeued
    #[arg(long, value_name = "NUMBER", conflicts_with = "all")]
    attempt: Option<u32>,
}

impl Command {
    pub(crate) async fn run(self) -> Result<()> {
        let Self { action, desk, destination } = self;
        desk.run(async |ledger, json| {
            Shelf { keys: Keys(ledger), destination, json }.run(action).await
        })
        .await
    }
}

struct Shelf {
    keys: Keys,
    destination: Option<String>,
    json: bool,
}

impl Shelf {
    async fn run(&self, action: Action) -> Result<()> {
        let keys = &self.keys;
        match action {
            Action::List { search, key, page } => {
                let list =
                    async |limit| keys.list(Filter { key, limit, ..self.filter(search) }).await;
                Ok(print::messages(&page.of(list).await?, self.json)?)
            }
            Action::Show { name, payload: true } => {
                let payload = keys.payload(self.find(&name).await?.record.name.id()).await?;
                Ok(stdout()
                    .write_all(payload.context("the payload is no longer kept")?.parts().1)?)
            }
            Action::Show { name, .. } => {
                let id = self.find(&name).await?.record.name.id();
                let entry = keys.show(id).await?.context("the message has just expired")?;
                Ok(print::one(&entry, keys.message_answer(&entry).await?.as_ref(), self.json)?)
            }
            Action::Requeue { choice, checked, signature: Signature { by, note } } => {
                let again =
                    |attempt| Again { by: by.clone(), note: note.clone(), checked, attempt };
                self.decide(choice, async |id, attempt| keys.requeue(id, again(attempt)).await)
                    .await
            }
            Action::Settle { choice, outcome, signature: Signature { by, note } } => {
                let verdict = outcome.into();
                let said =
                    |attempt| Settlement { verdict, by: by.clone(), note: note.clone(), attempt };
                self.decide(choice, async |id, attempt| keys.settle(id, said(attempt)).await).await
            }
        }
    }

    fn filter(&self, Search { state, field }: Search) -> Filter {
        let destination = Some(self.destination.clone().unwrap_or_default());
        Filter { state, field, destination, limit: u32::MAX, ..Filter::default() }
    }

    async fn find(&self, text: &str) -> Result<Entry> {
        let as_key = self.destination.as_ref().and_then(|it| message_name(it, text).ok());
        let as_event = text.split_once(':').and_then(|(source, id)| {
            Name::from_stored(Scope::source(source).ok()?.as_str(), "", id).ok()
        });
        let (names, mut found) = (as_key.into_iter().chain(as_event), Vec::new());
        for id in text.parse().ok().into_iter().chain(names.map(|name| name.id())) {
            found.extend(self.keys.show(id).await?.filter(|entry| entry.record.delivery.is_some()));
        }
        found.retain(|entry| {
            self.destination.as_ref().is_none_or(|it| it == entry.record.destination())
        });
        if found.is_empty() {
            let all = self.filter(Search { state: None, field: None });
            found = self.keys.list(Filter { key: Some(text.into()), ..all }).await?;
        }
        match <[Entry; 1]>::try_from(found) {
            Ok([entry]) => Ok(entry),
            Err(found) if found.is_empty() => bail!("there is no message {text:?}"),
            Err(_) => {
                bail!(
                    "{text:?} names more than one message; give its id or its key as `list` shows it, or add --destination"
                )
            }
        }
    }

    /// Finds every message before it changes any. One that is refused does not stop the others.
    async fn decide(
        &self,
        Choice { names, all, search, attempt }: Choice,
        decide: impl AsyncFn(Id, Option<u32>) -> Result<bool, SettleError>,
    ) -> Result<()> {
        ensure!(attempt.is_none() || names.len() == 1, "--attempt is for one message at a time");
        let mut chosen = if all { self.keys.list(self.filter(search)).await? } else { Vec::new() };
        for name in &names {
            chosen.push(self.find(name).await?);
        }
        let one = async |Entry { record, state, .. }: &Entry| {
            // That it was listed is no sign that anyone has checked an unknown attempt.
            let as_listed = (!record.is_in_doubt(*state)).then_some(record.attempt.number);
            let changed = decide(record.name.id(), attempt.or(as_listed)).await?;
            Ok::<_, SettleError>((changed, self.keys.show(record.name.id()).await?))
        };
        let results: Vec<_> = stream::iter(&chosen).map(one).buffered(AT_ONCE).collect().await;

        let (mut decided, mut changed, mut refused) = (Vec::new(), 0, 0);
        for (Entry { record, .. }, result) in chosen.iter().zip(results) {
            match result {
                Ok((has_changed, entry)) => {
                    changed += usize::from(has_changed);
                    decided.extend(entry);
                }
                Err(error) => {
                    refused += 1;
                    eprintln!("{} for {}: {error}", record.name.key, record.destination());
                }
            }
        }
        if !decided.is_empty() {
            print::messages(&decided, self.json)?;
        }
        let tally = format!("{changed} of {} changed", chosen.len());
        ensure!(refused == 0, "{tally}, and {refused} refused");
        eprintln!("{tally}.");
        Ok(())
    }
}
