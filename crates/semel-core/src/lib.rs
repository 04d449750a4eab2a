//! Semel's rules, with no I/O and no clock: `now` is always an argument.
//!
//! This crate is an implementation detail of the `semel` crate. Only what `semel`
//! re-exports is a stable interface; the rest may change in any release.

// Parts of the JSON reader serve only webhooks.
#![cfg_attr(not(feature = "webhooks"), allow(dead_code))]

pub mod appeal;
mod content;
mod digest;
mod fingerprint;
mod form;
mod json;
mod key;
pub mod ledger;
mod name;
pub mod report;
mod retry;
mod rules;
mod selector;
pub mod settings;
mod signature;
pub mod similar;
mod template;
mod text;
pub mod time;
pub mod view;
#[cfg(feature = "webhooks")]
pub mod webhook;

pub use content::{CREDENTIAL_HEADERS, Content, MAX_FORM_FIELDS, MAX_JSON_DEPTH, TooComplex};
pub use fingerprint::{Fingerprint, Owner, Target};
pub use json::Pointer;
pub use key::{InvalidKey, Key};
pub use name::{Caller, Id, Name, Scope};
pub use retry::{Retry, retry_after};
pub use rules::{
    Basis, Judgement, OUTCOME_HEADER, Rule, Verdict, judge_answer, judge_delivery, judge_lookup,
    judge_reply,
};
pub use selector::{FieldSelector, Selector, Source};
pub use settings::InvalidSettings;
pub use signature::{SigningSecret, sign_webhook};
pub use template::{UrlTemplate, parse_http_url};
pub use text::{Invalid, count, deserialize_parsed, one_or_many};
