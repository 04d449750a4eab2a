//! Ordering groups, and a message's place in one.
//!
//! | From | Event | To |
//! |---|---|---|
//! | unread | a relay reads the payload for `order_by` | waiting or ungrouped |
//! | waiting | no released message of the group is unsettled, and none that waits is older | released |
//! | released, and settled | it is queued again | waiting |
//!
//! The second row is about several records, so it is a store's one conditional write. A released message holds up
//! its group for as long as its state is lasting, which includes unknown and failed.

use crate::digest::Digest;
use crate::outcome::state::State;
use crate::text::Invalid;

const MAX_GROUP_LEN: usize = 255;

/// Where a message stands among the others of its destination.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Grouping {
    /// The message was handed over with no group. A destination's `order_by` may yet find one in its payload.
    #[default]
    Unread,
    /// The destination's `order_by` found no value in the payload.
    Ungrouped,
    /// The message is queued in this group, and no relay may take it.
    Waiting(String),
    /// The message is no longer waiting in this group.
    Released(String),
}

impl Grouping {
    /// Gives the grouping after a change of state. Only a queued message waits. One that had been settled waits
    /// again, since its group has moved on.
    pub(super) fn after(self, before: State, after: State) -> Self {
        match self {
            Self::Released(group) if after == State::Queued && !before.is_lasting() => {
                Self::Waiting(group)
            }
            Self::Waiting(group) if after != State::Queued => Self::Released(group),
            unchanged => unchanged,
        }
    }

    pub fn group(&self) -> Option<&str> {
        match self {
            Self::Waiting(group) | Self::Released(group) => Some(group),
            Self::Unread | Self::Ungrouped => None,
        }
    }
}

/// Checks the name of a group that an app gives. `semel.send` has the same limits, in SQL.
pub fn check_group(group: &str) -> Result<(), Invalid> {
    match (1..=MAX_GROUP_LEN).contains(&group.len()) && !group.contains(char::is_control) {
        true => Ok(()),
        false => Err(Invalid::new("a group is 1 to 255 bytes without control characters")),
    }
}

/// Gives the group for a value of a payload. A value that cannot be a group's name goes by its digest.
pub fn group_of_value(value: String) -> Option<String> {
    if value.is_empty() || check_group(&value).is_ok() {
        return Some(value).filter(|it| !it.is_empty());
    }
    let mut digest = Digest::new("semel group");
    digest.item(value);
    Some(format!("sha256:{}", hex::encode(digest.finish::<32>())))
}
