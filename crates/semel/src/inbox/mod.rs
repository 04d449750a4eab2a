//! Takes in providers' webhooks, so that the app gets each event once however often it arrives.
//!
//! - Nothing is stored before its signature is verified, so a forgery cannot use up an event's id.
//! - Nothing is acknowledged before every event of the request is on disk. A repeat is acknowledged
//!   like the first.
//! - An event is one guarded insert under its id. There is no look beforehand for two to pass.
//! - The app is not waited for: the relay delivers each event as a message.

mod door;
mod settler;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response};
use tokio::sync::Semaphore;

use self::door::Door;
use crate::gateway::routes::normal;
use crate::gateway::upload::Uploads;
use crate::messages::MAX_PAYLOAD;
use crate::relay::Settings;
use crate::settings::{Checked, MIB, require};
use crate::webhook::Source;
use crate::{Body, InvalidSettings, Ledger};

const MAX_IN_FLIGHT: usize = 4096;
const MAX_UPLOAD_TIME: Duration = Duration::from_secs(30);
const MAX_BUFFERED: usize = 32 * MIB;

pub struct Inbox {
    /// By their paths' normal forms. A spelling that missed its source would reach the app unguarded.
    doors: HashMap<String, Arc<Door>>,
    shared: Arc<Shared>,
}

/// What all sources' requests share.
struct Shared {
    ledger: Ledger,
    uploads: Uploads,
    in_flight: Arc<Semaphore>,
}

impl Inbox {
    pub fn new(ledger: Ledger, settings: &Settings) -> Result<Self, InvalidSettings> {
        let shared = Shared {
            ledger,
            uploads: Uploads::new(MAX_PAYLOAD, MAX_UPLOAD_TIME, MAX_BUFFERED),
            in_flight: Semaphore::new(MAX_IN_FLIGHT).into(),
        };
        Ok(Self { doors: doors(settings)?, shared: shared.into() })
    }

    /// Finds what [`Inbox::new`] would refuse, without a ledger.
    pub fn check(settings: &Settings) -> Result<(), InvalidSettings> {
        doors(settings).map(drop)
    }

    /// Where a source listens.
    pub fn path(name: &str, source: &Source) -> String {
        let own = source.path.as_ref().map(|path| path.trim().to_owned());
        own.unwrap_or_else(|| format!("/.semel/webhooks/{name}"))
    }

    /// Gives the request back if its path is no source's.
    #[expect(clippy::result_large_err, reason = "most requests come back, and are moved on")]
    pub fn receive(
        &self,
        request: Request<Body>,
    ) -> Result<impl Future<Output = Response<Body>> + use<>, Request<Body>> {
        match self.doors.get(&*normal(request.uri().path())) {
            Some(door) => Ok(door.clone().receive(self.shared.clone(), request)),
            None => Err(request),
        }
    }
}

fn doors(settings: &Settings) -> Checked<HashMap<String, Arc<Door>>> {
    let mut doors = HashMap::new();
    for (name, source) in &settings.sources {
        let mut add = || {
            let path = Inbox::path(name, source);
            let is_plain = path.starts_with('/') && !path.contains(['?', '#', '{', '*', ' ']);
            require(is_plain, "path", r#"expected a plain path, such as "/webhooks/stripe""#)?;
            let door = Door::new(name, source, settings)?;
            let is_free = doors.insert(normal(&path).into_owned(), door.into()).is_none();
            require(is_free, "path", format!("another source listens at {path}"))
        };
        add().map_err(|wrong| wrong.inside(&format!("source.{name}")))?;
    }
    Ok(doors)
}
