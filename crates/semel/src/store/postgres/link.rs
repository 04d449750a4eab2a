//! One of a node's places for a connection, and the only owner of that connection's life.
//!
//! Connecting and cancelling run in a task of the link's own, so they outlive the call that led to them. A statement
//! that is given up is cancelled, and its connection is used again. Only a connection that stays silent is replaced,
//! and its successor first has the server end the old session. So sessions cannot pile up on the server.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use semel_core::Id;
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Error, Row};
use tokio_util::task::AbortOnDropHandle;

use super::connection::{Connection, Parameter, SILENT_AFTER};
use super::hosts::{Hosts, ServerId, primary_changed};
use super::loss::LossCheck;
use super::url::Url;
use crate::store::error::{Result, StoreError};
use crate::store::shift::Shift;
use crate::store::token::unique_text;

/// A statement is given up after this long, even if a call still waits for it.
const QUERY_TIMEOUT: Duration = Duration::from_secs(30);
/// One stuck session must not stop a link. If a second sticks too, as on a disk that hangs, so would all the next.
const MAX_STUCK_SESSIONS: i64 = 1;
const RECOUNT_EVERY: Duration = Duration::from_millis(200);

/// These errors leave a session as good as it was, unless it is in a transaction.
const ROUTINE_ERRORS: [SqlState; 4] = [
    SqlState::T_R_SERIALIZATION_FAILURE,
    SqlState::T_R_DEADLOCK_DETECTED,
    SqlState::LOCK_NOT_AVAILABLE,
    SqlState::QUERY_CANCELED,
];

pub(super) struct Link {
    connector: Arc<Connector>,
    state: State,
    /// A script may leave a transaction open, which closing the connection rolls back.
    has_run_script: bool,
    /// This is the server of the last load, if its commits wait for a standby.
    pub(super) unconfirmed_on: Option<ServerId>,
    /// The next statement must not run on a server that may have lost writes.
    pub(super) is_trusting: bool,
    /// Other transactions held these ids when the link last looked.
    pub(super) blocked: HashSet<Id>,
    pub(super) shift: Shift,
}

type Session = (Connection, ServerId);

#[allow(clippy::large_enum_variant, reason = "a link has only one")]
enum State {
    Closed,
    Idle(Session),
    /// A task is connecting, or is cancelling a statement.
    Preparing(AbortOnDropHandle<Result<Session>>),
}

impl Link {
    pub(super) fn new(url: &Url) -> Result<Self> {
        Self::to(Hosts::new(url.clone()).into(), Arc::default())
    }

    /// Gives a separate link to the same database.
    pub(super) fn another(&self) -> Result<Self> {
        Self::to(self.connector.hosts.clone(), self.connector.losses.clone())
    }

    fn to(hosts: Arc<Hosts>, losses: Arc<LossCheck>) -> Result<Self> {
        let tag = format!("/* semel {} */ ", unique_text()?).into();
        Ok(Self {
            connector: Connector { hosts, losses, tag, may_have_left_session: false.into() }.into(),
            state: State::Closed,
            has_run_script: false,
            unconfirmed_on: None,
            is_trusting: false,
            blocked: HashSet::new(),
            shift: Shift::default(),
        })
    }

    pub(super) fn losses(&self) -> &LossCheck {
        &self.connector.losses
    }

    pub(super) async fn query(
        &mut self,
        sql: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<Row>> {
        let is_trusting = mem::take(&mut self.is_trusting);
        let session = self.take().await?;
        // This is asked only now, since it may have been the connecting that raised the doubt.
        if is_trusting && let Err(error) = self.losses().acknowledged.require_no_doubt() {
            self.state = State::Idle(session);
            return Err(error);
        }
        let mut running = Running { link: self, session: None };
        let (connection, server) = running.session.insert(session);
        let result = tokio::select! {
            biased;
            result = connection.query(sql, parameters) => result,
            () = sleep(QUERY_TIMEOUT) => return Err(StoreError::timed_out(QUERY_TIMEOUT)),
            () = running.link.connector.hosts.replaced(*server) => return Err(primary_changed()),
        };
        running.finish(result)
    }

    pub(super) async fn query_one(
        &mut self,
        sql: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Row> {
        self.query(sql, parameters)
            .await?
            .pop()
            .ok_or_else(|| StoreError::damaged("a row is missing"))
    }

    /// Runs several statements, for as long as they take.
    pub(super) async fn execute(&mut self, sql: &str) -> Result<()> {
        self.has_run_script = true;
        let session = self.take().await?;
        let mut running = Running { link: self, session: None };
        let result = running.session.insert(session).0.execute(sql).await;
        running.finish(result)
    }

    /// Lets a cancel that is under way reach the server, and closes the connection.
    pub(super) async fn disconnect(&mut self) {
        if let State::Preparing(task) = mem::replace(&mut self.state, State::Closed) {
            _ = timeout(SILENT_AFTER, task).await;
        }
    }

    /// If this is dropped, the work that it began goes on for the next call.
    async fn take(&mut self) -> Result<Session> {
        if let State::Preparing(task) = &self.state {
            // A failure from before this call says nothing of the database now.
            let is_stale = task.is_finished();
            match self.prepared().await {
                Ok(session) => self.state = State::Idle(session),
                Err(_) if is_stale => {}
                Err(error) => return Err(error),
            }
        }
        if let State::Idle((connection, server)) = mem::replace(&mut self.state, State::Closed) {
            if !connection.is_closed() && self.connector.hosts.is_primary(server) {
                return Ok((connection, server));
            }
            self.connector.may_have_left_session.store(true, Ordering::Relaxed);
        }
        let task = tokio::spawn(self.connector.clone().connect());
        self.state = State::Preparing(AbortOnDropHandle::new(task));
        self.prepared().await
    }

    async fn prepared(&mut self) -> Result<Session> {
        let State::Preparing(task) = &mut self.state else { return Err(StoreError::closed()) };
        let result = task.await;
        self.state = State::Closed;
        result.map_err(StoreError::unavailable)?
    }
}

/// A statement that is under way. Dropping this cancels the statement.
struct Running<'a> {
    link: &'a mut Link,
    session: Option<Session>,
}

impl Running<'_> {
    fn finish<T>(mut self, result: Result<T, Error>) -> Result<T> {
        let session = self.session.take();
        let has_skipped_standby = session.as_ref().is_some_and(|it| it.0.has_skipped_standby());
        let is_sound = match result.as_ref().map_err(Error::code) {
            Ok(_) => true,
            Err(Some(code)) => ROUTINE_ERRORS.contains(code) && !self.link.has_run_script,
            Err(None) => {
                self.link.connector.may_have_left_session.store(true, Ordering::Relaxed);
                false
            }
        };
        self.link.state = session.filter(|_| is_sound).map_or(State::Closed, State::Idle);
        if has_skipped_standby {
            return Err(StoreError::unavailable("a commit's wait for the standby was cancelled"));
        }
        Ok(result?)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let (Some(session), Ok(runtime)) = (self.session.take(), Handle::try_current()) {
            let task = runtime.spawn(self.link.connector.clone().recover(session));
            self.link.state = State::Preparing(AbortOnDropHandle::new(task));
        }
    }
}

/// The part of a link that its task uses.
struct Connector {
    hosts: Arc<Hosts>,
    losses: Arc<LossCheck>,
    tag: Arc<str>,
    /// This is set when a connection was lost in a way that the server may not have noticed.
    may_have_left_session: AtomicBool,
}

impl Connector {
    async fn recover(self: Arc<Self>, (connection, server): Session) -> Result<Session> {
        if self.hosts.is_primary(server) && connection.cancel().await {
            return Ok((connection, server));
        }
        drop(connection);
        self.may_have_left_session.store(true, Ordering::Relaxed);
        self.connect().await
    }

    async fn connect(self: Arc<Self>) -> Result<Session> {
        let (connection, server) = self.hosts.connect(&self.tag).await?;
        let limit = self.hosts.connect_timeout();
        // Until the connection is handed on, its own session may be the one that is left.
        if self.may_have_left_session.swap(true, Ordering::Relaxed) {
            let ended = timeout(limit, end_earlier_sessions(&connection));
            let fault = "the database does not end the sessions that stopped answering";
            ended.await.map_err(|_| StoreError::unavailable(fault))??;
        }
        let checked = timeout(limit, self.losses.run(&connection, server));
        checked.await.map_err(|_| StoreError::timed_out(limit))??;
        self.may_have_left_session.store(false, Ordering::Relaxed);
        Ok((connection, server))
    }
}

async fn end_earlier_sessions(connection: &Connection) -> Result<()> {
    loop {
        match connection.end_earlier_sessions().await {
            Ok(..=MAX_STUCK_SESSIONS) => return Ok(()),
            Ok(_) => sleep(RECOUNT_EVERY).await,
            Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                tracing::warn!(
                    "a lost session may be left on the database; let this role call pg_terminate_backend"
                );
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        }
    }
}
