//! Choosing events by their type.

use crate::text::{Invalid, matches_pattern};

/// Patterns of event types, in which `*` matches any text and case does not count. With no pattern,
/// every type is chosen.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EventTypes(Vec<String>);

impl EventTypes {
    pub fn new(patterns: &[String]) -> Result<Self, Invalid> {
        require_single(patterns)?;
        let mut patterns: Vec<_> = patterns.iter().map(|it| it.trim().to_lowercase()).collect();
        patterns.sort();
        patterns.dedup();
        Ok(Self(patterns))
    }

    /// The patterns, spelled and ordered alike for all lists that mean the same.
    pub fn patterns(&self) -> &[String] {
        &self.0
    }

    /// Whether an event of this type is chosen. Gives `None` if that depends on a type which is not known.
    pub fn chooses(&self, kind: Option<&str>) -> Option<bool> {
        if self.0.is_empty() {
            return Some(true);
        }
        let kind = kind?.to_lowercase();
        Some(self.0.iter().any(|pattern| matches_pattern(pattern, &kind)))
    }

    /// Whether an event is to be delivered. One whose type cannot be found might be a wanted one.
    pub fn keeps(&self, kind: Option<&str>) -> bool {
        self.chooses(kind).unwrap_or(true)
    }
}

/// Refuses a list whose patterns were written inside one pair of quotes.
pub(super) fn require_single(patterns: &[String]) -> Result<(), Invalid> {
    match patterns.iter().all(|it| !it.trim().is_empty() && !it.contains(',')) {
        true => Ok(()),
        false => Err(Invalid::new(r#"give each its own quotes, as in ["a", "b"]"#)),
    }
}
