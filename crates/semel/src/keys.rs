//! Reading the ledger for a person: finding records, and showing one with its history.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use http::header::SET_COOKIE;
use semel_core::ledger::{Record, State, Step};
use semel_core::time::Moment;
use semel_core::view::AnswerParts;
use semel_core::{Id, Name};
use unicode_normalization::UnicodeNormalization;

use crate::Ledger;
use crate::store::{Answer, Cursor, Filter, Kept, Result};

/// A gateway can be set to keep larger answers than a person has use for.
const MAX_SHOWN_ANSWER: usize = crate::messages::MAX_PAYLOAD;

#[derive(Debug, Clone)]
pub struct Keys(pub Ledger);

/// A record as it read at one moment.
#[derive(Debug, Clone)]
pub struct Entry {
    pub record: Record,
    pub state: State,
    pub read_at: Moment,
    /// Filled in only by [`Keys::show`], as is `answer`.
    pub history: Vec<Step>,
    answer: Kept,
}

impl Entry {
    pub(crate) fn new(record: Record, now: Moment) -> Self {
        Self {
            state: record.state_at(now),
            record,
            read_at: now,
            history: Vec::new(),
            answer: Kept::Nothing,
        }
    }

    /// The length of the stored answer's body, if there is one.
    pub fn answer_len(&self) -> Option<usize> {
        match &self.answer {
            Kept::Nothing => None,
            Kept::Small(answer) => Some(answer.body.len()),
            Kept::Large(len) => Some(*len),
        }
    }
}

/// An answer or a payload.
#[derive(Debug)]
pub struct Stored(Answer);

impl Stored {
    pub fn parts(&self) -> AnswerParts<'_> {
        self.0.parts()
    }
}

/// A part of a list, newest first.
#[derive(Debug)]
pub struct Page<T, Place> {
    pub items: Vec<T>,
    /// What the next page comes after, if there is one.
    pub next: Option<Place>,
}

impl<T, Place: Copy> Page<T, Place> {
    /// `found` has more than `limit` items if there are more.
    pub(crate) fn of(mut found: Vec<(Place, T)>, limit: u32) -> Self {
        let has_more = found.len() > limit as usize;
        found.truncate(limit as usize);
        let next = found.last().map(|(place, _)| *place).filter(|_| has_more);
        Self { items: found.into_iter().map(|(_, item)| item).collect(), next }
    }
}

impl Keys {
    /// The records that pass `filter` and, unless it is blank, have `text` as their id, their key, their
    /// caller or a recorded value.
    pub async fn search(&self, text: &str, filter: Filter) -> Result<Page<Entry, Cursor>> {
        let mut found = BTreeMap::new();
        for reading in self.readings(text, &filter).await?.into_iter().filter(Filter::can_match) {
            let limit = filter.limit.saturating_add(1);
            let (records, now) = self.0.store().list(Filter { limit, ..reading }).await?;
            found.extend(
                records.into_iter().map(|(place, it)| (Reverse(place), Entry::new(it, now))),
            );
        }
        Ok(Page::of(
            found.into_iter().map(|(place, entry)| (place.0, entry)).collect(),
            filter.limit,
        ))
    }

    pub async fn list(&self, filter: Filter) -> Result<Page<Entry, Cursor>> {
        self.search("", filter).await
    }

    /// Each thing that `text` may mean, as a filter that an index serves.
    async fn readings(&self, text: &str, filter: &Filter) -> Result<Vec<Filter>> {
        if text.trim().is_empty() {
            return Ok(vec![filter.clone()]);
        }
        // As it was typed, and as it reads without full-width forms or the sign of a number.
        let plain: String = text.nfkc().collect();
        let plain = plain.trim();
        let spellings =
            BTreeSet::from([text.trim(), plain, plain.trim_start_matches('#').trim_start()]);

        let mut readings = Vec::new();
        let mut add =
            |key: Option<&str>, caller: Option<&str>, field: Option<(Option<&str>, &str)>| {
                let field = field.map(|(name, value)| (name.map(str::to_owned), value.to_owned()));
                readings.extend(filter.narrowed(
                    key.map(str::to_owned),
                    caller.map(str::to_owned),
                    field,
                ));
            };
        for text in spellings.into_iter().filter(|text| !text.is_empty()) {
            add(Some(text), None, None);
            add(None, Some(text), None);
            add(None, None, Some((None, text)));
            if let Some((name, value)) = text.split_once('=') {
                add(None, None, Some((Some(name.trim()), value.trim())));
            }
            // An event's key reaches the app with its source's name in front.
            let event = text.split_once(':').and_then(|(source, key)| Name::of_event(source, key));
            for id in text.parse().ok().into_iter().chain(event.map(|name| name.id())) {
                if let Some(Record { name, .. }) = self.0.read_any(id).await?.record {
                    add(Some(name.key.as_str()), Some(name.caller_text()), None);
                }
            }
        }
        Ok(readings)
    }

    pub async fn show(&self, id: Id) -> Result<Option<Entry>> {
        let (seen, history) = self.0.store().history(id).await?;
        Ok(seen.record.map(|record| Entry {
            history,
            answer: seen.answer,
            ..Entry::new(record, seen.now)
        }))
    }

    /// Nothing if it is kept with its cookies, since it may then be a login's.
    pub async fn answer(&self, Entry { record, answer, .. }: &Entry) -> Result<Option<Stored>> {
        let whole = match answer {
            Kept::Large(..=MAX_SHOWN_ANSWER) => {
                self.0.store().answer(record.name.id(), record.attempt.token).await?
            }
            kept => kept.clone().small(),
        };
        Ok(whole.filter(|answer| !answer.header_map().contains_key(SET_COOKIE)).map(Stored))
    }

    pub async fn payload(&self, id: Id) -> Result<Option<Stored>> {
        Ok(self.0.store().payload(id).await?.map(Stored))
    }
}
