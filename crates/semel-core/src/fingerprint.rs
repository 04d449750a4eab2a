//! Digests that stand in for what the ledger must not keep: a request, and who made it.

use crate::digest::Digest;
use crate::form::{self, Field};
use crate::json::{Json, NoCanonicalForm};
use crate::{Caller, Content, Id, Selector, Source, TooComplex};

/// Where a request is going.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    pub method: &'a str,
    pub host: &'a str,
    pub path: &'a str,
}

/// A version byte, then a digest of what a request means. `docs/formats.md` specifies it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fingerprint(pub Vec<u8>);

impl Fingerprint {
    const VERSION: u8 = 1;

    /// `ignore` leaves out query parameters, form fields and JSON values; `include` adds headers.
    pub fn of_request(
        target: Target<'_>,
        content: &Content<'_>,
        ignore: &[Selector],
        include: &[Selector],
    ) -> Result<Self, TooComplex> {
        let ignored = || ignore.iter().map(Selector::source);
        let mut digest = Digest::new("semel request");
        digest.item(target.method).item(target.host.to_ascii_lowercase()).item(target.path);

        let query = form::urlencoded(content.query.as_bytes())?;
        add_fields(&mut digest, &query, |name| {
            ignored().any(|source| matches!(source, Source::Query(it) if it.as_bytes() == name))
        });

        let mut headers = Vec::new();
        for selector in include {
            if let Source::Header(name) = selector.source() {
                let values = content.headers.get_all(name).iter();
                headers.extend(values.map(|value| (name.as_str(), value.as_bytes())));
            }
        }
        headers.sort_by_key(|(name, _)| *name);
        digest.count(headers.len());
        for (name, value) in headers {
            digest.item(name).item(value);
        }

        if let Some(json) = canonical_json(content, ignore)? {
            digest.item("json").item(json);
        } else if let Some(fields) = content.form()? {
            add_fields(digest.item("form"), fields, |name| {
                ignored().any(|source| matches!(source, Source::Form(it) if it.as_bytes() == name))
            });
        } else {
            digest.item("bytes").item(content.body.map_or(&[][..], |body| body));
        }
        Ok(Self::versioned(digest))
    }

    /// Of a request that an app gives as JSON.
    pub fn of_json(json: &str) -> Self {
        let mut digest = Digest::new("semel value");
        digest.item(Self::canonical(json).as_deref().unwrap_or(json));
        Self::versioned(digest)
    }

    /// The text that [`Self::of_json`] hashes, if the JSON has one clear meaning.
    pub fn canonical(json: &str) -> Option<String> {
        Json::parse(json.as_bytes())?.canonical(&[]).ok()
    }

    /// Of a message's payload that came over HTTP, by its meaning as for a request.
    pub fn of_payload(content: &Content<'_>) -> Result<Self, TooComplex> {
        Self::of_request(Target { method: "", host: "", path: "" }, content, &[], &[])
    }

    /// Of a program and its arguments.
    pub fn of_command(words: &[Vec<u8>]) -> Self {
        let mut digest = Digest::new("semel command");
        for word in words {
            digest.item(word);
        }
        Self::versioned(digest)
    }

    fn versioned(digest: Digest) -> Self {
        Self([&[Self::VERSION][..], &digest.finish::<32>()].concat())
    }
}

/// `None` for a body that is not JSON with one clear meaning.
fn canonical_json(
    content: &Content<'_>,
    ignore: &[Selector],
) -> Result<Option<String>, TooComplex> {
    let Some(json) = content.is_declared_json().then(|| content.json()).flatten() else {
        return Ok(None);
    };
    let pointers = ignore.iter().filter_map(|selector| match selector.source() {
        Source::Json(pointer) => Some(pointer),
        _ => None,
    });
    match json.canonical(&pointers.collect::<Vec<_>>()) {
        Ok(canonical) => Ok(Some(canonical)),
        Err(NoCanonicalForm::Ambiguous) => Ok(None),
        Err(NoCanonicalForm::TooDeep) => Err(TooComplex::Json),
    }
}

fn add_fields(digest: &mut Digest, fields: &[Field<'_>], ignored: impl Fn(&[u8]) -> bool) {
    let mut fields: Vec<_> = fields.iter().filter(|field| !ignored(&field.name)).collect();
    fields.sort_by_key(|field| list_name(&field.name));
    digest.count(fields.len());
    for Field { name, labels: [disposition, media_type], value, .. } in fields {
        digest.item(name).item(disposition).item(media_type).item(value);
    }
}

/// The part of a name before `[]`. Fields that share it keep their order, since Rails and PHP
/// build a list from it: `item[][sku]=a&item[][count]=1&item[][sku]=b`.
fn list_name(name: &[u8]) -> &[u8] {
    name.windows(2).position(|pair| pair == b"[]").map_or(name, |end| &name[..end])
}

/// Who may see the answer of a key that is in the shared space.
///
/// The record's id is hashed in, so the ledger does not show which records have one owner.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Owner(pub [u8; 16]);

impl Owner {
    pub fn of_caller(id: Id, caller: &Caller) -> Self {
        let mut digest = Digest::new("semel caller");
        digest.item(id.0).item(caller.as_str());
        Self(digest.finish())
    }

    /// The order of the (name, value) pairs does not count.
    pub fn of_credentials(id: Id, mut credentials: Vec<(&str, &[u8])>) -> Self {
        credentials.sort_unstable();
        let mut digest = Digest::new("semel credentials");
        digest.item(id.0);
        for (name, value) in credentials {
            digest.item(name).item(value);
        }
        Self(digest.finish())
    }
}
