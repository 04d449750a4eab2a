//! The destinations of a source's events, as settings give them.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::text::one_or_many;

/// The destinations of a source. Make one from a destination's name, or deserialize a list such as
/// `["orders", { to = "analytics", types = ["charge.*"] }]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(transparent)]
pub struct DeliverTo(#[serde(deserialize_with = "one_or_many")] Vec<Subscription>);

/// One destination, and the events that it gets.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Subscription {
    /// The destination's name.
    pub to: String,
    /// The types of event that it gets, in which `*` matches any text. Default: all.
    pub types: Vec<String>,
}

impl DeliverTo {
    /// The destinations, in the order in which the settings list them.
    pub fn subscriptions(&self) -> &[Subscription] {
        &self.0
    }
}

impl From<String> for DeliverTo {
    fn from(to: String) -> Self {
        Self(vec![Subscription { to, types: Vec::new() }])
    }
}

impl From<&str> for DeliverTo {
    fn from(to: &str) -> Self {
        to.to_owned().into()
    }
}

/// An untagged enum would do the same, but would hide which key of a table is wrong.
impl<'de> Deserialize<'de> for Subscription {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameOrTable)
    }
}

struct NameOrTable;

impl<'de> Visitor<'de> for NameOrTable {
    type Value = Subscription;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a destination's name, or a table such as { to = "NAME", types = ["a.*"] }"#)
    }

    fn visit_str<E: Error>(self, to: &str) -> Result<Subscription, E> {
        Ok(Subscription { to: to.into(), types: Vec::new() })
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Subscription, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            to: String,
            #[serde(default, deserialize_with = "one_or_many")]
            types: Vec<String>,
        }

        let Table { to, types } = Table::deserialize(MapAccessDeserializer::new(table))?;
        Ok(Subscription { to, types })
    }
}
