//! The gateway beside nginx as a plain keep-alive proxy, both in front of one app.
//!
//! Each round measures nginx and then Semel under each load, and a ratio is taken within its round,
//! so that a machine whose speed drifts treats both alike.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::Options;
use crate::process::{Semel, Server};
use crate::wrk::{CONNECTIONS, Run};

pub(crate) const APP: &str = r#"default_type application/json; client_max_body_size 0;
    return 201 '{"id":"ord_0123456789","sku":"teapot-blue","quantity":2,"state":"placed"}';"#;
const PROXY: &str = r#"proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";
    proxy_set_header Host $host; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;"#;

pub(crate) const RAN: &str = r#"result="ran""#;
const REPLAYED: &str = r#"result="replayed""#;
const UNKEYED: &str = "semel_gateway_unkeyed_writes_total";

pub(crate) fn run(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir_in(&options.folder)?;
    let app = Server::nginx(folder.path(), "1", "", APP)?;
    let nginx = plain_proxy(folder.path(), &app)?;
    let store = folder.path().join("semel.db");
    let semel = Semel::start(store.as_os_str(), app.address)?;
    fill(&semel, options.keys)?;

    let mut loads = [("new keys", RAN), ("replays", REPLAYED), ("unguarded", UNKEYED)]
        .map(|(name, metric)| (name, metric, Vec::new()));
    for round in 0..options.rounds {
        for (name, metric, pairs) in &mut loads {
            let load = match *metric {
                RAN => format!("new r{round:04} 0"),
                REPLAYED => format!("replay first {}", options.keys),
                _ => "unkeyed".into(),
            };
            let peer = Run::against(nginx.address, options.seconds, &load)?;
            let before = semel.metric(metric)?;
            let own = Run::against(semel.server.address, options.seconds, &load)?;
            let counted = semel.metric(metric)? - before;
            ensure!(counted >= own.requests, "only {counted} of {} were {name}", own.requests);
            eprintln!(
                "round {round}, {name}: {:.0} against {:.0}",
                own.per_second(),
                peer.per_second()
            );
            pairs.push((own, peer));
        }
    }

    println!(
        "| Load | Semel, a second | nginx, a second | Ratio (lowest to highest) | p50 | p99 |"
    );
    println!("|---|---|---|---|---|---|");
    for (name, _, pairs) in &loads {
        let spread = |of: fn(&Run, &Run) -> f64| {
            crate::spread(pairs.iter().map(|(own, peer)| of(own, peer)))
        };
        let [ratio, lowest, highest] = spread(|own, peer| own.per_second() / peer.per_second());
        println!(
            "| {name} | {:.0} | {:.0} | {ratio:.2} ({lowest:.2} to {highest:.2}) | {:.1} ms | {:.1} ms |",
            spread(|own, _| own.per_second())[0],
            spread(|_, peer| peer.per_second())[0],
            spread(|own, _| own.p50_micros as f64 / 1e3)[0],
            spread(|own, _| own.p99_micros as f64 / 1e3)[0],
        );
    }
    let keys = semel.metric(RAN)?;
    println!("\nPeak memory: {:.0} MiB. Keys at the end: {keys}.", semel.server.peak_mib()?);
    println!("Bytes on disk for each key and its answer: {}.", store.metadata()?.len() / keys);

    Run::allowing_refusals(semel.server.address, 2 * options.seconds, "flood large 0")?;
    let (ran, refused) = (semel.metric(RAN)? - keys, semel.metric(r#"result="overloaded""#)?);
    let peak = semel.server.peak_mib()?;
    println!(
        "A flood of 10 MiB bodies: {ran} ran, {refused} were refused; peak memory {peak:.0} MiB."
    );
    Ok(())
}

pub(crate) fn plain_proxy(folder: &Path, app: &Server) -> Result<Server> {
    let pool = format!(
        "upstream app {{ server {}; keepalive 128; keepalive_requests 1000000000; }}",
        app.address
    );
    Server::nginx(folder, "auto", &pool, PROXY)
}

/// Stores the keys numbered 1 to `keys`, through the gateway itself.
pub(crate) fn fill(semel: &Semel, keys: u64) -> Result<()> {
    let mut stored = 0;
    while stored < keys + 2 * CONNECTIONS {
        // Requests that were cut off by the end of the last run are sent again.
        let first = stored.saturating_sub(2 * CONNECTIONS);
        Run::against(semel.server.address, 5, &format!("new first {first}"))?;
        stored = semel.metric(RAN)?;
        eprintln!("{stored} keys stored");
    }
    Ok(())
}
