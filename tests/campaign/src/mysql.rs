//! A MariaDB or MySQL server, with the line that leads to it.

use std::path::PathBuf;

use anyhow::Result;
use sqlx::{Connection, MySqlConnection};
use tokio::process::Command;

use crate::line::Line;
use crate::process::output;
use crate::wire::free_port;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/mysql");

pub(crate) struct MySql {
    folder: PathBuf,
    port: u16,
    env: Vec<(String, String)>,
    /// The nodes and the app reach the server by this line.
    pub(crate) line: Line,
}

impl MySql {
    /// The server will be in `folder`, and will run with `env`.
    pub(crate) async fn new(folder: PathBuf, env: &[(&str, &str)]) -> Result<Self> {
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let port = free_port();
        Ok(Self { folder, port, env, line: Line::to(port).await? })
    }

    pub(crate) fn url(&self) -> String {
        url(self.line.port)
    }

    pub(crate) async fn connect(&self) -> Result<MySqlConnection> {
        Ok(MySqlConnection::connect(&url(self.port)).await?)
    }

    pub(crate) async fn start(&self) -> Result<()> {
        let port = self.port.to_string();
        output(self.command("start").arg(&port).envs(self.env.clone())).await?;
        let create = ["client", &port, "--execute", "CREATE DATABASE IF NOT EXISTS shop"];
        output(Command::new(SCRIPT).args(create)).await.map(drop)
    }

    /// Starts the server again if it has aborted at a step of its clock, which MariaDB can take for a long wait for its
    /// disk. A server that has ended for any other reason stays down, and fails the campaign.
    pub(crate) async fn revive(&self) -> Result<()> {
        let log = tokio::fs::read(self.folder.join("mysql.log")).await?;
        let log = String::from_utf8_lossy(&log);
        if log.rfind("[FATAL] InnoDB: InnoDB: Long wait") > log.rfind("ready for connections") {
            eprintln!("MariaDB aborted at a step of its clock");
            self.script("stop").await?;
            self.start().await?;
        }
        Ok(())
    }

    /// Runs a command of `scripts/mysql` that takes only the server's folder.
    pub(crate) async fn script(&self, name: &str) -> Result<()> {
        output(&mut self.command(name)).await.map(drop)
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(SCRIPT);
        command.arg(name).arg(&self.folder);
        command
    }
}

impl Drop for MySql {
    fn drop(&mut self) {
        _ = self.command("stop").as_std_mut().status();
    }
}

fn url(port: u16) -> String {
    format!("mysql://semel:throwaway@127.0.0.1:{port}/shop")
}
