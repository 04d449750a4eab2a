//! The gateway, as the real binary in front of an app. Effects are counted at the app.

mod answers;
mod callers;
mod commands;
mod crashes;
mod identity;
mod limits;
mod manual;
mod operations;
mod postgres;
mod proxy;
mod repeats;
mod sdks;
mod settings;
mod sqlite_faults;
mod unknowns;

/// Settings for a lookup that finds an order by its `Semel-Id`.
const LOOKUP: &str =
    "[[gateway.route]]\nmatch = 'POST /orders'\nlookup = { url = 'APP/attempts/{id}' }";
