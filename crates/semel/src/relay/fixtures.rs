//! Settings and records for the relay's unit tests.

use std::time::{Duration, UNIX_EPOCH};

use semel_core::ledger::{Attempt, Delivery, Record, State, Token};
use semel_core::time::Moment;
use semel_core::{Name, Scope};

use super::destination_policy::DestinationPolicy;
use super::settings::{Destination, Settings};

pub(super) const TOKEN: Token = Token([1; 16]);

/// Reads the keys of one `[destination.NAME]` table.
pub(super) fn destination(keys: &str) -> Destination {
    toml::from_str(keys).unwrap()
}

/// Checks the keys of one `[destination.NAME]` table.
pub(super) fn policy(keys: &str) -> DestinationPolicy {
    DestinationPolicy::new("app", &destination(keys), &Settings::default()).unwrap()
}

pub(super) fn second(number: u64) -> Moment {
    (UNIX_EPOCH + Duration::from_secs(number)).into()
}

/// The message `order-1` for the destination `app`, which is queued and has had no attempt.
pub(super) fn message() -> Record {
    let (now, scope) = (second(0), Scope::destination("app").unwrap());
    Record {
        name: Name { scope, caller: None, key: "order-1".parse().unwrap() },
        state: State::Queued,
        request: Default::default(),
        attempt: Attempt {
            token: TOKEN,
            number: 0,
            is_repeat: false,
            deadline: now,
            settles_at: now,
        },
        status: None,
        started_at: now,
        changed_at: now,
        due_at: Some(now),
        expires_at: None,
        steps: 0,
        delivery: Some(Delivery {
            destination: "app".into(),
            queued_at: now,
            tries: 0,
            accepted: false,
            grouping: Default::default(),
        }),
        case: None,
        details: Default::default(),
    }
}
