//! The routes and the destinations that every node has.

use std::sync::LazyLock;
use std::time::Duration;

use semel_checker::Intent;
use semel_core::Name;

use super::world::{SETTLE_AFTER, TIMEOUT};
use super::{HOST, mail};
use crate::gateway;
use crate::ledger::handover::message_name;
use crate::relay;
use crate::similar::{Similar, Then};

/// Each caller has its own keys on these routes.
pub(super) const ROUTES: [&str; 4] = ["plain", "looked-up", "idempotent", ONCE];
/// The app claims each request to this route in the ledger's database, under this same name.
pub(super) const ONCE: &str = "once";
/// All visitors share one space of keys on these routes, and a `[[similar]]` rule compares their orders.
pub(super) const COMPARED_ROUTES: [&str; 2] = ["confirmed", "flagged"];
/// The last two are one provider's, which keeps one space of keys for both.
pub(super) const DESTINATIONS: [&str; 4] =
    ["plain-calls", "looked-up-calls", "idempotent-charges", "idempotent-refunds"];

pub(super) static GATEWAY: LazyLock<gateway::Settings> = LazyLock::new(|| {
    let compared = COMPARED_ROUTES.map(|name| {
        format!(
            "[[route]]\nmatch = '/{name}'\nname = '{name}'\nanonymous = true
             record = {{ item = 'form:item', visitor = 'header:x-visitor' }}\n"
        )
    });
    let text = format!(
        "{}\nwait = '500ms'\ncaller = {{ header = 'x-caller' }}
         [[route]]\nmatch = '/looked-up'\n{}
         [[route]]\nmatch = '/idempotent'\nidempotent = true
         [[route]]\nmatch = '/{ONCE}'\nlookup = {{ once = '{ONCE}', give_up_after = '1s' }}
         {}",
        times(),
        lookup(),
        compared.concat()
    );
    let rule = |(name, then)| Similar::new(&[name], &["item"], Duration::from_secs(600), then);
    let similar = COMPARED_ROUTES.into_iter().zip([Then::Confirm, Then::Flag]).map(rule).collect();
    gateway::Settings { similar, ..toml::from_str(&text).unwrap() }
});

pub(super) static RELAY: LazyLock<relay::Settings> = LazyLock::new(|| {
    let calls = DESTINATIONS.map(|name| {
        format!(
            "[destination.{name}]\nurl = 'http://{HOST}/{name}'\n{}\nconcurrency = 2
             idempotent = {}\n{}\n{}
             retry = {{ attempts = 3, first = '100ms', max = '400ms' }}
             rules = [{{ status = 401, then = 'pause' }}]\n",
            times(),
            drops_repeats(name),
            if name.starts_with("looked-up") { lookup() } else { String::new() },
            if has_order_by(name) { "order_by = '/order'" } else { "" },
        )
    });
    toml::from_str(&(calls.concat() + &mail::destination(&times()))).unwrap()
});

fn times() -> String {
    format!("timeout = '{TIMEOUT}ms'\nsettle_after = '{SETTLE_AFTER}ms'")
}

fn lookup() -> String {
    format!("lookup = {{ url = 'http://{HOST}/{{id}}', timeout = '1s', give_up_after = '1s' }}")
}

pub(super) fn drops_repeats(entry_point: &str) -> bool {
    entry_point.starts_with("idempotent")
}

pub(super) fn has_order_by(destination: &str) -> bool {
    matches!(destination, "looked-up-calls" | "idempotent-charges")
}

pub(super) fn name_of(Intent { entry_point, caller, key }: &Intent) -> Name {
    let is_message = DESTINATIONS.contains(entry_point) || *entry_point == mail::DESTINATION;
    if is_message {
        message_name(entry_point, key)
    } else {
        Name::from_stored("gateway", caller, key)
    }
    .unwrap()
}
