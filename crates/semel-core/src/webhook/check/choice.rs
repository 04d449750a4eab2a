//! Choosing the verifier that a source's settings ask for.

use std::time::Duration;

use super::adyen::Adyen;
use super::bare_id::BareId;
use super::paypal::PayPal;
use super::scheme::Scheme;
use super::shared_token::SharedToken;
use super::signed::Signed;
use super::twilio::Twilio;
use super::unverified::Unverified;
use super::verifier::Verifier;
use crate::settings::{Checked, InvalidSettings, require};
use crate::webhook::secret::Secret;
use crate::webhook::source::Source;

/// Gives the source with those of its secrets that are for one form of its provider, or `None` if that
/// form is not in use. Where a provider has several kinds of secret, each verifies only in its own way.
pub(crate) fn for_form(provider: &str, base: &Source, source: &Source) -> Option<Source> {
    let fits = |Secret(text): &Secret| match (provider, &base.scheme) {
        ("standard", Some(scheme)) => scheme.has_public_keys() == text.starts_with("whpk_"),
        ("gitlab", scheme) => scheme.is_some() == text.starts_with("whsec_"),
        ("mollie", scheme) => scheme.is_some(),
        _ => true,
    };
    let secret: Vec<_> = source.secret.iter().filter(|it| fits(it)).cloned().collect();
    let is_used = match source.secret.is_empty() {
        true => provider != "mollie" || base.scheme.is_none(),
        false => !secret.is_empty(),
    };
    is_used.then(|| Source { secret, ..source.clone() })
}

/// Makes the verifier for one form of a source, and refuses settings that do not fit its provider.
pub(crate) fn verifier_for(
    provider: &str,
    base: &Source,
    source: &Source,
) -> Checked<Box<dyn Verifier>> {
    let scheme = base.scheme.as_ref().or(source.scheme.as_ref());
    match (provider, source.secret.is_empty()) {
        ("unverified", false) => require(false, "secret", "an unverified source checks no secret")?,
        ("unverified" | "mollie", true) | (_, false) => {}
        (_, true) => require(
            false,
            "secret",
            "is needed; a source with no check is `provider = \"unverified\"`",
        )?,
    }
    require(
        provider == "token" || source.token.is_none(),
        "token",
        r#"is for provider = "token""#,
    )?;
    let is_api_key =
        |Secret(text): &Secret| ["sk_", "rk_", "pk_"].iter().any(|it| text.starts_with(it));
    let mistaken =
        "this is an API key; give the endpoint's signing secret, which starts with whsec_";
    require(provider != "stripe" || !source.secret.iter().any(is_api_key), "secret", mistaken)?;
    let is_private = source.secret.iter().any(|Secret(text)| text.starts_with("whsk_"));
    let mistaken = "this is the sender's private key; give its public key, which starts with whpk_";
    require(provider != "standard" || !is_private, "secret", mistaken)?;
    for (key, list) in
        [("certificate", &source.certificate), ("certificate_urls", &source.certificate_urls)]
    {
        require(provider == "paypal" || list.is_empty(), key, r#"is for provider = "paypal""#)?;
    }
    if let Some(tolerance) = source.tolerance {
        let is_timed = scheme.is_some_and(Scheme::is_timed) || provider == "paypal";
        require(is_timed, "tolerance", "this provider signs no time")?;
        require(tolerance >= Duration::from_secs(1), "tolerance", "must be at least 1s")?;
    }
    Ok(match (provider, scheme) {
        (_, Some(scheme)) => Box::new(Signed::new(scheme, source)?),
        ("twilio", None) => Box::new(Twilio::new(source)?),
        ("adyen", None) => Box::new(Adyen::new(source)?),
        ("paypal", None) => Box::new(PayPal::new(base, source)?),
        ("mollie", None) => Box::new(BareId),
        ("token" | "gitlab", None) => Box::new(SharedToken::new(base, source)?),
        ("unverified", None) => Box::new(Unverified),
        _ => return Err(InvalidSettings::new("provider", "has no scheme")),
    })
}
