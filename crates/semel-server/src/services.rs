//! The parts of a node that work on the ledger by themselves, and opening the ledger for them.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use axum::{Extension, Router};
use semel::Ledger;
use semel::gateway::Observer;
use semel::relay::{self, Relay};
use semel::similar::Similar;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::admin::{self, CurrentSettings, Reloads};
use crate::config::{Config, StoreConfig};
use crate::key_spaces::KeySpaces;

/// The pauses between tries at opening the store double from the first of these to the second.
const OPEN_PAUSES: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(10));

/// What the services are started with.
pub(crate) struct ServicePlan {
    store: StoreConfig,
    relay: relay::Settings,
    similar: Vec<Similar>,
    key_spaces: KeySpaces,
    admin_settings: CurrentSettings,
    reloads: Reloads,
    observer: Option<Observer>,
    stop: CancellationToken,
}

#[derive(Clone)]
pub(crate) struct Services {
    pub(crate) ledger: Ledger,
    pub(crate) relay: Relay,
    /// The routes of `/v1` and the console.
    pub(crate) pages: Router,
    /// Replacing this ends the comparison of claims under the old `[[similar]]` rules.
    watching: Arc<Mutex<DropGuard>>,
    stop: CancellationToken,
}

impl Services {
    /// Goes on with other settings, or after an error with the old ones.
    pub(crate) fn reload(&self, config: &Config) -> Result<()> {
        let watching = watch_claims(&self.ledger, &config.similar, &self.stop)?;
        self.relay.reload(&config.relay)?;
        *self.watching.lock().unwrap_or_else(PoisonError::into_inner) = watching;
        Ok(())
    }
}

fn watch_claims(ledger: &Ledger, rules: &[Similar], stop: &CancellationToken) -> Result<DropGuard> {
    let (watching, stop) = (semel::similar::watch(ledger.clone(), rules)?, stop.child_token());
    tokio::spawn(stop.clone().run_until_cancelled_owned(watching));
    Ok(stop.drop_guard())
}

impl ServicePlan {
    pub(crate) fn new(
        config: &Config,
        admin_settings: CurrentSettings,
        reloads: Reloads,
        observer: Option<Observer>,
        stop: CancellationToken,
    ) -> Self {
        Self {
            store: config.store.clone(),
            relay: config.relay.clone(),
            similar: config.similar.clone(),
            key_spaces: KeySpaces::of(config),
            admin_settings,
            reloads,
            observer,
            stop,
        }
    }

    pub(crate) async fn start(&self) -> Result<Services> {
        let Self { store, stop, .. } = self;
        let ledger = store.open_or_create().await?;
        self.key_spaces.adopt(&ledger).await?;
        // A relay starts even with no destination, to notice the messages that nobody serves.
        let relay = Relay::start(ledger.clone(), &self.relay)?;
        let watching = Arc::new(watch_claims(&ledger, &self.similar, stop)?.into());
        // Observed counts expire even when no node observes any more.
        tokio::spawn(
            stop.clone().run_until_cancelled_owned(ledger.clone().keep_expiring_observed()),
        );
        if let Some(observer) = self.observer.clone() {
            tokio::spawn(
                stop.clone().run_until_cancelled_owned(observer.keep_writing(ledger.clone())),
            );
        }
        let pages = admin::pages(
            self.admin_settings.clone(),
            self.reloads.clone(),
            ledger.clone(),
            stop.clone(),
        )
        .layer(Extension(relay.clone()));
        Ok(Services { ledger, relay, pages, watching, stop: stop.clone() })
    }

    /// Tries until the store opens.
    pub(crate) async fn start_eventually(&self) -> Services {
        let mut pause = OPEN_PAUSES.0;
        loop {
            match self.start().await {
                Ok(services) => return services,
                Err(error) => {
                    metrics::counter!("semel_store_errors_total").increment(1);
                    tracing::error!(%error, "requests pass, and counts wait in memory for the store");
                }
            }
            tokio::time::sleep(pause).await;
            pause = OPEN_PAUSES.1.min(pause * 2);
        }
    }
}
