//! `semel messages replay`: delivering a source's stored events again.

use std::io::{Write, stdout};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use semel::support::{Replay, ReplayCounts, ReplayRequest, Support};
use semel_core::time::Moment;
use serde_json::json;

use super::bulk::time;
use crate::replay_view::ReplayView;

const PROGRESS_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct ReplayFlags {
    /// The NAME of the [source.NAME] whose events to deliver again
    #[arg(long, value_name = "NAME")]
    source: String,
    /// Only events that arrived at this time or later, such as 2026-03-01T14:05:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Moment,
    /// Only events that arrived before this time [default: when this replay first began]
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Moment>,
    /// Only events of these types, in which * matches any text
    #[arg(long = "type", value_name = "TYPE", num_args = 1..)]
    types: Vec<String>,
    /// Send once more, on purpose, what this replay and those before it have sent
    #[arg(long, value_name = "NUMBER")]
    again: Option<u32>,
    /// Say how many events would be sent, and send none
    #[arg(long)]
    dry_run: bool,
    /// Your name, which is kept with the replay
    #[arg(long, env = "USER", hide_env_values = true)]
    by: String,
    /// Why, which is kept with the replay
    #[arg(long, default_value = "by hand")]
    note: String,
}

impl ReplayFlags {
    pub(super) async fn run(
        self,
        support: &Support,
        destination: Option<String>,
        json: bool,
    ) -> Result<()> {
        let Self { source, since, until, types, again, dry_run, by, note } = self;
        let counted_at = None;
        let request =
            ReplayRequest { source, since, until, types, destination, again, counted_at, by, note };
        let plan = support.plan_replay(&request).await?;
        // With --json, only the result goes to the standard output.
        let say = |words: String| match json {
            true => writeln!(std::io::stderr(), "{words}"),
            false => writeln!(stdout(), "{words}"),
        };
        let (mut replay, is_new) = (plan.replay.clone(), plan.is_new());
        say(if is_new { forecast(&replay, dry_run) } else { standing(&replay) })?;
        if !dry_run && !replay.is_finished && replay.counts.events > 0 {
            let (mut replayer, mut shown) = (support.begin_replay(plan).await?, Instant::now());
            while !replayer.replay().is_finished {
                replayer.step().await.context("the replay stopped; the same command resumes it")?;
                if shown.elapsed() >= PROGRESS_EVERY {
                    eprintln!("{} of {} queued", replayer.replay().queued, replay.counts.events);
                    shown = Instant::now();
                }
            }
            replay = replayer.replay().clone();
            say(ending(&replay))?;
        }
        if json {
            let is_kept = !is_new || replay.is_finished;
            writeln!(stdout(), "{}", json!(ReplayView::new(replay, is_kept)))?;
        }
        Ok(())
    }
}

fn forecast(replay @ Replay { source, number, since, counts, .. }: &Replay, dry: bool) -> String {
    let what = format!("{} of {source}", events(counts.events));
    let period = format!("from {since} until {}", replay.end);
    let mut words = match (counts.events, dry) {
        _ if *counts == ReplayCounts::default() => {
            format!("There are {what} to send, {period}. Check the source's name and the times.")
        }
        (0, _) => format!("There are {what} to send, {period}."),
        (_, true) => format!("This is a dry run: {what} would be sent, {period}."),
        (_, false) => format!("Replay {number} will send {what}, {period}."),
    };
    let ReplayCounts { gone, undelivered, untyped, replayed, .. } = *counts;
    let earlier = format!(
        "Left out, since an earlier replay has sent them (--again {} would send them once more)",
        number - 1
    );
    for (count, why) in [
        (gone, "Cannot be sent, since their bodies are no longer kept"),
        (undelivered, "Left out, since they are on their way, held back or were never sent"),
        (untyped, "Left out, since their type is not known"),
        (replayed, &earlier),
    ] {
        if count > 0 {
            words += &format!("\n{why}: {count}.");
        }
    }
    words
}

fn standing(Replay { number, by, began_at, queued, counts, is_finished, .. }: &Replay) -> String {
    let began =
        format!("This is replay {number}, which {} began at {began_at}.", by.escape_debug());
    match is_finished {
        true => format!(
            "{began} It has queued {}, so nothing is sent now.\n\
             To replay once more on purpose, use --again {number}.",
            events(*queued)
        ),
        false => format!("{began} It has queued {queued} of {} so far.", events(counts.events)),
    }
}

fn ending(Replay { number, queued, expired, .. }: &Replay) -> String {
    let lost = (*expired > 0).then(|| format!(" The bodies of {expired} more expired meanwhile."));
    let (queued, lost) = (events(*queued), lost.unwrap_or_default());
    format!("Replay {number} has queued {queued} for the relay.{lost}")
}

fn events(count: u64) -> String {
    format!("{count} {}", if count == 1 { "event" } else { "events" })
}
