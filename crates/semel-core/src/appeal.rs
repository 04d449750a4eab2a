//! The JSON of an appeal, as a customer sends it and as they read it.
//!
//! The comments on these types are the descriptions in the OpenAPI document.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::time::Moment;

/// A customer's word that some of their orders are duplicates.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = NewAppeal))]
#[serde(deny_unknown_fields)]
pub struct Appeal {
    /// Whose orders they are. Only the app may say this.
    pub caller: Option<String>,
    /// Together they must name 2 to 10 orders.
    #[cfg_attr(feature = "openapi", schema(inline))]
    pub orders: Vec<Order>,
    #[serde(default)]
    pub reason: String,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = r#"an order is {"key": …} or {"field": …, "value": …}"#
)]
pub enum Order {
    /// The request with this key, or what `once` claimed with it under this name.
    Key { key: String, once: Option<String> },
    /// Each order that has this recorded field.
    Field { field: String, value: Value },
}

/// For the customer, so with neither who decided nor their note.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Appeal))]
pub struct AppealView {
    pub id: String,
    /// open, duplicate or not-duplicate.
    pub state: &'static str,
    pub decided_at: Option<Moment>,
    #[cfg_attr(feature = "openapi", schema(inline))]
    pub orders: Vec<OrderView>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OrderView {
    pub key: String,
    pub at: Moment,
    pub state: &'static str,
    pub is_duplicate: bool,
}
