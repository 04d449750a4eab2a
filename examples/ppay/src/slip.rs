//! What a check says of a slip.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The bank's number for a slip. Equal bytes give an equal number.
pub fn bank_reference(slip: &[u8]) -> String {
    hex::encode_upper(&Sha256::digest(slip)[..10])
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Finding {
    Valid,
    Invalid,
    Duplicate,
    Error,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Check {
    id: String,
    result: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'static str>,
    slip: Slip,
}

#[derive(Debug, Clone, Serialize)]
struct Slip {
    reference: String,
}

impl Check {
    pub(crate) fn new(number: usize, finding: Finding, slip: &[u8]) -> Self {
        let (result, code) = match finding {
            Finding::Valid => ("valid", None),
            Finding::Invalid => ("invalid", Some("INVALID_SLIP")),
            Finding::Duplicate => ("invalid", Some("DUPLICATE_SLIP")),
            Finding::Error => ("error", None),
        };
        let slip = Slip { reference: bank_reference(slip) };
        Self { id: format!("check-{number}"), result, code, slip }
    }
}
