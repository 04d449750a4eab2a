//! Programs in `peers/` that use other people's SDKs and frameworks. `scripts/test` installs those.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::patiently;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers");

/// A server that has printed its port.
pub struct Peer {
    pub address: SocketAddr,
    _child: Child,
}

impl Peer {
    pub async fn serve(script: &str) -> Self {
        let mut child = command(script).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let port = patiently("the peer prints its port", lines.next_line()).await.unwrap();
        let port: u16 = port.expect("the peer ended").parse().unwrap();
        Self { address: (Ipv4Addr::LOCALHOST, port).into(), _child: child }
    }

    /// Runs a client against a port or a database on loopback, and gives the JSON that it prints.
    pub async fn drive(script: &str, target: impl ToString) -> Value {
        let run = command(script).arg(target.to_string()).output();
        let output = patiently("the peer ends", run).await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

fn command(script: &str) -> Command {
    let (python, packages) =
        (Path::new(FOLDER).join(".venv/bin/python"), Path::new(FOLDER).join("node_modules"));
    assert!(python.exists() && packages.exists(), "the peers are not installed; run scripts/test");
    let mut command = Command::new(if script.ends_with(".py") { python } else { "node".into() });
    // No proxy may stand between a peer and loopback.
    command
        .arg(script)
        .current_dir(FOLDER)
        .env("NO_PROXY", "*")
        .env("no_proxy", "*")
        .kill_on_drop(true);
    command
}
