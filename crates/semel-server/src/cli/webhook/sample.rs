//! Making up an event in a source's own layout.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::HeaderName;
use http::header::CONTENT_TYPE;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use semel::webhook::Source;
use semel_core::webhook::{Place, WebhookRequest};
use semel_core::{Selector, ValueLocation as Origin};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, Default)]
#[serde(default)]
struct Sample {
    #[serde(rename = "type")]
    kind: Option<String>,
    body: Option<String>,
    headers: BTreeMap<String, String>,
}

/// What the user chose. A body of their own is sent as it is.
pub(super) struct SampleOptions {
    pub(super) id: String,
    pub(super) kind: Option<String>,
    pub(super) body: Option<Bytes>,
}

pub(super) fn make(
    source: &Source,
    place: &Place<'_>,
    options: SampleOptions,
) -> Result<WebhookRequest> {
    let mut samples: BTreeMap<String, Sample> = toml::from_str(include_str!("samples.toml"))?;
    let provider = source.provider.as_ref().map(|name| name.trim().to_ascii_lowercase());
    let sample = provider.as_ref().and_then(|name| samples.remove(name)).unwrap_or_default();
    // Without a secret, Mollie's source takes its classic webhooks, which are a form with an id.
    let is_classic = provider.as_deref() == Some("mollie") && source.secret.is_empty();
    let body = options.body.or_else(|| is_classic.then(|| format!("id={}", options.id).into()));
    let wanted = source.types.first().map(|pattern| pattern.replace('*', "sample"));
    let usual = sample.kind.filter(|it| source.types.is_empty() || source.types.contains(it));
    let kind = options.kind.or(usual).or(wanted).unwrap_or_else(|| "sample".into());
    let is_form =
        place.id.iter().chain(place.kind).any(|it| matches!(it.location(), Origin::Form(_)));

    let mut posting = WebhookRequest::default();
    for (name, value) in sample.headers {
        posting.headers.insert(name.parse::<HeaderName>()?, value.parse()?);
    }
    let query = source.public_url.as_ref().and_then(|url| url.trim().split_once('?'));
    posting.query = query.map(|(_, query)| query.into()).unwrap_or_default();
    let mut form = sample.body.clone().filter(|_| is_form).unwrap_or_default();
    let plain_id = format!("_{}", options.id.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    let json = sample.body.and_then(|body| body.replace("_ID", &plain_id).parse().ok());
    let mut json = json.unwrap_or(json!({}));

    let ids = place.id.iter().map(|selector| (selector, &options.id));
    for (selector, value) in ids.chain(place.kind.map(|selector| (selector, &kind))) {
        match selector.location() {
            Origin::Header(name) => drop(posting.headers.insert(name, value.parse()?)),
            Origin::Query(name) => add_pair(&mut posting.query, name, value),
            Origin::Form(name) => add_pair(&mut form, name, value),
            Origin::Json(_) => {
                let slot = member(event_in(&mut json, place.events)?, &selector.to_string())?;
                // A sample has the other parts of a joined id, and the type comes last.
                if slot.is_null() || place.kind.is_some_and(|it: &Selector| it == selector) {
                    *slot = value.as_str().into();
                }
            }
        }
    }
    event_in(&mut json, place.events)?;

    posting.body = body.unwrap_or_else(|| if is_form { form } else { json.to_string() }.into());
    let is_json = posting.body.trim_ascii_start().first().is_some_and(|it| b"{[\xef".contains(it));
    let media_type = if is_json { "application/json" } else { "application/x-www-form-urlencoded" };
    posting.headers.insert(CONTENT_TYPE, media_type.parse()?);
    Ok(posting)
}

fn add_pair(pairs: &mut String, name: &str, value: &str) {
    let [name, value] = [name, value].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
    let separator = if pairs.is_empty() { "" } else { "&" };
    *pairs = format!("{pairs}{separator}{name}={value}");
}

fn event_in<'a>(body: &'a mut Value, events: Option<&str>) -> Result<&'a mut Value> {
    let Some(pointer) = events else { return Ok(body) };
    let batch = member(body, pointer)?;
    if !batch.is_array() {
        *batch = json!([{}]);
    }
    batch.get_mut(0).context("the sample has no event")
}

/// The value at `pointer`, made with the objects around it if need be.
fn member<'a>(mut value: &'a mut Value, pointer: &str) -> Result<&'a mut Value> {
    for step in pointer.split('/').skip(1).map(|it| it.replace("~1", "/").replace("~0", "~")) {
        if !value.is_object() && !value.is_null() {
            bail!("no sample can be made with {pointer}; give one with --body");
        }
        value = &mut value[step];
    }
    Ok(value)
}
