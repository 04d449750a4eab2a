//! The gateway on PostgreSQL, beside the least that hand-written SQL would do for one key.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::gateway::{APP, RAN, fill};
use crate::process::{Semel, Server, free_address};
use crate::wrk::{CONNECTIONS, Run};
use crate::{Options, spread};

const TABLE: &str = "CREATE TABLE keys (key uuid PRIMARY KEY, fingerprint bytea, answer text)";
const CLAIM_AND_FINISH: &str = r#"\set n random(1, 9000000000000000000)
INSERT INTO keys VALUES (md5(:n::text)::uuid, sha256('request')) ON CONFLICT DO NOTHING;
UPDATE keys SET answer = '{"id":"ord_0123456789","sku":"teapot-blue","quantity":2,"state":"placed"}'
WHERE key = md5(:n::text)::uuid;
"#;

/// A throwaway server with its default settings.
struct Database {
    folder: TempDir,
    url: String,
}

impl Drop for Database {
    fn drop(&mut self) {
        _ = script(&["stop", &self.folder.path().to_string_lossy()]);
    }
}

fn script(args: &[&str]) -> Result<String> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/postgres");
    let output = Command::new(script).args(args).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let port = free_address()?.port().to_string();
    let url = format!("postgres://semel:throwaway@127.0.0.1:{port}/postgres");
    let database = Database { folder: tempfile::tempdir_in(&options.folder)?, url };
    let (folder, url) = (database.folder.path(), database.url.as_str());
    script(&["start", &folder.to_string_lossy(), &port])?;
    let app = Server::nginx(folder, "1", "", APP)?;
    let semel = Semel::start(url.as_ref(), app.address)?;

    fill(&semel, options.keys)?;
    let stored = format!(
        "INSERT INTO keys SELECT md5(n::text)::uuid, sha256('request'), repeat('a', 73)
         FROM generate_series(1, {}) n",
        options.keys
    );
    script(&[
        "run",
        "psql",
        "-c",
        TABLE,
        "-c",
        &stored,
        "-c",
        "VACUUM ANALYZE",
        "-c",
        "CHECKPOINT",
        url,
    ])?;
    let file = folder.join("keys.sql");
    std::fs::write(&file, CLAIM_AND_FINISH)?;

    let mut pairs = Vec::new();
    for round in 0..options.rounds {
        let said = script(&[
            "run",
            "pgbench",
            "--no-vacuum",
            "--protocol=prepared",
            &format!("--client={CONNECTIONS}"),
            &format!("--time={}", options.seconds),
            &format!("--file={}", file.display()),
            url,
        ])?;
        let rate = said.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
        let peer: f64 = rate.context("pgbench gave no rate")?.parse()?;

        let before = semel.metric(RAN)?;
        let own =
            Run::against(semel.server.address, options.seconds, &format!("new r{round:04} 0"))?;
        ensure!(semel.metric(RAN)? - before >= own.requests, "some keys were not new");
        eprintln!("round {round}: {:.0} against {peer:.0}", own.per_second());
        pairs.push((own.per_second(), peer));
    }

    let [ratio, lowest, highest] = spread(pairs.iter().map(|(own, peer)| own / peer));
    let (own, peer) =
        (spread(pairs.iter().map(|it| it.0))[0], spread(pairs.iter().map(|it| it.1))[0]);
    println!("| Load | Semel, a second | pgbench, a second | Ratio (lowest to highest) |");
    println!("|---|---|---|---|");
    println!("| new keys | {own:.0} | {peer:.0} | {ratio:.2} ({lowest:.2} to {highest:.2}) |");
    println!("\nPeak memory: {:.0} MiB.", semel.server.peak_mib()?);
    Ok(())
}
