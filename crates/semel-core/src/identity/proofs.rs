//! Anti-forgery tokens and captcha responses. They differ between two tries of one request, so they are
//! left out of its fingerprint.

use std::borrow::Cow;

use http::HeaderName;
use serde::{Deserialize, Serialize};

use super::name::Id;
use super::tag::Tag;
use crate::json::pointer::Pointer;
use crate::request::content::Content;
use crate::request::form;
use crate::request::limits::TooComplex;
use crate::request::selector::{Selector, ValueLocation};

/// No name that [`kind_of_word`] knows is longer than this.
const MAX_NAME_LEN: usize = 32;
const MAX_PLACES: usize = 16;

/// Digests of what a request shows in order to be let in. The fingerprint leaves these out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FormTokenDigests {
    /// The digest of the request's anti-forgery tokens and its credential headers, without cookies.
    pub tokens: Option<Tag>,
    pub captchas: Option<Tag>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ProofKind {
    AntiForgery,
    Captcha,
}

/// Symfony nests its token, as in `order[_token]`, and a gem for Rails nests an action in its captcha.
fn kind_of(name: &[u8]) -> Option<ProofKind> {
    name.split(|byte| matches!(byte, b'[' | b']')).find_map(kind_of_part)
}

fn kind_of_part(part: &[u8]) -> Option<ProofKind> {
    if part == b"_token" {
        return Some(ProofKind::AntiForgery);
    }
    let (mut word, mut len) = ([0; MAX_NAME_LEN + 1], 0);
    for byte in part {
        let letter = LETTERS[usize::from(*byte)];
        *word.get_mut(len)? = letter;
        len += usize::from(letter != 0);
    }
    kind_of_word(word.get(..len)?)
}

/// This gives each letter in lower case and each digit as it is, and zero for any other byte. Every header and
/// field of every request is looked up, and a table has no branch to mispredict.
static LETTERS: [u8; 256] = {
    let (mut letters, mut byte) = ([0; 256], 0_u8);
    while byte.is_ascii() {
        if byte.is_ascii_alphanumeric() {
            letters[byte as usize] = byte.to_ascii_lowercase();
        }
        byte += 1;
    }
    letters
};

/// Takes a name without its case and punctuation. A bare `token` is no proof, since that is often a card.
fn kind_of_word(word: &[u8]) -> Option<ProofKind> {
    match word {
        b"antiforgerytoken"
        | b"authenticitytoken"
        | b"csrf"
        | b"csrfbackend"
        | b"csrffrontend"
        | b"csrfmiddlewaretoken"
        | b"csrftestname"
        | b"csrftoken"
        | b"formkey"
        | b"formtoken"
        | b"requestverificationtoken"
        | b"wpnonce"
        | b"xsrf"
        | b"xsrftoken"
        | b"yiicsrftoken" => Some(ProofKind::AntiForgery),
        b"altcha"
        | b"captcha"
        | b"captcha0"
        | b"captcha1"
        | b"captcharesponse"
        | b"captchatoken"
        | b"cfturnstileresponse"
        | b"frccaptcharesponse"
        | b"frccaptchasolution"
        | b"grecaptcharesponse"
        | b"grecaptcharesponsedata"
        | b"hcaptcharesponse"
        | b"hcaptchatoken"
        | b"recaptcha"
        | b"recaptcharesponse"
        | b"recaptchatoken"
        | b"turnstiletoken" => Some(ProofKind::Captcha),
        _ => None,
    }
}

fn kind_of_header(name: &HeaderName) -> Option<ProofKind> {
    // No header's name has a bracket.
    kind_of_part(name.as_str().strip_prefix("x-").unwrap_or(name.as_str()).as_bytes())
}

impl Selector {
    /// Whether the selector names a value that frameworks use for an anti-forgery token.
    #[doc(hidden)]
    pub fn names_anti_forgery_token(&self) -> bool {
        let kind = match self.location() {
            ValueLocation::Header(name) => kind_of_header(name),
            ValueLocation::Query(name) | ValueLocation::Form(name) => kind_of(name.as_bytes()),
            ValueLocation::Json(pointer) => kind_of(pointer.last().as_bytes()),
        };
        kind == Some(ProofKind::AntiForgery)
    }
}

impl FormTokenDigests {
    /// The proofs of the request with this id, and their places in its query and body. `credentials` are
    /// the headers that count as tokens too.
    pub fn of_request(
        id: Id,
        request: &Content<'_>,
        credentials: &[HeaderName],
    ) -> Result<(Self, Vec<Selector>), TooComplex> {
        let mut found = Vec::new();
        let places = find_in_fields(request, |kind, value| found.push((kind, value)))?;
        for (name, value) in request.headers {
            let kind = if credentials.contains(name) {
                Some(ProofKind::AntiForgery)
            } else {
                kind_of_header(name)
            };
            found.extend(kind.map(|kind| (kind, value.as_bytes().into())));
        }
        let tag = |wanted| {
            let values =
                found.iter().filter(|(kind, _)| *kind == wanted).map(|(_, value)| &**value);
            Tag::of_secrets(&id.0, values.collect())
        };
        Ok((
            Self { tokens: tag(ProofKind::AntiForgery), captchas: tag(ProofKind::Captcha) },
            places,
        ))
    }

    /// The places of the proofs in a request's query and body.
    pub fn places_in(request: &Content<'_>) -> Result<Vec<Selector>, TooComplex> {
        find_in_fields(request, |_, _| {})
    }
}

/// Gives `found` each proof in a request's query and body, and returns their places.
fn find_in_fields<'a>(
    request: &'a Content<'_>,
    mut found: impl FnMut(ProofKind, Cow<'a, [u8]>),
) -> Result<Vec<Selector>, TooComplex> {
    let mut places = Vec::new();
    let mut note = |name: &[u8], value, source: fn(String) -> ValueLocation| {
        if let Some(kind) = kind_of(name) {
            found(kind, value);
            places.push(Selector::of(source(String::from_utf8_lossy(name).into())));
        }
    };
    for field in form::urlencoded(request.query.as_bytes())? {
        note(&field.name, field.value, ValueLocation::Query);
    }
    for field in request.form()?.unwrap_or_default().iter().filter(|field| !field.is_file) {
        note(&field.name, Cow::Borrowed(&field.value), ValueLocation::Form);
    }
    let json = request.is_declared_json().then(|| request.json()).flatten();
    for (name, value) in json.into_iter().flat_map(|json| json.members()) {
        note(name.as_bytes(), value.as_bytes().into(), |name| {
            ValueLocation::Json(Pointer::to(&name))
        });
    }
    // A request with thousands of such fields is no form's, and leaving each out would take long.
    places.truncate(MAX_PLACES);
    Ok(places)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_names_an_anti_forgery_token_in_any_place() {
        let names_one = |text: &str| text.parse::<Selector>().unwrap().names_anti_forgery_token();
        for text in ["form:order[_token]", "query:_wpnonce", "header:X-CSRF-Token", "/a/_token"] {
            assert!(names_one(text), "{text}");
        }
        for text in ["form:token", "form:captcha", "header:Idempotency-Key", "/csrf/id"] {
            assert!(!names_one(text), "{text}");
        }
    }

    #[test]
    fn every_listed_name_is_found_in_any_case_and_after_a_long_name() {
        let names = "antiforgerytoken authenticitytoken csrf csrfbackend csrffrontend csrfmiddlewaretoken \
            csrftestname csrftoken formkey formtoken requestverificationtoken wpnonce xsrf \
            xsrftoken yiicsrftoken altcha captcha captcha0 captcha1 captcharesponse captchatoken \
            cfturnstileresponse frccaptcharesponse frccaptchasolution grecaptcharesponse \
            grecaptcharesponsedata hcaptcharesponse hcaptchatoken recaptcha recaptcharesponse \
            recaptchatoken turnstiletoken";
        for name in names.split(' ') {
            let nested = format!("{}[__{}]", "a".repeat(40), name.to_uppercase());
            assert!(kind_of(nested.as_bytes()).is_some(), "{name}");
            assert!(kind_of(format!("{name}x").as_bytes()).is_none(), "{name}");
        }
        assert!(kind_of(b"order[_token]").is_some() && kind_of(b"token").is_none());
    }
}
