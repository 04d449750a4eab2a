//! Throwaway PostgreSQL: a database on the server that all tests share, or a server for one test.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use tempfile::TempDir;

use crate::script::{Env, Script, free_port};
use crate::{Clock, until};

const SCRIPT: Script = Script("postgres");

async fn run(args: &[&str]) -> String {
    SCRIPT.run(args, Env::new()).await
}

/// Runs SQL in one transaction, and gives the rows as text.
pub async fn psql(url: &str, sql: &str) -> String {
    run(&[
        "run",
        "psql",
        "--no-psqlrc",
        "--quiet",
        "--tuples-only",
        "--no-align",
        "--command",
        sql,
        url,
    ])
    .await
}

/// Makes an empty database on the server that `scripts/test` starts, and gives its URL.
pub async fn new_database() -> String {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let server = std::env::var("SEMEL_TEST_POSTGRES").expect("no server; run scripts/test");
    let name = format!("test_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
    psql(&format!("{server}/postgres"), &format!("CREATE DATABASE {name}")).await;
    format!("{server}/{name}")
}

/// A test may crash or reconfigure this server, which is its own.
pub struct Postgres {
    folder: TempDir,
    port: String,
    is_frozen: AtomicBool,
    env: Env,
}

impl Postgres {
    /// Makes a server without starting it, so that files can be put in its folder.
    pub fn stopped() -> Self {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        Self { folder, port: free_port(), is_frozen: false.into(), env: Env::new() }
    }

    /// Gives the server and its standbys this clock.
    #[must_use]
    pub fn with_clock(mut self, clock: &Clock) -> Self {
        self.env = clock.env().map(|(name, value)| (name.into(), value.into())).into();
        self
    }

    pub fn folder(&self) -> &str {
        Path::to_str(self.folder.path()).unwrap()
    }

    pub fn url(&self) -> String {
        url(&self.port)
    }

    pub async fn start(&self, options: &str) {
        SCRIPT.run(&["start", self.folder(), &self.port, options], self.env.clone()).await;
    }

    /// Starts a standby of this server. It is synchronous once `synchronous_standby_names` has its name.
    pub async fn standby(&self, name: &str) -> Self {
        let mut standby = Self::stopped();
        standby.env.clone_from(&self.env);
        run(&["copy", standby.folder(), &self.port, name]).await;
        standby.start("").await;
        let sql = "SELECT application_name FROM pg_stat_replication WHERE state = 'streaming'";
        until("the standby streams", async || psql(&self.url(), sql).await == name).await;
        standby
    }

    /// Starts a standby, and has every commit wait for it.
    pub async fn synchronous_standby(&self, name: &str) -> Self {
        let standby = self.standby(name).await;
        psql(&self.url(), &format!("ALTER SYSTEM SET synchronous_standby_names = {name}")).await;
        psql(&self.url(), "SELECT pg_reload_conf()").await;
        let sql = "SELECT sync_state FROM pg_stat_replication";
        until("the standby is synchronous", async || psql(&self.url(), sql).await == "sync").await;
        standby
    }

    pub async fn promote(&self) {
        assert_eq!(psql(&self.url(), "SELECT pg_promote()").await, "t");
    }

    /// Stops every process of the server. The system still accepts connections to its port.
    pub async fn freeze(&self) {
        self.is_frozen.store(true, Ordering::Relaxed);
        run(&["signal", self.folder(), "STOP"]).await;
    }

    pub async fn crash(&self) {
        run(&["stop", self.folder()]).await;
    }

    /// Starts PgBouncer in transaction mode, and gives the URL that leads through it.
    pub async fn bouncer(&self) -> String {
        let port = free_port();
        run(&["bounce", self.folder(), &port, &self.port]).await;
        url(&port)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if *self.is_frozen.get_mut() {
            SCRIPT.run_blocking(&["signal", self.folder(), "CONT"], Env::new());
        }
        SCRIPT.run_blocking(&["stop", self.folder()], Env::new());
    }
}

fn url(port: &str) -> String {
    format!("postgres://semel:throwaway@127.0.0.1:{port}/postgres")
}
