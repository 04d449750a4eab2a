//! Three Semel nodes and an app, as real processes, under load through the gateway, `once`, the inbox and
//! the relay, while they and their database meet every [`Fault`].

mod app;
mod cluster;
mod ending;
mod faults;
mod line;
mod load;
mod mysql;
mod postgres;
mod process;
mod receiver;
mod settings;
mod wait;
mod wire;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use futures_util::future::join_all;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use semel_checker::Evidence;
use strum::IntoEnumIterator;
use tokio_util::sync::CancellationToken;

use crate::cluster::Cluster;
use crate::faults::Fault;

#[derive(Parser)]
struct Options {
    /// For each store, the least number of Semel nodes to kill
    #[arg(long, default_value_t = 500)]
    kills: u64,
    /// For each store, the least number of requests to have answered
    #[arg(long, default_value_t = 500_000)]
    requests: u64,
    /// On PostgreSQL, the least number of times to promote the standby
    #[arg(long, default_value_t = 10)]
    failovers: u64,
    /// How many clients send requests at once
    #[arg(long, default_value_t = 96)]
    clients: usize,
    #[arg(long, value_delimiter = ',', default_value = "sqlite,postgres,mysql")]
    stores: Vec<Store>,
    /// The binary [default: the one beside this]
    #[arg(long)]
    semel: Option<PathBuf>,
    /// Be the app, on this port
    #[arg(long, hide = true)]
    app: Option<u16>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Store {
    Sqlite,
    Postgres,
    Mysql,
}

/// What the parts of one campaign share.
#[derive(Default)]
struct Run {
    evidence: Mutex<Evidence>,
    /// How often each fault was seen to take effect.
    fired: Mutex<BTreeMap<Fault, u64>>,
    answered: AtomicU64,
    calm: CancellationToken,
}

impl Run {
    fn note(&self, fault: Fault, times: u64) {
        *self.fired.lock().entry(fault).or_default() += times;
    }

    fn count(&self, fault: Fault) -> u64 {
        self.fired.lock().get(&fault).copied().unwrap_or(0)
    }
}

/// The time in microseconds, on a clock that all the processes share and that no fault steps.
fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1_000
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(port) = options.app {
        return app::serve(port).await;
    }
    for store in &options.stores {
        let run = Arc::<Run>::default();
        let semel =
            options.semel.clone().unwrap_or(std::env::current_exe()?.with_file_name("semel"));
        let mut cluster = Cluster::new(*store, &semel, run.clone()).await?;
        let result = campaign(&options, &run, &cluster).await;
        result.with_context(|| format!("the store and logs are in {}", cluster.keep()))?;
    }
    Ok(())
}

async fn campaign(options: &Options, run: &Run, cluster: &Cluster) -> Result<()> {
    let (store, started) = (cluster.store(), Instant::now());
    cluster.start().await?;

    let faults = async {
        let inflicted = faults::inflict(run, cluster, options).await;
        run.calm.cancel();
        inflicted
    };
    let clients = (0..options.clients).map(|number| load::client(run, cluster, number));
    tokio::join!(faults, join_all(clients)).0?;
    ending::collect(run, cluster).await?;

    let (evidence, mut tally) = (run.evidence.lock(), BTreeMap::<_, BTreeMap<_, u64>>::new());
    for (intent, story) in &evidence.0 {
        let state = story.ending.as_ref().map_or("not-done", |it| &it.state);
        *tally.entry(intent.entry_point).or_default().entry(state).or_default() += 1;
    }
    let effects: usize = evidence.0.values().map(|story| story.effects.len()).sum();
    let (answered, took) = (run.answered.load(Ordering::Relaxed), started.elapsed().as_secs());
    println!(
        "{store:?}: {answered} requests answered and {effects} effects in {took} s\n  {:?}",
        run.fired.lock()
    );
    tally.iter().for_each(|(entry_point, endings)| println!("  {entry_point}: {endings:?}"));

    let findings = evidence.judge();
    let mut breaches = BTreeMap::<_, u64>::new();
    findings.iter().for_each(|finding| *breaches.entry(finding.breach).or_default() += 1);
    ensure!(findings.is_empty(), "{breaches:?}: {:#?}", &findings[..findings.len().min(10)]);
    for fault in Fault::iter() {
        let (seen, target) = (run.count(fault), fault.target(store, options));
        ensure!(seen >= target, "{fault:?} was seen to fire {seen} times, and not {target}");
    }
    for entry_point in load::DOORS.into_iter().chain([app::RECEIPTS]) {
        ensure!(
            tally.get(entry_point).is_some_and(|it| it.contains_key("done")),
            "nothing was done through {entry_point}"
        );
    }
    println!("  no breach");
    Ok(())
}
