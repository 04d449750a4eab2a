//! Telling support of cases: the first with a cause at once, and those that follow it together.

use std::time::Duration;

use semel_core::report;
use tokio::time::sleep;

use crate::store::Result;
use crate::{Ledger, StoreError};

const POLL_EVERY: Duration = Duration::from_millis(250);
/// How many of its reports a group shows. It counts the rest.
const MAX_SHOWN: u32 = 50;

pub(super) async fn keep_releasing(ledger: &Ledger) {
    loop {
        _ = ledger.bounded(release(ledger)).await;
        sleep(POLL_EVERY).await;
    }
}

async fn release(ledger: &Ledger) -> Result<()> {
    let (store, options) = (ledger.store(), ledger.options());
    for held in store.held_reports(MAX_SHOWN).await? {
        let report = report::of_held(
            &held.destination,
            &held.oldest,
            held.count,
            options.console_url.as_deref(),
        );
        store.release(held, report.map_err(StoreError::new)?, options.group_cases_for).await?;
    }
    Ok(())
}
