//! The `semel` command.

mod admin;
mod config;
mod demo;
mod keys;
mod listener;
mod proxy;
mod serve;
mod telemetry;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::config::{Config, ServeFlags};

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
    /// Run the gateway in front of an HTTP app
    Serve(ServeFlags),
    /// Validate the settings without serving
    Check(ServeFlags),
    /// Find keys, read their history, and settle the unknown ones
    Keys(keys::Command),
    /// Watch an unprotected order API make duplicates, and Semel stop them
    Demo,
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(flags) => serve::run(&flags).await,
        Command::Check(flags) => check(&flags),
        Command::Keys(command) => command.run().await,
        Command::Demo => demo::run().await,
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // `semel keys list | head` is no failure.
    if error.downcast_ref().map(std::io::Error::kind) == Some(ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn check(flags: &ServeFlags) -> anyhow::Result<()> {
    let Config { listen, upstream, store, gateway, .. } = Config::load(flags)?;
    let routes = gateway.routes.len();
    let mut out = std::io::stdout();
    writeln!(out, "The settings are valid: {listen} -> {upstream}")?;
    Ok(writeln!(out, "store: {}\nroutes: {routes}", store.location)?)
}
