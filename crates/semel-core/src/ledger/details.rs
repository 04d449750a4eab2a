//! What a record holds besides its columns. No query reads it, so a store keeps it as one JSON value.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::citation::Alternative;
use super::event_details::EventDetails;
use super::handled::{Asker, Handled};
use super::request::Request;
use super::token::Token;
use crate::identity::tag::Tag;

/// The parts of a record that most records do not have. The members' names are part of the stored
/// format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// The requests under a gateway key whose responses did not end the key, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub handled: Vec<Handled>,
    /// Whose request a response that was set aside has answered. Its key may no longer say so.
    #[serde(skip_serializing_if = "is_default")]
    pub asked_by: Option<Asker>,
    /// While a changed request is under way, the request that it replaced. Once the changed request is
    /// known to have had no effect, the two have swapped places.
    #[serde(skip_serializing_if = "is_default")]
    pub displaced: Option<Box<Request>>,
    /// The key under which a message is sent, where that is not the message's own.
    #[serde(skip_serializing_if = "is_default")]
    pub sent_key: Option<String>,
    /// What is known of a webhook's event. Those that schema 1 stored have none of it.
    #[serde(skip_serializing_if = "is_default")]
    pub event: Option<Box<EventDetails>>,
    /// Whether the message's unknown attempt was made under schema 1, with its headers' placeholders unfilled.
    #[serde(skip_serializing_if = "is_default")]
    pub sent_unfilled: bool,
    /// Whether the receiver has said that sending the message again would change nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub forbids_retry: bool,
    /// Whether the message was queued again after a rejection, which may have followed an effect.
    #[serde(skip_serializing_if = "is_default")]
    pub was_rejected: bool,
    /// The names of the fields that came with the message's hand-over. Every attempt keeps those.
    #[serde(skip_serializing_if = "is_default")]
    pub given_fields: Vec<String>,
    /// The request that each key of a duplicate review stood for when it was cited.
    #[serde(skip_serializing_if = "is_default")]
    pub cited: Vec<Tag>,
    /// Where a duplicate review's flag goes if one of its orders comes to nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub alternatives: Vec<Alternative>,
    /// The attempt on which a person last decided. The keys of that decision's reports follow from it.
    #[serde(skip_serializing_if = "is_default")]
    pub decided_on: Option<Token>,
    /// How long a job's key stays used once it is settled, if not for ever.
    #[serde(skip_serializing_if = "is_default")]
    pub keep: Option<Duration>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
