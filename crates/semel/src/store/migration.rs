//! Making a store's schema, and bringing an older one up to date.
//!
//! An upgrade is a series of short transactions, so it needs little memory and locks nothing for long. Each
//! transaction reads from the database which step is next. So any number of processes can run one upgrade
//! together, and after a kill the next process goes on where the last one stopped.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::error::{Result, StoreError, StoreErrorKind};

/// The log's lines about a migration have this target.
pub const MIGRATION_LOG: &str = module_path!();

const REPORT_EVERY: Duration = Duration::from_secs(1);
/// This lets an app that shares the database take its locks between two steps.
const PAUSE_BETWEEN_STEPS: Duration = Duration::from_millis(10);
const PAUSE_WHEN_LOCKED: Duration = Duration::from_millis(500);

/// What to do if there is no ledger at a location.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    Create,
    Refuse,
}

/// The SQL that gives one kind of store its schema.
pub(super) struct Schema {
    /// This begins a transaction that excludes every other process's steps.
    pub(super) begin: &'static str,
    /// This makes the current schema in an empty database.
    pub(super) current: &'static str,
    /// No release made an earlier schema than this in this kind of store.
    pub(super) first_version: i32,
    /// The first of these takes `first_version` to the next, and so on.
    pub(super) upgrades: &'static [Upgrade],
}

pub(super) struct Upgrade {
    /// This shuts out older releases and raises `usable_from` above `version`, which marks the upgrade as begun.
    pub(super) start: &'static str,
    /// This query gives about how many records are left to convert, and zero only if none is.
    pub(super) remaining: &'static str,
    /// This converts a bounded number of records.
    pub(super) batch: &'static str,
    /// This removes the old layout and raises `version`.
    pub(super) finish: &'static str,
}

/// What a database has of a schema.
pub(super) enum Found {
    Nothing,
    /// It has the tables, and lacks what a clone or a dump leaves out. This script adds that.
    #[cfg_attr(
        not(any(feature = "mysql", feature = "postgres")),
        allow(dead_code, reason = "a file is copied whole")
    )]
    Incomplete {
        mend: &'static str,
    },
    Whole(Installed),
}

/// What a database says of its schema.
pub(super) struct Installed {
    pub(super) version: i32,
    /// A release may use the store if it knows at least this version.
    pub(super) usable_from: i32,
    pub(super) oldest_release: String,
}

/// A connection that runs the scripts of a [`Schema`]. After an error it has rolled back.
#[async_trait::async_trait]
pub(super) trait Migrator: Send {
    async fn installed(&mut self) -> Result<Found>;
    async fn select_number(&mut self, sql: &str) -> Result<i64>;
    async fn execute_script(&mut self, sql: &str) -> Result<()>;
}

enum Phase<'a> {
    Creation,
    Mending(&'static str),
    Start(&'a Upgrade),
    Conversion(&'a Upgrade),
}

impl Schema {
    pub(super) fn version(&self) -> i32 {
        self.first_version + self.upgrades.len() as i32
    }

    /// Gives the upgrades from this version on, or all of them, each with the version that it starts from.
    #[cfg(any(feature = "mysql", feature = "postgres"))]
    pub(super) fn upgrades_from(
        &self,
        from: Option<i32>,
    ) -> Result<impl Iterator<Item = (i32, &Upgrade)>> {
        let (first, last) = (self.first_version, self.version());
        let from = from.unwrap_or(first);
        if !(first..=last).contains(&from) {
            return Err(StoreError::misconfigured(format!(
                "this kind of store has no schema {from}; its first is {first}, and its latest is {last}"
            )));
        }
        Ok((first..).zip(self.upgrades).filter(move |(version, _)| *version >= from))
    }

    /// It writes nothing and takes no lock if the schema is current.
    pub(super) async fn migrate(&self, db: &mut impl Migrator, missing: Missing) -> Result<()> {
        match self.pending(db.installed().await?)? {
            None => Ok(()),
            Some(Phase::Creation) if missing == Missing::Refuse => {
                Err(StoreError::misconfigured("it holds no ledger"))
            }
            Some(Phase::Mending(_)) if missing == Missing::Refuse => {
                Err(StoreError::misconfigured(
                    "its schema is not whole, as in a clone or a restored dump; run `semel migrate`",
                ))
            }
            Some(Phase::Creation) => self.step(db, |_| ()).await.map(drop),
            Some(_) => self.upgrade(db).await,
        }
    }

    async fn upgrade(&self, db: &mut impl Migrator) -> Result<()> {
        let (schema, mut report_at) = (self.version(), Instant::now());
        tracing::info!(schema, "migrating the ledger; it is safe to stop this and start again");
        let mut report = |keys_left: i64| {
            if Instant::now() >= report_at {
                tracing::info!(keys_left, "migrating the ledger");
                report_at = Instant::now() + REPORT_EVERY;
            }
        };
        loop {
            match self.step(db, &mut report).await {
                Ok(false) => break,
                Ok(true) => sleep(PAUSE_BETWEEN_STEPS).await,
                Err(error) if error.kind() == StoreErrorKind::Busy => {
                    tracing::info!("the migration is waiting for another transaction to end");
                    sleep(PAUSE_WHEN_LOCKED).await;
                }
                Err(error) => return Err(error),
            }
        }
        tracing::info!(schema, "the ledger has been migrated");
        Ok(())
    }

    /// Runs the next script, and gives `false` if there was none. Before a batch it reports how many records are left.
    async fn step(&self, db: &mut impl Migrator, report: impl FnOnce(i64)) -> Result<bool> {
        db.execute_script(self.begin).await?;
        let script = match self.pending(db.installed().await?)? {
            None => "",
            Some(Phase::Creation) => self.current,
            Some(Phase::Mending(script)) => script,
            Some(Phase::Start(upgrade)) => upgrade.start,
            Some(Phase::Conversion(upgrade)) => match db.select_number(upgrade.remaining).await? {
                0 => upgrade.finish,
                left => {
                    report(left);
                    upgrade.batch
                }
            },
        };
        db.execute_script(&format!("{script}\nCOMMIT")).await.map(|()| !script.is_empty())
    }

    fn pending(&self, found: Found) -> Result<Option<Phase<'_>>> {
        let Installed { version, usable_from, oldest_release } = match found {
            Found::Nothing => return Ok(Some(Phase::Creation)),
            Found::Incomplete { mend } => return Ok(Some(Phase::Mending(mend))),
            Found::Whole(installed) => installed,
        };
        if usable_from > self.version() {
            let own = env!("CARGO_PKG_VERSION");
            return Err(StoreError::misconfigured(format!(
                "its schema needs Semel {oldest_release} or later, and this is {own}"
            )));
        }
        let upgrade = self.upgrades.get(version.saturating_sub(self.first_version).max(0) as usize);
        Ok(upgrade.map(if usable_from > version { Phase::Conversion } else { Phase::Start }))
    }
}
