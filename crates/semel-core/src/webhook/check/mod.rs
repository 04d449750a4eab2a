//! The ways in which a request proves that it is its provider's.

mod adyen;
mod keys;
mod scheme;
mod signed;
mod token;
mod twilio;

use http::{HeaderMap, HeaderName};

pub(super) use self::keys::{Algorithm, Encoding, Keys};
pub use self::scheme::Scheme;
use super::{Posting, Refusal, Secret, Source};
use crate::settings::{Checked, require};
use crate::time::Moment;
use crate::{Invalid, InvalidSettings, Source as Origin, parse_http_url};

pub(super) trait Check: Send + Sync {
    fn verify(&self, posting: &Posting, now: Moment) -> Result<(), Refusal>;

    fn sign(&self, posting: &mut Posting, now: Moment) -> Result<(), Invalid>;

    /// The header that holds the proof, if one does.
    fn header(&self) -> Option<&HeaderName> {
        None
    }

    /// Whether the proof is in that place.
    fn is_in(&self, place: &Origin) -> bool {
        matches!(place, Origin::Header(name) if Some(name) == self.header())
    }

    /// The other headers without which a request cannot be signed again.
    fn needs(&self) -> Vec<HeaderName> {
        Vec::new()
    }

    fn signs_url(&self) -> bool {
        false
    }

    fn lacks_private_key(&self) -> bool {
        false
    }

    fn use_private_key(&mut self, _der: &[u8]) -> Result<(), Invalid> {
        Err(Invalid::new("this source has no private key"))
    }
}

struct Unverified;

impl Check for Unverified {
    fn verify(&self, _: &Posting, _: Moment) -> Result<(), Refusal> {
        Ok(())
    }

    fn sign(&self, _: &mut Posting, _: Moment) -> Result<(), Invalid> {
        Ok(())
    }
}

pub(super) fn new(
    provider: &str,
    scheme: Option<&Scheme>,
    source: &Source,
) -> Checked<Box<dyn Check>> {
    match (provider, source.secret.is_empty()) {
        ("unverified", false) => require(false, "secret", "an unverified source checks no secret")?,
        ("unverified", true) | (_, false) => {}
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
    let is_timed = scheme.is_some_and(Scheme::is_timed);
    require(is_timed || source.tolerance.is_none(), "tolerance", "this provider signs no time")?;
    Ok(match (provider, scheme) {
        (_, Some(scheme)) => Box::new(signed::Signed::new(scheme, source)?),
        ("twilio", None) => Box::new(twilio::Twilio::new(source)?),
        ("adyen", None) => Box::new(adyen::Adyen::new(source)?),
        ("token", None) => Box::new(token::Token::new(source)?),
        ("unverified", None) => Box::new(Unverified),
        _ => return Err(InvalidSettings::new("provider", "has no scheme")),
    })
}

/// The URL that the provider calls, without its query, which each request brings.
#[derive(Clone)]
struct PublicUrl(String);

impl PublicUrl {
    fn of(source: &Source) -> Checked<Self> {
        let needed =
            "is needed, since the provider signs its URL; give it as the dashboard shows it";
        let text =
            source.public_url.as_ref().ok_or_else(|| InvalidSettings::new("public_url", needed))?;
        parse_http_url(text).map_err(|why| InvalidSettings::new("public_url", why))?;
        Ok(Self(text.trim().split(['?', '#']).next().unwrap_or_default().into()))
    }

    fn with(&self, query: &str) -> String {
        if query.is_empty() { self.0.clone() } else { format!("{}?{query}", self.0) }
    }

    /// As a reverse proxy would, for an app that puts its URL together from the request.
    fn forward(&self, headers: &mut HeaderMap) {
        let Ok(url) = parse_http_url(&self.0) else { return };
        let host = url.authority().map(|authority| authority.as_str());
        for (name, value) in [("x-forwarded-proto", url.scheme_str()), ("x-forwarded-host", host)] {
            headers.extend(
                value.and_then(|it| it.parse().ok()).map(|it| (HeaderName::from_static(name), it)),
            );
        }
    }
}

/// A header's only value. Of two, Semel and the app might each read another.
fn only<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<&'a [u8], Refusal> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (None, _) => Err(Refusal::Unsigned(format!("{name} header"))),
        (Some(value), None) => Ok(value.as_bytes()),
        _ => Err(Refusal::Mismatch),
    }
}

fn set(headers: &mut HeaderMap, name: &HeaderName, value: &str) -> Result<(), Invalid> {
    let value = value.parse().map_err(|_| Invalid::new(format!("{name} cannot hold its value")))?;
    headers.insert(name, value);
    Ok(())
}
