//! `semel cases`: what needs a person, and deciding on suspected duplicates and appeals.

use anyhow::{Context, Result, ensure};
use semel::Ledger;
use semel::internal::{CaseFilter, Cases, Judgment, Keys, Suspicions};
use semel_core::ledger::{Case, Cause};
use semel_core::{Id, Scope};

use super::{Desk, Page, Signature, print};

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

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Decision {
    /// The app is told, and may refund
    Duplicate,
    /// These orders are not raised again, unless the customer appeals
    NotDuplicate,
}

impl Command {
    pub(crate) async fn run(self) -> Result<()> {
        self.desk.run(async |ledger, json| self.action.run(ledger, json).await).await
    }
}

impl Action {
    async fn run(self, ledger: Ledger, json: bool) -> Result<()> {
        let id = match self {
            Self::List { all, cause, destination, page } => {
                let filter =
                    |limit| CaseFilter { id: None, closed_too: all, cause, destination, limit };
                let cases = page.of(async |limit| Cases(ledger).list(filter(limit)).await).await?;
                return Ok(print::cases(&cases, json)?);
            }
            Self::Show { id } => id,
            Self::Decide { id, decision, of, order, signature: Signature { by, note } } => {
                let names_orders = of.is_some() || !order.is_empty();
                ensure!(
                    decision == Decision::Duplicate || !names_orders,
                    "--of and --order are for duplicates"
                );
                let judgment = match decision {
                    Decision::Duplicate => Judgment::Duplicates { original: of, duplicates: order },
                    Decision::NotDuplicate => Judgment::NotDuplicates,
                };
                let case = find(&ledger, id).await?;
                if !Suspicions(ledger.clone()).decide(&case, judgment, by, note).await? {
                    eprintln!("It was decided so already; nothing changed.");
                }
                id
            }
        };
        let (case, keys) = (find(&ledger, id).await?, Keys(ledger.clone()));
        let subject = match case.record {
            Some(id) => keys.show(id).await?,
            None => None,
        };
        let mut orders = Vec::new();
        for id in subject
            .iter()
            .filter(|it| it.record.name.scope == Scope::Suspicion)
            .flat_map(|it| it.record.cited())
        {
            orders.extend(keys.show(id).await?);
        }
        Ok(print::case(&case, subject.as_ref(), &orders, json)?)
    }
}

async fn find(ledger: &Ledger, id: Id) -> Result<Case> {
    let filter = CaseFilter { id: Some(id), closed_too: true, limit: 1, ..CaseFilter::default() };
    Cases(ledger.clone())
        .list(filter)
        .await?
        .pop()
        .context("there is no such case; see `semel cases list`")
}
