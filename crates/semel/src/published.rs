//! The settings that a person's decision must follow, as the relay that started last had them. They
//! are in the ledger, since the command line may be given nothing but its location.

use std::time::Duration;

use semel_core::ledger::Options;

use crate::Ledger;
use crate::store::Result;

const KEEP_KEYS: &str = "keep_keys";
const KEEP_BODIES: &str = "keep_bodies";
const CASES_TO: &str = "cases.report_to";
const DECISIONS_TO: &str = "cases.decisions_to";

fn outcomes_to(destination: &str) -> String {
    format!("destination.{destination}.report_to")
}

/// `reporters` has each destination with its `report_to`.
pub(crate) async fn publish(ledger: &Ledger, reporters: &[(String, Option<String>)]) -> Result<()> {
    let Options { keep_keys, keep_bodies, report_cases_to, report_decisions_to, .. } =
        ledger.options();
    let millis = |duration: &Duration| duration.as_millis().to_string();
    let mut settings = vec![
        (KEEP_KEYS.into(), millis(keep_keys)),
        (KEEP_BODIES.into(), millis(keep_bodies)),
        (CASES_TO.into(), report_cases_to.clone().unwrap_or_default()),
        (DECISIONS_TO.into(), report_decisions_to.clone().unwrap_or_default()),
    ];
    settings.extend(
        reporters.iter().map(|(name, to)| (outcomes_to(name), to.clone().unwrap_or_default())),
    );
    ledger.bounded(ledger.store().put_settings(settings)).await
}

/// The defaults, if no relay has run.
pub async fn published_options(ledger: &Ledger) -> Result<Options> {
    let (mut settings, mut options) = (ledger.store().settings().await?, Options::default());
    for (name, keep) in
        [(KEEP_KEYS, &mut options.keep_keys), (KEEP_BODIES, &mut options.keep_bodies)]
    {
        if let Some(millis) = settings.get(name) {
            *keep = millis.parse().map_or(Duration::MAX, Duration::from_millis);
        }
    }
    let mut named = |key| settings.remove(key).filter(|name| !name.is_empty());
    (options.report_cases_to, options.report_decisions_to) = (named(CASES_TO), named(DECISIONS_TO));
    Ok(options)
}

pub(crate) async fn report_to(ledger: &Ledger, destination: &str) -> Result<Option<String>> {
    Ok(ledger
        .store()
        .settings()
        .await?
        .remove(&outcomes_to(destination))
        .filter(|name| !name.is_empty()))
}
