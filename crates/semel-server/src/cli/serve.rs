//! `semel serve`: running a node until a signal or a successor asks it to stop.

use std::convert::Infallible;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use tracing::field::display;

use super::allocator;
use super::signals::Signals;
use crate::config::{Config, ServeFlags};
use crate::server::Server;
use crate::{admin, telemetry};

/// Serves, and then drains. The exit code is a failure if the stop cut work short.
pub(super) async fn run(flags: &ServeFlags) -> Result<ExitCode> {
    allocator::be_thrifty();
    tokio::spawn(allocator::free_pages_while_flooded());
    let hangups = Signals::listen_for_hangups()?;
    let mut config = Arc::new(Config::load(flags)?);
    telemetry::start_logs(config.log_level, config.log_format);
    let mut signals = Signals::listen()?;
    // Each client may hold a connection to the app as well as its own.
    let files = 2 * u64::from(config.max_connections) + u64::from(admin::MAX_CONNECTIONS) + 1024;
    if rlimit::increase_nofile_limit(files).is_ok_and(|allowed| allowed < files) {
        tracing::warn!(needed = files, "the limit on open files is too low for max_connections");
    }

    let mut server = Server::start(&config).await?;
    announce(&server, &config);
    let replaced = server.replaced.clone();
    let is_replaced = tokio::select! {
        _ = signals.next() => false,
        () = replaced.cancelled() => true,
        never = keep_reloading(&mut server, &mut config, flags, hangups) => match never {},
    };

    tracing::info!(limit = ?config.drain, replaced = is_replaced, "draining");
    let under_way = server.under_way();
    let second_signal = async {
        // A script that has started the successor may well stop this process too, and means no haste.
        if is_replaced {
            signals.next().await;
        }
        signals.next().await;
        // This cannot wait until the server is dropped, since the attempts end with its threads.
        under_way.log();
    };
    tokio::select! {
        is_drained = server.stop(config.drain) => {
            tracing::info!("stopped");
            Ok(if is_drained { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        }
        () = second_signal => {
            tracing::warn!("stopped at once; attempts under way will read as unknown");
            Ok(ExitCode::FAILURE)
        }
    }
}

fn announce(server: &Server, config: &Config) {
    let Config { gateway, store, relay, .. } = config;
    let (listen, upstream) =
        (server.listen.map(display), gateway.as_ref().map(|it| display(&it.upstream)));
    let (admin, store, destinations) = (server.admin, &store.location, relay.destinations.len());
    tracing::info!(listen, %admin, upstream, destinations, %store, version = env!("CARGO_PKG_VERSION"), "serving");
    if config.is_observing() {
        tracing::warn!(
            "this node only observes, and guards no request; `semel observed` shows the repeats"
        );
    }
}

/// Reloads on each SIGHUP and each `POST /v1/reload`, one at a time.
async fn keep_reloading(
    server: &mut Server,
    config: &mut Arc<Config>,
    flags: &ServeFlags,
    mut hangups: Signals,
) -> Infallible {
    let count = |result| metrics::counter!("semel_reloads_total", "result" => result);
    let (applied, refused) = (count("applied"), count("refused"));
    loop {
        let request = tokio::select! {
            _ = hangups.next() => None,
            Some(request) = server.reloads.recv() => Some(request),
        };
        let result = reload(server, config, flags).await.map_err(|error| format!("{error:#}"));
        match &result {
            Ok(()) => {
                applied.increment(1);
                tracing::info!("the settings were reloaded");
            }
            Err(error) => {
                refused.increment(1);
                tracing::error!(error, "the reload was refused, and the old settings stay");
            }
        }
        if let Some(request) = request {
            _ = request.send(result);
        }
    }
}

async fn reload(server: &mut Server, config: &mut Arc<Config>, flags: &ServeFlags) -> Result<()> {
    let flags = flags.clone();
    let load = move || {
        // A pipe would be empty by now, and empty settings can be valid.
        let file = flags.store.config.as_ref().and_then(|path| path.metadata().ok());
        ensure!(
            file.is_none_or(|it| it.is_file()),
            "--config is no plain file, and cannot be read twice"
        );
        Config::load(&flags)
    };
    // Files and names can be slow to read, and this thread accepts connections and sends messages.
    let new = Arc::new(tokio::task::spawn_blocking(load).await??);
    server.reload(config, &new).await?;
    *config = new;
    Ok(())
}
