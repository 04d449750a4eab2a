//! Benchmarks that drive the real `semel` binary beside a peer, all on loopback.

mod gateway;
mod postgres;
mod process;
mod wrk;

use clap::Parser;

/// Needs Linux, and nginx and wrk on the PATH.
#[derive(Parser)]
enum Benchmark {
    /// The gateway on SQLite, against nginx as a plain proxy
    Gateway(Options),
    /// The gateway on PostgreSQL, against pgbench with two autocommit statements a key
    Postgres(Options),
}

#[derive(clap::Args)]
struct Options {
    /// Keys to store before measuring
    #[arg(long, default_value_t = 1_000_000)]
    keys: u64,
    #[arg(long, default_value_t = 5)]
    rounds: u32,
    /// The length of each measurement
    #[arg(long, default_value_t = 10)]
    seconds: u32,
    /// Where to keep the ledger. It must be on a real disk, where a sync costs what it should
    #[arg(long, default_value = "/var/tmp")]
    folder: std::path::PathBuf,
}

fn main() -> anyhow::Result<()> {
    match Benchmark::parse() {
        Benchmark::Gateway(options) => gateway::run(&options),
        Benchmark::Postgres(options) => postgres::run(&options),
    }
}

/// The median, the lowest and the highest.
fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    [values[values.len() / 2], values[0], values[values.len() - 1]]
}
