//! URLs with placeholders, whose values cannot leave their own segment.

use std::fmt;
use std::str::FromStr;

use http::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Invalid;

/// Everything but RFC 3986's unreserved characters.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// An HTTP or HTTPS URL whose path and query may hold `{placeholders}`. Make one with [`str::parse`].
#[derive(Clone)]
pub struct UrlTemplate {
    start: String,
    /// Each placeholder, with the text that follows it.
    rest: Vec<(String, String)>,
}

impl UrlTemplate {
    #[doc(hidden)]
    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.rest.iter().map(|(name, _)| name.as_str())
    }

    /// Fails if a value is missing, or is one that no escaping keeps inside a path segment.
    #[doc(hidden)]
    pub fn fill<'v>(&self, value_of: impl Fn(&str) -> Option<&'v str>) -> Result<Uri, Invalid> {
        let mut url = self.start.clone();
        for (name, after) in &self.rest {
            // Servers resolve `..` even when it is written `%2E%2E`, and many merge `//`.
            let value = value_of(name).filter(|value| !matches!(*value, "" | "." | ".."));
            let value =
                value.ok_or_else(|| Invalid::new(format!("no usable value for {{{name}}}")))?;
            url.extend(utf8_percent_encode(value, ESCAPED));
            url.push_str(after);
        }
        parse_http_url(&url)
    }
}

/// Reads an absolute HTTP or HTTPS URL. An error never repeats the URL, which may hold a secret.
pub fn parse_http_url(text: &str) -> Result<Uri, Invalid> {
    let url = text.trim().parse::<Uri>().ok().filter(|url| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.host().is_some_and(|host| !host.is_empty())
    });
    let url = url.ok_or_else(|| Invalid::new("expected a URL such as http://127.0.0.1:3000"))?;
    let authority = url.authority().map_or("", |authority| authority.as_str());
    if authority.contains('@') {
        Err(Invalid::new("a user name or password in a URL is not supported"))
    } else if url.port_u16().is_none() && url.host() != Some(authority) {
        Err(Invalid::new("the URL's port must be a number up to 65535"))
    } else {
        Ok(url)
    }
}

impl FromStr for UrlTemplate {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let unpaired = || Invalid::new("the URL has a brace without its partner");
        let mut pieces = text.trim().split('{');
        let start = pieces.next().unwrap_or_default().to_owned();
        let rest = pieces.map(|piece| {
            let (name, after) = piece.split_once('}').ok_or_else(unpaired)?;
            Ok((name.trim().to_owned(), after.to_owned()))
        });
        let template = Self { start, rest: rest.collect::<Result<_, _>>()? };
        if template.start.contains('}') || template.rest.iter().any(|(_, text)| text.contains('}'))
        {
            return Err(unpaired());
        }
        let host_is_whole =
            template.start.split_once("://").is_some_and(|(_, it)| it.contains('/'));
        if !template.rest.is_empty() && !host_is_whole {
            return Err(Invalid::new("placeholders belong in the URL's path or query, after a /"));
        }
        if text.contains('#') {
            return Err(Invalid::new("the URL has a #, and what follows it is never sent"));
        }
        template.fill(|_| Some("value"))?;
        Ok(template)
    }
}

/// Shows nothing of the URL, which may hold a secret.
impl fmt::Debug for UrlTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UrlTemplate").finish_non_exhaustive()
    }
}

crate::deserialize_from_str!(UrlTemplate);
