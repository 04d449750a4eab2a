//! `semel destinations`: their backlogs, and stopping and resuming them for every relay.

use anyhow::{Result, ensure};
use semel::internal::Cases;

use super::{Desk, Signature, print};

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    desk: Desk,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List destinations, whether each is stopped, and its backlog
    List,
    /// Stop sending to a destination; its messages wait
    Pause(Which),
    /// Send to a destination again, whatever stopped it
    Resume(Which),
}

#[derive(clap::Args)]
struct Which {
    /// The destination
    name: String,
    #[command(flatten)]
    signature: Signature,
}

impl Command {
    pub(crate) async fn run(self) -> Result<()> {
        self.desk.run(async |ledger, json| self.action.run(&Cases(ledger), json).await).await
    }
}

impl Action {
    async fn run(self, cases: &Cases, json: bool) -> Result<()> {
        let all = cases.destinations().await?;
        let pauses = matches!(self, Self::Pause(_));
        let (Self::Pause(which) | Self::Resume(which)) = self else {
            return Ok(print::destinations(&all, json)?);
        };
        let Which { name, signature: Signature { by, note } } = which;
        let is_known = all.iter().any(|standing| standing.name == name);
        ensure!(
            is_known,
            "the ledger knows no destination {name:?}; see `semel destinations list`"
        );
        if pauses && !cases.pause(&name, Some(by.clone()), &note).await? {
            eprintln!("It was paused already.");
        } else if !pauses && !cases.resume(&name, by, &note).await? {
            eprintln!("It was not paused.");
        }
        let mut all = cases.destinations().await?;
        all.retain(|standing| standing.name == name);
        Ok(print::destinations(&all, json)?)
    }
}
