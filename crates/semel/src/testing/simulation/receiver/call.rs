//! A request as a receiver reads it.

use http::request::Parts;
use semel_checker::{Compared, Intent, Sent};
use semel_core::Id;

use crate::testing::simulation::settings::{COMPARED_ROUTES, DESTINATIONS, ROUTES};
use crate::testing::simulation::world::with;

pub(super) struct Call {
    pub(super) intent: Intent,
    pub(super) id: Id,
    /// The `Idempotency-Key` as it came.
    pub(super) key: String,
    /// This is the path with the query.
    pub(super) target: String,
    pub(super) sent: Sent,
    pub(super) came_at: u64,
    /// A request through the gateway is a form, and a message is JSON.
    pub(super) is_form: bool,
    pub(super) compared: Option<Compared>,
}

impl Call {
    pub(super) fn read(head: &Parts, body: &str) -> Self {
        let header = |name| head.headers.get(name).map_or("", |value| value.to_str().unwrap());
        let mut endpoints = ROUTES.into_iter().chain(COMPARED_ROUTES).chain(DESTINATIONS);
        let entry_point =
            endpoints.find(|entry_point| *entry_point == &head.uri.path()[1..]).unwrap();
        let (id, key) = (header("semel-id").parse().unwrap(), header("idempotency-key").to_owned());
        let (is_form, is_compared) =
            (!DESTINATIONS.contains(&entry_point), COMPARED_ROUTES.contains(&entry_point));
        let intent = match is_form {
            true if is_compared => Intent { entry_point, caller: String::new(), key: key.clone() },
            true => Intent { entry_point, caller: header("x-caller").into(), key: key.clone() },
            // A key that two destinations share is sent in another form, so a message is known by its id.
            false => with(|world| world.intents[&id].clone()),
        };
        let target = head.uri.path_and_query().unwrap().to_string();
        let sent = Sent {
            number: header("x-request").parse().ok(),
            request: format!("{target} {body}"),
            visitor: header("x-visitor").into(),
        };
        let compared = is_compared.then(|| Compared {
            item: body.trim_start_matches("item=").into(),
            is_confirmed: !header("x-confirms").is_empty(),
        });
        Self { intent, id, key, target, sent, came_at: with(|world| world.now), is_form, compared }
    }
}
