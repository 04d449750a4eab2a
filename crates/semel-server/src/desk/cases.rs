//! `semel cases`: what needs a person.

use anyhow::Result;
use semel::internal::{CaseFilter, Cases};
use semel_core::ledger::Cause;

use super::{Desk, Page, print};

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    desk: Desk,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List open cases, newest first
    List {
        /// Closed ones too
        #[arg(long)]
        all: bool,
        /// unknown, failed, rejected, contradiction, paused or unnamed
        #[arg(long)]
        cause: Option<Cause>,
        /// Only those about this destination or its messages
        #[arg(long, value_name = "NAME")]
        destination: Option<String>,
        #[command(flatten)]
        page: Page,
    },
}

impl Command {
    pub(crate) async fn run(self) -> Result<()> {
        let Action::List { all, cause, destination, page } = self.action;
        let filter = |limit| CaseFilter { closed_too: all, cause, destination, limit };
        let list = async |ledger, json| {
            let cases = page.of(async |limit| Cases(ledger).list(filter(limit)).await).await?;
            Ok(print::cases(&cases, json)?)
        };
        self.desk.run(list).await
    }
}
