//! A database server for one benchmark.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::process::free_address;

/// This throwaway server has its default settings, or for MySQL those of `scripts/mysql`.
pub(crate) struct Database {
    pub(crate) folder: TempDir,
    pub(crate) url: String,
    /// This names its file in the folder `scripts`.
    kind: &'static str,
}

impl Database {
    pub(crate) fn start(parent: &Path) -> Result<Self> {
        let port = free_address()?.port().to_string();
        let url = format!("postgres://semel:throwaway@127.0.0.1:{port}/postgres");
        let database = Self { folder: tempfile::tempdir_in(parent)?, url, kind: "postgres" };
        script(&["start", &database.folder.path().to_string_lossy(), &port])?;
        Ok(database)
    }

    pub(crate) fn start_mysql(parent: &Path) -> Result<Self> {
        let port = free_address()?.port().to_string();
        let url = format!("mysql://semel:throwaway@127.0.0.1:{port}/shop");
        let database = Self { folder: tempfile::tempdir_in(parent)?, url, kind: "mysql" };
        run("mysql", &["start", &database.folder.path().to_string_lossy(), &port])?;
        run("mysql", &["client", &port, "--execute", "CREATE DATABASE shop"])?;
        Ok(database)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        _ = run(self.kind, &["stop", &self.folder.path().to_string_lossy()]);
    }
}

pub(crate) fn script(args: &[&str]) -> Result<String> {
    run("postgres", args)
}

fn run(name: &str, args: &[&str]) -> Result<String> {
    let script = format!("{}/../scripts/{name}", env!("CARGO_MANIFEST_DIR"));
    let output = Command::new(script).args(args).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
