//! The `semel` command.

mod admin;
mod check;
mod config;
mod demo;
mod desk;
mod listener;
mod migrate;
mod proxy;
mod run;
mod serve;
mod signals;
mod telemetry;
mod view;
mod webhook;
mod workers;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::config::ServeFlags;

/// A request's buffers are made on one thread and freed on another, which the system's allocator
/// does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Makes an effect happen once. An attempt is done, not done or unknown, and an unknown one is
/// never run again on a guess.
#[derive(Parser)]
#[command(name = "semel", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway in front of an HTTP app, the inbox for webhooks, and the relay that delivers messages
    Serve(ServeFlags),
    /// Validate the settings without serving
    Check(ServeFlags),
    /// Find keys, read their history, and settle the unknown ones
    Keys(desk::keys::Command),
    /// Find messages, read their attempts, and requeue or settle them
    Messages(desk::messages::Command),
    /// See destinations' backlogs, and pause or resume them
    Destinations(desk::destinations::Command),
    /// See what needs a person, and decide on suspected duplicates and appeals
    Cases(desk::cases::Command),
    /// Erase what the ledger holds about one caller; their keys stay used
    Erase(desk::erase::Command),
    /// Try a source of webhooks before going live
    #[command(subcommand)]
    Webhook(webhook::Command),
    /// Run a command once for a key, on whichever machine asks first
    Run(run::Command),
    /// Make the ledger's tables, or bring them up to date
    Migrate(migrate::Command),
    /// Watch an unprotected order API make duplicates, and Semel stop them
    Demo,
    /// Print the script that completes these commands in a shell
    Completions { shell: Shell },
}

fn main() -> ExitCode {
    let error = match execute(Cli::parse().command) {
        Ok(code) => return code,
        Err(error) => error,
    };
    // `semel keys list | head` is no failure.
    if error.downcast_ref().map(std::io::Error::kind) == Some(ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn execute(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = workers::runtime()?;
    let result = runtime.block_on(async {
        match command {
            Command::Serve(flags) => serve::run(&flags).await,
            Command::Check(flags) => check::run(&flags),
            Command::Keys(command) => command.run().await,
            Command::Messages(command) => command.run().await,
            Command::Destinations(command) => command.run().await,
            Command::Cases(command) => command.run().await,
            Command::Erase(command) => command.run().await,
            Command::Webhook(command) => command.run().await,
            Command::Migrate(command) => command.run().await,
            Command::Demo => demo::run().await,
            Command::Completions { shell } => complete(shell),
            Command::Run(command) => return Ok(command.run().await),
        }
        .map(|()| ExitCode::SUCCESS)
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn complete(shell: Shell) -> anyhow::Result<()> {
    // Through a buffer, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "semel", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
