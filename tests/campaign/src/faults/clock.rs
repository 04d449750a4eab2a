//! The clock that gives the ledger its time is stepped.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use axum::http::Method;
use serde_json::Value;
use tokio::time::sleep;

use super::{Fault, PACE};
use crate::Run;
use crate::cluster::Cluster;
use crate::settings::TOKEN;

/// The steps are of 3 minutes, an hour and 40 days. The last is longer than keys are kept.
const STEPS: [i64; 3] = [3 * 60, 60 * 60, 40 * 24 * 60 * 60];
/// A reading of the clock may be this many seconds old.
const TOLERANCE: u64 = 60;

pub(super) async fn step_ahead(run: &Run, cluster: &Cluster) -> Result<()> {
    step(run, cluster, STEPS, [Fault::ClockAheadBriefly, Fault::ClockAheadLastingly]).await
}

pub(super) async fn step_back(run: &Run, cluster: &Cluster) -> Result<()> {
    step(run, cluster, STEPS.map(|it| -it), [Fault::ClockBackBriefly, Fault::ClockBackLastingly])
        .await
}

/// Makes each step and takes it back, and then makes it for good, so that it lasts through other faults.
async fn step(
    run: &Run,
    cluster: &Cluster,
    steps: [i64; 3],
    [brief, lasting]: [Fault; 2],
) -> Result<()> {
    for seconds in steps {
        run.note(brief, shift(cluster, seconds).await.into());
        shift(cluster, -seconds).await;
        run.note(lasting, shift(cluster, seconds).await.into());
    }
    Ok(())
}

/// Moves the clock, lets the load meet the new time, and gives whether the ledger's machine shows it.
async fn shift(cluster: &Cluster, seconds: i64) -> bool {
    let skew = cluster.skew.get() + seconds;
    cluster.skew.set(skew);
    cluster.clock.set_ahead_by(skew);
    sleep(PACE.mul_f32(0.5 + fastrand::f32())).await;
    let shows_it = async || {
        let expected = since_epoch(SystemTime::now()) + skew;
        read(cluster).await.is_ok_and(|shown| shown.abs_diff(expected) < TOLERANCE)
    };
    if shows_it().await {
        return true;
    }
    // The node may have logged nothing since the step, and a reload makes it write a line.
    cluster.nodes[0].ask(Method::POST, "/v1/reload", TOKEN).await;
    shows_it().await
}

/// Gives the primary's time, or on SQLite the last time in the first node's log.
async fn read(cluster: &Cluster) -> Result<i64> {
    if let Some(postgres) = &cluster.postgres {
        return postgres.primary().number("SELECT extract(epoch FROM now())::bigint").await;
    }
    if let Some(mysql) = &cluster.mysql {
        let now = sqlx::query_scalar("SELECT CAST(UNIX_TIMESTAMP() AS SIGNED)");
        return Ok(now.fetch_one(&mut mysql.connect().await?).await?);
    }
    let log = tokio::fs::read_to_string(&cluster.nodes[0].log).await?;
    let line = log.lines().rev().find_map(|line| line.parse::<Value>().ok()).unwrap_or_default();
    let time = line["timestamp"].as_str().context("the log has no time")?;
    Ok(since_epoch(humantime::parse_rfc3339(time)?))
}

fn since_epoch(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or(Duration::ZERO).as_secs() as i64
}
