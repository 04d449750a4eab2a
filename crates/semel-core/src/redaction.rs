//! Taking one caller's data out of a stored report. What the app needs to act on it stays: its id and
//! type, the decision, and the names and states of its records.

use std::collections::{BTreeMap, HashSet};

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::identity::caller::Caller;
use crate::identity::name::Id;
use crate::report::unreadable;
use crate::text::Invalid;

/// Says which records a redaction is about.
#[derive(Debug)]
pub struct Redactor {
    pub caller: Caller,
    /// The records that are theirs although they do not have that caller.
    pub records: HashSet<Id>,
}

/// A report without the caller's data.
#[derive(Debug)]
pub struct Redacted {
    report: Value,
    /// The ids of the reports that were about the caller. A group can hold several.
    pub ids: Vec<String>,
}

impl Redactor {
    /// Gives `None` if the report is not about the caller. Redacting twice gives the same bytes.
    pub fn redact(&self, json: &[u8]) -> Result<Option<Redacted>, Invalid> {
        let mut report = without_response(json).map_err(unreadable)?;
        let ids: Vec<_> = match report.get_mut("reports").and_then(Value::as_array_mut) {
            Some(group) => group.iter_mut().filter_map(|it| self.redact_one(it)).collect(),
            None => self.redact_one(&mut report).into_iter().collect(),
        };
        Ok((!ids.is_empty()).then_some(Redacted { report, ids }))
    }

    /// Whether this text is the caller's id, or that of one of their records.
    pub fn is_named_by(&self, text: &str) -> bool {
        text == self.caller.as_str() || text.parse().is_ok_and(|id| self.records.contains(&id))
    }

    fn owns(&self, record: &Value) -> bool {
        // A report has a caller too, which is no user.
        let has_caller =
            record["caller"] == self.caller.as_str() && record["destination"].is_null();
        let id = record["id"].as_str().and_then(|id| id.parse().ok());
        has_caller || id.is_some_and(|id| self.records.contains(&id))
    }

    /// Gives the report's id if it was about the caller.
    fn redact_one(&self, report: &mut Value) -> Option<String> {
        let duplicates = report["decision"]["duplicates"].as_array().map_or(0, Vec::len);
        let places: Vec<_> = (0..duplicates)
            .map(|index| format!("/decision/duplicates/{index}"))
            .chain(["/record".into(), "/decision/original".into()])
            .collect();
        places.iter().filter_map(|place| report.pointer(place)).find(|it| self.owns(it))?;

        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (id, state) = (text(&report["record"]["id"]), text(&report["record"]["state"]));
        report["summary"] = format!("The record {id} is {state}; its details were erased").into();
        report["erased"] = true.into();
        let mut replace = |place: &str, blank: Value| {
            report.pointer_mut(place).into_iter().for_each(|value| *value = blank.clone());
        };
        replace("/decision/note", json!("erased"));
        for place in places {
            replace(&format!("{place}/fields"), json!({}));
            replace(&format!("{place}/path"), json!(""));
            replace(&format!("{place}/group"), json!(""));
        }
        Some(text(&report["id"]))
    }
}

/// The response is never parsed: it is the app's JSON, which can be too deep or have too large a
/// number.
fn without_response(json: &[u8]) -> serde_json::Result<Value> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_slice(json)?;
    let read = |(name, raw): (String, &RawValue)| {
        let value = if name == "answer" { Value::Null } else { raw.get().parse()? };
        Ok((name, value))
    };
    members.into_iter().map(read).collect::<Result<Map<_, _>, _>>().map(Value::Object)
}

impl Redacted {
    pub fn json(&self) -> String {
        self.report.to_string()
    }

    /// Whether a value that was recorded from the report is still in it.
    pub fn has(&self, recorded: &str) -> bool {
        fn has(value: &Value, recorded: &str) -> bool {
            match value {
                Value::Array(items) => items.iter().any(|it| has(it, recorded)),
                Value::Object(members) => members.values().any(|it| has(it, recorded)),
                Value::String(text) => text == recorded,
                other => recorded.parse::<Value>().is_ok_and(|it| it == *other),
            }
        }
        has(&self.report, recorded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redactor(caller: &str) -> Redactor {
        Redactor { caller: Caller::new(caller).unwrap(), records: HashSet::new() }
    }

    #[test]
    fn a_response_that_no_parser_would_take_is_removed_all_the_same() {
        let deep = format!("{}1e999{}", "[".repeat(500), "]".repeat(500));
        let report =
            format!(r#"{{"id":"r","record":{{"caller":"7"}},"answer":{{"json":{deep}}}}}"#);
        let once = redactor("7").redact(report.as_bytes()).unwrap().unwrap().json();
        assert!(once.contains(r#""answer":null"#), "{once}");
        assert_eq!(redactor("7").redact(once.as_bytes()).unwrap().unwrap().json(), once);
        assert!(redactor("8").redact(report.as_bytes()).unwrap().is_none());
    }

    #[test]
    fn the_caller_of_a_report_is_no_user() {
        let report = json!({ "id": "r", "record": { "caller": "report", "destination": "shop" } });
        assert!(redactor("report").redact(report.to_string().as_bytes()).unwrap().is_none());
    }
}
