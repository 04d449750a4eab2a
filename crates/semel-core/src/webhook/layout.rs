//! Where a request has its events, and each event its id and type.

use std::collections::{HashMap, HashSet};

use super::allow_list::AllowList;
use super::batch::{Batch, batch, json};
use super::check::verifier::Verifier;
use super::event::Event;
use super::identity::{Compared, KnownKeyAction, key_of};
use super::live::LiveRule;
use super::posting::WebhookRequest;
use super::refusal::Refusal;
use super::shared_ids;
use super::source::{Repeats, Source};
use crate::digest::Digest;
use crate::identity::key::Key;
use crate::json::pointer::Pointer;
use crate::request::content::{CREDENTIAL_HEADERS, Content};
use crate::request::selector::{Selector, ValueLocation};
use crate::settings::{Checked, InvalidSettings, require};

/// Each event of a batch gets its own copy of the envelope and the headers.
const MAX_SPLIT_BYTES: usize = 16 * 1024 * 1024;

pub(super) struct Layout {
    events: Option<(String, Pointer)>,
    id: Vec<Selector>,
    /// The built-in provider that chose where the id is. It is `None` where the user chose the id.
    id_of: Option<String>,
    /// What two events with one id may differ in. The id is among it, since it has several spellings.
    ignored: Vec<Selector>,
    repeats: Option<Repeats>,
    kind: Vec<Selector>,
    live: Vec<LiveRule>,
    pub(super) allow_list: AllowList,
}

/// Where to put a made-up event's values.
pub struct Place<'a> {
    pub events: Option<&'a str>,
    pub id: &'a [Selector],
    pub kind: Option<&'a Selector>,
}

impl Layout {
    pub(super) fn new(
        provider: &str,
        base: &Source,
        source: &Source,
        verifier: &dyn Verifier,
    ) -> Checked<Self> {
        let or_base =
            |own: &Vec<Selector>, base| Vec::clone(if own.is_empty() { base } else { own });
        let (id, kind) = (or_base(&source.id, &base.id), or_base(&source.kind, &base.kind));
        let events = source.events.as_ref().or(base.events.as_ref()).map(|text| {
            let text = text.trim();
            let expected = r#"expected a JSON pointer such as "/events", or "" for the whole body"#;
            require(text.is_empty() || text.starts_with('/'), "events", expected)?;
            let pointer = text.parse().map_err(|why| InvalidSettings::new("events", why))?;
            let shared = "must be a JSON pointer, or a batch's events would all have one id";
            let is_own = |it: &Selector| matches!(it.location(), ValueLocation::Json(_));
            require(id.is_empty() || id.iter().any(is_own), "id", shared)?;
            Ok((text.to_owned(), pointer))
        });

        for (key, selectors) in [("id", &id), ("type", &kind)] {
            for selector in selectors {
                let is_secret = verifier.is_in(selector.location())
                    || matches!(selector.location(), ValueLocation::Header(name) if CREDENTIAL_HEADERS.contains(name));
                require(
                    !is_secret,
                    key,
                    format!("{selector} is a credential, and is never stored"),
                )?;
            }
        }
        let allow_list = AllowList::new(base, source, id.iter().chain(&kind), verifier);
        let events = events.transpose()?;

        require(source.ignore.is_empty() || !id.is_empty(), "ignore", "needs `id`")?;
        let is_compared = |it: &Selector| !matches!(it.location(), ValueLocation::Header(_));
        require(source.ignore.iter().all(is_compared), "ignore", "headers are never compared")?;
        let ignored = [&id[..], &base.ignore, &source.ignore].concat();
        let is_built_in =
            id.iter().map(Selector::location).eq(base.id.iter().map(Selector::location));
        let id_of = is_built_in.then(|| provider.to_owned());
        let repeats = source.repeats.or(base.repeats);
        let live = source.live.as_ref().or(base.live.as_ref()).cloned().unwrap_or_default();
        let is_single = events.is_none() || live.is_empty();
        require(is_single, "live", "cannot be used with batches, whose events share one reply")?;
        Ok(Self { events, id, id_of, ignored, repeats, kind, live, allow_list })
    }

    /// Whether the settings say how to tell a repeat.
    pub(super) fn knows_repeats(&self) -> bool {
        !self.id.is_empty() || self.may_lack_ids()
    }

    pub(super) fn may_lack_ids(&self) -> bool {
        self.repeats.is_some()
    }

    pub(super) fn has_live_requests(&self) -> bool {
        !self.live.is_empty()
    }

    pub(super) fn is_typed(&self) -> bool {
        !self.kind.is_empty()
    }

    pub(super) fn place(&self) -> Place<'_> {
        let events = self.events.as_ref().map(|(text, _)| text.as_str());
        Place { events, id: &self.id, kind: self.kind.first() }
    }

    /// An event with an id comes once, though a batch may hold it twice.
    pub(super) fn events(
        &self,
        posting: &WebhookRequest,
        verifier: &dyn Verifier,
    ) -> Result<Vec<Event>, Refusal> {
        let content = posting.content();
        let reads_json = self.id.iter().any(|it| matches!(it.location(), ValueLocation::Json(_)));
        let must_be_json = content.is_declared_json()
            || self.events.is_some()
            || (reads_json && !content.is_urlencoded());
        if must_be_json {
            json(posting)?;
        }
        let kept = self.allow_list.keep(posting, verifier);

        let Some((text, pointer)) = &self.events else {
            let alone = WebhookRequest { body: posting.body.clone(), ..kept };
            return Ok(vec![self.event(&content, alone, 0)]);
        };
        let Batch { before, items, after } = batch(posting, text, pointer)?;
        let headers: usize = kept.headers.iter().map(|(n, v)| n.as_str().len() + v.len()).sum();
        let copied = before.len() + after.len() + headers + kept.query.len();
        if copied * items.len() > MAX_SPLIT_BYTES {
            let fault = "the batch's envelope, repeated for each event, is more than 16 MiB";
            return Err(Refusal::TooLarge(fault.into()));
        }
        let (mut events, mut times_seen) = (Vec::new(), HashMap::new());
        let mut seen = HashSet::new();
        for item in &items {
            let item = posting.body.slice(item.span_in(&posting.body));
            let content = Content::request(&posting.headers, &posting.query, Some(&item));
            let alone =
                WebhookRequest { body: [before, &item, after].concat().into(), ..kept.clone() };
            let event = self.event(&content, alone, 0);
            let key = event.key.to_string();
            if event.has_id {
                events.extend(seen.insert((key, event.fingerprint.0.clone())).then_some(event));
                continue;
            }
            match *times_seen.entry(key).and_modify(|it| *it += 1).or_insert(0) {
                0 => events.push(event),
                twins => events.push(self.event(&content, event.posting, twins)),
            }
        }
        if let ([_], [event]) = (&items[..], &mut events[..]) {
            event.posting.body = posting.body.clone();
        }
        Ok(events)
    }

    /// `twins` is how many equal events came before it in its batch.
    fn event(&self, content: &Content<'_>, posting: WebhookRequest, twins: usize) -> Event {
        let value =
            |selector| content.identifier(selector).filter(|value| !value.trim().is_empty());
        let kind = self.kind.iter().find_map(value);
        let id = self.id.iter().map(value).collect::<Option<Vec<_>>>().and_then(joined);
        let named_kind = kind.as_deref().unwrap_or_default();
        let key = id.as_deref().map(key_of).unwrap_or_else(|| {
            let mut digest = Digest::new("semel event");
            // The event's other headers are left out, since a sender may count its tries in them.
            digest.item(&posting.body).item(&posting.query).item(named_kind).count(twins);
            Key::of_digest(&digest.finish::<32>())
        });
        let (compared, treatment) = match (&id, &self.id_of) {
            (None, _) => (Compared::Only(&[]), self.repeats.into()),
            (Some(_), None) => (Compared::AllBut(&self.ignored), KnownKeyAction::Hold),
            (Some(_), Some(provider)) => {
                shared_ids::comparison(provider, named_kind, &self.ignored)
            }
        };
        let fingerprint = compared.fingerprint(named_kind, content, &posting.query);
        let has_id = id.is_some();
        let needs_reply = self.live.iter().any(|rule| rule.matches(content));
        let id = key.clone();
        let mut event =
            Event { id, key, fingerprint, treatment, has_id, kind, needs_reply, posting };
        if has_id && treatment == KnownKeyAction::Deliver {
            event.id = event.own_key();
        }
        event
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
