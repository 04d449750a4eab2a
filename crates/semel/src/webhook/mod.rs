//! Verifying a provider's webhook in the app's own handler, with no Semel process.
//!
//! A [`Verifier`] checks the signature, responds to handshakes and splits a batch. Each [`Event`] has
//! an id that is the same for every resend: claim it with `once`, in the transaction that acts on it.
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

mod verifier;

pub use semel_core::webhook::{
    Answer, DeliverTo, Event, Handshake, LiveRule, Refusal, Repeats, Scheme, Secret, Settles,
    Source, Subscription, Verified,
};

pub use self::verifier::Verifier;
