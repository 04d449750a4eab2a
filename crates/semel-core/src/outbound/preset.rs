//! The providers that a destination can name, and what is known of each one's API.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use http::{HeaderName, StatusCode};
use serde::Deserialize;
use serde_with::{DeserializeFromStr, DisplayFromStr, serde_as};
use strum::{IntoStaticStr, VariantArray};

use super::payload::Encoding;
use crate::outcome::defaults::ReceiverKind;
use crate::outcome::rules::{Rule, stated_verdict};
use crate::outcome::verdict::Basis;
use crate::request::content::Content;
use crate::request::selector::Selector;
use crate::text::{Invalid, matches_pattern, one_of};
use crate::time::some_duration;

static BUILT_IN: LazyLock<BTreeMap<String, Preset>> = LazyLock::new(|| {
    toml::from_str(include_str!("providers.toml")).expect("the tests read every provider")
});

/// A provider whose API Semel knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, DeserializeFromStr, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Provider {
    Stripe,
    PayPal,
    Adyen,
    Square,
    PPay,
}

impl FromStr for Provider {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        one_of(text)
    }
}

/// The terms of a provider's API. The head of `providers.toml` explains them.
#[serde_as]
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preset {
    pub api_key: Option<ApiKeyHeader>,
    pub token_path: Option<String>,
    pub idempotent: Option<bool>,
    #[serde(deserialize_with = "some_duration")]
    pub idempotent_for: Option<Duration>,
    pub encode: Option<Encoding>,
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub key_header: Option<HeaderName>,
    pub key_field: Option<Selector>,
    pub max_key_length: Option<u32>,
    rules: Vec<Rule>,
    refusals: Vec<u16>,
    dead_ends: Vec<Rule>,
    endpoint: Vec<Self>,
    paths: Vec<String>,
}

/// How a provider takes its API key.
#[serde_as]
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApiKeyHeader {
    #[serde_as(as = "DisplayFromStr")]
    pub header: HeaderName,
    /// The word before the key, such as `Bearer`.
    pub scheme: Option<String>,
}

impl Preset {
    /// The terms of the provider's endpoint at this path.
    pub fn of(provider: Provider, path: &str) -> Self {
        let mut general = BUILT_IN[<&str>::from(provider)].clone();
        let path = path.trim_end_matches('/');
        let is_at_path =
            |it: &Self| it.paths.iter().any(|end| matches_pattern(&format!("*{end}"), path));
        let Some(own) = std::mem::take(&mut general.endpoint).into_iter().find(is_at_path) else {
            return general;
        };
        if own.key_header.is_some() || own.key_field.is_some() {
            (general.key_header, general.key_field) = (own.key_header, own.key_field);
        }
        Self {
            idempotent: own.idempotent.or(general.idempotent),
            idempotent_for: own.idempotent_for.or(general.idempotent_for),
            encode: own.encode.or(general.encode),
            rules: [own.rules, general.rules].concat(),
            ..general
        }
    }

    /// Gives a destination's own rules, and then the provider's. Where its own say what the body of a
    /// success looks like, nothing else is taken for one.
    pub fn rules_after(&self, own: &[Rule]) -> Vec<Rule> {
        let knows_success = own.iter().any(Rule::describes_success);
        let is_kept = |rule: &&Rule| !(knows_success && rule.approves());
        own.iter().chain(self.rules.iter().filter(is_kept)).cloned().collect()
    }

    /// How the defaults should see a receiver of this kind that has responded with this status.
    pub fn receiver(&self, kind: ReceiverKind, status: StatusCode) -> ReceiverKind {
        if self.refusals.contains(&status.as_u16()) { ReceiverKind::Plain } else { kind }
    }

    /// Whether the provider says not to send the key again after this response.
    pub fn is_dead_end(&self, status: StatusCode, response: &Content<'_>) -> bool {
        stated_verdict(&self.dead_ends, status, response).is_some_and(|it| it.basis == Basis::Rule)
    }
}

#[cfg(test)]
mod tests {
    use http::HeaderMap;

    use super::*;
    use crate::outcome::defaults::judge_delivery;
    use crate::outcome::verdict::Verdict::{self, Done, Rejected, Unknown};

    fn verdict(preset: &Preset, own: &[Rule], status: u16, body: &'static str) -> Verdict {
        let (headers, body) = (HeaderMap::new(), body.into());
        let status = StatusCode::from_u16(status).unwrap();
        let receiver = preset.receiver(ReceiverKind::Idempotent, status);
        let response = Content::response(&headers, Some(&body));
        judge_delivery(&preset.rules_after(own), receiver, status, &response).0.verdict
    }

    #[test]
    fn every_provider_is_described_and_says_whether_it_drops_repeats() {
        assert_eq!(BUILT_IN.len(), Provider::VARIANTS.len());
        for provider in Provider::VARIANTS {
            let preset = Preset::of(*provider, "/");
            assert!(preset.idempotent.is_some(), "{provider:?}");
            assert!(preset.api_key.is_some() != preset.token_path.is_some(), "{provider:?}");
        }
        assert_eq!(" PayPal ".parse(), Ok(Provider::PayPal));
    }

    #[test]
    fn only_an_endpoint_that_is_known_to_take_the_key_gets_repeats() {
        let hours = |provider, path| {
            let Preset { idempotent, idempotent_for, .. } = Preset::of(provider, path);
            idempotent_for.filter(|_| idempotent == Some(true)).map(|it| it.as_secs() / 3600)
        };
        assert_eq!(hours(Provider::PayPal, "/v2/payments/captures/7/refund/"), Some(44 * 24));
        assert_eq!(hours(Provider::PayPal, "/egress/v2/checkout/orders/7/capture"), Some(5));
        assert_eq!(hours(Provider::PayPal, "/v2/invoicing/invoices/7/refunds"), None);
        assert_eq!(hours(Provider::Square, "/v2/payments"), Some(1));
        assert_eq!(hours(Provider::Square, "/v2/payments/7/complete"), None);
        assert!(Preset::of(Provider::Square, "/v2/payments/7/complete").key_field.is_none());
    }

    #[test]
    fn a_success_whose_body_says_that_no_money_moved_is_rejected() {
        for (provider, path, status, body) in [
            (Provider::Stripe, "/v1/refunds", 200, r#"{"status":"failed"}"#),
            (Provider::PayPal, "/v2/payments/captures/7/refund", 201, r#"{"status":"FAILED"}"#),
            (Provider::Adyen, "/v72/payments", 200, r#"{"resultCode":"Refused"}"#),
            (Provider::Square, "/v2/refunds", 200, r#"{"refund":{"status":"REJECTED"}}"#),
        ] {
            let preset = Preset::of(provider, path);
            assert_eq!(verdict(&preset, &[], status, body), Rejected, "{path}");
            assert_eq!(verdict(&preset, &[], status, r#"{"id":"7"}"#), Done, "{path}");
            assert_eq!(verdict(&preset, &[], status, "<html>"), Unknown, "{path}");
            assert_eq!(verdict(&preset, &[], 404, "{}"), Rejected, "{path}");
        }
        let cancelling = Preset::of(Provider::Stripe, "/v1/refunds/re_7/cancel");
        assert_eq!(verdict(&cancelling, &[], 200, r#"{"status":"canceled"}"#), Done);
    }

    #[test]
    fn own_rules_go_first_and_only_one_about_success_replaces_the_providers() {
        let stripe = Preset::of(Provider::Stripe, "/v1/refunds");
        let when = |pointer: &str, value| Rule::new(Done).when(pointer.parse().unwrap(), value);
        let forgiving = [when("/error/code", "charge_already_refunded").status(400..=400)];
        let refunded = r#"{"error":{"code":"charge_already_refunded"}}"#;
        assert_eq!(verdict(&stripe, &forgiving, 400, refunded), Done);
        assert_eq!(verdict(&stripe, &forgiving, 200, r#"{"status":"pending"}"#), Done);
        let strict = [when("/status", "succeeded")];
        assert_eq!(verdict(&stripe, &strict, 200, r#"{"status":"pending"}"#), Unknown);
    }
}
