//! The verdicts that are stated: by the user's rules, or else by the receiver's own header.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use http::{HeaderName, StatusCode};
use serde::Deserialize;

use super::state::State;
use super::verdict::{Basis, Judgement, Verdict};
use crate::identity::fingerprint::Fingerprint;
use crate::request::content::Content;
use crate::request::selector::Selector;
use crate::text::{Invalid, matches_pattern, one_or_many};

/// Carries a key's [`State`], from Semel to a client or from a receiver to Semel.
pub const OUTCOME_HEADER: HeaderName = HeaderName::from_static("semel-outcome");

/// Gives a [`Verdict`] to the responses that meet all of its conditions.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "WrittenRule")]
pub struct Rule {
    statuses: Vec<RangeInclusive<u16>>,
    when: Vec<(Selector, Vec<Scalar>)>,
    then: Verdict,
}

impl Rule {
    /// A rule that matches every response, until conditions are added.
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
            when.iter().try_for_each(|(selector, _)| selector.clone().for_response().map(drop))?;
        }
        Ok(())
    }

    #[doc(hidden)]
    pub fn verdict(&self) -> Verdict {
        self.then
    }

    pub(crate) fn reads_body(&self) -> bool {
        self.when.iter().any(|(selector, _)| selector.location().is_body())
    }

    /// Whether the rule can call a 2xx response done.
    #[cfg(feature = "webhooks")]
    pub(crate) fn approves(&self) -> bool {
        let has_2xx = |range: &RangeInclusive<u16>| *range.start() < 300 && *range.end() >= 200;
        self.then == Verdict::Done
            && (self.statuses.is_empty() || self.statuses.iter().any(has_2xx))
    }

    /// Whether the rule tells a success by its body.
    #[cfg(feature = "webhooks")]
    pub(crate) fn describes_success(&self) -> bool {
        self.approves() && self.reads_body()
    }

    /// Whether the response meets the rule. Gives `None` if that depends on a body which did not arrive
    /// whole, or cannot be read.
    fn matches(&self, status: StatusCode, response: &Content<'_>) -> Option<bool> {
        let status = status.as_u16();
        if !self.statuses.is_empty() && !self.statuses.iter().any(|it| it.contains(&status)) {
            return Some(false);
        }
        let mut readable = true;
        for (selector, patterns) in &self.when {
            let mut found = false;
            let read =
                response.each(selector, |value| found |= patterns.iter().any(|p| p.fits(value)));
            // A proxy's HTML page for a 404 is no concern of a rule that names no status.
            let garbled = match self.statuses.is_empty() {
                true => response.may_hide(selector),
                false => response.is_unreadable_for(selector),
            };
            if read.is_err()
                || garbled
                || (selector.location().is_body() && response.body.is_none())
            {
                readable = false;
            } else if !found {
                return Some(false);
            }
        }
        readable.then_some(true)
    }
}

/// The verdict on a lookup's response. It has no defaults: a mistyped URL also gives 404 or 200.
pub fn judge_lookup(rules: &[Rule], status: StatusCode, response: &Content<'_>) -> Verdict {
    let verdict = stated_verdict(rules, status, response).map(|judgement| judgement.verdict);
    verdict.filter(|it| *it != Verdict::Answered).unwrap_or(Verdict::Unknown)
}

/// The verdict that the first matching rule, or else the receiver's own header, states.
pub(crate) fn stated_verdict(
    rules: &[Rule],
    status: StatusCode,
    response: &Content<'_>,
) -> Option<Judgement> {
    for rule in rules {
        match rule.matches(status, response) {
            Some(true) => return Some(Judgement { verdict: rule.then, basis: Basis::Rule }),
            Some(false) => {}
            None => return Some(Judgement::by_default(Verdict::Unknown)),
        }
    }
    let mut headers = response.headers.get_all(OUTCOME_HEADER).iter();
    let first = headers.next()?;
    let agreed = first.to_str().ok().filter(|_| headers.all(|other| other == first));
    let verdict = match agreed.and_then(|text| text.parse().ok()) {
        Some(State::Done) => Verdict::Done,
        Some(State::Answered) => Verdict::Answered,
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
