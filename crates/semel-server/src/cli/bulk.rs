//! What `keys` and `messages` share to decide on many records at once.

use anyhow::{Context, Result, ensure};
use semel::ledger::{Entry, Records};
use semel::support::{BulkDecision, Period, Support};
use semel_core::ledger::Record;
use semel_core::time::Moment;

#[derive(clap::Args)]
pub(super) struct PeriodFlags {
    /// Only those that began, or were queued, at this time or later, such as 2026-03-01T14:05:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Moment>,
    /// Only those that began, or were queued, before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Moment>,
}

impl PeriodFlags {
    pub(super) fn period(&self) -> Period {
        Period { since: self.since, until: self.until }
    }
}

/// A time such as "an hour ago" is not taken, since a command that is run again must mean the same records.
pub(super) fn time(text: &str) -> Result<Moment> {
    let time = text.parse::<jiff::Timestamp>().ok();
    let time = time.context("expected a time with its zone, such as 2026-03-01T14:05:00Z")?;
    Ok(Moment::from_unix_millis(time.as_millisecond()))
}

/// `xargs` leaves the line ends and the byte order mark of a Windows file on its words. No key has either.
pub(super) fn listed(names: &[String]) -> impl Iterator<Item = &str> {
    names.iter().flat_map(|it| it.split(['\r', '\u{feff}'])).filter(|it| !it.is_empty())
}

/// Makes the decision, prints the records that took it, and says why each of the others did not. It fails if any
/// was refused.
pub(super) async fn decide(
    support: &Support,
    chosen: &[Entry],
    decision: &BulkDecision,
    print: impl FnOnce(&[Entry]) -> std::io::Result<()>,
) -> Result<()> {
    let (keys, results) =
        (Records(support.0.clone()), support.decide_chosen(chosen, decision).await);
    let (mut decided, mut changed, mut refused) = (Vec::new(), 0, 0);
    for (Entry { record, .. }, result) in chosen.iter().zip(results) {
        match result {
            Ok(has_changed) => {
                changed += usize::from(has_changed);
                decided.extend(keys.show(record.name.id()).await?);
            }
            Err(error) => {
                refused += 1;
                eprintln!("{}: {error}", label(record));
            }
        }
    }
    if !decided.is_empty() {
        print(&decided)?;
    }
    let (tally, refusal) = match decision.is_dry_run {
        true => (
            format!("This is a dry run: {changed} of {} would change", chosen.len()),
            "would be refused",
        ),
        false => (format!("{changed} of {} changed", chosen.len()), "refused"),
    };
    ensure!(refused == 0, "{tally}, and {refused} {refusal}");
    eprintln!("{tally}.");
    Ok(())
}

fn label(record @ Record { name, delivery, .. }: &Record) -> String {
    match delivery {
        Some(_) => format!("{} for {}", name.key, record.destination()),
        None => format!("{} ({})", name.key, name.id()),
    }
}
