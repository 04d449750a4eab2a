//! A batch of changes as the arguments of `semel._write`.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::SystemTime;

use semel_core::Id;
use semel_core::ledger::{Bodies, CaseStep, Change, Options, Record, Step};
use semel_core::report::Report;
use semel_core::time::Moment;
use serde_json::{Value, json};
use tokio_postgres::types::{Json, ToSql, Type};

use super::link::Link;
use super::rows::{self, Version};
use crate::store::{Answer, Result, reports};

const ARGUMENTS: usize = 40;
static SQL: LazyLock<String> = LazyLock::new(|| {
    let arguments: Vec<_> = (1..=ARGUMENTS).map(|number| format!("${number}")).collect();
    format!("SELECT * FROM semel._write({})", arguments.join(", "))
});

pub(super) struct Write {
    pub(super) id: Id,
    /// What was read. `None` for a record that is new.
    pub(super) was: Option<Version>,
    pub(super) what: What,
    pub(super) body: Option<Answer>,
}

pub(super) enum What {
    Change(Box<Change>),
    Removal(Box<Record>),
}

impl Write {
    /// The order in which a batch must be.
    pub(super) fn rank(&self) -> impl Ord + use<> {
        (self.was.is_some(), self.id.0)
    }

    fn record(&self) -> &Record {
        match &self.what {
            What::Change(change) => &change.record,
            What::Removal(record) => record,
        }
    }

    fn change(&self) -> Option<&Change> {
        if let What::Change(change) = &self.what { Some(change) } else { None }
    }

    fn action(&self) -> (Option<&'static str>, Option<SystemTime>) {
        match self.change().map(|change| change.bodies) {
            None => (Some("remove"), None),
            Some(Bodies::Untouched) => (None, None),
            Some(Bodies::Payload) => (Some("payload"), None),
            Some(Bodies::Answer(expiry)) => (Some("answer"), Some(expiry.into())),
            Some(Bodies::Retimed(expiry)) => (Some("retime"), Some(expiry.into())),
        }
    }
}

/// Gives the database's time, and the places that were written, from 1, with their new versions. The
/// revisions count up from `base`.
pub(super) async fn write(
    link: &mut Link,
    writes: &[Write],
    base: i64,
    options: &Options,
) -> Result<(Moment, HashMap<i32, Version>)> {
    let new_count = writes.iter().filter(|write| write.was.is_none()).count() as i32;
    let (history, notices) = history_and_notices(writes, options)?;
    let columns = columns(writes);
    let arguments: Vec<_> = [(&base as _, Type::INT8), (&new_count as _, Type::INT4)]
        .into_iter()
        .chain(columns.iter().map(|(values, kind)| (&**values as _, kind.clone())))
        .chain([(&history as _, Type::JSONB), (&notices as _, Type::JSONB)])
        .collect();
    // The driver returns only after the commit, and fails if that does.
    let row = link.query_one(&SQL, &arguments).await?;
    metrics::counter!("semel_store_commits_total").increment(1);
    let (places, seqs): (Vec<i32>, Vec<i64>) = (row.try_get("places")?, row.try_get("seqs")?);
    let version = |(place, seq)| (place, Version { seq, revision: base + i64::from(place) });
    Ok((rows::moment(&row, "began_at")?, places.into_iter().zip(seqs).map(version).collect()))
}

type Column<'a> = (Box<dyn ToSql + Send + Sync + 'a>, Type);

fn columns(writes: &[Write]) -> Vec<Column<'_>> {
    macro_rules! columns {
        ($write:ident, $record:ident; $($kind:ident $value:expr,)+) => {
            vec![$({
                #[allow(unused_variables)]
                let values = writes.iter().map(|it| (it, it.record())).map(|($write, $record)| $value);
                (Box::new(values.collect::<Vec<_>>()) as _, Type::$kind)
            }),+]
        };
    }
    let time = SystemTime::from;
    columns![write, record;
        INT8_ARRAY write.was.map(|it| it.seq),
        INT8_ARRAY write.was.map(|it| it.revision),
        BYTEA_ARRAY &write.id.0[..],
        TEXT_ARRAY record.name.scope.as_str(),
        TEXT_ARRAY record.name.caller_text(),
        TEXT_ARRAY record.name.key.as_str(),
        TEXT_ARRAY record.state.as_str(),
        BYTEA_ARRAY record.request.fingerprint.as_ref().map(|it| &it.0[..]),
        BYTEA_ARRAY record.request.owner.as_ref().map(|it| &it.0[..]),
        TEXT_ARRAY record.request.route.as_str(),
        TEXT_ARRAY record.request.method.as_str(),
        TEXT_ARRAY record.request.path.as_str(),
        JSONB_ARRAY Some(&record.request.fields).filter(|it| !it.is_empty()).map(Json),
        TEXT_ARRAY &record.request.report_to,
        BYTEA_ARRAY &record.attempt.token.0[..],
        INT8_ARRAY i64::from(record.attempt.number),
        BOOL_ARRAY record.attempt.is_repeat,
        TIMESTAMPTZ_ARRAY time(record.attempt.deadline),
        TIMESTAMPTZ_ARRAY time(record.attempt.settles_at),
        INT4_ARRAY record.status.map(i32::from),
        TIMESTAMPTZ_ARRAY time(record.started_at),
        TIMESTAMPTZ_ARRAY time(record.changed_at),
        TIMESTAMPTZ_ARRAY record.due_at.map(time),
        TIMESTAMPTZ_ARRAY record.expires_at.map(time),
        INT8_ARRAY i64::from(record.steps),
        TEXT_ARRAY record.destination(),
        TIMESTAMPTZ_ARRAY record.delivery.as_ref().map(|it| time(it.queued_at)),
        INT8_ARRAY record.delivery.as_ref().map(|it| i64::from(it.tries)),
        BOOL_ARRAY record.delivery.as_ref().map(|it| it.accepted),
        BYTEA_ARRAY record.case.as_ref().map(|it| &it.id.0[..]),
        TEXT_ARRAY record.case.as_ref().map(|it| it.cause.as_str()),
        TEXT_ARRAY record.case.as_ref().and_then(|it| it.report_to.as_ref()),
        TEXT_ARRAY write.action().0,
        TIMESTAMPTZ_ARRAY write.action().1,
        BYTEA_ARRAY write.body.as_ref().map(|it| &it.headers[..]),
        BYTEA_ARRAY write.body.as_ref().map(|it| &it.body[..]),
    ]
}

fn history_and_notices(writes: &[Write], options: &Options) -> Result<(Value, Value)> {
    let (mut history, mut notices) = (Vec::new(), Vec::new());
    for (n, write) in (1..).zip(writes) {
        let Some(change) = write.change() else { continue };
        for (step, Step { at, kind, state, by, detail }) in change.numbered_steps() {
            let (at, kind, state) = (at.to_string(), kind.as_str(), state.as_str());
            history.push(json!({
                "n": n, "step": step, "at": at, "kind": kind, "state": state, "person": by, "detail": detail,
            }));
        }
        for step in &change.cases {
            let case = case_json(Some(write.id), change.record.destination(), step, options);
            notices.push(json!({ "n": n, "case": case }));
        }
        for report in reports(change, write.body.as_ref(), options)? {
            notices.push(json!({ "n": n, "report": report_json(&report) }));
        }
    }
    Ok((history.into(), notices.into()))
}

pub(super) fn case_json(
    record: Option<Id>,
    destination: &str,
    CaseStep { case, opens, at, by, detail }: &CaseStep,
    options: &Options,
) -> Value {
    let bytea = |id: Id| format!("\\x{id}");
    if *opens {
        json!({
            "id": bytea(case.id), "cause": case.cause.as_str(), "record": record.map(bytea),
            "destination": destination, "report_to": case.report_to,
            "opened_at": at.to_string(), "opened_by": by, "summary": detail,
        })
    } else {
        json!({
            "id": bytea(case.id), "closed_at": at.to_string(), "closed_by": by, "resolution": detail,
            "expires_at": (*at + options.keep_keys).to_string(),
        })
    }
}

pub(super) fn report_json(Report { name, destination, json, topic }: &Report) -> Value {
    let (caller, key) = (name.caller_text(), name.key.as_str());
    json!({ "destination": destination, "caller": caller, "key": key, "json": json, "topic": topic })
}
