//! The two ways in which sending a request can fail.

use semel_core::Verdict;
use tower::BoxError;

/// Why a request got no response.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// No byte of the request left, or none got past the TLS handshake. This is the only failure
    /// that proves that it had no effect.
    #[error("nothing was sent: {0}")]
    NeverWritten(BoxError),
    /// The receiver may have got the request, and may have acted on it.
    #[error("the connection broke: {0}")]
    Broken(BoxError),
}

impl SendError {
    pub(crate) fn verdict(&self) -> Verdict {
        match self {
            Self::NeverWritten(_) => Verdict::NotDone,
            Self::Broken(_) => Verdict::Unknown,
        }
    }
}
