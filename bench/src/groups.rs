//! A backlog in ordering groups, beside the same backlog without them.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use semel::{Ledger, Message};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Pool, Postgres, Sqlite, raw_sql};
use tokio::time::sleep;

use crate::database::Database;
use crate::receiver::Receiver;
use crate::spread;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The backlog to drain
    #[arg(long, default_value_t = 200_000)]
    messages: usize,
    #[arg(long, default_value_t = 1_000)]
    groups: usize,
    /// How many further messages wait in the group that is blocked
    #[arg(long, default_value_t = 100_000)]
    blocked: usize,
    /// How many calls may be under way
    #[arg(long, default_value_t = 64)]
    concurrency: u32,
    #[arg(long, default_value_t = 3)]
    rounds: u32,
    /// Where to keep the ledgers. It must be on a real disk, where a sync costs what it should
    #[arg(long, default_value = "/var/tmp")]
    folder: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Unordered,
    Named,
    OrderBy,
    BesideBlocked,
}

impl Kind {
    /// Names the backlog that this kind drains.
    fn backlog(self) -> &'static str {
        match self {
            Self::Unordered | Self::OrderBy => "plain",
            Self::Named => "named",
            Self::BesideBlocked => "blocked",
        }
    }
}

const BACKLOGS: [Kind; 3] = [Kind::Unordered, Kind::Named, Kind::BesideBlocked];
const KINDS: [(Kind, &str); 4] = [
    (Kind::Unordered, "unordered"),
    (Kind::Named, "in named groups"),
    (Kind::OrderBy, "in groups by order_by"),
    (Kind::BesideBlocked, "in named groups, beside a blocked one"),
];

pub(crate) async fn run(options: &Options) -> Result<()> {
    options.on_sqlite().await?;
    options.on_postgres().await
}

impl Options {
    async fn on_sqlite(&self) -> Result<()> {
        let staged = tempfile::tempdir_in(&self.folder)?;
        let file = |kind: Kind| staged.path().join(kind.backlog());
        for kind in BACKLOGS {
            self.stage::<Sqlite>(&file(kind).display().to_string(), kind).await?;
        }
        self.measure("SQLite", async |kind| {
            let folder = tempfile::tempdir_in(&self.folder)?;
            let copy = folder.path().join("semel.db");
            std::fs::copy(file(kind), &copy)?;
            File::open(&copy)?.sync_all()?;
            self.drain(&copy.display().to_string(), folder.path(), kind).await
        })
        .await
    }

    async fn on_postgres(&self) -> Result<()> {
        let server = Database::start(&self.folder)?;
        let url = |name: &str| format!("{}{name}", server.url.trim_end_matches("postgres"));
        for kind in BACKLOGS {
            execute(&server.url, &[&format!("CREATE DATABASE {}", kind.backlog())]).await?;
            self.stage::<Postgres>(&url(kind.backlog()), kind).await?;
            execute(&url(kind.backlog()), &["VACUUM ANALYZE"]).await?;
        }
        self.measure("PostgreSQL", async |kind| {
            let copy = format!("CREATE DATABASE drained TEMPLATE {}", kind.backlog());
            let remove = "DROP DATABASE IF EXISTS drained WITH (FORCE)";
            execute(&server.url, &[remove, &copy, "CHECKPOINT"]).await?;
            self.drain(&url("drained"), server.folder.path(), kind).await
        })
        .await
    }

    /// Drains a copy of each kind of backlog in each round, and prints the medians.
    async fn measure(
        &self,
        title: &str,
        drain: impl AsyncFn(Kind) -> Result<(f64, f64)>,
    ) -> Result<()> {
        let mut rounds = Vec::new();
        for _ in 0..self.rounds {
            let mut drains = Vec::new();
            for (kind, _) in KINDS {
                drains.push(drain(kind).await?);
            }
            rounds.push(drains);
        }
        for (place, (_, kind)) in KINDS.iter().enumerate() {
            let [rate, ..] = spread(rounds.iter().map(|it| it[place].0));
            let [ratio, low, high] = spread(rounds.iter().map(|it| it[place].0 / it[0].0));
            let [.., peak] = spread(rounds.iter().map(|it| it[place].1));
            println!(
                "{title}, {kind}: {rate:.0} a second, {ratio:.2} ({low:.2} to {high:.2}) of unordered, in {peak:.0} MiB"
            );
        }
        Ok(())
    }

    /// The blocked group comes first, and its head is not due for a day.
    async fn stage<DB: semel::once::Database>(&self, store: &str, kind: Kind) -> Result<()> {
        Ledger::open(store).await?.close().await;
        let pool = Pool::<DB>::connect(store).await?;
        let mut tx = pool.begin().await?;
        for number in (0..=self.blocked).filter(|_| kind == Kind::BesideBlocked) {
            let delay = Duration::from_secs(if number == 0 { 24 * 60 * 60 } else { 0 });
            let message = Message::new("receiver", &format!("blocked-{number}"), &json!({}));
            message.group("blocked").delay(delay).send(&mut *tx).await?;
        }
        for number in 0..self.messages {
            let order = number % self.groups;
            let payload = json!({ "order": order, "sku": "teapot-blue", "quantity": 2 });
            let message = Message::new("receiver", &number.to_string(), &payload);
            let names_group = matches!(kind, Kind::Named | Kind::BesideBlocked);
            if names_group { message.group(order) } else { message }.send(&mut *tx).await?;
        }
        tx.commit().await?;
        pool.close().await;
        Ok(())
    }

    /// Measures the rate and the peak memory, from the relay's start until its last attempt has ended.
    async fn drain(&self, store: &str, folder: &Path, kind: Kind) -> Result<(f64, f64)> {
        let order_by = if kind == Kind::OrderBy { "order_by = '/order'" } else { "" };
        let (receiver, settings) =
            (Receiver::start(folder)?, format!("concurrency = {}\n{order_by}", self.concurrency));
        let semel = receiver.relay(store, folder, &settings)?;
        while semel.metric("semel_relay_attempts_total")? < self.messages as u64 {
            sleep(Duration::from_millis(20)).await;
        }
        let rate = self.messages as f64 / semel.server.started.elapsed().as_secs_f64();

        let arrivals = receiver.arrivals(self.messages)?;
        let at = |number: usize| arrivals.get(&number.to_string());
        let is_in_order = (self.groups..self.messages).all(|it| at(it - self.groups) <= at(it));
        ensure!(is_in_order || kind == Kind::Unordered, "a group's messages came out of order");
        Ok((rate, semel.server.peak_mib()?))
    }
}

async fn execute(url: &str, statements: &[&str]) -> Result<()> {
    let mut db = PgConnection::connect(url).await?;
    for sql in statements {
        raw_sql(AssertSqlSafe(*sql)).execute(&mut db).await?;
    }
    Ok(db.close().await?)
}
