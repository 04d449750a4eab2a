//! The gateway on PostgreSQL, beside the least that hand-written SQL would do for one key.

use anyhow::{Context, Result, ensure};

use crate::database::{Database, script};
use crate::expiring::USUAL_PACE;
use crate::gateway::{APP, RAN, fill};
use crate::process::{Semel, Server};
use crate::wrk::{CONNECTIONS, Run};
use crate::{Options, print_comparison};

const TABLE: &str = "CREATE TABLE keys (key uuid PRIMARY KEY, fingerprint bytea, answer text)";
const CLAIM_AND_FINISH: &str = r#"\set n random(1, 9000000000000000000)
INSERT INTO keys VALUES (md5(:n::text)::uuid, sha256('request')) ON CONFLICT DO NOTHING;
UPDATE keys SET answer = '{"id":"ord_0123456789","sku":"teapot-blue","quantity":2,"state":"placed"}'
WHERE key = md5(:n::text)::uuid;
"#;

const UNSWEPT: &str =
    "SELECT coalesce(min(expires_at) < now() + '1 hour', false) FROM semel.records";

fn expire(count: u64, seconds: u32) -> String {
    format!(
        "WITH oldest AS (
             UPDATE semel.records SET expires_at = clock_timestamp() + random() * interval '{seconds} s'
             WHERE seq = ANY (ARRAY (SELECT seq FROM semel.records ORDER BY seq LIMIT {count})) RETURNING seq, expires_at)
         UPDATE semel.answers a SET expires_at = oldest.expires_at FROM oldest WHERE a.record = oldest.seq"
    )
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let database = Database::start(&options.folder)?;
    let (folder, url) = (database.folder.path(), database.url.as_str());
    let app = Server::nginx(folder, "1", "", APP)?;
    let semel = Semel::start(url.as_ref(), app.address)?;

    fill(&semel, "first", options.keys)?;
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

    let [mut usual, mut swept] = [Vec::new(), Vec::new()];
    for round in 0..2 * options.rounds {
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

        // In every other round, keys expire as fast as the peer has just made them.
        let (pairs, pace) =
            if round % 2 == 0 { (&mut usual, USUAL_PACE) } else { (&mut swept, peer as u64) };
        let expire = expire(pace * u64::from(options.seconds), options.seconds);
        script(&["run", "psql", "-c", &expire, url])?;
        let before = semel.metric(RAN)?;
        let own =
            Run::against(semel.server.address, options.seconds, &format!("new r{round:04} 0"))?;
        ensure!(semel.metric(RAN)? - before >= own.requests, "some keys were not new");
        eprintln!("round {round}: {:.0} against {peer:.0}", own.per_second());
        pairs.push((own.per_second(), peer));
        while script(&["run", "psql", "-Atc", UNSWEPT, url])?.trim() != "f" {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    }

    print_comparison("pgbench", &usual);
    println!("While as many expire:");
    print_comparison("pgbench", &swept);
    println!("Peak memory: {:.0} MiB.", semel.server.peak_mib()?);
    Ok(())
}
