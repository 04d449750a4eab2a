//! The relay on PostgreSQL, beside graphile-worker making the same calls from the same server.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use sqlx::{Connection, PgConnection, query, query_scalar, raw_sql};
use tokio::time::sleep;

use crate::database::Database;
use crate::process::Semel;
use crate::receiver::Receiver;
use crate::{print_comparison, spread};

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers");
const SAMPLES: u64 = 200;
const SEND: &str = "
    SELECT count(semel.send('receiver', $1 || n, jsonb_build_object('order', n, 'sku', 'teapot-blue', 'quantity', 2)))
    FROM generate_series(1, $2) n";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The backlog to drain
    #[arg(long, default_value_t = 200_000)]
    messages: i64,
    /// How many calls either side may have under way
    #[arg(long, default_value_t = 64)]
    concurrency: u32,
    #[arg(long, default_value_t = 3)]
    rounds: u32,
    /// Leave out the peer's default settings and the tenfold backlog, which take most of the time
    #[arg(long)]
    quick: bool,
    /// Where to keep the database. It must be on a real disk, where a sync costs what it should
    #[arg(long, default_value = "/var/tmp")]
    folder: PathBuf,
}

struct Bench<'a> {
    options: &'a Options,
    database: &'a Database,
    db: PgConnection,
}

pub(crate) async fn run(options: &Options) -> Result<()> {
    let installed = Command::new("npm")
        .args(["ci", "--silent", "--ignore-scripts"])
        .current_dir(PEERS)
        .status()?;
    ensure!(installed.success(), "the peer could not be installed");
    let database = Database::start(&options.folder)?;
    let mut bench =
        Bench { options, database: &database, db: PgConnection::connect(&database.url).await? };

    let (mut pairs, mut peak) = (Vec::new(), 0.0_f64);
    for round in 0..options.rounds {
        let (peer, _) = bench.peer(Some("batched"))?;
        let (own, mib) = bench.drain(options.messages).await?;
        eprintln!("round {round}: {own:.0} against {peer:.0}");
        pairs.push((own, peer));
        peak = peak.max(mib);
    }
    print_comparison("graphile-worker with batching", &pairs);
    println!("Peak memory: {peak:.0} MiB.");
    let [median, _, slowest] = spread(bench.latencies().await?.into_iter());
    println!("From commit to first attempt: median {median:.0} ms, slowest {slowest:.0} ms.");
    if !options.quick {
        let ((peer, peer_mib), (own, _)) =
            (bench.peer(None)?, bench.drain(options.messages).await?);
        print_comparison(
            &format!("graphile-worker as it comes, in {peer_mib:.0} MiB,"),
            &[(own, peer)],
        );
        let (rate, mib) = bench.drain(10 * options.messages).await?;
        println!("With ten times the backlog: {rate:.0} a second, in {mib:.0} MiB.");
    }
    Ok(())
}

impl Bench<'_> {
    /// Measures the peer's rate and peak memory.
    fn peer(&self, mode: Option<&str>) -> Result<(f64, f64)> {
        #[derive(Deserialize)]
        struct Drained {
            seconds: f64,
            peak_mib: f64,
        }
        let Options { messages, concurrency, .. } = *self.options;
        let receiver = Receiver::start(self.database.folder.path())?;
        let mut node = Command::new("node");
        node.current_dir(PEERS).args(["graphile.js", &self.database.url, &receiver.url()]);
        let output =
            node.args([messages.to_string(), concurrency.to_string()]).args(mode).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let Drained { seconds, peak_mib } = serde_json::from_slice(&output.stdout)?;
        receiver.arrivals(messages as usize)?;
        Ok((messages as f64 / seconds, peak_mib))
    }

    /// Measures Semel's rate and peak memory, from its start until every outcome is on disk.
    async fn drain(&mut self, messages: i64) -> Result<(f64, f64)> {
        self.empty_ledger().await?;
        query(SEND).bind("order-").bind(messages).execute(&mut self.db).await?;
        for sql in ["VACUUM ANALYZE", "CHECKPOINT"] {
            raw_sql(sql).execute(&mut self.db).await?;
        }
        let receiver = Receiver::start(self.database.folder.path())?;
        let semel = self.relay(&receiver)?;
        while semel.metric("semel_relay_attempts_total")? < messages as u64 {
            sleep(Duration::from_millis(20)).await;
        }
        self.until_settled().await?;
        let rate = messages as f64 / semel.server.started.elapsed().as_secs_f64();
        receiver.arrivals(messages as usize)?;
        Ok((rate, semel.server.peak_mib()?))
    }

    /// Measures the milliseconds from just before each commit until the receiver has had the call.
    async fn latencies(&mut self) -> Result<Vec<f64>> {
        self.empty_ledger().await?;
        let receiver = Receiver::start(self.database.folder.path())?;
        let (_semel, mut sent) = (self.relay(&receiver)?, Vec::new());
        for sample in 0..SAMPLES {
            // The pauses are uneven, so that commits fall anywhere between two polls.
            sleep(Duration::from_millis(100 + sample * 37 % 53)).await;
            let (prefix, now) =
                (format!("{sample}-"), SystemTime::now().duration_since(UNIX_EPOCH)?);
            query(SEND).bind(&prefix).bind(1_i64).execute(&mut self.db).await?;
            sent.push((prefix + "1", now.as_secs_f64()));
        }
        self.until_settled().await?;
        let arrivals = receiver.arrivals(sent.len())?;
        sent.iter()
            .map(|(key, at)| Ok((arrivals.get(key).context("a key is missing")? - at) * 1e3))
            .collect()
    }

    async fn empty_ledger(&mut self) -> Result<()> {
        raw_sql("DROP SCHEMA IF EXISTS semel CASCADE").execute(&mut self.db).await?;
        semel::Ledger::open(&self.database.url).await?.close().await;
        Ok(())
    }

    async fn until_settled(&mut self) -> Result<()> {
        let (sql, since) =
            ("SELECT EXISTS (SELECT FROM semel.records WHERE expires_at IS NULL)", Instant::now());
        while query_scalar(sql).fetch_one(&mut self.db).await? {
            ensure!(since.elapsed() < Duration::from_secs(60), "some messages were not delivered");
            sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    }

    fn relay(&self, receiver: &Receiver) -> Result<Semel> {
        let Database { url, folder, .. } = self.database;
        receiver.relay(url, folder.path(), &format!("concurrency = {}", self.options.concurrency))
    }
}
