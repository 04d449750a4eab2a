//! `semel destinations`: their backlogs, and stopping and resuming them for every relay.

use anyhow::Result;
use semel::internal::{Desk, SeenPause};

use super::{Common, Signature, print};

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    common: Common,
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
        self.common.run(async |desk, json| self.action.run(desk, json).await).await
    }
}

impl Action {
    async fn run(self, desk: Desk, json: bool) -> Result<()> {
        let name = match self {
            Self::List => return Ok(print::destinations(&desk.destinations().await?, json)?),
            Self::Pause(Which { name, signature: Signature { by, note } }) => {
                if !desk.pause(&name, by, &note).await? {
                    eprintln!("It was paused already.");
                }
                name
            }
            Self::Resume(Which { name, signature: Signature { by, note } }) => {
                if !desk.resume(&name, SeenPause::Any, by, &note).await? {
                    eprintln!("It was not paused.");
                }
                name
            }
        };
        Ok(print::destinations(&[desk.destination(&name).await?], json)?)
    }
}
