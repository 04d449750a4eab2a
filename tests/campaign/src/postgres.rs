//! A PostgreSQL primary and its synchronous standby, with the lines that lead to them.

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sqlx::{Connection, PgConnection};
use tokio::process::Command;
use tokio::time::timeout;

use crate::line::Line;
use crate::process::output;
use crate::wait::{PATIENCE, comes_true};
use crate::wire::free_port;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres");

/// Every server has these, so one that has been promoted acknowledges no commit until it has a standby of its own.
const OPTIONS: &str = "-c synchronous_standby_names=standby -c wal_keep_size=512MB -c wal_retrieve_retry_interval=100ms";

#[derive(Clone)]
pub(crate) struct Server {
    folder: PathBuf,
    port: u16,
    /// This says which of the two hosts leads to it.
    host: usize,
}

impl Server {
    pub(crate) async fn connect(&self) -> Result<PgConnection> {
        Ok(PgConnection::connect(&url(&[self.port])).await?)
    }

    /// Runs a query that gives one number. Logging in takes long enough to hold up every line, so `psql` does it.
    pub(crate) async fn number(&self, sql: &str) -> Result<i64> {
        let mut psql = Command::new(SCRIPT);
        psql.args(["run", "psql", "--no-psqlrc", "--tuples-only", "--command", sql]);
        let printed =
            timeout(PATIENCE, output(psql.arg(url(&[self.port])).kill_on_drop(true))).await;
        Ok(printed.with_context(|| format!("no answer to {sql}"))??.trim().parse()?)
    }
}

pub(crate) struct Postgres {
    folder: PathBuf,
    env: Vec<(String, String)>,
    /// This has every server that was ever made. The last two are the primary and its standby.
    servers: RefCell<Vec<Server>>,
    /// The nodes list both of these, and find the primary by themselves.
    hosts: [Line; 2],
    /// The app has this one address, which moves to each new primary.
    pub(crate) address: Line,
    /// The standby reaches the primary by this line.
    pub(crate) replication: Line,
}

impl Postgres {
    /// The servers will be in `folder`, and will run with `env`.
    pub(crate) async fn new(folder: PathBuf, env: &[(&str, &str)]) -> Result<Self> {
        Ok(Self {
            folder,
            env: env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            servers: RefCell::default(),
            hosts: [Line::to(0).await?, Line::to(0).await?],
            address: Line::to(0).await?,
            replication: Line::to(0).await?,
        })
    }

    pub(crate) fn url_for_nodes(&self) -> String {
        url(&[self.hosts[0].port, self.hosts[1].port])
    }

    pub(crate) fn url_for_app(&self) -> String {
        url(&[self.address.port])
    }

    pub(crate) fn pair(&self) -> [Server; 2] {
        self.servers.borrow().last_chunk().expect("the servers have been made").clone()
    }

    pub(crate) fn primary(&self) -> Server {
        let [primary, _] = self.pair();
        primary
    }

    /// Gives the line by which the nodes reach a server.
    pub(crate) fn host_of(&self, server: &Server) -> &Line {
        &self.hosts[server.host]
    }

    pub(crate) async fn create(&self) -> Result<()> {
        let primary = self.add_server()?;
        self.start(&primary).await?;
        self.add_standby(&primary).await?;
        self.pair().iter().for_each(|server| self.host_of(server).move_to(server.port));
        Ok(())
    }

    /// Promotes the standby, and gives it a standby of its own. The old primary is left as it is until it is retired.
    pub(crate) async fn promote(&self) -> Result<()> {
        let [_, standby] = self.pair();
        let promoted = standby.number("SELECT pg_promote()::int::bigint").await?;
        ensure!(promoted == 1, "the standby was not promoted");
        self.add_standby(&standby).await
    }

    /// Removes a former primary, and gives its host to the new standby.
    pub(crate) async fn retire(&self, server: &Server) -> Result<()> {
        self.script("stop", server).await?;
        let [_, standby] = self.pair();
        self.host_of(&standby).move_to(standby.port);
        Ok(tokio::fs::remove_dir_all(&server.folder).await?)
    }

    pub(crate) async fn start(&self, server: &Server) -> Result<()> {
        let mut start = command("start", server);
        output(start.arg(server.port.to_string()).arg(OPTIONS).envs(self.env.clone()))
            .await
            .map(drop)
    }

    /// Runs a command of `scripts/postgres` that takes only a server's folder.
    pub(crate) async fn script(&self, name: &str, server: &Server) -> Result<()> {
        output(&mut command(name, server)).await.map(drop)
    }

    fn add_server(&self) -> Result<Server> {
        let mut servers = self.servers.borrow_mut();
        let folder = self.folder.join(format!("postgres-{}", servers.len()));
        std::fs::create_dir(&folder)?;
        let server = Server { folder, port: free_port(), host: servers.len() % 2 };
        servers.push(server.clone());
        Ok(server)
    }

    async fn add_standby(&self, primary: &Server) -> Result<()> {
        self.address.move_to(primary.port);
        self.replication.move_to(primary.port);
        let standby = self.add_server()?;
        output(command("copy", &standby).args([&self.replication.port.to_string(), "standby"]))
            .await?;
        self.start(&standby).await?;
        let sql = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'";
        let is_synchronous = async || primary.number(sql).await.is_ok_and(|count| count > 0);
        ensure!(comes_true(PATIENCE, is_synchronous).await, "the standby is not synchronous");
        Ok(())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        for server in self.servers.get_mut().iter().filter(|server| server.folder.exists()) {
            _ = command("stop", server).as_std_mut().status();
        }
    }
}

fn url(ports: &[u16]) -> String {
    let hosts: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
    format!("postgres://semel:throwaway@{}/postgres", hosts.join(","))
}

fn command(name: &str, server: &Server) -> Command {
    let mut command = Command::new(SCRIPT);
    command.arg(name).arg(&server.folder);
    command
}
