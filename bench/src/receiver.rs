//! The receiver of a relay's calls.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::process::{Semel, Server};

/// This nginx answers at once, and logs each call's key and time.
pub(crate) struct Receiver {
    server: Server,
    log: tempfile::NamedTempFile,
}

impl Receiver {
    pub(crate) fn start(folder: &Path) -> Result<Self> {
        let log = tempfile::NamedTempFile::new_in(folder)?;
        let location = format!(
            "access_log {} keys buffer=1m; return 200 '{{\"ok\":true}}';",
            log.path().display()
        );
        let format = "log_format keys '$http_idempotency_key $msec';";
        Ok(Self { server: Server::nginx(folder, "1", format, &location)?, log })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/orders", self.server.address)
    }

    /// Starts a relay that delivers here, as the destination `receiver`. `more` continues that destination's table.
    pub(crate) fn relay(&self, store: &str, folder: &Path, more: &str) -> Result<Semel> {
        let (url, file) = (self.url(), folder.join("semel.toml"));
        std::fs::write(
            &file,
            format!("[destination.receiver]\nurl = '{url}'\nidempotent = false\n{more}"),
        )?;
        Semel::relay(store.as_ref(), &file)
    }

    /// Gives the time at which each key came. It fails unless `expected` keys came, once each.
    pub(crate) fn arrivals(self, expected: usize) -> Result<HashMap<String, f64>> {
        self.server.quit()?;
        let log = std::fs::read_to_string(&self.log)?;
        let arrival = |line: &str| {
            line.split_once(' ').and_then(|(key, at)| Some((key.into(), at.parse().ok()?)))
        };
        let arrivals: HashMap<_, _> = log.lines().filter_map(arrival).collect();
        let (calls, keys) = (log.lines().count(), arrivals.len());
        ensure!(
            (calls, keys) == (expected, expected),
            "{calls} calls with {keys} keys, for {expected} messages"
        );
        Ok(arrivals)
    }
}
