//! One session on the server: logging in, ending the session that it replaces, and running a statement.

use std::time::Duration;

use sqlx::mysql::MySqlRow;
use sqlx::{Connection, MySqlConnection};
use tokio::time::{Instant, timeout};

use super::error::{is_missing_object, raised, store_error};
use super::rows::{number, some_number, text};
use super::server::{self, Identity, Server};
use super::statement::{Output, Statement};
use super::url::Url;
use crate::store::error::{Result, StoreError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The server may have closed a session that has been idle for this long, so it is asked before it gets a write.
const PING_AFTER: Duration = Duration::from_secs(1);
/// A statement's packet has this much room for what is not a parameter.
const PACKET_OVERHEAD: usize = 4096;

/// Nothing that the ledger relies on is left to the server's defaults. MariaDB passes over the comment.
const SET_UP: &str = "
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE;
    SET autocommit = 1, completion_type = 0, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0,
        sql_select_limit = 18446744073709551615, innodb_lock_wait_timeout = 5, lock_wait_timeout = 30,
        group_concat_max_len = 1048576
        /*!80000 , information_schema_stats_expiry = 0 */";

pub(super) struct Session {
    connection: MySqlConnection,
    max_packet: usize,
    used_at: Instant,
    identity: Identity,
    /// A statement has found a part of the ledger missing.
    pub(super) has_missed_ledger: bool,
}

impl Session {
    /// `tag` names a lock that each session of one link holds in turn.
    pub(super) async fn open(url: &Url, tag: &str) -> Result<Self> {
        let opening = async {
            let connection = MySqlConnection::connect_with(&url.options()).await;
            let (connection, used_at) = (connection.map_err(store_error)?, Instant::now());
            let (max_packet, identity) = (usize::MAX, Identity::default());
            let mut session =
                Self { connection, max_packet, used_at, identity, has_missed_ledger: false };
            session.check_server().await?;
            session.run(&Statement::script(SET_UP)).await?;
            session.succeed(tag).await.map(|()| session)
        };
        let timed_out = |_| StoreError::unavailable(format!("no login within {CONNECT_TIMEOUT:?}"));
        timeout(CONNECT_TIMEOUT, opening).await.map_err(timed_out)?
    }

    pub(super) fn identity(&self) -> &Identity {
        &self.identity
    }

    pub(super) async fn roll_back(&mut self) -> bool {
        self.run(&Statement::script("ROLLBACK")).await.is_ok()
    }

    pub(super) async fn is_alive(&mut self) -> bool {
        self.used_at.elapsed() < PING_AFTER || self.connection.ping().await.is_ok()
    }

    pub(super) async fn run(&mut self, statement: &Statement) -> Result<Vec<MySqlRow>> {
        Ok(self.execute(statement).await?.rows)
    }

    pub(super) async fn execute(&mut self, statement: &Statement) -> Result<Output> {
        // The server would only close the connection.
        if statement.size() + PACKET_OVERHEAD > self.max_packet {
            return Err(StoreError::rejected(format!(
                "a write of {} bytes does not fit the server's max_allowed_packet of {}",
                statement.size(),
                self.max_packet
            )));
        }
        let output = statement.run(&mut self.connection).await;
        self.used_at = Instant::now();
        self.has_missed_ledger |= output.as_ref().is_err_and(is_missing_object);
        output.map_err(store_error)
    }

    pub(super) async fn close(self) {
        _ = self.connection.close().await;
    }

    async fn check_server(&mut self) -> Result<()> {
        let settings = self.run(&Statement::script(server::QUERY)).await?;
        let setting = |row| Ok((text(row, "Variable_name")?.into(), text(row, "Value")?.into()));
        let server = Server(settings.iter().map(setting).collect::<Result<_>>()?);
        server.check()?;
        (self.max_packet, self.identity) = (server.max_packet(), server.identity());
        if server.is_mariadb() {
            return Ok(());
        }
        // MySQL tells only a user with the right REPLICATION CLIENT. For any other, `read_only` has to do.
        match Statement::script("SHOW REPLICA STATUS").run(&mut self.connection).await {
            Ok(Output { rows: channels, .. }) => {
                let is_running = |row| text(row, "Replica_SQL_Running").is_ok_and(|it| it == "Yes");
                if channels.iter().any(is_running) { Err(server::replica()) } else { Ok(()) }
            }
            Err(error) if raised(&error).is_some() => Ok(()),
            Err(error) => Err(store_error(error)),
        }
    }

    /// Ends the link's earlier session with whatever it is running, and waits until it has gone. That session is found
    /// by its lock, since after a restart its number may be another client's.
    async fn succeed(&mut self, tag: &str) -> Result<()> {
        let holder = Statement::script(format!("SELECT IS_USED_LOCK('{tag}') AS id"));
        for row in self.run(&holder).await? {
            if let Some(id) = some_number(&row, "id")? {
                // It may have ended by itself since.
                _ = self.run(&Statement::script(format!("KILL CONNECTION {id}"))).await;
            }
        }
        let take = Statement::script(format!("SELECT GET_LOCK('{tag}', 2) AS count"));
        match self.run(&take).await?.first().map(|row| number(row, "count")) {
            Some(Ok(1)) => Ok(()),
            _ => Err(StoreError::unavailable("the server has yet to end a call that was given up")),
        }
    }
}
