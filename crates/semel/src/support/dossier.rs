//! Cases, with their evidence and their notes.

use semel_core::ledger::{Case, Cause, Note, Party};
use semel_core::time::Moment;
use semel_core::{Id, Invalid};

use super::{Desk, DeskError, Subject, written};
use crate::keys::{Entry, Keys, Page, Stored};
use crate::similar::suspicions::{citing, originals};
use crate::store::{CaseFilter, Result};

const MAX_NOTES: usize = 200;
/// Of the cases that are shown with one record, and of the suspicions that are searched for them.
const MAX_RELATED: u32 = 20;

#[derive(Debug)]
pub struct Dossier {
    pub case: Case,
    /// The record to decide on. `None` if the case is about a whole destination, or it has expired.
    pub subject: Option<Subject>,
    /// The orders that the subject cites, or else the subject itself.
    pub exhibits: Vec<Exhibit>,
    pub notes: Vec<Note>,
}

#[derive(Debug)]
pub struct Exhibit {
    pub entry: Entry,
    pub answer: Option<Stored>,
    /// The order that a person has found it to repeat, in any case.
    pub duplicate_of: Option<Id>,
}

impl Desk {
    pub async fn cases(&self, filter: CaseFilter) -> Result<Page<Case, Id>> {
        if filter.destination.as_ref().is_some_and(|name| name.contains('\0')) {
            return Ok(Page::of(Vec::new(), 0));
        }
        let limit = filter.limit;
        let (cases, _) =
            self.0.store().cases(CaseFilter { limit: limit.saturating_add(1), ..filter }).await?;
        Ok(Page::of(cases.into_iter().map(|case| (case.opened.case.id, case)).collect(), limit))
    }

    pub async fn count_open_cases(&self) -> Result<Vec<(Cause, u64)>> {
        self.0.store().count_open_cases().await
    }

    /// The cases that a record has or had, and those that cite it.
    pub async fn cases_about(&self, id: Id) -> Result<Vec<Case>> {
        let citing = citing(&self.0, id).await?;
        let mut cases = Vec::new();
        for record in citing
            .iter()
            .take(MAX_RELATED as usize)
            .map(|record| record.name.id())
            .chain([id])
            .map(Some)
        {
            let filter = CaseFilter {
                record,
                closed_too: true,
                limit: MAX_RELATED,
                ..CaseFilter::default()
            };
            cases.extend(self.cases(filter).await?.items);
        }
        cases.sort_by_key(|case| std::cmp::Reverse(case.opened.at));
        Ok(cases)
    }

    /// With the time at which it was read.
    pub async fn case(&self, id: Id) -> Result<(Case, Moment), DeskError> {
        let filter =
            CaseFilter { id: Some(id), closed_too: true, limit: 1, ..CaseFilter::default() };
        let (mut cases, now) = self.0.store().cases(filter).await?;
        Ok((cases.pop().ok_or(DeskError::NoCase)?, now))
    }

    pub async fn dossier(&self, id: Id) -> Result<Dossier, DeskError> {
        let (case, _) = self.case(id).await?;
        let subject = match case.record {
            Some(id) => match self.subject(id).await {
                Err(DeskError::NoRecord) => None,
                found => Some(found?),
            },
            None => None,
        };
        let shown = subject.iter().flat_map(|subject| match subject.is_suspicion() {
            true => subject.orders.clone(),
            false => vec![subject.entry.clone()],
        });
        let mut exhibits = Vec::new();
        for entry in shown.collect::<Vec<_>>() {
            exhibits.push(self.exhibit(entry).await?);
        }
        // An appeal takes over from a flag, and its notes still bear on the same orders.
        let mut notes = self.0.store().notes(id).await?;
        if let Some(suspicion) = subject.as_ref().filter(|it| it.is_suspicion()) {
            for other in
                self.cases_about(suspicion.id()).await?.iter().filter(|it| it.opened.case.id != id)
            {
                notes.extend(self.0.store().notes(other.opened.case.id).await?);
            }
            notes.sort_by_key(|note| note.at);
        }
        Ok(Dossier { case, subject, exhibits, notes })
    }

    pub async fn exhibit(&self, entry: Entry) -> Result<Exhibit> {
        let duplicate_of = originals(&self.0, entry.record.name.id()).await?.pop();
        Ok(Exhibit { answer: Keys(self.0.clone()).answer(&entry).await?, duplicate_of, entry })
    }

    /// The same words from one person are one note, so it is safe to submit twice.
    pub async fn add_note(
        &self,
        case: Id,
        by: String,
        view: Party,
        text: &str,
    ) -> Result<Note, DeskError> {
        let note = Note::new(self.case(case).await?.1, by, view, written(text)?);
        let notes = self.0.store().notes(case).await?;
        if let Some(same) = notes.iter().find(|it| it.id == note.id) {
            return Ok(same.clone());
        } else if note.text.is_empty() {
            return Err(Invalid::new("a note needs some text").into());
        } else if notes.len() >= MAX_NOTES {
            return Err(Invalid::new(format!("a case takes at most {MAX_NOTES} notes")).into());
        }
        self.0.bounded(self.0.store().add_note(case, note.clone())).await?;
        Ok(note)
    }
}
