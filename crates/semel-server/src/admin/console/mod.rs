//! The console: pages made on the server, with no script. They show and ask; `Support` decides.

mod case;
mod cases;
mod chart;
mod decide;
mod destination;
mod download;
mod erase;
mod error_page;
mod fact_table;
mod layout;
mod links;
mod login;
mod observed;
mod overview;
mod page;
mod panel;
mod parts;
mod record;
mod replay;
mod routes;
mod search;
mod session;
mod state;
mod timeline;
mod words;

pub(super) use self::links::HOME;
pub(super) use self::routes::routes;
