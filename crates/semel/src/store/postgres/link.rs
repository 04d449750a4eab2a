//! One connection to the database, made when it is needed and given up at the first doubt.
//!
//! Each query is one round trip with an unnamed statement, so it leaves nothing in the session and
//! works behind any PgBouncer in transaction mode. That is why the driver here is not sqlx, which
//! prepares and executes in separate trips.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::Url;
use crate::store::{Result, StoreError};

/// After this long without an answer a connection is replaced, so that one which hangs cannot hold
/// up the calls behind it for good.
const QUERY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(super) struct Link {
    target: Arc<(Config, MakeRustlsConnect)>,
    idle: Option<Connection>,
}

struct Connection {
    client: Client,
    _driver: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

impl Link {
    pub(super) fn new(url: &Url) -> Result<Self> {
        let tls = url.trust.client(url.root_file.as_deref()).map_err(StoreError::new)?;
        Ok(Self { target: Arc::new((url.config.clone(), MakeRustlsConnect::new(tls))), idle: None })
    }

    /// A link of its own to the same database.
    pub(super) fn another(&self) -> Self {
        Self { target: self.target.clone(), idle: None }
    }

    pub(super) async fn query(
        &mut self,
        sql: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<Row>> {
        let connection = self.take().await?;
        let query = async {
            loop {
                match connection.client.query_typed(sql, parameters).await {
                    // Only where the database's default isolation is raised. Nothing was committed.
                    Err(error) if error.code() == Some(&SqlState::T_R_SERIALIZATION_FAILURE) => {}
                    result => return result,
                }
            }
        };
        let rows = timeout(QUERY_TIMEOUT, query).await.map_err(|_| silent(QUERY_TIMEOUT))??;
        self.idle = Some(connection);
        Ok(rows)
    }

    pub(super) async fn query_one(
        &mut self,
        sql: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Row> {
        self.query(sql, parameters).await?.pop().ok_or_else(|| StoreError::new("a row is missing"))
    }

    /// Runs several statements, for as long as they take.
    pub(super) async fn execute(&mut self, sql: &str) -> Result<()> {
        let connection = self.take().await?;
        connection.client.batch_execute(sql).await?;
        self.idle = Some(connection);
        Ok(())
    }

    /// The connection comes back only after a success, so one that failed or whose query was
    /// cancelled is never used again.
    async fn take(&mut self) -> Result<Connection> {
        if let Some(idle) = self.idle.take().filter(|idle| !idle.client.is_closed()) {
            return Ok(idle);
        }
        let (config, tls) = &*self.target;
        // The driver's own timeout covers only the socket, and not TLS or the login.
        let limit = 2 * config.get_connect_timeout().copied().unwrap_or(QUERY_TIMEOUT);
        let (client, driver) =
            timeout(limit, config.connect(tls.clone())).await.map_err(|_| silent(limit))??;
        Ok(Connection { client, _driver: AbortOnDropHandle::new(tokio::spawn(driver)) })
    }
}

fn silent(waited: Duration) -> StoreError {
    StoreError::new(format!("the database did not answer within {waited:?}"))
}

#[doc(hidden)]
impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        match (error.as_db_error(), error.source()) {
            // Not its detail, which can quote a row.
            (Some(refusal), _) => Self::new(refusal.message()),
            (None, Some(cause)) => Self::new(format!("{error}: {cause}")),
            (None, None) => Self::new(error),
        }
    }
}
