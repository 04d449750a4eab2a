//! Delivers the messages that `send` and others hand over: HTTP calls and mail.
//!
//! - Nothing is sent before its claim is on disk, and no transaction stays open while it is.
//! - An attempt that certainly did not happen is made again, after a pause that grows.
//! - An attempt that may have happened is *unknown*. It is sent again only to a destination that is
//!   [`idempotent`](Destination::idempotent), or once a late answer, a lookup or a person has said
//!   that it did not happen.
//! - No message ends in silence: one that fails or stays unknown opens a case.
//!
//! Any number of relays may share a ledger. Messages are not delivered in any promised order.
//!
//! ```
//! use semel::Ledger;
//! use semel::relay::{Destination, Relay, Settings};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! let drops_repeats = true;
//! let mut warehouse = Destination::new("http://127.0.0.1:3000/shipments".parse()?, drops_repeats);
//! warehouse.rate = Some("20/s".parse()?);
//! let mut settings = Settings::default();
//! settings.destinations.insert("warehouse".into(), warehouse);
//!
//! let relay = Relay::start(Ledger::open("shop.db").await?, &settings)?;
//! // Run the app. When it has stopped, let the attempts under way finish:
//! relay.drain().await;
//! # Ok(()) }
//! ```

mod attempt;
mod call;
mod courier;
mod ending;
mod gate;
mod herald;
mod lookup;
#[cfg(feature = "smtp")]
mod mail;
mod rate;
mod settings;
pub(crate) mod sources;
mod upkeep;
mod worker;

use std::fmt;
use std::sync::Arc;

pub use semel_core::{Retry, SigningSecret};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use self::courier::Plan;
pub use self::rate::Rate;
pub use self::settings::{Destination, Endpoint, Settings};
use crate::{InvalidSettings, Ledger};

/// A running relay. It takes no further message once the last clone is dropped.
#[derive(Clone)]
pub struct Relay {
    stop: CancellationToken,
    tasks: TaskTracker,
    _running: Arc<DropGuard>,
}

impl Relay {
    /// Checks `settings`, and starts to deliver. It also removes expired keys.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn start(ledger: Ledger, settings: &Settings) -> Result<Self, InvalidSettings> {
        let couriers = Plan::of_all(settings)?.into_iter().map(|plan| plan.on(ledger.clone()));
        let couriers: Vec<_> = couriers.map(Arc::new).collect();
        let served = settings
            .destinations
            .iter()
            .map(|(name, it)| (name.clone(), it.report_to.clone()))
            .collect();
        let (stop, tasks) = (CancellationToken::new(), TaskTracker::new());

        let working = worker::serve_all(ledger.clone(), couriers, tasks.clone());
        tasks.spawn(stop.clone().run_until_cancelled_owned(working));
        tasks.spawn(stop.clone().run_until_cancelled_owned(upkeep::keep_up(ledger, served)));
        Ok(Self { _running: stop.clone().drop_guard().into(), stop, tasks })
    }

    /// Takes no further message, and waits until each attempt under way has its outcome on disk.
    ///
    /// An attempt can take `timeout` and `settle_after` together, so bound this with a timeout. What
    /// is still running when the process ends reads as unknown.
    pub async fn drain(&self) {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

impl Settings {
    /// Finds what [`Relay::start`] would refuse, without a ledger.
    pub fn check(&self) -> Result<(), InvalidSettings> {
        Plan::of_all(self).map(drop)
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay").finish_non_exhaustive()
    }
}
