//! Telling the requests whose sender waits for the app's own reply.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::request::content::Content;
use crate::request::selector::Selector;
use crate::text::{Invalid, matches_pattern, one_or_many};

/// Describes requests that need a live reply: one table of a source's `live`. Make one by
/// deserializing it.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "WrittenRule")]
pub struct LiveRule {
    when: Vec<(Selector, Vec<String>)>,
    unless: Vec<Selector>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"a table such as { when = { "/type" = "card.authorize" } }"#
)]
struct WrittenRule {
    #[serde(default)]
    when: BTreeMap<String, Patterns>,
    #[serde(default, deserialize_with = "one_or_many")]
    unless: Vec<Selector>,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Patterns(#[serde(deserialize_with = "one_or_many")] Vec<String>);

impl TryFrom<WrittenRule> for LiveRule {
    type Error = Invalid;

    fn try_from(WrittenRule { when, unless }: WrittenRule) -> Result<Self, Invalid> {
        let when = when.into_iter().map(|(selector, Patterns(it))| Ok((selector.parse()?, it)));
        Ok(Self { when: when.collect::<Result<_, Invalid>>()?, unless })
    }
}

impl LiveRule {
    /// Whether every selector of `when` finds one of its patterns, and none of `unless` finds anything.
    pub(super) fn matches(&self, content: &Content<'_>) -> bool {
        let finds = |(selector, patterns): &(Selector, Vec<String>)| {
            let fits = |value: &String| patterns.iter().any(|it| matches_pattern(it, value));
            content.values(selector).is_ok_and(|values| values.iter().any(fits))
        };
        self.when.iter().all(finds) && !self.unless.iter().any(|it| content.has(it) == Ok(true))
    }
}
