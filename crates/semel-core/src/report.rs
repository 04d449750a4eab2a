//! Reports: the messages that tell of outcomes, decisions and cases. `docs/reports.md` specifies them.

use serde::Serialize;
use serde_json::{Value, json};

use crate::digest::Digest;
use crate::ledger::{CaseStep, Change, Options, Record, Ruling, State};
use crate::time::Moment;
use crate::view::{AnswerParts, AnswerView, RecordView};
use crate::{Id, Invalid, Name, Scope};

/// Reports have callers of their own, so their keys cannot meet those that an app chooses.
const OF_OUTCOME: &str = "report";
const OF_CASE: &str = "case-report";

/// A message to be written in the commit that it reports.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub name: Name,
    pub destination: String,
    pub json: String,
    /// Of a case's report. It is held, and then sent with the others of its topic, by [`of_held`].
    pub topic: Option<String>,
}

pub fn is_report(name: &Name) -> bool {
    name.scope.is_destination() && name.caller.is_some()
}

pub(crate) fn is_of_case(name: &Name) -> bool {
    is_report(name) && name.caller_text() == OF_CASE
}

#[derive(Serialize)]
struct Envelope {
    r#type: &'static str,
    id: String,
    at: Moment,
    summary: String,
    record: Option<RecordView>,
    answer: Option<AnswerView>,
    case: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Value>,
}

/// The destination that hears what a person decides on this record.
pub fn decisions_to<'a>(record: &'a Record, options: &'a Options) -> Option<&'a String> {
    let named = options.report_decisions_to.as_ref().or(record.request.report_to.as_ref());
    named.filter(|_| !is_report(&record.name))
}

/// The reports of a change. `answer` is the one that the change stores.
pub fn of_change(
    change: &Change,
    answer: Option<AnswerParts<'_>>,
    options: &Options,
) -> Result<Vec<Report>, Invalid> {
    let Change { record, at, steps, cases, is_outcome, .. } = change;
    let envelope = |kind| {
        let mut unique = Digest::new("semel report");
        unique
            .item(kind)
            .item(record.name.id().0)
            .item(record.attempt.token.0)
            .count(record.steps as usize);
        Envelope {
            r#type: kind,
            id: Id(unique.finish()).to_string(),
            at: *at,
            summary: summary(record),
            record: Some(RecordView::new(record, record.state)),
            answer: None,
            case: None,
            decision: None,
        }
    };
    let is_suspicion = record.name.scope == Scope::Suspicion;
    let told = record.request.report_to.as_ref().filter(|_| *is_outcome && !is_suspicion);
    let outcome = told.map(|destination| {
        let answer = answer.map(AnswerView::new);
        Envelope { answer, ..envelope("outcome") }.addressed(destination, OF_OUTCOME)
    });

    let decided = steps.iter().find_map(|step| Some((step, step.action(&record.name.scope)?)));
    let decision =
        decided.zip(decisions_to(record, options)).map(|((step, action), destination)| {
            // A suspicion's answer is an object that has the orders which were ruled on.
            let orders =
                answer.filter(|_| is_suspicion).and_then(|it| serde_json::from_slice(it.1).ok());
            let mut decision: serde_json::Map<_, _> = orders.unwrap_or_default();
            let said = [
                ("as", json!(action.as_str())),
                ("by", json!(step.by)),
                ("note", json!(step.detail)),
            ];
            decision.extend(said.map(|(name, value)| (name.into(), value)));
            let closed = cases.iter().find(|step| !step.opens);
            let case = closed.map(|step| case_json(step, record.destination()));
            Envelope { case, decision: Some(decision.into()), ..envelope("decision") }
                .addressed(destination, OF_OUTCOME)
        });

    let cases = cases.iter().filter_map(|step| of_case(step, record.destination(), Some(record)));
    outcome.into_iter().chain(decision).chain(cases).collect()
}

/// `None` if nobody is told of the case.
pub fn of_case(
    step: &CaseStep,
    destination: &str,
    record: Option<&Record>,
) -> Option<Result<Report, Invalid>> {
    let CaseStep { case, opens, at, detail, .. } = step;
    let (kind, state) = if *opens { ("case.opened", "opened") } else { ("case.closed", "closed") };
    let to = case.report_to.as_ref()?;
    let envelope = Envelope {
        r#type: kind,
        id: format!("{}-{state}", case.id),
        at: *at,
        summary: detail.clone(),
        record: record.map(|record| RecordView::new(record, record.state)),
        answer: None,
        case: Some(case_json(step, destination)),
        decision: None,
    };
    let topic = Some(format!("{to} {state} {} {destination}", case.cause.as_str()));
    Some(envelope.addressed(to, OF_CASE).map(|report| Report { topic, ..report }))
}

fn case_json(CaseStep { case, by, .. }: &CaseStep, destination: &str) -> Value {
    let destination = (!destination.is_empty()).then_some(destination);
    json!({ "id": case.id.to_string(), "cause": case.cause.as_str(), "destination": destination, "by": by })
}

/// The one report that stands for `count` held ones of a topic, of which `oldest` has some. `console`
/// is the admin port as people reach it.
pub fn of_held(
    destination: &str,
    oldest: &[String],
    count: u32,
    console: Option<&str>,
) -> Result<Report, Invalid> {
    let mut reports = oldest
        .iter()
        .map(|json| serde_json::from_str(json))
        .collect::<Result<Vec<Value>, _>>()
        .map_err(unreadable)?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let link = |path: String| console.map(|origin| format!("{origin}/console/cases{path}"));
    for report in &mut reports {
        report["url"] = link(format!("/{}", text(&report["case"]["id"]))).into();
    }
    let first = reports.first().ok_or_else(|| unreadable("there is none"))?;
    let report = if count == 1 {
        first.clone()
    } else {
        let (case, opens) = (&first["case"], first["type"] == "case.opened");
        let (cause, state) = (text(&case["cause"]), if opens { "opened" } else { "closed" });
        let place =
            case["destination"].as_str().map(|name| format!(", for {name}")).unwrap_or_default();
        json!({
            "type": format!("cases.{state}"),
            "id": format!("{}-group", text(&first["id"])),
            "at": first["at"],
            "summary": format!("{count} cases have {state} with the cause {cause}{place}"),
            "record": null,
            "answer": null,
            "case": null,
            "url": link(format!("?cause={cause}&closed_too={}", !opens)),
            "count": count,
            "reports": reports,
        })
    };
    addressed(destination, OF_CASE, &text(&report["id"]), report.to_string())
}

impl Envelope {
    fn addressed(&self, destination: &str, caller: &str) -> Result<Report, Invalid> {
        addressed(destination, caller, &self.id, serde_json::to_string(self).map_err(unreadable)?)
    }
}

fn addressed(destination: &str, caller: &str, id: &str, json: String) -> Result<Report, Invalid> {
    let name = Name::from_stored(Scope::destination(destination)?.as_str(), caller, id)?;
    Ok(Report { name, destination: destination.into(), json, topic: None })
}

fn unreadable(why: impl std::fmt::Display) -> Invalid {
    Invalid::new(format!("a report is damaged: {why}"))
}

/// A sentence on where a record stands, with no full stop.
pub(crate) fn summary(record @ Record { name, request, state, delivery, .. }: &Record) -> String {
    if name.scope == Scope::Suspicion {
        let whose = name.caller.as_ref().map_or("a customer", |caller| caller.as_str());
        if let Some(Ruling { original, duplicates }) = record.ruling() {
            let named = |id: &Id| {
                format!("order {}", 1 + record.cited().iter().take_while(|it| *it != id).count())
            };
            let (duplicates, original) =
                (duplicates.iter().map(named).collect::<Vec<_>>(), named(&original));
            let verb = if duplicates.len() == 1 { "is a duplicate" } else { "are duplicates" };
            return format!("Orders of {whose}: {} {verb} of {original}", duplicates.join(" and "));
        }
        let verb = match state {
            State::Rejected | State::NotDone => "are not",
            _ => "may be",
        };
        return format!("Orders of {whose} {verb} duplicates");
    }
    let what = match (delivery, name.source()) {
        (_, Some(source)) => format!("The event {} from {source}", name.key),
        (Some(delivery), _) => format!("The message {} for {}", name.key, delivery.destination),
        (None, _) => {
            let whose =
                name.caller.as_ref().map(|it| format!(" of {}", it.as_str())).unwrap_or_default();
            format!("The request {}{whose} to {} {}", name.key, request.method, request.path)
        }
    };
    match state {
        State::Failed => format!("{what} has failed"),
        state => format!("{what} is {state}"),
    }
}
