//! A report as a mail for a person.

use serde_json::Value;

use super::letter::one_line;

/// Its subject and its text. Each thing that a user wrote keeps to one line, so it cannot pose as a
/// line of Semel's.
pub(super) fn of_report(report: &Value) -> (String, String) {
    let line = |value: &Value| one_line(value.as_str().unwrap_or_default());
    let told = |report: &Value| {
        let link = report["url"].as_str().map(|url| format!("{url}\n")).unwrap_or_default();
        format!("{}.\n{link}", line(&report["summary"]))
    };
    let news = match report["type"].as_str() {
        Some("case.opened") => "Case opened: ",
        Some("case.closed") => "Case closed: ",
        Some("decision") => "Decided: ",
        _ => "",
    };
    let details = match report["reports"].as_array() {
        Some(shown) => {
            let rest =
                report["count"].as_u64().unwrap_or_default().saturating_sub(shown.len() as u64);
            let rest = (rest > 0).then(|| format!("And {rest} more.\n"));
            shown.iter().map(told).chain(rest).collect::<Vec<_>>().join("\n")
        }
        None => format!("{report:#}\n"),
    };
    let summary = line(&report["summary"]);
    let gist = summary.split(" (").next().unwrap_or_default();
    (format!("[Semel] {news}{gist}"), format!("{}\n{details}", told(report)))
}
