//! How many requests a destination may get in a length of time.

use std::str::FromStr;
use std::time::Duration;

use crate::Invalid;
use crate::settings::TIMEOUTS;

/// Such as `5/s`, `600/min` or `100/15m`. Make one with [`str::parse`].
///
/// Requests are spaced evenly, so there is no burst after a quiet time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    pub(super) gap: Duration,
}

impl FromStr for Rate {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let gap = text.split_once('/').and_then(|(count, per)| {
            let one = if per.contains(|c: char| c.is_ascii_digit()) { "" } else { "1" };
            let per = humantime::parse_duration(&format!("{one}{}", per.trim())).ok();
            per.filter(|per| TIMEOUTS.contains(per))?.checked_div(count.trim().parse().ok()?)
        });
        let expected = r#"expected a rate such as "5/s" or "600/min", over at most a day"#;
        gap.map(|gap| Self { gap }).ok_or_else(|| Invalid::new(expected))
    }
}

semel_core::deserialize_from_str!(Rate);
