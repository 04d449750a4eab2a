//! Whether a server can hold a ledger, judged by its version and by the settings that a restart changes.
//! Every write checks [the other settings](super::durability).

use std::collections::HashMap;

use crate::store::error::{Result, StoreError};

/// This holds the largest payload, with room for the rest of its write.
const MIN_PACKET: usize = 16 * 1024 * 1024;

/// Its rows are names and values. A server leaves out the names that it lacks. A short UUID holds the time at which its
/// server started.
pub(super) const QUERY: &str = "
    SHOW VARIABLES WHERE Variable_name IN (
        'binlog_format', 'group_replication_single_primary_mode', 'innodb_flush_method', 'innodb_rollback_on_timeout',
        'log_bin', 'max_allowed_packet', 'server_id', 'server_uuid', 'version', 'version_comment', 'wsrep_on');
    SHOW GLOBAL STATUS WHERE Variable_name IN ('Innodb_redo_log_enabled', 'Slave_running');
    SELECT 'started' AS Variable_name, CONCAT(UUID_SHORT() >> 24) AS Value";

pub(super) struct Server(pub(super) HashMap<String, String>);

/// One run of one server.
#[derive(Default, Clone, PartialEq)]
pub(super) struct Identity {
    /// A replica's differs from its primary's, and a restart does not change it.
    pub(super) name: String,
    started: String,
}

impl Server {
    pub(super) fn identity(&self) -> Identity {
        let name = self.setting(if self.is_mariadb() { "server_id" } else { "server_uuid" });
        Identity { name: name.into(), started: self.setting("started").into() }
    }

    pub(super) fn max_packet(&self) -> usize {
        self.setting("max_allowed_packet").parse().unwrap_or_default()
    }

    pub(super) fn is_mariadb(&self) -> bool {
        self.setting("version").contains("MariaDB")
    }

    pub(super) fn check(&self) -> Result<()> {
        self.check_version()?;
        let is = |name, value: &str| self.setting(name).eq_ignore_ascii_case(value);
        let fault = if is("Slave_running", "ON") {
            return Err(replica());
        } else if is("wsrep_on", "ON") {
            "wsrep_on is on, and Galera's nodes do not share locks; use a server with one primary"
        } else if is("group_replication_single_primary_mode", "OFF") {
            "group_replication_single_primary_mode is off, and several primaries do not share locks; turn it on"
        } else if is("Innodb_redo_log_enabled", "OFF") {
            "Innodb_redo_log_enabled is off, so a commit could be lost; run ALTER INSTANCE ENABLE INNODB REDO_LOG"
        } else if is("innodb_flush_method", "nosync") {
            "innodb_flush_method is nosync, so a commit could be lost; leave it at its default"
        } else if is("log_bin", "ON") && is("binlog_format", "STATEMENT") {
            "binlog_format is STATEMENT, which cannot log the ledger's writes; set it to ROW"
        } else if self.is_mariadb() && is("innodb_rollback_on_timeout", "ON") {
            "innodb_rollback_on_timeout is on, so one locked message would undo a whole batch; turn it off"
        } else if self.max_packet() < MIN_PACKET {
            "max_allowed_packet is too small for a payload of 10 MiB; set it to 16M or more"
        } else {
            return Ok(());
        };
        Err(StoreError::misconfigured(fault))
    }

    fn check_version(&self) -> Result<()> {
        let version = self.setting("version");
        let described = format!("{version} {}", self.setting("version_comment"));
        if let Some(name) = ["TiDB", "Vitess"].into_iter().find(|it| described.contains(it)) {
            return Err(StoreError::misconfigured(format!(
                "{name} cannot run the stored procedures that a ledger needs. Keep the ledger in SQLite, PostgreSQL or \
                 another MySQL: the gateway, the inbox and messages handed over by HTTP need nothing of the app's database"
            )));
        }
        let numbers = version.split(['.', '-']).map_while(|it| it.parse::<u32>().ok());
        let oldest = if self.is_mariadb() { [10, 11, 0] } else { [8, 0, 29] };
        if numbers.take(3).lt(oldest) {
            return Err(StoreError::misconfigured(format!(
                "the server's version is {version}, and Semel needs MySQL 8.0.29 or MariaDB 10.11, or later"
            )));
        }
        Ok(())
    }

    fn setting(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

pub(super) fn replica() -> StoreError {
    StoreError::misconfigured("the server is a replica; connect to the primary")
}
