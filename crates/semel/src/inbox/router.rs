//! Finding the source that a request is for, by its path.

use std::collections::HashMap;
use std::sync::Arc;

use http::{Request, Response};
use semel_core::InvalidSettings;
use tokio::task::JoinSet;

use super::endpoint::{Endpoint, MAX_IN_FLIGHT, REQUEST_COST, Shared};
use super::live::Live;
use crate::capacity::{Budget, Connections, Part, Shares};
use crate::http::body::Body;
use crate::http::path::normal;
use crate::ledger::Ledger;
use crate::policy::settings::{Checked, MIB, require};
use crate::relay::Settings;
use crate::webhook::Source;

/// The memory for bodies is this much, or else enough for two of the largest and some small ones.
const MIN_BUFFERED: usize = 32 * MIB;
const SPARE: usize = 6 * MIB;

/// The endpoints of all webhook sources.
pub struct Inbox {
    /// The endpoints are keyed by the normal forms of their paths, since a spelling that missed its
    /// source would reach the app unguarded.
    endpoints: HashMap<String, Arc<Endpoint>>,
    shared: Arc<Shared>,
    /// These tasks end with the inbox.
    _reviews: JoinSet<()>,
}

impl Inbox {
    /// Makes an inbox whose requests come on these `connections`.
    pub fn new(
        connections: Connections,
        ledger: Ledger,
        settings: &Settings,
    ) -> Result<Self, InvalidSettings> {
        let cost = (connections.budget().clone(), REQUEST_COST);
        let endpoints = endpoints(settings)?;
        let buffered = endpoints.values().map(|it| 2 * it.max_body() + SPARE);
        let shared = Shared {
            ledger,
            bodies: Budget::new(Part::Inbox, buffered.fold(MIN_BUFFERED, usize::max)),
            places: Shares::new(MAX_IN_FLIGHT.min(connections.max()), Some(cost)),
            connections,
        };
        Ok(Self::start(endpoints, shared.into()))
    }

    /// Gives an inbox with other sources, which shares this one's limits.
    pub fn reloaded(&self, settings: &Settings) -> Result<Self, InvalidSettings> {
        Ok(Self::start(endpoints(settings)?, self.shared.clone()))
    }

    fn start(endpoints: HashMap<String, Arc<Endpoint>>, shared: Arc<Shared>) -> Self {
        let review = |live: Arc<Live>| {
            let ledger = shared.ledger.clone();
            async move { live.keep_reviewing(&ledger).await }
        };
        let _reviews = endpoints.values().filter_map(|it| it.live.clone()).map(review).collect();
        Self { endpoints, shared, _reviews }
    }

    /// Finds what [`Inbox::new`] would refuse, without a ledger.
    pub fn check(settings: &Settings) -> Result<(), InvalidSettings> {
        endpoints(settings).map(drop)
    }

    /// Gives the path at which a source listens.
    pub fn path(name: &str, source: &Source) -> String {
        let own = source.path.as_ref().map(|path| path.trim().to_owned());
        own.unwrap_or_else(|| format!("/.semel/webhooks/{name}"))
    }

    /// Takes in a webhook, or gives the request back if no source listens at its path.
    #[expect(clippy::result_large_err, reason = "most requests come back, and are moved on")]
    pub fn receive(
        &self,
        request: Request<Body>,
    ) -> Result<impl Future<Output = Response<Body>> + use<>, Request<Body>> {
        match self.endpoints.get(&*normal(request.uri().path())) {
            Some(endpoint) => Ok(endpoint.clone().receive(self.shared.clone(), request)),
            None => Err(request),
        }
    }
}

fn endpoints(settings: &Settings) -> Checked<HashMap<String, Arc<Endpoint>>> {
    let mut endpoints = HashMap::new();
    for (name, source) in &settings.sources {
        let mut add = || {
            let path = Inbox::path(name, source);
            let is_plain = path.starts_with('/') && !path.contains(['?', '#', '{', '*', ' ']);
            require(is_plain, "path", r#"expected a plain path, such as "/webhooks/stripe""#)?;
            let endpoint = Endpoint::new(name, source, settings)?;
            let is_free = endpoints.insert(normal(&path).into_owned(), endpoint.into()).is_none();
            require(is_free, "path", format!("another source listens at {path}"))
        };
        add().map_err(|wrong| wrong.inside(&format!("source.{name}")))?;
    }
    Ok(endpoints)
}
