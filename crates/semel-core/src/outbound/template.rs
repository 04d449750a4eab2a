//! URLs and headers with placeholders, whose values cannot leave their own place.

use std::fmt;
use std::str::FromStr;

use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_with::DeserializeFromStr;

use crate::text::Invalid;

/// Everything but RFC 3986's unreserved characters.
pub(super) const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// An HTTP or HTTPS URL whose path and query may hold `{placeholders}`. Make one with [`str::parse`].
#[derive(Clone, DeserializeFromStr)]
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

    /// The scheme, host and port, each in its one spelling.
    #[doc(hidden)]
    pub fn origin(&self) -> Option<String> {
        url::Url::parse(&self.start).ok().map(|url| url.origin().ascii_serialization())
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

/// Headers whose values may hold `{placeholders}`. Other braces, such as those of JSON, are plain text, and
/// so is a brace after a backslash.
#[derive(Clone)]
pub struct HeaderTemplates(Vec<(HeaderName, Vec<Piece>)>);

#[derive(Clone)]
enum Piece {
    Text(Vec<u8>),
    Placeholder(String),
}

impl HeaderTemplates {
    pub fn new(headers: &HeaderMap) -> Self {
        Self(headers.iter().map(|(name, value)| (name.clone(), pieces(value.as_bytes()))).collect())
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|(_, pieces)| pieces).filter_map(|piece| match piece {
            Piece::Placeholder(name) => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    /// Fails if a value is missing, or has a character that no header can hold.
    pub fn fill<'v>(
        &self,
        value_of: impl Fn(&str) -> Option<&'v str>,
    ) -> Result<HeaderMap, Invalid> {
        let mut headers = HeaderMap::new();
        for (header, pieces) in &self.0 {
            let (mut bytes, mut is_quoted) = (Vec::new(), false);
            for piece in pieces {
                match piece {
                    Piece::Text(text) => {
                        is_quoted ^= text.iter().filter(|byte| **byte == b'"').count() % 2 == 1;
                        bytes.extend(text);
                    }
                    Piece::Placeholder(name) => {
                        let is_usable =
                            |it: &&str| !it.trim().is_empty() && !it.contains(char::is_control);
                        let unusable =
                            || Invalid::new(format!("no usable value for {{{name}}} in {header}"));
                        for byte in value_of(name).filter(is_usable).ok_or_else(unusable)?.bytes() {
                            // JSON and HTTP's quoted strings escape a quote and a backslash alike.
                            bytes.extend((is_quoted && b"\"\\".contains(&byte)).then_some(b'\\'));
                            bytes.push(byte);
                        }
                    }
                }
            }
            let invalid = |_| Invalid::new(format!("{header} would not be a valid header"));
            let mut value = HeaderValue::from_bytes(&bytes).map_err(invalid)?;
            value.set_sensitive(true);
            headers.append(header, value);
        }
        Ok(headers)
    }
}

fn pieces(template: &[u8]) -> Vec<Piece> {
    let mut parts = template.split(|byte| *byte == b'{');
    let (mut pieces, mut text) = (Vec::new(), parts.next().unwrap_or_default().to_vec());
    for part in parts {
        let end = part.iter().position(|byte| *byte == b'}');
        let name = end.and_then(|end| str::from_utf8(&part[..end]).ok()).map(str::trim);
        let is_name = |name: &&str| !name.is_empty() && !name.contains(['"', '\'', ':', ',', '=']);
        let is_escaped = text.pop_if(|last| *last == b'\\').is_some();
        match name.filter(is_name).zip(end) {
            Some((name, end)) if !is_escaped => {
                pieces.push(Piece::Text(std::mem::replace(&mut text, part[end + 1..].into())));
                pieces.push(Piece::Placeholder(name.into()));
            }
            // This typo would give every message one key. As a placeholder, it is refused for naming nothing.
            None if !is_escaped && part == b"key" => {
                pieces.push(Piece::Placeholder("key, with no closing brace".into()))
            }
            _ => text.extend([b"{", part].concat()),
        }
    }
    pieces.push(Piece::Text(text));
    pieces
}
