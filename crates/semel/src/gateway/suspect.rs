//! Holding back a request that is like an earlier one under another key, and asking its client.

use bytes::Bytes;
use http::HeaderMap;
use semel_core::ledger::Record;
use semel_core::similar::Customer;
use semel_core::{Content, Key, Selector};
use serde_json::json;

use super::Gateway;
use super::page::is_navigation;
use super::plan::Policy;
use super::problem::Problem;
use crate::keys::Entry;
use crate::similar::{Comparison, Newcomer};

/// The name of a header, and of a form's field.
pub(super) const CONFIRM: &str = "Semel-Confirm";
/// Of a form's text, beyond which the page does not offer to send it again.
const MAX_ECHOED: usize = 1024 * 1024;

/// What the comparison needs of a request besides its record.
pub(super) struct Comparable {
    pub(super) customer: Customer,
    pub(super) confirms: Option<Key>,
    /// Only of a browser's navigation, whose page must be able to send the form again.
    pub(super) form: Option<(HeaderMap, Bytes)>,
}

impl Comparable {
    pub(super) fn new(
        customer: Customer,
        confirms: Option<Key>,
        headers: &HeaderMap,
        body: Option<&Bytes>,
    ) -> Self {
        let form = body.filter(|_| is_navigation(headers)).map(|it| (headers.clone(), it.clone()));
        Self { customer, confirms, form }
    }
}

pub(super) fn confirm_selectors() -> Vec<Selector> {
    ["header", "form"].iter().filter_map(|kind| format!("{kind}:{CONFIRM}").parse().ok()).collect()
}

/// After an error the request must not be sent.
pub(super) async fn check(
    gateway: &Gateway,
    policy: &Policy,
    order: &Record,
    Comparable { customer, confirms, form }: Comparable,
) -> Result<(), Problem> {
    let comparison =
        Comparison { ledger: &gateway.ledger, rules: &policy.similar, customer: &customer, order };
    let asked = comparison.make(Newcomer::Waiting { confirms: confirms.as_ref() }).await;
    let Some(Entry { record, state, .. }) = asked.map_err(|_| Problem::store_unavailable())? else {
        return Ok(());
    };
    let compared = |name: &String| policy.similar.iter().any(|rule| rule.same.contains(name));
    let mut fields = record.request.fields;
    fields.retain(|name, _| compared(name));
    let (key, at) = (record.name.key.as_str(), record.started_at.to_string());
    let similar = json!({ "key": key, "at": at, "state": state.as_str(), "fields": fields });
    let form =
        form.and_then(|(headers, body)| echo(&Content::request(&headers, "", Some(&body)), key));
    Err(Problem::suspected_duplicate(similar, form))
}

/// The form with the confirmation added. `None` if a page could not send the same again.
fn echo(content: &Content<'_>, earlier: &str) -> Option<serde_json::Value> {
    let (mut fields, is_multipart) = content.form_as_text()?;
    fields.retain(|(name, _)| name != CONFIRM);
    fields.push((CONFIRM.into(), Some(earlier.into())));
    let size: usize =
        fields.iter().map(|(name, it)| name.len() + it.as_ref().map_or(0, String::len)).sum();
    let enctype =
        if is_multipart { "multipart/form-data" } else { "application/x-www-form-urlencoded" };
    let field = |(name, value): (_, Option<_>)| json!({ "name": name, "is_file": value.is_none(), "value": value });
    (size <= MAX_ECHOED).then(|| json!({ "enctype": enctype, "fields": fields.into_iter().map(field).collect::<Vec<_>>() }))
}
