//! The `semel` command.
//!
//! Each module imports only those in the lines below its own:
//!
//! - `cli` has the commands.
//! - `server` starts, reloads and stops a node, with `services`, `layers`, `key_spaces`,
//!   `under_way`, `workers` and `telemetry`.
//! - `config` reads the flags and the settings file.
//! - `proxy` serves clients, and `admin` serves `/v1` and the console.
//! - `observed` and `suggest` present what observing has counted.
//! - `listener` accepts connections, and `view` gives the ledger's contents as JSON.

mod admin;
mod cli;
mod config;
mod key_spaces;
mod layers;
mod listener;
mod observed;
mod proxy;
mod replay_view;
mod server;
mod services;
mod suggest;
mod telemetry;
mod under_way;
mod view;
mod workers;

use std::process::ExitCode;

/// A request's buffers are made on one thread and freed on another, which the system's allocator
/// does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::main()
}
