//! `semel cases`: what needs a person, and deciding on suspected duplicates and appeals.

use anyhow::{Context, Result};
use semel::internal::{CaseFilter, Choice, Desk, Seen};
use semel_core::Id;
use semel_core::ledger::{self, Cause, Party};

use super::{Common, Page, Signature, print};

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List open cases, newest first
    List {
        /// Closed ones too
        #[arg(long)]
        all: bool,
        /// unknown, failed, rejected, contradiction, paused, unnamed, duplicate or appeal
        #[arg(long)]
        cause: Option<Cause>,
        /// Only those about this destination or its messages
        #[arg(long, value_name = "NAME")]
        destination: Option<String>,
        #[command(flatten)]
        page: Page,
    },
    /// Show one case, with the records that it is about
    Show { id: Id },
    /// Add a note to a case
    Note {
        /// The case
        id: Id,
        /// What to note
        text: String,
        /// Whose view it gives: shop, supplier or buyer
        #[arg(long, default_value = "shop")]
        view: Party,
        /// Your name
        #[arg(long, env = "USER", hide_env_values = true)]
        by: String,
    },
    /// Say whether the orders of a suspected duplicate or an appeal are duplicates
    Decide {
        /// The case
        id: Id,
        /// What you found
        #[arg(long = "as", value_name = "DECISION")]
        decision: Decision,
        /// The order that stands [default: the oldest]
        #[arg(long, value_name = "ID|KEY", allow_hyphen_values = true)]
        of: Option<String>,
        /// An order that repeats it [default: all the others]
        #[arg(long, value_name = "ID|KEY", allow_hyphen_values = true)]
        order: Vec<String>,
        #[command(flatten)]
        signature: Signature,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Decision {
    /// The app is told, and may refund
    Duplicate,
    /// These orders are not raised again, unless the customer appeals
    NotDuplicate,
}

impl Command {
    pub(crate) async fn run(self) -> Result<()> {
        self.common.run(async |desk, json| self.action.run(desk, json).await).await
    }
}

impl Action {
    async fn run(self, desk: Desk, json: bool) -> Result<()> {
        let id = match self {
            Self::List { all: closed_too, cause, destination, page } => {
                let filter = CaseFilter {
                    closed_too,
                    cause,
                    destination,
                    limit: page.limit,
                    ..CaseFilter::default()
                };
                return Ok(print::cases(&page.items(desk.cases(filter).await?), json)?);
            }
            Self::Show { id } => id,
            Self::Note { id, text, view, by } => {
                desk.add_note(id, by, view, &text).await.map(|_| id)?
            }
            Self::Decide { id, decision, of: original, order: duplicates, signature } => {
                let action = match decision {
                    Decision::Duplicate => ledger::Action::Duplicate,
                    Decision::NotDuplicate => ledger::Action::NotDuplicate,
                };
                let record = desk
                    .case(id)
                    .await?
                    .0
                    .record
                    .context("the case is about a destination, not orders")?;
                let word = signature.word(Choice { action, original, duplicates }, false);
                if !desk.decide(record, Seen::Case(id), &word).await? {
                    eprintln!("It was decided so already; nothing changed.");
                }
                id
            }
        };
        Ok(print::case(&desk.dossier(id).await?, json)?)
    }
}
