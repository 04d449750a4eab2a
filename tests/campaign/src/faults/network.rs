//! Connections to the database and to the app are cut, or go silent.

use anyhow::Result;
use tokio::time::sleep;

use super::{Fault, TIME_TO_SHOW};
use crate::Run;
use crate::cluster::Cluster;
use crate::line::Line;
use crate::settings::TIMEOUT;
use crate::wait::comes_true;

/// The first of these is the nodes' line to the database, if there is one.
fn lines(cluster: &Cluster) -> Vec<&Line> {
    let to_database =
        cluster.postgres.iter().flat_map(|it| [it.host_of(&it.primary()), &it.address]);
    to_database.chain(cluster.mysql.iter().map(|it| &it.line)).chain([&cluster.app_line]).collect()
}

pub(super) fn cut(run: &Run, cluster: &Cluster) {
    run.note(Fault::ConnectionsCut, lines(cluster).iter().map(|line| line.cut() as u64).sum());
}

/// The nodes must recover by themselves, while their old connections are still silent.
pub(super) async fn silence(run: &Run, cluster: &Cluster) -> Result<()> {
    let lines = lines(cluster);
    let before = lines[0].swallowed();
    let is_seen = comes_true(TIME_TO_SHOW, async || {
        // A line may have had no open connection at the last try.
        lines.iter().for_each(|line| line.silence_open_connections());
        sleep(TIMEOUT).await;
        lines[0].swallowed() > before
    });
    run.note(Fault::ConnectionsSilent, is_seen.await.into());
    cluster.recover().await?;
    sleep(TIMEOUT).await;
    lines.iter().for_each(|line| _ = line.cut());
    Ok(())
}
