//! `once` and `bind` from Rust, on each store. Effects are counted in the app's own tables.

#![expect(clippy::duplicate_mod, reason = "one suite is compiled for each database")]

mod mysql;
mod postgres;
mod recipe;
mod sqlite;

/// This stands for the app's own error.
#[derive(Debug)]
enum Failure {
    Semel(semel::once::Error),
    Database(#[expect(dead_code, reason = "read by Debug")] sqlx::Error),
    OutOfStock,
}

impl From<semel::once::Error> for Failure {
    fn from(error: semel::once::Error) -> Self {
        Self::Semel(error)
    }
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}
