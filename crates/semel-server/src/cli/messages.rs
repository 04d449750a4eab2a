//! `semel messages`: find messages, and decide on those that need a person, one or many at a time.

use std::io::{Write, stdout};

use anyhow::{Context, Result, bail, ensure};
use semel::ledger::{Entry, Filter, Records, message_name};
use semel::support::{BulkDecision, DecisionRequest, Support};
use semel_core::Name;
use semel_core::ledger::{self, State};

use super::bulk::{self, PeriodFlags};
use super::common::{Author, LedgerFlags, Outcome, PageFlags, field};
use super::print;
use super::replay::ReplayFlags;

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    common: LedgerFlags,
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
        page: PageFlags,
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
        selection: Selection,
        /// You have made sure that a message which is unknown, was given up or is older than a restore had no effect
        #[arg(long)]
        checked: bool,
        #[command(flatten)]
        author: Author,
    },
    /// Deliver the stored events of a webhook source again; the same command resumes it
    Replay(ReplayFlags),
    /// Say what became of messages, once you have checked with the receiver
    Settle {
        #[command(flatten)]
        selection: Selection,
        /// What you found
        #[arg(long = "as", value_name = "OUTCOME")]
        outcome: Outcome,
        /// For rejected: you have made sure that a message which is unknown, accepted or older than a restore had no effect
        #[arg(long)]
        checked: bool,
        #[command(flatten)]
        author: Author,
    },
}

#[derive(clap::Args)]
struct Search {
    /// queued, running, accepted, unknown, done, rejected or failed
    #[arg(long)]
    state: Option<State>,
    /// Only messages with this recorded field
    #[arg(long, value_name = "NAME=VALUE", value_parser = field)]
    field: Option<(Option<String>, String)>,
}

#[derive(clap::Args)]
struct Selection {
    /// Each message's id, or else its key
    #[arg(value_name = "ID|KEY", required_unless_present = "all", conflicts_with_all = ["all", "state", "field", "since", "until", "unnamed"])]
    names: Vec<String>,
    /// Every message that `list` finds with the same --state, --destination and --field
    #[arg(long, requires = "state")]
    all: bool,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    period: PeriodFlags,
    /// Only messages for destinations that no relay has ever named
    #[arg(long)]
    unnamed: bool,
    /// Show what would change and what would be refused, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The attempt that you checked, as `show` numbers it; needed once a message has been requeued
    #[arg(long, value_name = "NUMBER", conflicts_with = "all")]
    attempt: Option<u32>,
}

impl Command {
    pub(crate) async fn run(self) -> Result<()> {
        let Self { action, common, destination } = self;
        common
            .run(async |support, json| {
                MessageCommands { keys: Records(support.0.clone()), support, destination, json }
                    .run(action)
                    .await
            })
            .await
    }
}

struct MessageCommands {
    support: Support,
    keys: Records,
    destination: Option<String>,
    json: bool,
}

impl MessageCommands {
    async fn run(&self, action: Action) -> Result<()> {
        let keys = &self.keys;
        match action {
            Action::List { search, key, page } => {
                let found =
                    keys.list(Filter { key, limit: page.limit, ..self.filter(search) }).await?;
                Ok(print::messages(&page.items(found), self.json)?)
            }
            Action::Show { name, payload: true } => {
                let payload = keys.payload(self.find(&name).await?.record.name.id()).await?;
                Ok(stdout()
                    .write_all(payload.context("the payload is no longer kept")?.parts().1)?)
            }
            Action::Show { name, .. } => {
                let id = self.find(&name).await?.record.name.id();
                let entry = keys.show(id).await?.context("the message has just expired")?;
                Ok(print::record(&entry, keys.response(&entry).await?.as_ref(), self.json)?)
            }
            Action::Requeue { selection, checked, author } => {
                self.decide(selection, author.request(ledger::Action::SendAgain, checked)).await
            }
            Action::Replay(flags) => {
                flags.run(&self.support, self.destination.clone(), self.json).await
            }
            Action::Settle { selection, outcome, checked, author } => {
                self.decide(selection, author.request(ledger::Action::from(outcome), checked)).await
            }
        }
    }

    fn filter(&self, Search { state, field }: Search) -> Filter {
        let destination = Some(self.destination.clone().unwrap_or_default());
        Filter { state, field, destination, limit: u32::MAX, ..Filter::default() }
    }

    async fn find(&self, text: &str) -> Result<Entry> {
        let as_key = self.destination.as_ref().and_then(|it| message_name(it, text).ok());
        let as_event = text.split_once(':').and_then(|(source, id)| Name::of_event(source, id));
        let mut found = Vec::new();
        for id in text.parse().ok().into_iter().chain(as_key.map(|name| name.id())) {
            found.extend(self.keys.show(id).await?.filter(|entry| entry.record.delivery.is_some()));
        }
        // An event has a message for each of its destinations. Those of its replays go by their ids.
        if let Some(Name { scope, key, .. }) = as_event {
            let all = self.filter(Search { state: None, field: None });
            let alike = self.keys.list(Filter { key: Some(key.to_string()), ..all }).await?.items;
            found.extend(alike.into_iter().filter(|Entry { record, .. }| {
                let is_replay = record.details.event.as_ref().is_some_and(|it| it.replay.is_some());
                record.name.scope == scope && !is_replay
            }));
        }
        found.retain(|entry| {
            self.destination.as_ref().is_none_or(|it| it == entry.record.destination())
        });
        if found.is_empty() {
            let all = self.filter(Search { state: None, field: None });
            found = self.keys.list(Filter { key: Some(text.into()), ..all }).await?.items;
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

    /// Finds every message before it changes any.
    async fn decide(&self, selection: Selection, request: DecisionRequest) -> Result<()> {
        let Selection { names, all, search, period, unnamed, attempt, dry_run } = selection;
        ensure!(attempt.is_none() || names.len() == 1, "--attempt is for one message at a time");
        let mut chosen = match all {
            true => self.support.select(self.filter(search), period.period()).await?,
            false => Vec::new(),
        };
        if unnamed {
            let statuses = self.support.destinations().await?.into_iter();
            let named: Vec<_> = statuses.filter(|it| it.is_named).map(|it| it.name).collect();
            chosen.retain(|entry| named.iter().all(|name| name != entry.record.destination()));
        }
        // Requeueing all that failed in an outage must not deliver events that nobody has looked at.
        let held = chosen.extract_if(.., |entry| entry.record.is_held()).count();
        if held > 0 {
            eprintln!(
                "{held} held back as a conflict, and left so; name each one to decide on it."
            );
        }
        for name in bulk::listed(&names) {
            chosen.push(self.find(name).await?);
        }
        let decision = BulkDecision { request, attempt, is_dry_run: dry_run };
        bulk::decide(&self.support, &chosen, &decision, |it| print::messages(it, self.json)).await
    }
}
