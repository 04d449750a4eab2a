//! Where a request has its events, and each event its id and type.

use std::collections::HashMap;

use super::check::Check;
use super::sieve::Sieve;
use super::{Event, Posting, Refusal, Source};
use crate::digest::Digest;
use crate::json::{Json, Pointer};
use crate::settings::{Checked, require};
use crate::{Content, InvalidSettings, Key, Selector, Source as Origin};

/// How many events one request may have.
const MAX_EVENTS: usize = 10_000;
/// Each event of a batch gets its own copy of the envelope and the headers.
const MAX_SPLIT_BYTES: usize = 16 * 1024 * 1024;
/// What leaves room in a key for a source's name and a colon.
const MAX_ID_LEN: usize = Key::MAX_LEN - 65;

pub(super) struct Layout {
    events: Option<(String, Pointer)>,
    id: Vec<Selector>,
    kind: Vec<Selector>,
    pub(super) sieve: Sieve,
}

/// Where to put a made-up event's values.
pub struct Place<'a> {
    pub events: Option<&'a str>,
    pub id: &'a [Selector],
    pub kind: Option<&'a Selector>,
}

impl Layout {
    pub(super) fn new(base: &Source, source: &Source, check: &dyn Check) -> Checked<Self> {
        let or_base =
            |own: &Vec<Selector>, base| Vec::clone(if own.is_empty() { base } else { own });
        let (id, kind) = (or_base(&source.id, &base.id), or_base(&source.kind, &base.kind));
        let events = source.events.as_ref().or(base.events.as_ref()).map(|text| {
            let text = text.trim();
            let expected = r#"expected a JSON pointer such as "/events", or "" for the whole body"#;
            require(text.is_empty() || text.starts_with('/'), "events", expected)?;
            let pointer = text.parse().map_err(|why| InvalidSettings::new("events", why))?;
            let shared = "must be a JSON pointer, or a batch's events would all have one id";
            let is_own = |it: &Selector| matches!(it.source(), Origin::Json(_));
            require(id.is_empty() || id.iter().any(is_own), "id", shared)?;
            Ok((text.to_owned(), pointer))
        });

        for (key, selectors) in [("id", &id), ("type", &kind)] {
            for selector in selectors {
                let is_secret = check.is_in(selector.source())
                    || matches!(selector.source(), Origin::Header(name) if crate::CREDENTIAL_HEADERS.contains(name));
                require(
                    !is_secret,
                    key,
                    format!("{selector} is a credential, and is never stored"),
                )?;
            }
        }
        let sieve = Sieve::new(base, source, id.iter().chain(&kind), check);
        Ok(Self { events: events.transpose()?, id, kind, sieve })
    }

    pub(super) fn is_typed(&self) -> bool {
        !self.kind.is_empty()
    }

    pub(super) fn place(&self) -> Place<'_> {
        let events = self.events.as_ref().map(|(text, _)| text.as_str());
        Place { events, id: &self.id, kind: self.kind.first() }
    }

    /// One with an id comes once, though a batch may hold it twice.
    pub(super) fn events(
        &self,
        posting: &Posting,
        check: &dyn Check,
    ) -> Result<Vec<Event>, Refusal> {
        let content = posting.content();
        let reads_json = self.id.iter().any(|it| matches!(it.source(), Origin::Json(_)));
        let must_be_json = content.is_declared_json()
            || self.events.is_some()
            || (reads_json && !content.is_urlencoded());
        if must_be_json {
            json(posting)?;
        }
        let kept = self.sieve.keep(posting, check);

        let Some((text, pointer)) = &self.events else {
            let alone = Posting { body: posting.body.clone(), ..kept };
            return Ok(vec![self.event(&content, alone, 0)]);
        };
        let (before, items, after) = batch(posting, text, pointer)?;
        let headers: usize = kept.headers.iter().map(|(n, v)| n.as_str().len() + v.len()).sum();
        let copied = before.len() + after.len() + headers + kept.query.len();
        if copied * items.len() > MAX_SPLIT_BYTES {
            let fault = "the batch's envelope, repeated for each event, is more than 16 MiB";
            return Err(Refusal::TooLarge(fault.into()));
        }
        let (mut events, mut times_seen) = (Vec::new(), HashMap::new());
        for item in &items {
            let item = posting.body.slice(item.span_in(&posting.body));
            let content = Content::request(&posting.headers, &posting.query, Some(&item));
            let alone = Posting { body: [before, &item, after].concat().into(), ..kept.clone() };
            let event = self.event(&content, alone, 0);
            match *times_seen.entry(event.id().to_owned()).and_modify(|it| *it += 1).or_insert(0) {
                0 => events.push(event),
                _ if event.has_id => {}
                twins => events.push(self.event(&content, event.posting, twins)),
            }
        }
        if let ([_], [event]) = (&items[..], &mut events[..]) {
            event.posting.body = posting.body.clone();
        }
        Ok(events)
    }

    /// `twins` is how many equal events came before it in its batch.
    fn event(&self, content: &Content<'_>, posting: Posting, twins: usize) -> Event {
        let value =
            |selector| content.identifier(selector).filter(|value| !value.trim().is_empty());
        let kind = self.kind.iter().find_map(value);
        let id = self.id.iter().map(value).collect::<Option<Vec<_>>>().and_then(joined);
        let plain = id.clone().filter(|id| id.len() <= MAX_ID_LEN).and_then(|id| Key::new(id).ok());
        let key = plain.unwrap_or_else(|| {
            let mut digest = Digest::new("semel event");
            match &id {
                Some(id) => digest.item(id),
                // Not its other headers, in which a sender may count its tries.
                None => {
                    let kind = kind.as_deref().unwrap_or_default();
                    digest.item(&posting.body).item(&posting.query).item(kind).count(twins)
                }
            };
            Key::of_digest(&digest.finish::<32>())
        });
        Event { key, has_id: id.is_some(), kind, posting }
    }
}

/// No two lists of parts give one id.
fn joined(mut parts: Vec<String>) -> Option<String> {
    if parts.len() <= 1 {
        return parts.pop();
    }
    let escaped = parts.iter().map(|part| part.replace('%', "%25").replace(':', "%3A"));
    Some(escaped.collect::<Vec<_>>().join(":"))
}

fn json(posting: &Posting) -> Result<Json<'_>, Refusal> {
    Json::read(&posting.body)
        .map_err(|why| Refusal::Malformed(format!("the body is not JSON: {why}")))
}

/// An array's items, with the bytes before the first and after the last.
type Batch<'a> = (&'a [u8], Vec<Json<'a>>, &'a [u8]);

/// The array at `pointer`.
pub(super) fn batch<'a>(
    posting: &'a Posting,
    text: &str,
    pointer: &Pointer,
) -> Result<Batch<'a>, Refusal> {
    let place = if text.is_empty() { "the body" } else { text };
    let malformed = || Refusal::Malformed(format!("{place} is not one array of events"));
    let [array] = json(posting)?.find(pointer)[..] else { return Err(malformed()) };
    let items: Vec<_> = array.items().ok_or_else(malformed)?.take(MAX_EVENTS + 1).collect();
    if items.len() > MAX_EVENTS {
        return Err(Refusal::TooLarge(format!("the batch has more than {MAX_EVENTS} events")));
    }
    let span = array.span_in(&posting.body);
    Ok((&posting.body[..=span.start], items, &posting.body[span.end - 1..]))
}
