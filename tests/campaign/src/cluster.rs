//! The parts of one campaign: three nodes, the app and the database, with their disk and their clock.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::http::StatusCode;
use futures_util::future::{join_all, try_join_all};
use semel_tests::{Clock, Disk};
use tempfile::TempDir;
use tokio::time::sleep;

use crate::line::Line;
use crate::mysql::MySql;
use crate::postgres::Postgres;
use crate::process::Process;
use crate::settings::{Settings, TOKEN};
use crate::wait::PATIENCE;
use crate::wire::free_port;
use crate::{Run, Store, app, receiver};

pub(crate) const NODES: usize = 3;

pub(crate) struct Cluster {
    pub(crate) nodes: Vec<Process>,
    pub(crate) app: Process,
    /// The ledger as the app names it.
    pub(crate) app_store: String,
    /// The line between the nodes and the app.
    pub(crate) app_line: Line,
    pub(crate) postgres: Option<Postgres>,
    pub(crate) mysql: Option<MySql>,
    pub(crate) settings: Settings,
    pub(crate) disk: Disk,
    /// The ledger's time comes from this clock. A database server has it, and on SQLite the processes do.
    pub(crate) clock: Clock,
    /// The clock is this many seconds ahead.
    pub(crate) skew: Cell<i64>,
    folder: TempDir,
}

impl Cluster {
    /// Makes every part, and starts none but the receiver.
    pub(crate) async fn new(store: Store, semel: &Path, run: Arc<Run>) -> Result<Self> {
        let folder = tempfile::tempdir_in("/var/tmp")?;
        let (disk, clock) = (Disk::in_folder(folder.path()), Clock::ahead_by(0));
        let ([(preload, disk_library), disk_name], [(_, clock_library), clock_name]) =
            (disk.env(), clock.env());
        let libraries = format!("{disk_library} {clock_library}");
        let machine = [(preload, &*libraries), disk_name, clock_name];

        let file = disk.files().join("semel.db").display().to_string();
        let mut mysql = None;
        let (postgres, node_store, app_store, machine) = match store {
            Store::Sqlite => (None, file.clone(), file, &machine[..]),
            Store::Postgres => {
                let postgres = Postgres::new(disk.files(), &machine).await?;
                let (for_nodes, for_app) = (postgres.url_for_nodes(), postgres.url_for_app());
                (Some(postgres), for_nodes, for_app, &[][..])
            }
            Store::Mysql => {
                let url = mysql.insert(MySql::new(disk.files(), &clock.env()).await?).url();
                (None, url.clone(), url, &[][..])
            }
        };

        let app_port = free_port();
        let app_line = Line::to(app_port).await?;
        let receiver = receiver::start(run, app_line.port).await?;
        let settings = Settings::new(folder.path().join("semel.toml"), receiver, app_line.port);
        let config = settings.file.display().to_string();
        let process = |program: &Path, arguments: &str, store: &str, ports| {
            let env =
                [("SEMEL_STORE", store), ("SEMEL_ADMIN_TOKEN", TOKEN), ("SEMEL_CONFIG", &config)];
            Process::new(program, arguments, &[&env, machine].concat(), ports, folder.path())
        };
        let node = |_| {
            let (port, admin) = (free_port(), free_port());
            process(
                semel,
                &format!("serve --listen={port} --admin={admin}"),
                &node_store,
                [port, admin],
            )
        };
        let nodes = (0..NODES).map(node).collect();
        let app = process(
            &std::env::current_exe()?,
            &format!("--app={app_port}"),
            &app_store,
            [app_port, 0],
        );
        Ok(Self {
            nodes,
            app,
            app_store,
            app_line,
            postgres,
            mysql,
            settings,
            disk,
            clock,
            skew: 0.into(),
            folder,
        })
    }

    pub(crate) async fn start(&self) -> Result<()> {
        self.settings.write(|text| text)?;
        if let Some(postgres) = &self.postgres {
            postgres.create().await?;
        }
        if let Some(mysql) = &self.mysql {
            mysql.start().await?;
        }
        self.recover().await?;
        app::effects(&self.app_store).await.map(drop)
    }

    pub(crate) fn store(&self) -> Store {
        match (&self.postgres, &self.mysql) {
            (Some(_), _) => Store::Postgres,
            (_, Some(_)) => Store::Mysql,
            _ => Store::Sqlite,
        }
    }

    pub(crate) fn processes(&self) -> impl Iterator<Item = &Process> {
        self.nodes.iter().chain([&self.app])
    }

    /// Kills the nodes and the app at once, and gives whether all were running.
    pub(crate) async fn kill_processes(&self) -> Result<bool> {
        Ok(try_join_all(self.processes().map(Process::kill)).await?.iter().all(Option::is_some))
    }

    /// Starts what is not running, and waits until every node takes a write.
    pub(crate) async fn recover(&self) -> Result<()> {
        let started = Instant::now();
        loop {
            self.processes().try_for_each(Process::revive)?;
            if self.readiness().await == [Some(StatusCode::OK); NODES] {
                return Ok(());
            }
            if let Some(mysql) = &self.mysql {
                mysql.revive().await?;
            }
            ensure!(started.elapsed() < PATIENCE, "a node did not come back");
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// Gives whether any node says that it cannot use the ledger.
    pub(crate) async fn is_refusing(&self) -> bool {
        self.readiness().await.contains(&Some(StatusCode::SERVICE_UNAVAILABLE))
    }

    async fn readiness(&self) -> Vec<Option<StatusCode>> {
        join_all(self.nodes.iter().map(Process::readiness)).await
    }

    /// Leaves the folder behind, and says where it is.
    pub(crate) fn keep(&mut self) -> String {
        self.folder.disable_cleanup(true);
        self.folder.path().display().to_string()
    }
}

impl Drop for Cluster {
    /// A server cannot stop while its syncs hang.
    fn drop(&mut self) {
        self.disk.resume();
    }
}
