//! One `[source.NAME]` table by itself, for a command that has none of the other tables' secrets.

use std::path::Path;

use anyhow::{Result, ensure};
use semel::webhook::Source;
use semel_core::webhook::Provider;

use super::document::Document;
use super::{Address, PARTS, Top};

pub(crate) struct SourceConfig {
    pub(crate) listen: Address,
    pub(crate) source: Source,
    pub(crate) provider: Provider,
}

impl SourceConfig {
    pub(crate) fn load(file: &Path, name: &str) -> Result<Self> {
        let document = Document::read(Some(file))?;
        let Top { listen, .. } = document.top(&[&PARTS[..], &["store"]].concat())?;
        let source: Option<Source> = document.inner("source", name)?;
        ensure!(source.is_some(), "{} has no [source.{name}]", file.display());
        let source = source.unwrap_or_default();
        let fault =
            |key: &str, message: &str| document.fault(&format!("source.{name}.{key}"), message);
        let provider =
            Provider::new(&source).map_err(|wrong| fault(wrong.key(), wrong.message()))?;
        Ok(Self { listen, source, provider })
    }
}
