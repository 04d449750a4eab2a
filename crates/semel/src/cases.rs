//! Cases, and the destinations that they can stop.

use semel_core::Id;
use semel_core::ledger::{Case, CaseStep, Cause, OpenCase};
use semel_core::time::Moment;

use crate::Ledger;
use crate::ledger::new_token;
use crate::store::{Backlog, CaseFilter, Result};

#[derive(Debug, Clone)]
pub struct Cases(pub Ledger);

/// A destination as the ledger knows it.
#[derive(Debug, Clone, Default)]
pub struct Standing {
    pub name: String,
    /// Whether a relay has ever served it.
    pub is_named: bool,
    pub paused: Option<Case>,
    /// Until when its `Retry-After` holds.
    pub held_until: Option<Moment>,
    pub backlogs: Vec<Backlog>,
}

impl Cases {
    pub async fn list(&self, filter: CaseFilter) -> Result<Vec<Case>> {
        Ok(self.0.store().cases(filter).await?.0)
    }

    /// Every destination that a relay has served, or that has messages or is paused, by name.
    pub async fn destinations(&self) -> Result<Vec<Standing>> {
        fn entry<'a>(all: &'a mut Vec<Standing>, name: &str) -> &'a mut Standing {
            let place =
                all.binary_search_by(|it| it.name.as_str().cmp(name)).unwrap_or_else(|at| {
                    all.insert(at, Standing { name: name.into(), ..Standing::default() });
                    at
                });
            &mut all[place]
        }
        let mut all = Vec::new();
        for (name, held_until) in self.0.store().destinations().await? {
            let standing = entry(&mut all, &name);
            (standing.is_named, standing.held_until) = (true, held_until);
        }
        for case in self.open(Cause::Paused, None).await?.0 {
            let name = case.destination.clone();
            entry(&mut all, &name).paused = Some(case);
        }
        for backlog in self.0.store().backlogs().await?.0 {
            entry(&mut all, &backlog.destination).backlogs.push(backlog.clone());
        }
        Ok(all)
    }

    /// Stops a destination for every relay. Gives `false` if it was paused already.
    pub async fn pause(&self, destination: &str, by: Option<String>, why: &str) -> Result<bool> {
        let detail = format!("The destination {destination} is paused ({why})");
        self.raise(destination, Cause::Paused, by, detail).await
    }

    /// Also ends any wait that the destination asked for. Gives `false` if it was not paused.
    pub async fn resume(&self, destination: &str, by: String, why: &str) -> Result<bool> {
        self.0.store().hold(destination.into(), None).await?;
        let (open, now) = self.open(Cause::Paused, Some(destination)).await?;
        let detail = format!("The destination {destination} is resumed ({why})");
        match open.into_iter().next() {
            Some(case) => self.close(case, now, Some(by), detail).await,
            None => Ok(false),
        }
    }

    /// Leaves a case open for exactly these destinations, which no relay serves.
    pub(crate) async fn note_unnamed(&self, unnamed: Vec<String>) -> Result<()> {
        let (open, now) = self.open(Cause::Unnamed, None).await?;
        for name in unnamed.iter().filter(|name| open.iter().all(|it| it.destination != **name)) {
            let detail = format!("There are messages for {name}, which no relay's settings name");
            self.raise(name, Cause::Unnamed, None, detail).await?;
        }
        for case in open.into_iter().filter(|case| !unnamed.contains(&case.destination)) {
            let detail = format!("No message waits for {} to be named", case.destination);
            self.close(case, now, None, detail).await?;
        }
        Ok(())
    }

    async fn open(&self, cause: Cause, destination: Option<&str>) -> Result<(Vec<Case>, Moment)> {
        let (cause, destination) = (Some(cause), destination.map(str::to_owned));
        let filter =
            CaseFilter { id: None, closed_too: false, cause, destination, limit: u32::MAX };
        self.0.bounded(self.0.store().cases(filter)).await
    }

    async fn raise(
        &self,
        destination: &str,
        cause: Cause,
        by: Option<String>,
        detail: String,
    ) -> Result<bool> {
        let (_, at) = self.open(cause, Some(destination)).await?;
        let case = OpenCase::new(cause, &new_token()?.0, self.0.options().report_cases_to.clone());
        self.write(destination.into(), CaseStep { case, opens: true, at, by, detail }).await
    }

    async fn close(
        &self,
        case: Case,
        at: Moment,
        by: Option<String>,
        detail: String,
    ) -> Result<bool> {
        let step = CaseStep { case: case.opened.case, opens: false, at, by, detail };
        self.write(case.destination, step).await
    }

    async fn write(&self, destination: String, step: CaseStep) -> Result<bool> {
        let changed = self.0.bounded(self.0.store().write_case(destination, step.clone())).await?;
        if changed {
            log(&step, None);
        }
        Ok(changed)
    }
}

pub(crate) fn log(CaseStep { case, opens, detail, .. }: &CaseStep, record: Option<Id>) {
    let (id, cause, case) = (record.map(tracing::field::display), case.cause.as_str(), case.id);
    if *opens {
        tracing::error!(id, %case, cause, detail, "a case has opened, and needs a person");
    } else {
        tracing::info!(id, %case, cause, detail, "a case has closed");
    }
}
