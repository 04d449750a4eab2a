//! Which of a request's headers and query parameters are stored with its events. Only listed ones
//! are: the others are unsigned, and may hold a proxy's or the sender's credentials.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;

use super::check::verifier::Verifier;
use super::posting::WebhookRequest;
use super::source::Source;
use crate::request::content::CREDENTIAL_HEADERS;
use crate::request::selector::{Selector, ValueLocation};
use crate::text::matches_pattern;

/// No pattern passes these headers on, since they are about the connection.
const OF_CONNECTION: [&str; 9] = [
    "host",
    "connection",
    "keep-alive",
    "content-length",
    "transfer-encoding",
    "te",
    "trailer",
    "upgrade",
    "expect",
];

/// The patterns of the headers and query parameters to keep. The patterns of headers are in lower case.
pub(super) struct AllowList {
    headers: Vec<String>,
    query: Vec<String>,
}

impl AllowList {
    /// Lists what the settings name, and also the places that the source's selectors `read`.
    pub(super) fn new<'a>(
        base: &Source,
        source: &'a Source,
        read: impl Iterator<Item = &'a Selector>,
        verifier: &dyn Verifier,
    ) -> Self {
        let listed = base.headers.iter().chain(&source.headers);
        let mut headers: Vec<_> = listed.map(|it| it.trim().to_ascii_lowercase()).collect();
        let mut query: Vec<_> = source.query.iter().map(|it| it.trim().to_owned()).collect();
        let needed = [CONTENT_TYPE, USER_AGENT].into_iter().chain(verifier.needs());
        headers.extend(needed.map(|name| name.to_string()));
        headers.extend(["traceparent".into(), "tracestate".into()]);
        for selector in read.chain(source.settles.as_ref().map(|settles| &settles.key)) {
            match selector.location() {
                ValueLocation::Header(name) => headers.push(name.to_string()),
                ValueLocation::Query(name) => query.push(name.clone()),
                ValueLocation::Form(_) | ValueLocation::Json(_) => {}
            }
        }
        Self { headers, query }
    }

    /// Copies the listed parts of a request, without its body. The signature's header stays, emptied,
    /// to say which of its forms a provider used.
    pub(super) fn keep(&self, posting: &WebhookRequest, verifier: &dyn Verifier) -> WebhookRequest {
        let is_kept = |name: &HeaderName| {
            let text = name.as_str();
            self.headers.iter().any(|pattern| matches_pattern(pattern, text))
                && !(CREDENTIAL_HEADERS.contains(name)
                    || OF_CONNECTION.contains(&text)
                    || text.starts_with("semel"))
        };
        let kept = posting.headers.iter().filter(|(name, _)| is_kept(name));
        let mut headers: HeaderMap = kept.map(|(name, it)| (name.clone(), it.clone())).collect();
        if let Some(name) = verifier.header() {
            headers.insert(name, HeaderValue::from_static(""));
        }
        let query = match verifier.signs_url() {
            true => posting.query.clone(),
            false => self.pairs(posting, verifier, true).collect::<Vec<_>>().join("&"),
        };
        WebhookRequest { query, headers, body: Bytes::new() }
    }

    pub(super) fn drops_query(&self, posting: &WebhookRequest, verifier: &dyn Verifier) -> bool {
        !verifier.signs_url() && self.pairs(posting, verifier, false).next().is_some()
    }

    /// The query's pairs that are listed, or those that are not. A token is neither.
    fn pairs<'a>(
        &self,
        posting: &'a WebhookRequest,
        verifier: &dyn Verifier,
        listed: bool,
    ) -> impl Iterator<Item = &'a str> {
        posting.query.split('&').filter(move |pair| {
            let name = pair.split('=').next().unwrap_or_default().replace('+', " ");
            let name = percent_decode_str(&name).decode_utf8_lossy().into_owned();
            let is_listed = self.query.iter().any(|pattern| matches_pattern(pattern, &name));
            !pair.is_empty() && is_listed == listed && !verifier.is_in(&ValueLocation::Query(name))
        })
    }
}
