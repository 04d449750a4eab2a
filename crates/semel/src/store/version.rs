//! Which releases can use a store, and what this one has to do to it.

use super::{Result, StoreError};

/// What a store says of its schema.
pub(super) struct SchemaVersion {
    pub(super) version: i32,
    /// A release may use the store if it knows at least this version, so upgrades can roll.
    pub(super) usable_from: i32,
    pub(super) oldest_release: String,
}

impl SchemaVersion {
    /// The migrations that are still to be run. Entry `n` of `all` takes schema `n` to `n + 1`.
    pub(super) fn pending<'a>(
        installed: Option<Self>,
        all: &'a [&'a str],
    ) -> Result<&'a [&'a str]> {
        let Some(Self { version, usable_from, oldest_release }) = installed else { return Ok(all) };
        if usable_from.unsigned_abs() as usize > all.len() {
            let own = env!("CARGO_PKG_VERSION");
            return Err(StoreError::new(format!(
                "its schema needs Semel {oldest_release} or later, and this is {own}"
            )));
        }
        Ok(all.get(version.unsigned_abs() as usize..).unwrap_or_default())
    }
}
