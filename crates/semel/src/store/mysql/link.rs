//! A connection that replaces its session whenever that fails, and cancels on the server a call that is dropped.

use std::sync::Arc;
use std::time::Duration;

use semel_core::time::Moment;
use sqlx::mysql::MySqlRow;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::loss::LossCheck;
use super::rows;
use super::session::Session;
use super::statement::{NOW, Output, Statement};
use super::url::Url;
use crate::store::error::{Result, StoreError, StoreErrorKind};
use crate::store::shift::Shift;
use crate::store::token::unique_text;

/// Most statements that nobody waits for end by themselves in this time, and their session can be kept.
const CANCEL_AFTER: Duration = Duration::from_millis(100);
/// A server that has just started reads each record from its disk.
const CHECK_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

type Reply = oneshot::Sender<Result<Output>>;

pub(super) struct Link {
    target: Arc<Target>,
    /// Each statement runs in a task that outlives a dropped call, and then hands back a session that is free.
    last: Option<JoinHandle<Option<Session>>>,
    pub(super) shift: Shift,
}

struct Target {
    url: Url,
    tag: String,
    /// A link that is only to make the schema has none.
    losses: Option<Arc<LossCheck>>,
}

impl Link {
    /// It connects when it is first used.
    pub(super) fn new(url: &Url, losses: Option<Arc<LossCheck>>) -> Result<Self> {
        let tag = format!("semel:link:{}", unique_text()?);
        let target = Target { url: url.clone(), tag, losses };
        Ok(Self { target: target.into(), last: None, shift: Shift::default() })
    }

    pub(super) fn losses(&self) -> Option<&LossCheck> {
        self.target.losses.as_deref()
    }

    pub(super) async fn query(&mut self, statement: Statement) -> Result<Vec<MySqlRow>> {
        Ok(self.execute(statement).await?.rows)
    }

    pub(super) async fn execute(&mut self, statement: Statement) -> Result<Output> {
        let (session, (reply, result)) = (self.free_session().await, oneshot::channel());
        self.last = Some(tokio::spawn(self.target.clone().serve(session, statement, reply)));
        result.await.map_err(|_| StoreError::closed())?
    }

    pub(super) async fn query_one(&mut self, statement: Statement) -> Result<MySqlRow> {
        self.query(statement).await?.pop().ok_or_else(|| StoreError::damaged("a row is missing"))
    }

    /// Gives the column `count` of a statement's one row.
    pub(super) async fn count_of(&mut self, statement: Statement) -> Result<usize> {
        Ok(rows::number(&self.query_one(statement).await?, "count")?.unsigned_abs() as usize)
    }

    pub(super) async fn now(&mut self) -> Result<Moment> {
        rows::moment(&self.query_one(Statement::new(format!("SELECT {NOW} AS now"))).await?, "now")
    }

    pub(super) async fn disconnect(&mut self) {
        let closing = async {
            if let Some(session) = self.free_session().await {
                session.close().await;
            }
        };
        _ = timeout(CLOSE_TIMEOUT, closing).await;
    }

    async fn free_session(&mut self) -> Option<Session> {
        let session = self.last.as_mut()?.await;
        self.last = None;
        session.ok()?
    }
}

impl Target {
    async fn serve(
        self: Arc<Self>,
        mut session: Option<Session>,
        statement: Statement,
        mut reply: Reply,
    ) -> Option<Session> {
        // When one link has met a new server or missed the ledger, the others follow.
        session.take_if(|it| self.losses.as_ref().is_some_and(|losses| !losses.is_current(it)));
        if let Some(idle) = &mut session
            && while_awaited(&mut reply, idle.is_alive()).await != Some(true)
        {
            session = None;
        }
        // A login goes on although its call is dropped, or a slow one would never end.
        let opened = match session {
            Some(session) => Ok(session),
            None => self.open().await,
        };
        let mut session = match opened {
            Ok(session) if reply.is_closed() => return Some(session),
            Ok(session) => session,
            Err(error) => {
                _ = reply.send(Err(error));
                return None;
            }
        };
        // This is asked only now, since it may have been the connecting that raised the doubt.
        if let Some(losses) = self.losses.as_ref().filter(|_| statement.is_trusting)
            && let Err(error) = losses.acknowledged.require_no_doubt()
        {
            _ = reply.send(Err(error));
            return Some(session);
        }
        let Some(result) = while_awaited(&mut reply, session.execute(&statement)).await else {
            drop((session, statement));
            return self.open().await.ok();
        };
        self.losses.as_ref().inspect(|it| it.note_misses(&session));
        // After a failover, only a new session finds the new primary.
        let is_sound = result.as_ref().err().is_none_or(|error| {
            matches!(error.kind(), StoreErrorKind::Busy | StoreErrorKind::Rejected)
        });
        if result.is_err() && statement.opens_transaction && is_sound {
            let is_rolled_back = timeout(CLOSE_TIMEOUT, session.roll_back()).await == Ok(true);
            _ = reply.send(result);
            return is_rolled_back.then_some(session);
        }
        _ = reply.send(result);
        is_sound.then_some(session)
    }

    async fn open(&self) -> Result<Session> {
        let mut session = Box::pin(Session::open(&self.url, &self.tag)).await?;
        if let Some(losses) = &self.losses {
            let checked = timeout(CHECK_TIMEOUT, Box::pin(losses.run(&mut session))).await;
            losses.note_misses(&session);
            checked.map_err(|_| StoreError::timed_out(CHECK_TIMEOUT))??;
        }
        Ok(session)
    }
}

/// Gives `None` if the work has not ended soon after its call was dropped.
async fn while_awaited<T>(reply: &mut Reply, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        result = work => Some(result),
        () = async { reply.closed().await; sleep(CANCEL_AFTER).await } => None,
    }
}
