//! Making a request's body from a payload: leaving out the members that go elsewhere, adding the key,
//! and encoding the rest.

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use semel_core::{
    Content, Encoding, FieldSelector, HeaderTemplates, Invalid, InvalidSettings, JsonPayload,
    Pointer, Selector, UrlTemplate, ValueLocation,
};

use super::multipart;
use crate::policy::settings::{Checked, require};
use crate::relay::settings::Destination;

pub(super) struct Encoder {
    encoding: Encoding,
    /// Whether the receiver takes nothing but `encoding`, and no member that it does not know.
    is_strict: bool,
    /// The members that are sent in a header or in the URL.
    moved: Vec<Pointer>,
    key_field: Option<(Selector, Pointer)>,
}

/// A message's own key, and the key under which it is sent.
pub(super) struct MessageKeys {
    pub(super) own: String,
    pub(super) sent: String,
}

impl Encoder {
    /// Gives `None` if every payload is sent as it is.
    pub(super) fn new(url: &UrlTemplate, settings: &Destination) -> Checked<Option<Self>> {
        let Destination { preset, encode, key_field, headers, record, .. } = settings;
        let key_field = key_field.as_ref().map(|selector| {
            let expected = "expected a JSON pointer, such as \"/idempotency_key\"";
            let pointer =
                pointer(selector).ok_or_else(|| InvalidSettings::new("key_field", expected));
            pointer.map(|pointer| (selector.clone(), pointer))
        });
        let key_field = key_field.transpose()?;
        let is_strict = preset.is_some() || *encode != Encoding::Json || key_field.is_some();
        let headers = HeaderTemplates::new(headers);
        let used = headers.placeholders().chain(url.placeholders().filter(|_| is_strict));
        let moved = used.filter_map(|name| match record.get(name)? {
            FieldSelector::Request(selector) => pointer(selector),
            _ => None,
        });
        let moved: Vec<_> = moved.collect();
        let is_apart = key_field.as_ref().is_none_or(|(_, at)| !moved.contains(at));
        require(is_apart, "key_field", "is also a placeholder's member; use {key} there")?;
        let encoder = Self { encoding: *encode, is_strict, moved, key_field };
        Ok(Some(encoder).filter(|it| is_strict || !it.moved.is_empty()))
    }

    pub(super) fn is_strict(&self) -> bool {
        self.is_strict
    }

    /// Gives the body, and makes `headers`, which are the payload's, describe it.
    pub(super) fn encode(
        &self,
        headers: &mut HeaderMap,
        payload: Bytes,
        keys: &MessageKeys,
    ) -> Result<Bytes, Invalid> {
        // A call with no parameters may be handed over with no body.
        let payload = if self.is_strict && payload.is_empty() { "{}".into() } else { payload };
        let content = Content::request(headers, "", Some(&payload));
        let json = match JsonPayload::read(&payload) {
            Ok(json) => json,
            Err(_) if self.is_ready(&content, &payload) => return Ok(payload),
            Err(_) if headers.contains_key(CONTENT_ENCODING) => {
                return Err(Invalid::new("a compressed payload cannot be encoded"));
            }
            Err(why) => return Err(why),
        };
        if let Some((selector, _)) = &self.key_field
            && !content.values(selector).is_ok_and(|own| own.iter().all(|it| *it == keys.own))
        {
            let why = format!("the payload has another key at {selector}; leave that member out");
            return Err(Invalid::new(why));
        }
        let key = self.key_field.as_ref().map(|(_, at)| (at, keys.sent.as_str()));
        let edited = json.edited(&self.moved, key)?;
        let (media_type, body) = match self.encoding {
            Encoding::Form => {
                let form = JsonPayload::read(edited.as_bytes())?.to_form()?;
                ("application/x-www-form-urlencoded".into(), form.into_bytes())
            }
            Encoding::Multipart => multipart::encode(JsonPayload::read(edited.as_bytes())?)?,
            _ if !self.is_strict || content.is_declared_json() => return Ok(edited.into()),
            _ => ("application/json".into(), edited.into_bytes()),
        };
        let media_type = HeaderValue::try_from(media_type);
        headers.insert(CONTENT_TYPE, media_type.map_err(|why| Invalid::new(why.to_string()))?);
        Ok(body.into())
    }

    /// Whether a payload that is not JSON can be sent as it is.
    fn is_ready(&self, content: &Content<'_>, payload: &[u8]) -> bool {
        // curl labels any body as a form, so broken JSON may have that label too.
        let is_form =
            || content.is("application", "x-www-form-urlencoded") && !JsonPayload::may_be(payload);
        match self.encoding {
            _ if self.key_field.is_some() => false,
            Encoding::Form => is_form(),
            Encoding::Multipart => content.boundary().is_some(),
            _ => !self.is_strict,
        }
    }
}

fn pointer(selector: &Selector) -> Option<Pointer> {
    match selector.location() {
        ValueLocation::Json(pointer) => Some(pointer.clone()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::fixtures::destination;

    const JSON: &str = "application/json";
    const FORM: &str = "application/x-www-form-urlencoded";

    /// Gives the body's type and the body, with `B` for a boundary, or else the error.
    fn encoded(keys: &str, media_type: &str, payload: &str) -> String {
        let settings = destination(&format!(
            "url = 'http://127.0.0.1/{{order}}'\nidempotent = true\n{keys}
            record = {{ order = '/order', account = '/to/account' }}"
        ));
        let encoder = Encoder::new(settings.http_url().unwrap(), &settings).unwrap().unwrap();
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, media_type.parse().unwrap())]);
        let keys = MessageKeys { own: "own".into(), sent: "sent".into() };
        let body = match encoder.encode(&mut headers, payload.to_owned().into(), &keys) {
            Ok(body) => String::from_utf8(body.into()).unwrap(),
            Err(why) => return why.to_string(),
        };
        let text = format!("{} {body}", headers[CONTENT_TYPE].to_str().unwrap());
        let content = Content::request(&headers, "", None);
        content.boundary().map_or(text.clone(), |boundary| text.replace(boundary, "B"))
    }

    #[test]
    fn a_headers_member_is_left_out_and_the_urls_only_for_a_receiver_that_is_strict() {
        let (header, payload) =
            ("headers.x-account = '{account}'", r#"{"order":7,"to":{"account":1}}"#);
        assert_eq!(encoded(header, JSON, payload), r#"application/json {"order":7,"to":{}}"#);
        let strict = format!("{header}\nprovider = 'adyen'");
        assert_eq!(encoded(&strict, JSON, payload), r#"application/json {"to":{}}"#);
    }

    #[test]
    fn json_is_known_by_its_content_and_a_body_that_is_encoded_already_stays_as_it_is() {
        for (media_type, payload) in
            [(FORM, r#"{"a":1}"#), ("text/plain", r#"{"a":1}"#), (FORM, "a=1")]
        {
            assert_eq!(encoded("encode = 'form'", media_type, payload), format!("{FORM} a=1"));
        }
        for (media_type, payload) in [(FORM, r#"{"a":1"#), ("image/png", "a=1")] {
            assert!(encoded("encode = 'form'", media_type, payload).contains("not JSON"));
        }
        assert_eq!(encoded("provider = 'paypal'", FORM, ""), "application/json {}");
    }

    #[test]
    fn the_key_goes_in_its_field_and_never_in_place_of_another() {
        let with = |payload| encoded("key_field = '/k'", JSON, payload);
        for payload in ["{}", r#"{"k":null}"#, r#"{"k":"own"}"#] {
            assert_eq!(with(payload), r#"application/json {"k":"sent"}"#);
        }
        assert!(with(r#"{"k":"other"}"#).contains("another key at /k"));
        assert!(encoded("key_field = '/k'\nencode = 'form'", FORM, "a=1").contains("not JSON"));
    }

    #[test]
    fn no_name_can_add_a_header_to_a_part() {
        let payload = r#"{"a\r\n":[{"name":"สลิป\"\r\nX: 1\\.png","base64":"aG\nk"}]}"#;
        assert_eq!(
            encoded("encode = 'multipart'", JSON, payload),
            "multipart/form-data; boundary=B --B\r\nContent-Disposition: form-data; \
             name=\"a%0D%0A[0]\"; filename=\"สลิป%22%0D%0AX: 1%5C.png\"\r\n\
             Content-Type: image/png\r\n\r\nhi\r\n--B--\r\n"
        );
    }

    #[test]
    fn a_file_with_a_hole_in_it_is_refused() {
        for (file, cause) in [
            (r#"{"name":"a","base64":null}"#, "has the strings"),
            (r#"{"name":"a","base64":"%"}"#, "`base64`"),
            (r#"{"name":" ","base64":"aGk="}"#, "`name` is empty"),
            (r#"{"name":"a","type":"a/b\r\nX: 1","base64":"aGk="}"#, "`type`"),
        ] {
            let error = encoded("encode = 'multipart'", JSON, &format!(r#"{{"slip":{file}}}"#));
            assert!(error.starts_with("the file in slip") && error.contains(cause), "{error}");
        }
    }
}
