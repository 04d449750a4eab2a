//! Turning an answer into a verdict: the user's rules, then the receiver's word, then the defaults.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use http::header::RETRY_AFTER;
use http::{HeaderName, StatusCode};
use serde::Deserialize;

use crate::Fingerprint;
use crate::ledger::State;
use crate::text::matches_pattern;
use crate::{Content, Invalid, Selector, one_or_many};

/// Carries a key's [`State`], from Semel to a client or from a receiver to Semel.
pub const OUTCOME_HEADER: HeaderName = HeaderName::from_static("semel-outcome");

/// What an answer says of its attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// The effect happened.
    Done,
    /// A final no, such as a declined card. It is replayed like a success.
    Rejected,
    /// The effect certainly did not happen, so the key may run again.
    NotDone,
    /// The effect may have happened.
    Unknown,
    /// For a message: a remote job is under way, so the request is never sent again.
    Accepted,
    /// For a message: the fault is the account's, so its destination stops until a person resumes it.
    Pause,
}

impl Verdict {
    #[doc(hidden)]
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pause => "pause",
            verdict => State::from(verdict).as_str(),
        }
    }
}

/// What a [`Verdict`] rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    Rule,
    Header,
    Default,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub basis: Basis,
}

impl Judgement {
    pub fn by_default(verdict: Verdict) -> Self {
        Self { verdict, basis: Basis::Default }
    }
}

/// Gives a [`Verdict`] to the answers that meet all of its conditions.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "WrittenRule")]
pub struct Rule {
    statuses: Vec<RangeInclusive<u16>>,
    when: Vec<(Selector, Vec<Scalar>)>,
    then: Verdict,
}

impl Rule {
    /// A rule that matches every answer, until conditions are added.
    pub fn new(then: Verdict) -> Self {
        Self { statuses: Vec::new(), when: Vec::new(), then }
    }

    /// Requires a status in this range, or in another that was added.
    #[must_use]
    pub fn status(mut self, statuses: RangeInclusive<u16>) -> Self {
        self.statuses.push(statuses);
        self
    }

    /// Requires that `selector` finds `pattern`, in which `*` matches any text.
    #[must_use]
    pub fn when(mut self, selector: Selector, pattern: impl Into<String>) -> Self {
        self.when.push((selector, vec![Scalar::Text(pattern.into())]));
        self
    }

    /// A file's rules are checked as they are read, and those made in code when they are put to use.
    #[doc(hidden)]
    pub fn check(rules: &[Self]) -> Result<(), Invalid> {
        for Self { statuses, when, then } in rules {
            if matches!(then, Verdict::NotDone | Verdict::Pause)
                && statuses.is_empty()
                && when.is_empty()
            {
                return Err(Invalid::new(
                    "this would free the key after any answer; add status or when",
                ));
            }
            when.iter().try_for_each(|(selector, _)| selector.clone().for_answer().map(drop))?;
        }
        Ok(())
    }

    #[doc(hidden)]
    pub fn verdict(&self) -> Verdict {
        self.then
    }

    fn reads_body(&self) -> bool {
        self.when.iter().any(|(selector, _)| selector.source().is_body())
    }

    /// `None` if that depends on a body which did not arrive whole, or cannot be read.
    fn matches(&self, status: StatusCode, answer: &Content<'_>) -> Option<bool> {
        let status = status.as_u16();
        if !self.statuses.is_empty() && !self.statuses.iter().any(|it| it.contains(&status)) {
            return Some(false);
        }
        let mut readable = true;
        for (selector, patterns) in &self.when {
            let mut found = false;
            let read =
                answer.each(selector, |value| found |= patterns.iter().any(|p| p.fits(value)));
            // A proxy's HTML page for a 404 is no concern of a rule that names no status.
            let garbled = match self.statuses.is_empty() {
                true => answer.may_hide(selector),
                false => answer.is_unreadable_for(selector),
            };
            if read.is_err() || garbled || (selector.source().is_body() && answer.body.is_none()) {
                readable = false;
            } else if !found {
                return Some(false);
            }
        }
        readable.then_some(true)
    }
}

/// The verdict on an app's answer to a guarded request.
pub fn judge_answer(rules: &[Rule], status: StatusCode, answer: &Content<'_>) -> Judgement {
    stated(rules, status, answer).unwrap_or_else(|| {
        Judgement::by_default(match status.as_u16() {
            // A form's usual way of saying that it is done.
            301..=303 => Verdict::Done,
            // The client may correct its request and use the key again.
            400 | 413 | 415 | 422 => Verdict::NotDone,
            _ => by_status(rules, status, answer),
        })
    })
}

/// The verdict on a destination's answer to a message.
pub fn judge_delivery(rules: &[Rule], status: StatusCode, answer: &Content<'_>) -> Judgement {
    stated(rules, status, answer)
        .unwrap_or_else(|| Judgement::by_default(by_status(rules, status, answer)))
}

/// The verdict on the SMTP reply that refuses a mail or takes it.
pub fn judge_reply(rules: &[Rule], code: StatusCode, reply: &Content<'_>) -> Judgement {
    stated(rules, code, reply).unwrap_or_else(|| {
        Judgement::by_default(match code.as_u16() {
            200..=299 => Verdict::Done,
            400..=499 => Verdict::NotDone,
            // The server wants a login or TLS, which no other mail will have either.
            530 => Verdict::Pause,
            500..=599 => Verdict::Rejected,
            _ => Verdict::Unknown,
        })
    })
}

fn by_status(rules: &[Rule], status: StatusCode, answer: &Content<'_>) -> Verdict {
    match status.as_u16() {
        // Otherwise a mistyped pointer would approve everything.
        200..=299 if rules.iter().any(Rule::reads_body) => Verdict::Unknown,
        200..=299 => Verdict::Done,
        307 | 308 | 401 | 403..=405 | 419 | 425 | 429 => Verdict::NotDone,
        503 if answer.headers.contains_key(RETRY_AFTER) => Verdict::NotDone,
        // Timeout wrappers and proxies send 408 and a bare 503 while the work goes on.
        408 => Verdict::Unknown,
        400..=499 => Verdict::Rejected,
        _ => Verdict::Unknown,
    }
}

/// The verdict on a lookup's answer. It has no defaults: a mistyped URL also gives 404 or 200.
pub fn judge_lookup(rules: &[Rule], status: StatusCode, answer: &Content<'_>) -> Verdict {
    stated(rules, status, answer).map_or(Verdict::Unknown, |judgement| judgement.verdict)
}

/// The verdict that the first matching rule, or else the receiver's own header, states.
fn stated(rules: &[Rule], status: StatusCode, answer: &Content<'_>) -> Option<Judgement> {
    for rule in rules {
        match rule.matches(status, answer) {
            Some(true) => return Some(Judgement { verdict: rule.then, basis: Basis::Rule }),
            Some(false) => {}
            None => return Some(Judgement::by_default(Verdict::Unknown)),
        }
    }
    let mut headers = answer.headers.get_all(OUTCOME_HEADER).iter();
    let first = headers.next()?;
    let agreed = first.to_str().ok().filter(|_| headers.all(|other| other == first));
    let verdict = match agreed.and_then(|text| text.parse().ok()) {
        Some(State::Done) => Verdict::Done,
        Some(State::Rejected | State::Void) => Verdict::Rejected,
        Some(State::NotDone) => Verdict::NotDone,
        // A receiver that meant to overrule the defaults, and was not understood, settles nothing.
        Some(_) | None => Verdict::Unknown,
    };
    Some(Judgement { verdict, basis: Basis::Header })
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "expected a string, a whole number, true or false")]
enum Scalar {
    Text(String),
    Number(i64),
    Flag(bool),
}

impl Scalar {
    fn fits(&self, value: &str) -> bool {
        match self {
            Self::Text(pattern) => matches_pattern(pattern, value),
            Self::Number(number) => {
                Fingerprint::canonical(value) == Fingerprint::canonical(&number.to_string())
            }
            Self::Flag(flag) => value.parse() == Ok(*flag),
        }
    }

    fn statuses(&self) -> Result<RangeInclusive<u16>, Invalid> {
        let range = match self {
            Self::Number(status) => u16::try_from(*status).ok().map(|status| status..=status),
            Self::Text(text) => match text.to_ascii_lowercase().strip_suffix("xx") {
                Some(class) => {
                    class.parse::<u8>().ok().map(|c| u16::from(c) * 100).map(|c| c..=c + 99)
                }
                None => text.parse().ok().map(|status| status..=status),
            },
            Self::Flag(_) => None,
        };
        range.filter(|range| (200..600).contains(range.start())).ok_or_else(|| {
            Invalid::new(r#"a status is a number from 200 to 599, or a class such as "4xx""#)
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a rule such as { status = 429, then = "not-done" }"#)]
struct WrittenRule {
    status: Option<Scalars>,
    #[serde(default)]
    when: BTreeMap<String, Scalars>,
    then: Verdict,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Scalars(#[serde(deserialize_with = "one_or_many")] Vec<Scalar>);

impl Scalars {
    /// An empty list could be read as "any" or as "none".
    fn listed(self) -> Result<Vec<Scalar>, Invalid> {
        if self.0.is_empty() { Err(Invalid::new("a rule has an empty list")) } else { Ok(self.0) }
    }
}

#[doc(hidden)]
impl TryFrom<WrittenRule> for Rule {
    type Error = Invalid;

    fn try_from(written: WrittenRule) -> Result<Self, Invalid> {
        let mut rule = Self::new(written.then);
        for status in written.status.map(Scalars::listed).transpose()?.unwrap_or_default() {
            rule.statuses.push(status.statuses()?);
        }
        for (selector, patterns) in written.when {
            rule.when.push((selector.parse()?, patterns.listed()?));
        }
        Self::check(std::slice::from_ref(&rule)).map(|()| rule)
    }
}
