//! What a replay of webhooks needs of the ledger: its own entry, and all records in the order of their making.

use semel_core::ledger::Record;
use semel_core::time::Moment;

use super::handle::Ledger;
use crate::store::kv::{KeyRange, REPLAYS};
use crate::store::{Cursor, Effect, Filter, LONG_TIMEOUT, Purpose, Result};

impl Ledger {
    /// Gives the entries of one source's replays, or of all, in the order of their sources and numbers.
    pub(crate) async fn replays(&self, source: Option<&str>) -> Result<(Vec<String>, Moment)> {
        let prefix = source.map_or(REPLAYS.into(), |source| format!("{REPLAYS}{source}/"));
        let kv = self.kv(Purpose::Background).patient();
        let (entries, now) = kv.scan(KeyRange::under(&prefix)).await?;
        Ok((entries.into_values().collect(), now))
    }

    pub(crate) async fn replay(&self, source: &str, number: u32) -> Result<Option<String>> {
        Ok(self.kv(Purpose::Background).patient().get(&key(source, number)).await?.0)
    }

    /// Replaces a replay's entry if it is still `old`, and says whether it was.
    pub(crate) async fn replace_replay(
        &self,
        (source, number): (&str, u32),
        old: Option<String>,
        value: String,
    ) -> Result<bool> {
        let key = key(source, number);
        let put = vec![Effect::Put { key: key.clone(), value }];
        self.kv(Purpose::Background).patient().write_if(vec![(key, old)], put).await
    }

    /// Gives the records that were made before `after`, the newest first. They are of every kind, since a
    /// store that had to pass over the others could take any time for one page.
    pub(crate) async fn records_before(
        &self,
        after: Option<Cursor>,
        limit: u32,
    ) -> Result<Vec<(Cursor, Record)>> {
        let (filter, terms) =
            (Filter { after, limit, ..Filter::default() }, (Purpose::Search, LONG_TIMEOUT));
        Ok(self.engine.read(terms, filter, |store, it| store.search(it)).await?.0)
    }
}

fn key(source: &str, number: u32) -> String {
    format!("{REPLAYS}{source}/{number:010}")
}
