//! Masking secrets in a receiver's response, since error pages and echoes quote the URL and the headers of
//! their request.

use http::HeaderMap;
use memchr::memmem;
use semel_core::HeaderTemplates;

use super::settings::Destination;
use crate::http::quotation::quotes_any;
use crate::http::receive::secret_in;
use crate::ledger::StoredBody;

/// A header whose name has one of these words holds a secret.
const SECRET_HEADERS: [&str; 5] = ["auth", "key", "password", "secret", "token"];
const MIN_HEADER_SECRET: usize = 8;
/// A part of a URL is taken for a secret if it is this long and has a digit, which few words have.
const MIN_URL_SECRET: usize = 16;
const MASK: &[u8] = b"[secret]";

#[derive(Default)]
pub(super) struct Secrets(Vec<Vec<u8>>);

impl Secrets {
    pub(super) fn of_destination(settings: &Destination) -> Self {
        Self::in_settings(settings, true)
    }

    /// Leaves out the URLs, whose random parts may well be the name of an account.
    pub(super) fn in_headers(settings: &Destination) -> Self {
        Self::in_settings(settings, false)
    }

    fn in_settings(settings: &Destination, reads_urls: bool) -> Self {
        let mut secrets = Self::default();
        let lookup = settings.lookup.as_ref().map(|it| (it.url.as_ref(), &it.headers));
        for (url, headers) in [(settings.http_url(), &settings.headers)].into_iter().chain(lookup) {
            let filled = url.filter(|_| reads_urls).and_then(|url| url.fill(|_| Some("-")).ok());
            let target = filled.as_ref().and_then(|url| url.path_and_query());
            let headers = HeaderTemplates::new(headers).fill(|_| Some("-")).unwrap_or_default();
            secrets.0.extend(Self::of_request(target.map_or("", |it| it.as_str()), &headers).0);
        }
        secrets
    }

    /// Finds the secrets in one request. `target` is its path, its query or both.
    pub(super) fn of_request(target: &str, headers: &HeaderMap) -> Self {
        let is_random = |part: &&str| {
            part.len() >= MIN_URL_SECRET && part.contains(|c: char| c.is_ascii_digit())
        };
        let in_url = target.split(['/', '?', '&', '=']).filter(is_random).map(Vec::from);
        let is_secret = |name: &str| {
            !name.contains("idempotency") && SECRET_HEADERS.iter().any(|it| name.contains(it))
        };
        let in_headers = headers
            .iter()
            .filter(|(name, _)| is_secret(name.as_str()))
            .map(|(_, value)| secret_in(value));
        Self(in_url.chain(in_headers.filter(|it| it.len() >= MIN_HEADER_SECRET)).collect())
    }

    pub(super) fn and(self, others: Self) -> Self {
        Self([self.0, others.0].concat())
    }

    /// Takes an access token for the one secret, unless it is too short to be told from other text.
    pub(super) fn of_token(token: &str) -> Self {
        Self((token.len() >= MIN_HEADER_SECRET).then(|| token.into()).into_iter().collect())
    }

    /// Works as [`mask`](Self::mask) does, on a text.
    pub(super) fn mask_text(&self, text: &mut String) {
        let masked = self.mask(StoredBody::json(std::mem::take(text))).body;
        *text = String::from_utf8_lossy(&masked).into();
    }

    /// Masks each secret where it stands. If the body has one in an escaped form, all of it is masked.
    pub(super) fn mask(&self, mut response: StoredBody) -> StoredBody {
        for secret in &self.0 {
            let (mut masked, mut from) = (Vec::new(), 0);
            for start in memmem::find_iter(&response.body, secret) {
                masked.extend([&response.body[from..start], MASK].concat());
                from = start + secret.len();
            }
            if from > 0 {
                response.body = [&masked, &response.body[from..]].concat().into();
            }
        }
        if quotes_any(&response.body, &self.0) {
            response.body = MASK.into();
        }
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::fixtures::destination;

    fn masked(keys: &str, body: &str) -> String {
        let secrets = Secrets::of_destination(&destination(&format!("idempotent = false\n{keys}")));
        String::from_utf8(secrets.mask(StoredBody::json(body.to_owned())).body.into()).unwrap()
    }

    #[test]
    fn each_quotation_of_a_random_part_of_the_url_is_masked_and_long_words_are_not() {
        let keys = "url = 'http://127.0.0.1/internationalization?k=T0123456789abcdef'";
        let body = "T0123456789abcdef internationalization T0123456789abcdef!";
        assert_eq!(masked(keys, body), "[secret] internationalization [secret]!");
    }

    #[test]
    fn a_credential_is_masked_without_its_scheme_and_other_headers_are_not() {
        let keys = "url = 'http://127.0.0.1/'
            headers = { authorization = 'Bearer opensesame', x-shop = 'teapots-ltd', x-key = 'short' }";
        assert_eq!(masked(keys, "opensesame teapots-ltd short"), "[secret] teapots-ltd short");
    }

    #[test]
    fn a_body_that_has_a_secret_in_an_escaped_form_is_masked_as_a_whole() {
        let keys = "url = 'http://127.0.0.1/'
            headers = { x-api-key = 'open/sesame=' }";
        assert_eq!(masked(keys, r#"{"error":"bad key open\/sesame\u003d"}"#), "[secret]");
        assert_eq!(masked(keys, r"open/sesame= is bad\u0021"), r"[secret] is bad\u0021");
    }

    #[test]
    fn the_secrets_of_a_lookup_are_masked_too() {
        let keys = "url = 'http://127.0.0.1/'
            lookup = { url = 'http://127.0.0.1/{id}', headers = { x-api-key = 'opensesame' } }";
        assert_eq!(masked(keys, "bad key opensesame"), "bad key [secret]");
    }
}
