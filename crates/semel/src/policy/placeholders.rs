//! The placeholders of URLs and headers, such as `{id}`: which exist, and what each stands for.

use std::collections::BTreeMap;

use semel_core::FieldSelector;
use semel_core::ledger::Record;

use super::settings::{Checked, InvalidSettings};

/// The placeholders that a URL or a header may use besides recorded fields.
pub(crate) const PLACEHOLDERS: [&str; 3] = ["id", "key", "caller"];

/// What the placeholders stand for, for one record.
pub(crate) struct PlaceholderValues<'a> {
    record: &'a Record,
    id: String,
    key: String,
}

impl<'a> PlaceholderValues<'a> {
    pub(crate) fn of(record: &'a Record, key: String) -> Self {
        Self { record, id: record.name.id().to_string(), key }
    }

    pub(crate) fn get(&self, placeholder: &str) -> Option<&str> {
        match placeholder {
            "id" => Some(&self.id),
            "key" => Some(&self.key),
            "caller" => Some(self.record.name.caller_text()),
            field => self.record.request.fields.get(field).map(String::as_str),
        }
    }
}

/// Refuses a placeholder that could never be filled. `after_response` is whether fields that are
/// recorded from a response are known by the time `setting` is used.
pub(crate) fn check_placeholders<'a>(
    setting: &str,
    placeholders: impl Iterator<Item = &'a str>,
    record: &BTreeMap<String, FieldSelector>,
    after_response: bool,
) -> Checked {
    for name in placeholders {
        let fault = match (PLACEHOLDERS.contains(&name), record.get(name)) {
            (true, None) | (false, Some(FieldSelector::Request(_))) => continue,
            (false, Some(_)) if after_response => continue,
            (true, Some(_)) => "is Semel's own and also a recorded field; rename the field",
            (false, Some(_)) => "is recorded from the answer, and there is none yet",
            (false, None) => "is not {id}, {key}, {caller} or a field in `record`",
        };
        return Err(InvalidSettings::new(setting, format!("{{{name}}} {fault}")));
    }
    Ok(())
}
