//! `semel run`: a command that runs once for a key, on whichever machine asks first.
//!
//! Semel's own words go to standard error, so that standard output is the command's alone.

use std::ffi::OsString;
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, Result, bail, ensure};
use semel::internal::{Job, Missing, Running, Turn};
use semel_core::Key;
use semel_core::ledger::State;
use tokio::process::Child;

use crate::config::{StoreConfig, StoreFlags};
use crate::signals::{Signal, Signals};

/// Semel itself failed, as `timeout` and `env` say it.
const FAILED: u8 = 125;
/// An earlier run holds the key, and how it ended is not known: `EX_TEMPFAIL`.
const UNKNOWN: u8 = 75;
const NOT_STARTED: u8 = 127;

#[derive(clap::Args)]
pub(crate) struct Command {
    /// What this run is for, such as invoices-2026-12
    #[arg(long)]
    key: Key,
    /// After this long with no word from a run, it counts as killed. It is not stopped
    #[arg(long, default_value = "1h", value_name = "DURATION")]
    timeout: humantime::Duration,
    /// It is safe to run again after a run that failed or was killed
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    store: StoreFlags,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Command {
    pub(crate) async fn run(self) -> ExitCode {
        let code = self.try_run().await.unwrap_or_else(|error| {
            eprintln!("semel: {error:#}");
            FAILED
        });
        code.into()
    }

    async fn try_run(self) -> Result<u8> {
        // Started by cron from another folder, a default file would be a new, empty ledger.
        let named = self.store.store.is_some() || self.store.config.is_some();
        ensure!(named, "name the ledger with --store or --config");
        ensure!(!self.timeout.is_zero(), "--timeout must be above zero");
        let StoreConfig { location, options } = StoreConfig::load(&self.store)?;
        let ledger = location.open(Missing::Create, options).await?;
        let words = self.command.iter().map(|word| word.as_encoded_bytes().to_vec());
        let (key, timeout) = (self.key.clone(), *self.timeout);
        let job = Job { key, command: words.collect(), timeout, again: self.again };

        let key = &job.key;
        let waiting =
            |until| eprintln!("semel: {key} is running elsewhere; waiting, at most until {until}");
        let code = match job.claim(&ledger, waiting).await? {
            Turn::Run(running) => self.execute(running).await?,
            Turn::OtherCommand => {
                bail!("{key} was used for another command, so this one was not run")
            }
            Turn::Earlier { state: State::Done, started_at, .. } => {
                eprintln!("semel: {key} was done at {started_at}; not running it again");
                0
            }
            Turn::Earlier { state, exit, started_at } => {
                let end = exit.map_or(format!("is {state}"), |code| format!("exited with {code}"));
                let how = match (state, self.again) {
                    (State::Unknown, false) => "; if that is safe, add --again",
                    (State::Unknown, true) => ", since it was under way when this one began",
                    _ => "",
                };
                eprintln!(
                    "semel: {key} was run at {started_at} and {end}; not running it again{how}"
                );
                exit.and_then(|code| code.try_into().ok()).unwrap_or(UNKNOWN)
            }
        };
        ledger.close().await;
        Ok(code)
    }

    async fn execute(&self, running: Running) -> Result<u8> {
        let start = || {
            let signals = Signals::listen()?;
            ensure!(!running.is_overdue(), "--timeout passed before the command could start");
            let (program, args) = self.command.split_first().context("there is no command")?;
            let child = tokio::process::Command::new(program).args(args).spawn();
            Ok((child.with_context(|| format!("cannot start {}", program.display()))?, signals))
        };
        let (child, signals) = match start() {
            Ok(started) => started,
            Err(error) => {
                eprintln!("semel: {error:#}");
                running.finish(None, format!("{error:#}")).await?;
                return Ok(NOT_STARTED);
            }
        };
        let code = exit_code(wait(child, signals).await?);
        let stored =
            running.finish(Some(code.into()), format!("the command exited with {code}")).await;
        stored.with_context(|| {
            format!("the command exited with {code}, and its key will read as unknown")
        })?;
        Ok(code)
    }
}

/// Semel outlives a request to stop, so that it can record how the command took it.
async fn wait(mut child: Child, mut signals: Signals) -> std::io::Result<ExitStatus> {
    loop {
        tokio::select! {
            status = child.wait() => return status,
            // A terminal sends Ctrl-C to the command by itself.
            signal = signals.next() => if signal == Signal::Terminate { terminate(&child) },
        }
    }
}

fn terminate(child: &Child) {
    #[cfg(unix)]
    if let Some(pid) = child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?))
    {
        _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM);
    }
}

/// As a shell reports it: 128 and the signal's number for a command that was killed.
fn exit_code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return u8::try_from(128 + signal).unwrap_or(u8::MAX);
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)
}
