//! Digests that stand in for what the ledger must not keep: a request, and who made it.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use memchr::memmem;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::digest::Digest;
use crate::json::canonical::NoCanonicalForm;
use crate::json::value::Json;
use crate::request::content::Content;
use crate::request::form::{self, Field};
use crate::request::limits::TooComplex;
use crate::request::selector::{Selector, ValueLocation};

/// Where a request is going.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    pub method: &'a str,
    pub host: &'a str,
    pub path: &'a str,
}

/// A version byte, then a digest of what a request means. `docs/reference/formats.md` specifies it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(#[serde(with = "hex")] pub Vec<u8>);

impl Fingerprint {
    const VERSION: u8 = 1;

    /// `ignore` leaves out query parameters, form fields and JSON values; `include` adds headers.
    pub fn of_request(
        target: Target<'_>,
        content: &Content<'_>,
        ignore: &[Selector],
        include: &[Selector],
    ) -> Result<Self, TooComplex> {
        let ignored = || ignore.iter().map(Selector::location);
        let mut digest = Digest::new("semel request");
        digest.item(target.method).item(target.host.to_ascii_lowercase()).item(target.path);

        let query = form::urlencoded(content.query.as_bytes())?;
        add_fields(&mut digest, &query, |name| {
            ignored()
                .any(|source| matches!(source, ValueLocation::Query(it) if it.as_bytes() == name))
        });

        let mut headers = Vec::new();
        for selector in include {
            if let ValueLocation::Header(name) = selector.location() {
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
                ignored().any(
                    |source| matches!(source, ValueLocation::Form(it) if it.as_bytes() == name),
                )
            });
        } else {
            digest.item("bytes").item(content.body.map_or(&[][..], |body| body));
        }
        Ok(Self::versioned(digest))
    }

    /// The fingerprint of a request that an app gives as JSON.
    pub fn of_json(json: &str) -> Self {
        let mut digest = Digest::new("semel value");
        digest.item(Self::canonical(json).as_deref().unwrap_or(json));
        Self::versioned(digest)
    }

    /// The text that [`Self::of_json`] hashes, if the JSON has one clear meaning.
    pub fn canonical(json: &str) -> Option<String> {
        Json::parse(json.as_bytes())?.canonical(&[]).ok()
    }

    /// The text that [`Self::of_json_payload`] hashes, if the JSON has one clear meaning. It is how PostgreSQL prints it.
    pub fn as_jsonb(json: &str) -> Option<String> {
        Json::parse(json.as_bytes())?.as_jsonb()
    }

    /// The fingerprint of a message's payload that came over HTTP. If that is JSON, it has the same fingerprint as when
    /// an app's transaction hands it over.
    pub fn of_payload(content: &Content<'_>) -> Result<Self, TooComplex> {
        let json = content.is_declared_json().then(|| content.json()).flatten();
        json.and_then(Self::of_jsonb).map_or_else(|| Self::of_bare_request(content), Ok)
    }

    /// The fingerprint of a message's payload that an app gives as JSON. `semel.send` computes the same in SQL.
    pub fn of_json_payload(json: &str) -> Self {
        Json::parse(json.as_bytes()).and_then(Self::of_jsonb).unwrap_or_else(|| Self::of_json(json))
    }

    /// Whether this is a fingerprint that schema 1 gave to this JSON payload. It had a form of its own for a payload
    /// that came over HTTP, and another for one that an app sent on SQLite.
    pub fn is_schema_1_form_of(&self, json: &str) -> bool {
        let headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let body = Bytes::copy_from_slice(json.as_bytes());
        *self == Self::of_json(json)
            || Self::of_bare_request(&Content::request(&headers, "", Some(&body))).as_ref()
                == Ok(self)
    }

    fn of_bare_request(content: &Content<'_>) -> Result<Self, TooComplex> {
        Self::of_request(Target { method: "", host: "", path: "" }, content, &[], &[])
    }

    fn of_jsonb(json: Json<'_>) -> Option<Self> {
        Some(Self([&[Self::VERSION][..], &Sha256::digest(json.as_jsonb()?)].concat()))
    }

    /// The fingerprint of a program and its arguments.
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

/// Gives the body's canonical JSON, or `None` if it is not JSON with one clear meaning.
fn canonical_json(
    content: &Content<'_>,
    ignore: &[Selector],
) -> Result<Option<String>, TooComplex> {
    let Some(json) = content.is_declared_json().then(|| content.json()).flatten() else {
        return Ok(None);
    };
    let pointers = ignore.iter().filter_map(|selector| match selector.location() {
        ValueLocation::Json(pointer) => Some(pointer),
        _ => None,
    });
    match json.canonical(&pointers.collect::<Vec<_>>()) {
        Ok(canonical) => Ok(Some(canonical)),
        Err(NoCanonicalForm::Ambiguous) => Ok(None),
        Err(NoCanonicalForm::TooDeep) => Err(TooComplex::Json),
    }
}

pub(crate) fn add_fields(
    digest: &mut Digest,
    fields: &[Field<'_>],
    ignored: impl Fn(&[u8]) -> bool,
) {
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
    memmem::find(name, b"[]").map_or(name, |end| &name[..end])
}
