//! Verifying a provider's webhook in the app's own handler, with no Semel process.
//!
//! A [`Verifier`] checks the signature, answers handshakes and splits a batch. Each [`Event`] has an
//! id that is the same for every resend: claim it with `once`, in the transaction that acts on it.
//!
//! ```
//! use semel::webhook::{Refusal, Source, Verifier};
//!
//! let stripe = Verifier::new(&Source::new("stripe", "whsec_example".parse()?))?;
//!
//! let forged = http::Request::post("/webhooks").header("stripe-signature", "t=1,v1=00").body(())?;
//! let refusal = stripe.verify(forged.uri(), forged.headers(), r#"{"id":"evt_1"}"#).unwrap_err();
//! assert_eq!((refusal.status().as_u16(), refusal), (401, Refusal::Mismatch));
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! ```

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use http::{HeaderMap, Uri};
pub use semel_core::webhook::{
    Answer, Event, Handshake, Refusal, Scheme, Secret, Settles, Source, Verified,
};
use semel_core::webhook::{Posting, Provider};

use crate::InvalidSettings;

/// Checks the requests of one [`Source`]. Clones share it.
#[derive(Clone)]
pub struct Verifier(Arc<Provider>);

impl Verifier {
    /// It takes no notice of the settings that are for the inbox.
    pub fn new(source: &Source) -> Result<Self, InvalidSettings> {
        Provider::new(source).map(|provider| Self(provider.into()))
    }

    /// `body` must be the bytes as they came: JSON that was parsed and written again does not verify.
    /// Of `uri`, only the query counts.
    pub fn verify(
        &self,
        uri: &Uri,
        headers: &HeaderMap,
        body: impl Into<Bytes>,
    ) -> Result<Verified, Refusal> {
        let query = uri.query().unwrap_or_default().into();
        let posting = Posting { query, headers: headers.clone(), body: body.into() };
        self.0.verify(&posting, SystemTime::now().into())
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").finish_non_exhaustive()
    }
}
