//! The cases that are about a whole destination.

use semel_core::Id;
use semel_core::ledger::{Case, CaseStep, Cause, OpenCase};
use semel_core::time::Moment;

use crate::Ledger;
use crate::ledger::new_token;
use crate::store::{CaseFilter, Result};

pub(crate) struct Cases(pub(crate) Ledger);

impl Cases {
    /// Stops a destination for every relay. Gives `false` if it was paused already.
    pub(crate) async fn pause(
        &self,
        destination: &str,
        by: Option<String>,
        why: &str,
    ) -> Result<bool> {
        let detail = format!("The destination {destination} is paused ({why})");
        self.raise(destination, Cause::Paused, by, detail).await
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

    pub(crate) async fn open(
        &self,
        cause: Cause,
        destination: Option<&str>,
    ) -> Result<(Vec<Case>, Moment)> {
        let (cause, destination) = (Some(cause), destination.map(str::to_owned));
        let filter = CaseFilter { cause, destination, limit: u32::MAX, ..CaseFilter::default() };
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

    pub(crate) async fn close(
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
    // These quote a customer's own data, which could not be erased from a log.
    let detail = Some(detail).filter(|_| !matches!(case.cause, Cause::Duplicate | Cause::Appeal));
    let (id, cause, case) = (record.map(tracing::field::display), case.cause.as_str(), case.id);
    if *opens {
        tracing::error!(id, %case, cause, detail, "a case has opened, and needs a person");
    } else {
        tracing::info!(id, %case, cause, detail, "a case has closed");
    }
}
