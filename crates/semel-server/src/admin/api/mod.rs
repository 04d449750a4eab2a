//! `/v1`. Each route and its part of the OpenAPI document come from one declaration.

mod appeals;
mod auth;
mod cases;
mod decisions;
mod destinations;
mod erasures;
mod extract;
mod messages;
mod observed;
mod openapi;
mod overview;
mod records;
mod reload;
mod replays;
mod routes;

pub(super) use self::routes::routes;
