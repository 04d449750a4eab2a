//! A batch job that runs once for a key: the ledger's side of `semel run`.

use std::time::Duration;

use semel_core::ledger::{Claim, Event, Finish, Refusal, Request, State};
use semel_core::time::Moment;
use semel_core::{Fingerprint, Key, Name, Scope, Verdict};
use tokio::time::{Instant, sleep, timeout};

use crate::grant::Grant;
use crate::ledger::{SWEEP_BATCH, new_token};
use crate::store::Result;
use crate::{Ledger, StoreError};

const POLL_EVERY: Duration = Duration::from_millis(250);
/// How long a store that fails is tried again, before the job starts and after it has ended.
const PATIENCE: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(300));

#[derive(Debug)]
pub struct Job {
    pub key: Key,
    /// The program and its arguments. Only the program is stored; the rest may hold secrets.
    pub command: Vec<Vec<u8>>,
    /// After this long with no word, the run is unknown.
    pub timeout: Duration,
    /// The user says that it is safe to run again after a run that failed or was killed.
    pub again: bool,
}

#[derive(Debug)]
pub enum Turn {
    /// The caller must run the command, and then say how it ended.
    Run(Running),
    /// An earlier run holds the key. `exit` is its exit code, if that is known.
    Earlier {
        state: State,
        exit: Option<u16>,
        started_at: Moment,
    },
    OtherCommand,
}

#[derive(Debug)]
pub struct Running {
    ledger: Ledger,
    grant: Grant,
}

impl Job {
    pub fn name(&self) -> Name {
        Name { scope: Scope::Run, caller: None, key: self.key.clone() }
    }

    /// Waits for a run that is under way, calling `waiting` once with that run's deadline.
    pub async fn claim(&self, ledger: &Ledger, waiting: impl FnOnce(Moment)) -> Result<Turn> {
        let (id, token) = (self.name().id(), new_token()?);
        let program = self.command.first().map(|program| String::from_utf8_lossy(program));
        let mut claim = Claim {
            name: self.name(),
            request: Request {
                fingerprint: Some(Fingerprint::of_command(&self.command)),
                path: program.unwrap_or_default().into(),
                ..Request::default()
            },
            token,
            timeout: self.timeout,
            settle_after: Duration::ZERO,
            idempotent_for: self.again.then_some(Duration::MAX),
        };
        let mut waiting = Some(waiting);
        loop {
            let asked_at = Instant::now();
            let asked = timeout(PATIENCE.0, ledger.insist(id, Event::Claim(claim.clone()), None));
            let Ok(applied) = asked.await else {
                _ = ledger.apply(id, Event::Finish(Finish::withdrawal(token)).into(), None).await;
                return Err(StoreError::new("the store took no claim, so nothing was run"));
            };
            if let Some(grant) = Grant::new(id, token, &applied, asked_at) {
                return Ok(Turn::Run(Running { ledger: ledger.clone(), grant }));
            }
            let state = applied.after.state();
            let record =
                applied.after.record.ok_or_else(|| StoreError::new("the claim is missing"))?;
            let (started_at, deadline) = (record.started_at, record.attempt.deadline);
            if record.attempt.token == token {
                _ = ledger.apply(id, Event::Finish(Finish::withdrawal(token)).into(), None).await;
                return Err(StoreError::new("the claim's time ran out first, so nothing was run"));
            }
            match (applied.refusal, state) {
                (Some(Refusal::OtherRequest), _) => return Ok(Turn::OtherCommand),
                (_, State::Running) => {
                    waiting.take().into_iter().for_each(|waiting| waiting(deadline));
                    // The user vouched for a run that they knew of, not for this one's failure.
                    claim.idempotent_for = None;
                    sleep(POLL_EVERY).await;
                }
                _ => return Ok(Turn::Earlier { state, exit: record.status, started_at }),
            }
        }
    }
}

impl Running {
    /// Once this is true the command must not be started: another may already count this run unknown.
    pub fn is_overdue(&self) -> bool {
        Instant::now() >= self.grant.deadline
    }

    /// `exit` is `None` if the command was never started. One that failed may have done a part of
    /// its work, so it is unknown.
    pub async fn finish(self, exit: Option<u16>, detail: String) -> Result<()> {
        let verdict = match exit {
            Some(0) => Verdict::Done,
            Some(_) => Verdict::Unknown,
            None => Verdict::NotDone,
        };
        let finish = Event::Finish(Finish { status: exit, ..self.grant.finish(verdict, detail) });
        let stored = timeout(PATIENCE.1, self.ledger.insist(self.grant.id, finish, None));
        stored.await.map_err(|_| StoreError::new("the store did not take the outcome"))?;
        // There may be no other Semel process to do this.
        _ = self.ledger.bounded(self.ledger.store().sweep(SWEEP_BATCH)).await;
        Ok(())
    }
}
