//! The database crashes, fails over, or is locked by another client.

use std::time::Duration;

use anyhow::Result;
use sqlx::{Connection, SqliteConnection, raw_sql};
use tokio::time::sleep;

use super::{Fault, PACE, TIME_TO_SHOW};
use crate::Run;
use crate::cluster::Cluster;
use crate::wait::comes_true;

pub(super) async fn restart(run: &Run, cluster: &Cluster) -> Result<()> {
    sleep(PACE).await;
    if let Some(mysql) = &cluster.mysql {
        mysql.script("stop").await?;
        run.note(Fault::DatabaseRestarted, cluster.is_refusing().await.into());
        return mysql.start().await;
    }
    let Some(postgres) = &cluster.postgres else {
        run.note(Fault::DatabaseRestarted, cluster.kill_processes().await?.into());
        return Ok(());
    };
    postgres.script("stop", &postgres.primary()).await?;
    run.note(Fault::DatabaseRestarted, cluster.is_refusing().await.into());
    postgres.start(&postgres.primary()).await
}

/// The primary crashes, or its host goes silent while it runs on. It may first have lost its standby.
pub(super) async fn fail_over(run: &Run, cluster: &Cluster) -> Result<()> {
    let Some(postgres) = &cluster.postgres else { return Ok(()) };
    let (old, turn) = (postgres.primary(), run.count(Fault::Failover));
    // The name of a file of the write-ahead log starts with the timeline, which each promotion raises.
    let sql = "SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint";
    let timeline = old.number(sql).await?;

    sleep(PACE).await;
    if turn % 3 != 1 {
        // Once the nodes have given up waiting for the standby, the primary shows commits that it will take with it.
        postgres.replication.silence_all();
        comes_true(TIME_TO_SHOW, async || cluster.is_refusing().await).await;
        sleep(PACE).await;
    }
    if turn % 2 == 0 {
        postgres.script("stop", &old).await?;
    } else {
        postgres.host_of(&old).silence_all();
    }
    postgres.promote().await?;
    cluster.recover().await?;
    run.note(Fault::Failover, (postgres.primary().number(sql).await? > timeline).into());
    postgres.retire(&old).await
}

pub(super) async fn lock(run: &Run, cluster: &Cluster) -> Result<()> {
    macro_rules! hold {
        ($connection:expr, $sql:expr) => {{
            let mut connection = $connection;
            // This client may lose the race for the lock, and then there is no fault.
            if raw_sql($sql).execute(&mut connection).await.is_ok() {
                let is_seen = comes_true(TIME_TO_SHOW, async || cluster.is_refusing().await).await;
                run.note(Fault::TableLocked, is_seen.into());
                sleep(Duration::from_millis(fastrand::u64(..2000))).await;
            }
            Ok(connection.close().await?)
        }};
    }
    if let Some(mysql) = &cluster.mysql {
        return hold!(
            mysql.connect().await?,
            "SET lock_wait_timeout = 5; LOCK TABLES semel_records WRITE"
        );
    }
    match &cluster.postgres {
        Some(postgres) => {
            hold!(
                postgres.primary().connect().await?,
                "BEGIN; SET lock_timeout = '5s'; LOCK semel.records"
            )
        }
        None => hold!(SqliteConnection::connect(&cluster.app_store).await?, "BEGIN IMMEDIATE"),
    }
}
