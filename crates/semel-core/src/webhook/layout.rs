//! Where a request has its events, and each event its id and type.

use std::collections::HashSet;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use sha2::{Digest as _, Sha256};

use super::check::Check;
use super::{Event, Posting, Refusal, Source};
use crate::json::{Json, Pointer};
use crate::settings::{Checked, require};
use crate::text::matches_pattern;
use crate::{Content, InvalidSettings, Key, Selector, Source as Origin};

/// How many events one request may have.
const MAX_EVENTS: usize = 10_000;
/// Each event of a batch gets its own copy of the envelope and the headers.
const MAX_SPLIT_BYTES: usize = 16 * 1024 * 1024;
/// What leaves room in a key for a source's name and a colon.
const MAX_ID_LEN: usize = Key::MAX_LEN - 65;
/// No pattern passes these on, since they are about the connection.
const NEVER_KEPT: [&str; 9] = [
    "host",
    "connection",
    "keep-alive",
    "content-length",
    "transfer-encoding",
    "te",
    "trailer",
    "upgrade",
    "expect",
];

pub(super) struct Layout {
    events: Option<(String, Pointer)>,
    id: Vec<Selector>,
    kind: Vec<Selector>,
    /// Patterns, in lower case.
    headers: Vec<String>,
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

        let mut needed =
            [CONTENT_TYPE, USER_AGENT].into_iter().chain(check.needs()).collect::<Vec<_>>();
        for (key, selectors) in [("id", &id), ("type", &kind)] {
            for selector in selectors {
                let secret = format!("{selector} is a credential, and is never stored");
                require(!check.is_in(selector), key, &secret)?;
                if let Origin::Header(name) = selector.source() {
                    require(!is_credential(name), key, &secret)?;
                    needed.push(name.clone());
                }
            }
        }
        let patterns = base.headers.iter().chain(&source.headers);
        let patterns = patterns.map(|pattern| pattern.trim().to_ascii_lowercase());
        let headers = patterns.chain(needed.iter().map(HeaderName::to_string)).collect();
        Ok(Self { events: events.transpose()?, id, kind, headers })
    }

    pub(super) fn is_typed(&self) -> bool {
        !self.kind.is_empty()
    }

    pub(super) fn place(&self) -> Place<'_> {
        let events = self.events.as_ref().map(|(text, _)| text.as_str());
        Place { events, id: &self.id, kind: self.kind.first() }
    }

    /// Each once, though a batch may hold it twice.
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
        let query = if check.signs_url() { posting.query.clone() } else { String::new() };
        let kept =
            Posting { query, headers: self.kept(&posting.headers, check), body: Bytes::new() };

        let Some((text, pointer)) = &self.events else {
            return Ok(vec![self.event(&content, Posting { body: posting.body.clone(), ..kept })]);
        };
        let (before, items, after) = batch(posting, text, pointer)?;
        let headers: usize = kept.headers.iter().map(|(n, v)| n.as_str().len() + v.len()).sum();
        let copied = before.len() + after.len() + headers + kept.query.len();
        if copied * items.len() > MAX_SPLIT_BYTES {
            let fault = "the batch's envelope, repeated for each event, is more than 16 MiB";
            return Err(Refusal::TooLarge(fault.into()));
        }
        let event = |item: &Json<'_>| {
            let item = posting.body.slice(item.span_in(&posting.body));
            let body = match items.len() {
                1 => posting.body.clone(),
                _ => [before, &item, after].concat().into(),
            };
            let content = Content::request(&posting.headers, &posting.query, Some(&item));
            self.event(&content, Posting { body, ..kept.clone() })
        };
        let mut seen = HashSet::new();
        Ok(items.iter().map(event).filter(|event| seen.insert(event.id().to_owned())).collect())
    }

    fn event(&self, content: &Content<'_>, posting: Posting) -> Event {
        let value = |selector| content.value(selector).filter(|value| !value.trim().is_empty());
        let parts: Option<Vec<_>> = self.id.iter().map(value).collect();
        let id = parts.filter(|parts| !parts.is_empty()).map(|parts| match &parts[..] {
            [whole] => whole.clone(),
            // So that no two lists of parts give one id.
            _ => parts
                .iter()
                .map(|it| it.replace('%', "%25").replace(':', "%3A"))
                .collect::<Vec<_>>()
                .join(":"),
        });
        let plain = id.clone().filter(|id| id.len() <= MAX_ID_LEN).and_then(|id| Key::new(id).ok());
        let key = plain.unwrap_or_else(|| {
            let digest = match &id {
                Some(id) => Sha256::new().chain_update(id),
                None => Sha256::new()
                    .chain_update(content.body.map_or(&[][..], |it| it))
                    .chain_update(&posting.query),
            };
            Key::of_digest(&digest.finalize())
        });
        Event { key, has_id: id.is_some(), kind: self.kind.iter().find_map(value), posting }
    }

    /// The signature's header stays, emptied, to say which of the provider's forms to sign in.
    fn kept(&self, headers: &HeaderMap, check: &dyn Check) -> HeaderMap {
        let is_kept = |name: &HeaderName| {
            let text = name.as_str();
            self.headers.iter().any(|pattern| matches_pattern(pattern, text))
                && !(is_credential(name) || NEVER_KEPT.contains(&text) || text.starts_with("semel"))
        };
        let kept = headers.iter().filter(|(name, _)| is_kept(name));
        let mut kept: HeaderMap = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        if let Some(name) = check.header() {
            kept.insert(name, HeaderValue::from_static(""));
        }
        kept
    }
}

fn is_credential(name: &HeaderName) -> bool {
    [AUTHORIZATION, PROXY_AUTHORIZATION, COOKIE].contains(name) || name == "x-api-key"
}

fn json(posting: &Posting) -> Result<Json<'_>, Refusal> {
    Json::read(&posting.body)
        .map_err(|why| Refusal::Malformed(format!("the body is not JSON: {why}")))
}

/// The items of the array at `pointer`, with the bytes before the first and after the last.
pub(super) fn batch<'a>(
    posting: &'a Posting,
    text: &str,
    pointer: &Pointer,
) -> Result<(&'a [u8], Vec<Json<'a>>, &'a [u8]), Refusal> {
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
