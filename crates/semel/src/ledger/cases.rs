//! Reading cases and notes, and opening and closing the cases that are about a whole destination.

use std::collections::BTreeSet;

use semel_core::ledger::{Case, CaseStep, Cause, Note, OpenCase};
use semel_core::time::Moment;
use semel_core::{Id, report};

use super::case_log::log_case;
use super::handle::Ledger;
use crate::store::{
    CaseFilter, Count, Effect, LONG_TIMEOUT, Purpose, Result, StoreError, kv, new_token,
};

/// A case that is about neither one record nor one destination has this as its destination.
pub(super) const WHOLE_LEDGER: &str = "";

impl Ledger {
    /// Gives cases, the newest first, with the time at which they were read. The summary of an open case about the head
    /// of a group says how many messages wait now.
    pub(crate) async fn cases(&self, filter: CaseFilter) -> Result<(Vec<Case>, Moment)> {
        let terms = (Purpose::Background, LONG_TIMEOUT);
        let (mut cases, now) = self.engine.read(terms, filter, |store, it| store.cases(it)).await?;
        for case in cases.iter_mut().filter(|it| it.holds_up_group()) {
            if let Some(id) = case.record
                && let Some((group, count)) = self.waiting_behind(id).await?
            {
                let wait = if count == 1 { "message waits" } else { "messages wait" };
                case.opened.detail += &format!(". {count} {wait} behind it in the group {group}");
            }
        }
        Ok((cases, now))
    }

    /// Gives the group that a message heads, and how many wait in it.
    async fn waiting_behind(&self, id: Id) -> Result<Option<(String, u64)>> {
        let Some(head) = self.read(id).await?.record else { return Ok(None) };
        let Some(group) = head.heads_group() else { return Ok(None) };
        let count = Count::Waiting { destination: head.destination().into(), group: group.into() };
        let (counted, _) = self.count_rows(count).await?;
        Ok(Some((group.into(), counted.iter().map(|it| it.count).sum())))
    }

    pub(crate) async fn open_cases(
        &self,
        cause: Cause,
        destination: Option<&str>,
    ) -> Result<(Vec<Case>, Moment)> {
        let (cause, destination) = (Some(cause), destination.map(str::to_owned));
        self.with_timeout(self.cases(CaseFilter {
            cause,
            destination,
            limit: u32::MAX,
            ..CaseFilter::default()
        }))
        .await
    }

    pub(crate) async fn count_open_cases(&self) -> Result<Vec<(Cause, u64)>> {
        let (groups, _) = self.count_rows(Count::OpenCases).await?;
        groups
            .into_iter()
            .map(|it| Ok((it.name.parse().map_err(StoreError::damaged)?, it.count)))
            .collect()
    }

    /// Gives a case's notes, the oldest first.
    pub(crate) async fn notes(&self, case: Id) -> Result<Vec<Note>> {
        self.engine
            .read((Purpose::Background, LONG_TIMEOUT), case, |store, case| store.notes(*case))
            .await
    }

    /// It does nothing if there is no such case, or if the case has this note.
    pub(crate) async fn add_note(&self, case: Id, note: Note) -> Result<()> {
        self.kv(Purpose::Background).write(vec![Effect::AddNote { case, note }]).await
    }

    /// Stops a destination for every relay. It gives `false` if the destination was paused already.
    pub(crate) async fn pause(
        &self,
        destination: &str,
        by: Option<String>,
        why: &str,
    ) -> Result<bool> {
        let detail = format!("The destination {destination} is paused ({why})");
        self.open_case(destination, Cause::Paused, by, detail).await
    }

    /// Pauses every destination that the ledger knows of. One with no message now is paused too, since a report or
    /// a webhook that it has had may come again.
    pub(super) async fn pause_all(&self, by: Option<String>, why: &str) -> Result<()> {
        let named = self.destinations().await?.into_iter().map(|(name, _)| name);
        let waiting = self.backlogs().await?.0.into_iter().map(|it| it.destination);
        for name in named.chain(waiting).collect::<BTreeSet<_>>() {
            self.pause_anew(&name, by.clone(), why).await?;
        }
        Ok(())
    }

    /// Pauses a destination for this reason, even if it is paused for another. That case then gives way to a new one,
    /// so that nobody resumes the destination without having seen this reason.
    pub(super) async fn pause_anew(
        &self,
        destination: &str,
        by: Option<String>,
        why: &str,
    ) -> Result<()> {
        loop {
            let (mut open, at) = self.open_cases(Cause::Paused, Some(destination)).await?;
            let Some(Case { opened: old, .. }) = open.pop() else {
                return self.pause(destination, by, why).await.map(drop);
            };
            if old.detail.contains(why) {
                return Ok(());
            }
            let detail = format!("{}, and {why}", old.detail);
            let opening = self.opening(Cause::Paused, at, by.clone(), detail)?;
            let detail = format!("Another case now keeps {destination} paused");
            let closing = CaseStep { opens: false, at, by: by.clone(), detail, ..old };
            if self.write_cases(destination, Cause::Paused, Some(closing), Some(opening)).await? {
                return Ok(());
            }
        }
    }

    /// Closes a case about a whole destination. It gives `false` if the case is not open.
    pub(crate) async fn close_case(
        &self,
        case: Case,
        at: Moment,
        by: Option<String>,
        detail: String,
    ) -> Result<bool> {
        let closing = CaseStep { case: case.opened.case, opens: false, at, by, detail };
        self.write_cases(&case.destination, closing.case.cause, Some(closing), None).await
    }

    pub(super) async fn open_case(
        &self,
        destination: &str,
        cause: Cause,
        by: Option<String>,
        detail: String,
    ) -> Result<bool> {
        let (None, at) = self.kv(Purpose::Background).get(&case_key(destination, cause)).await?
        else {
            return Ok(false);
        };
        self.write_cases(destination, cause, None, Some(self.opening(cause, at, by, detail)?)).await
    }

    fn opening(
        &self,
        cause: Cause,
        at: Moment,
        by: Option<String>,
        detail: String,
    ) -> Result<CaseStep> {
        let case = OpenCase::new(cause, &new_token()?.0, self.options().report_cases_to.clone());
        Ok(CaseStep { case, opens: true, at, by, detail })
    }

    /// A destination has at most one open case with each cause, since the write is conditional on that case's key.
    async fn write_cases(
        &self,
        destination: &str,
        cause: Cause,
        closing: Option<CaseStep>,
        opening: Option<CaseStep>,
    ) -> Result<bool> {
        let (key, id) = (case_key(destination, cause), |step: &CaseStep| step.case.id.to_string());
        let expected = vec![(key.clone(), closing.as_ref().map(id))];
        let mut effects = vec![match &opening {
            Some(step) => Effect::Put { key, value: id(step) },
            None => Effect::Delete { key },
        }];
        let steps: Vec<_> = closing.into_iter().chain(opening).collect();
        for step in &steps {
            let report = report::of_case(step, destination, None)
                .transpose()
                .map_err(StoreError::rejected)?;
            effects.push(Effect::of_case(step.clone(), None, destination, self.options()));
            effects.extend(report.map(|report| Effect::of_report(report, step.at)));
        }
        let is_written = self.kv(Purpose::Background).write_if(expected, effects).await?;
        if is_written {
            steps.iter().for_each(|step| log_case(step, None, destination));
        }
        Ok(is_written)
    }
}

/// This key holds the id of the destination's open case with that cause.
pub(super) fn case_key(destination: &str, cause: Cause) -> String {
    format!("{}{destination}/{}", kv::DESTINATIONS, cause.as_str())
}
