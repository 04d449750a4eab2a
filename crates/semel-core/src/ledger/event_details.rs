//! What only the record of a webhook's event holds.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::Moment;

/// The members' names are part of the stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct EventDetails {
    /// When the record was made, in milliseconds since 1970. The ledger sets this.
    pub at: i64,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The further destinations that get the event, each through a record of its own. They are fixed
    /// when the event first arrives, so that a resend under other settings reaches nobody twice.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_to: Vec<String>,
    /// Whether the event was held back as it arrived, as it then is for the further destinations too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_held: bool,
    /// How long the payload is kept once the event is settled, if its source says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_bodies: Option<Duration>,
    /// The number of the replay that made this record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<u32>,
}

impl EventDetails {
    pub fn arrived_at(&self) -> Moment {
        Moment::from_unix_millis(self.at)
    }

    pub(super) fn arriving_at(&self, now: Moment) -> Self {
        Self { at: now.unix_millis(), ..self.clone() }
    }
}
