//! Benchmarks that drive the real `semel` binary beside a peer, all on loopback.

mod gateway;
mod process;
mod wrk;

use clap::Parser;

/// Needs Linux, and nginx and wrk on the PATH.
#[derive(Parser)]
enum Benchmark {
    /// The gateway on SQLite, against nginx as a plain proxy
    Gateway(gateway::Options),
}

fn main() -> anyhow::Result<()> {
    match Benchmark::parse() {
        Benchmark::Gateway(options) => gateway::run(&options),
    }
}
