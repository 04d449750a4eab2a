//! Mollie's classic webhooks, which are unsigned and say only which object to fetch from Mollie.

use super::verifier::Verifier;
use crate::text::Invalid;
use crate::time::Moment;
use crate::webhook::posting::WebhookRequest;
use crate::webhook::refusal::Refusal;

const MAX_ID_LEN: usize = 64;

/// Takes a form that has an id and nothing else, so that a stranger can tell the app nothing.
pub(super) struct BareId;

impl Verifier for BareId {
    fn verify(&self, posting: &WebhookRequest, _: Moment) -> Result<(), Refusal> {
        let is_id = |id: &[u8]| {
            (1..=MAX_ID_LEN).contains(&id.len())
                && id.iter().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(it))
        };
        let fault =
            "without `secret`, this source takes only a form that has `id` and nothing else";
        match posting.body.trim_ascii_end().strip_prefix(b"id=").is_some_and(is_id) {
            true => Ok(()),
            false => Err(Refusal::Malformed(fault.into())),
        }
    }

    fn sign(&self, _: &mut WebhookRequest, _: Moment) -> Result<(), Invalid> {
        Ok(())
    }
}
