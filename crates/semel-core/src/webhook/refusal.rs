//! The reasons for which a webhook's request is refused.

use http::StatusCode;

use crate::request::limits::TooComplex;

/// Why a request is not taken. Its words are safe to log and to send back.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The request has no signature or token. The text names what is missing.
    #[error("the request has no {0}")]
    Unsigned(String),
    #[error("the signature or token does not match any secret")]
    Mismatch,
    /// The signed time is this far from now, in either direction.
    #[error(
        "the signature is right, but its time is {} s from now; it is a replay, or a clock is wrong", .0.as_secs()
    )]
    Stale(std::time::Duration),
    /// The certificate that should verify the request is not one to trust. The text says why.
    #[error("the certificate {0}")]
    Untrusted(&'static str),
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    TooLarge(String),
    /// The fault is not the sender's, who should try again.
    #[error("the system gave no random bytes for the event's id")]
    Unavailable,
}

impl Refusal {
    /// The status to respond with.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Unsigned(_) | Self::Mismatch | Self::Stale(_) | Self::Untrusted(_) => {
                StatusCode::UNAUTHORIZED
            }
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

#[doc(hidden)]
impl From<TooComplex> for Refusal {
    fn from(fault: TooComplex) -> Self {
        Self::Malformed(fault.to_string())
    }
}
