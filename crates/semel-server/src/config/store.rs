//! The settings that say where the ledger is, and how long it keeps things.

use anyhow::Result;
use semel::ledger::{Location, MIGRATION_LOG, Missing, StoreErrorKind};
use semel::{Ledger, Options};

use super::document::{Document, SettingsFile};
use super::environment;
use super::flags::{StoreFlags, flag};
use super::top::{SECRET_TABLES, TopTable};

#[derive(Clone)]
pub(crate) struct StoreConfig {
    pub(crate) location: Location,
    pub(crate) options: Options,
}

impl StoreConfig {
    /// Reads the settings without the [`SECRET_TABLES`], so that a person needs none of their
    /// secrets to look at the ledger.
    pub(crate) fn load(flags: &StoreFlags) -> Result<Self> {
        let file = SettingsFile::read(flags.config.as_deref())?;
        let document = file.parse()?;
        // Once the ledger is named, other variables cannot matter, and may be for the program of a job.
        if flags.store.is_none() {
            environment::check(&document)?;
        }
        Self::new(flags, &document, &document.top(&SECRET_TABLES)?)
    }

    /// Opens the ledger. If there is none, this makes one and says so.
    pub(crate) async fn open_or_create(&self) -> Result<Ledger> {
        let Self { location, options } = self;
        match location.open(Missing::Refuse, options.clone()).await {
            Err(error) if error.kind() == StoreErrorKind::Misconfigured => {}
            opened => return Ok(opened?),
        }
        let ledger = location.open(Missing::Create, options.clone()).await?;
        // A dump that lacked its procedures has only been completed.
        if ledger.awaits_reopening() {
            return Ok(ledger);
        }
        // This is the one target that commands other than `serve` show.
        tracing::warn!(
            target: MIGRATION_LOG,
            store = %location,
            "made a new, empty ledger; if Semel has run before, its keys are elsewhere and would run again, so check --store"
        );
        Ok(ledger)
    }

    pub(super) fn new(flags: &StoreFlags, document: &Document, top: &TopTable) -> Result<Self> {
        let mut options = Options::default();
        (options.keep_keys, options.keep_bodies) = (top.keep_keys, top.keep_bodies);
        options.max_bodies = top.max_bodies as u64;
        options.report_cases_to.clone_from(&top.cases.report_to);
        options.report_decisions_to.clone_from(&top.cases.decisions_to);
        options.group_cases_for = top.cases.group_for.unwrap_or(options.group_cases_for);
        options.check().map_err(|it| document.invalid(it.key(), it.message()))?;
        options.console_url =
            top.console.url.as_ref().map(|url| url.0.to_string().trim_end_matches('/').into());
        // The path is relative to the file, so that starting from another folder does not begin an
        // empty ledger.
        let in_file = top.store.clone().relative_to(document.folder());
        Ok(Self { location: flag("store", &flags.store)?.unwrap_or(in_file), options })
    }
}
