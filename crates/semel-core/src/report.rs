//! Reports, and the JSON in which records, answers and cases are shown. `docs/reports.md` specifies it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::digest::Digest;
use crate::ledger::{Case, CaseStep, Change, Record, State, Step};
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
}

/// An answer's media type and body.
pub type AnswerParts<'a> = (Option<&'a str>, &'a [u8]);

pub fn is_report(name: &Name) -> bool {
    name.scope.as_str().starts_with("destination:") && name.caller.is_some()
}

pub(crate) fn is_of_case(name: &Name) -> bool {
    is_report(name) && name.caller_text() == OF_CASE
}

#[derive(Serialize)]
struct Envelope<'a> {
    r#type: &'static str,
    id: String,
    at: String,
    summary: &'a str,
    record: Option<Value>,
    answer: Option<AnswerView<'a>>,
    case: Option<Value>,
}

/// The reports of a change. `answer` is the one that the change stores.
pub fn of_change(change: &Change, answer: Option<AnswerParts<'_>>) -> Result<Vec<Report>, Invalid> {
    let Change { record, at, cases, is_outcome, .. } = change;
    let told = record.request.report_to.as_ref().filter(|_| *is_outcome);
    let outcome = told.map(|destination| {
        let mut unique = Digest::new("semel report");
        unique.item(record.name.id().0).item(record.attempt.token.0).count(record.steps as usize);
        let envelope = Envelope {
            r#type: if record.name.scope == Scope::Suspicion { "decision" } else { "outcome" },
            id: Id(unique.finish()).to_string(),
            at: at.to_string(),
            summary: &summary(record),
            record: Some(record_json(record, record.state)),
            answer: answer.map(AnswerView::new),
            case: None,
        };
        envelope.addressed(destination, OF_OUTCOME)
    });
    let cases = cases.iter().filter_map(|step| of_case(step, record.destination(), Some(record)));
    outcome.into_iter().chain(cases).collect()
}

/// `None` if nobody is told of the case.
pub fn of_case(
    step: &CaseStep,
    destination: &str,
    record: Option<&Record>,
) -> Option<Result<Report, Invalid>> {
    let CaseStep { case, opens, at, by, detail } = step;
    let (kind, state) = if *opens { ("case.opened", "opened") } else { ("case.closed", "closed") };
    let to = case.report_to.as_ref()?;
    let envelope = Envelope {
        r#type: kind,
        id: format!("{}-{state}", case.id),
        at: at.to_string(),
        summary: detail,
        record: record.map(|record| record_json(record, record.state)),
        answer: None,
        case: Some(json!({
            "id": case.id.to_string(),
            "cause": case.cause.as_str(),
            "destination": (!destination.is_empty()).then_some(destination),
            "by": by,
        })),
    };
    Some(envelope.addressed(to, OF_CASE))
}

impl Envelope<'_> {
    fn addressed(&self, destination: &str, caller: &str) -> Result<Report, Invalid> {
        let name = Name::from_stored(Scope::destination(destination)?.as_str(), caller, &self.id)?;
        let json = serde_json::to_string(self).map_err(|error| Invalid::new(error.to_string()))?;
        Ok(Report { name, destination: destination.into(), json })
    }
}

/// A sentence on where a record stands, with no full stop.
pub(crate) fn summary(Record { name, request, state, delivery, .. }: &Record) -> String {
    if name.scope == Scope::Suspicion {
        let whose = name.caller.as_ref().map_or("a customer", |caller| caller.as_str());
        let verb = match state {
            State::Done => "are",
            State::Rejected => "are not",
            _ => "may be",
        };
        return format!("Orders of {whose} {verb} duplicates");
    }
    let what = match (delivery, name.source()) {
        (_, Some(source)) => format!("The event {} from {source}", name.key),
        (Some(delivery), _) => format!("The message {} for {}", name.key, delivery.destination),
        (None, _) => format!("The request {} to {} {}", name.key, request.method, request.path),
    };
    match state {
        State::Failed => format!("{what} has failed"),
        state => format!("{what} is {state}"),
    }
}

/// `state` is what the record reads as.
pub fn record_json(record: &Record, state: State) -> Value {
    let Record { name, request, attempt, delivery, case, .. } = record;
    let mut json = json!({
        "id": name.id().to_string(),
        "state": state.as_str(),
        "scope": name.scope.as_str(),
        "caller": name.caller.as_ref().map(|caller| caller.as_str()),
        "key": name.key.as_str(),
        "fields": request.fields,
        "attempts": attempt.number,
        "steps": record.steps,
        "status": record.status,
        "case": case.as_ref().map(|case| case.id.to_string()),
        "started_at": record.started_at.to_string(),
        "deadline": attempt.deadline.to_string(),
        "settles_at": attempt.settles_at.to_string(),
        "expires_at": record.expires_at.map(|expiry| expiry.to_string()),
    });
    if let Some(delivery) = delivery {
        json["destination"] = delivery.destination.as_str().into();
        json["queued_at"] = delivery.queued_at.to_string().into();
        json["due_at"] = record.due_at.map(|due| due.to_string()).into();
    } else {
        json["route"] = request.route.as_str().into();
        json["method"] = request.method.as_str().into();
        json["path"] = request.path.as_str().into();
    }
    json
}

pub fn step_json(Step { at, kind, state, by, detail }: &Step) -> Value {
    let (at, step, state) = (at.to_string(), kind.as_str(), state.as_str());
    json!({ "at": at, "step": step, "state": state, "by": by, "detail": detail })
}

pub fn case_json(Case { opened, closed, record, destination }: &Case) -> Value {
    json!({
        "id": opened.case.id.to_string(),
        "cause": opened.case.cause.as_str(),
        "record": record.map(|id| id.to_string()),
        "destination": (!destination.is_empty()).then_some(destination),
        "opened_at": opened.at.to_string(),
        "opened_by": opened.by,
        "summary": opened.detail,
        "closed_at": closed.as_ref().map(|step| step.at.to_string()),
        "closed_by": closed.as_ref().and_then(|step| step.by.as_ref()),
        "resolution": closed.as_ref().map(|step| &step.detail),
    })
}

/// A body in the plainest form that loses nothing. JSON stays as it was written, numbers included.
#[derive(Debug, Serialize)]
pub struct AnswerView<'a> {
    content_type: Option<&'a str>,
    #[serde(flatten)]
    body: BodyView<'a>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
enum BodyView<'a> {
    Json(&'a RawValue),
    Text(&'a str),
    Base64(String),
}

impl<'a> AnswerView<'a> {
    pub fn new((content_type, body): AnswerParts<'a>) -> Self {
        let body = match str::from_utf8(body) {
            Ok(text) => serde_json::from_str(text).map_or(BodyView::Text(text), BodyView::Json),
            Err(_) => BodyView::Base64(STANDARD.encode(body)),
        };
        Self { content_type, body }
    }
}
