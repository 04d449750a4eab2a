//! The ledger's disk fills, or loses power.

use anyhow::Result;
use futures_util::future::try_join_all;
use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::{Fault, PACE};
use crate::Run;
use crate::cluster::Cluster;
use crate::process::Process;

pub(super) async fn fill(run: &Run, cluster: &Cluster) -> Result<()> {
    let look = async || {
        sleep(PACE).await;
        run.note(Fault::DiskFull, cluster.is_refusing().await.into());
    };
    if let Some(postgres) = &cluster.postgres {
        postgres.script("fill", &postgres.primary()).await?;
        look().await;
        // PostgreSQL shuts down when it cannot write its log.
        postgres.script("stop", &postgres.primary()).await?;
        return postgres.start(&postgres.primary()).await;
    }
    if let Some(mysql) = &cluster.mysql {
        mysql.script("fill").await?;
        look().await;
        mysql.script("stop").await?;
        return mysql.start().await;
    }
    let maximum = getrlimit(Resource::Fsize).maximum;
    let limit = |current| {
        for pid in cluster.processes().filter_map(Process::pid) {
            _ = prlimit(Some(pid), Resource::Fsize, Rlimit { current, maximum });
        }
    };
    limit(Some(0));
    look().await;
    limit(maximum);
    Ok(())
}

/// On SQLite the nodes and the app go down with the disk. On PostgreSQL the primary and its standby both do.
pub(super) async fn cut_power(run: &Run, cluster: &Cluster) -> Result<()> {
    if cluster.mysql.is_some() {
        return Ok(());
    }
    sleep(PACE).await;
    // A sync is over so soon that a cut at any moment seldom meets one, so most cuts come while syncs hang.
    if run.count(Fault::PowerCut) % 4 != 3 {
        cluster.disk.stall();
        cluster.disk.has_hung_sync().await;
        sleep(PACE.mul_f32(fastrand::f32())).await;
    }
    let cut = async || {
        let disk = cluster.disk.clone();
        let damaged = spawn_blocking(move || disk.cut_power(fastrand::u64(..))).await?;
        run.note(Fault::PowerCut, (damaged > 0).into());
        anyhow::Ok(())
    };
    let Some(postgres) = &cluster.postgres else {
        cluster.kill_processes().await?;
        return cut().await;
    };
    let servers = postgres.pair();
    try_join_all(servers.iter().map(|server| postgres.script("kill", server))).await?;
    cut().await?;
    try_join_all(servers.iter().map(|server| postgres.start(server))).await.map(drop)
}
