//! A JSON payload on its way to becoming a body: editing it, and laying it out as a form's fields.

use std::borrow::Cow;
use std::collections::HashSet;
use std::str::FromStr;

use percent_encoding::{AsciiSet, utf8_percent_encode};
use serde_with::DeserializeFromStr;
use strum::{IntoStaticStr, VariantArray};

use super::template::ESCAPED;
use crate::digest::Digest;
use crate::json::edit::edit;
use crate::json::pointer::Pointer;
use crate::json::value::Json;
use crate::request::limits::MAX_FORM_FIELDS;
use crate::text::{Invalid, one_of};

/// The longest name of a form's field. It bounds both the depth of a payload and how much longer than
/// the payload its form can be.
const MAX_FIELD_NAME: usize = 256;
/// Stripe's SDKs leave brackets as they are.
const ESCAPED_IN_FORMS: &AsciiSet = &ESCAPED.remove(b'[').remove(b']');

/// How a JSON payload is sent.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, DeserializeFromStr, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Encoding {
    #[default]
    Json,
    /// A URL-encoded form, with names such as `metadata[order]` and `expand[0]`.
    Form,
    /// A multipart form with the same names, in which an object with `name` and `base64` is a file.
    Multipart,
}

impl FromStr for Encoding {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        one_of(text)
    }
}

/// A payload that is a JSON object or array.
#[derive(Clone, Copy)]
pub struct JsonPayload<'a>(Json<'a>);

/// The value of a form's field.
#[derive(Debug, PartialEq, Eq)]
pub enum FormValue<'a> {
    Text(Cow<'a, str>),
    /// The JSON object that describes a file.
    File(&'a [u8]),
}

impl<'a> JsonPayload<'a> {
    /// The error says where the fault is, and quotes nothing.
    pub fn read(bytes: &'a [u8]) -> Result<Self, Invalid> {
        let json = Json::read(bytes).map_err(|why| format!("the payload is not JSON: {why}"));
        let json = json.map_err(Invalid::new)?;
        let not_object = || Invalid::new("the payload must be a JSON object");
        Json::may_begin(bytes).then_some(Self(json)).ok_or_else(not_object)
    }

    /// Whether `bytes` begin as such a payload does.
    pub fn may_be(bytes: &[u8]) -> bool {
        Json::may_begin(bytes)
    }

    /// Gives the payload without the members at `removed`, and with the member of `set` given that text.
    pub fn edited(
        self,
        removed: &[Pointer],
        set: Option<(&Pointer, &str)>,
    ) -> Result<String, Invalid> {
        let quoted = set.map(|(at, text)| (at, serde_json::Value::from(text).to_string()));
        let json = String::from_utf8_lossy(self.0.as_bytes());
        let edited = edit(&json, removed, quoted.as_ref().map(|(at, it)| (*at, it.as_str())));
        edited.ok_or_else(|| Invalid::new("the payload has no object to hold `key_field`"))
    }

    /// Gives the payload as a URL-encoded form.
    pub fn to_form(self) -> Result<String, Invalid> {
        let mut form = String::new();
        for (name, value) in self.fields(false)? {
            let FormValue::Text(text) = value else { continue };
            form.extend((!form.is_empty()).then_some('&'));
            form.extend(utf8_percent_encode(&name, ESCAPED_IN_FORMS));
            form.push('=');
            form.extend(utf8_percent_encode(&text, ESCAPED_IN_FORMS));
        }
        Ok(form)
    }

    /// Gives the fields of a multipart form, and a boundary for it. The boundary is the payload's
    /// digest, so it is the same at each attempt, and no part can hold it.
    pub fn to_parts(self) -> Result<(Vec<(String, FormValue<'a>)>, String), Invalid> {
        let mut digest = Digest::new("semel boundary");
        digest.item(self.0.as_bytes());
        Ok((self.fields(true)?, hex::encode(digest.finish::<20>())))
    }

    fn fields(self, has_files: bool) -> Result<Vec<(String, FormValue<'a>)>, Invalid> {
        if self.0.items().is_some() {
            return Err(Invalid::new("a form is made from a JSON object, and this is an array"));
        }
        let mut form = Form { fields: Vec::new(), has_files };
        form.add_members(None, self.0)?;
        Ok(form.fields)
    }
}

struct Form<'a> {
    fields: Vec<(String, FormValue<'a>)>,
    has_files: bool,
}

impl<'a> Form<'a> {
    fn add_members(&mut self, parent: Option<&str>, object: Json<'a>) -> Result<(), Invalid> {
        let mut seen = HashSet::new();
        for (member, value) in object.members() {
            let name = parent.map_or_else(|| member.to_string(), |it| format!("{it}[{member}]"));
            if member.is_empty() {
                return Err(Invalid::new("the payload has a member whose name is empty or broken"));
            } else if !seen.insert(member) {
                return Err(Invalid::new(format!("the payload has {name:.100} twice")));
            } else if seen.len() > MAX_FORM_FIELDS {
                return Err(too_many_fields());
            }
            self.add(name, value)?;
        }
        Ok(())
    }

    fn add(&mut self, name: String, value: Json<'a>) -> Result<(), Invalid> {
        if name.len() > MAX_FIELD_NAME {
            let why = format!("the field {name:.60}… has a name of over {MAX_FIELD_NAME} bytes");
            return Err(Invalid::new(why));
        }
        if let Some(items) = value.items() {
            let mut items = items.enumerate();
            return items.try_for_each(|(index, item)| self.add(format!("{name}[{index}]"), item));
        }
        let written = value.as_bytes();
        let value = match written.first() {
            Some(b'{') if self.has_files && value.members().any(|(it, _)| it == "base64") => {
                FormValue::File(written)
            }
            Some(b'{') => return self.add_members(Some(&name), value),
            Some(b'"') => {
                let broken = |_| Invalid::new(format!("{name} has half of a surrogate pair"));
                FormValue::Text(serde_json::from_slice::<String>(written).map_err(broken)?.into())
            }
            // A null is an empty field, and a database's 500.00 is 500.
            _ => FormValue::Text(value.identifier().unwrap_or_default()),
        };
        self.fields.push((name, value));
        if self.fields.len() > MAX_FORM_FIELDS { Err(too_many_fields()) } else { Ok(()) }
    }
}

fn too_many_fields() -> Invalid {
    Invalid::new(format!("a form has at most {MAX_FORM_FIELDS} fields"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn form(json: &str) -> Result<String, String> {
        JsonPayload::read(json.as_bytes())
            .and_then(JsonPayload::to_form)
            .map_err(|it| it.to_string())
    }

    fn edited(json: &str, removed: &[&str], key_at: Option<&str>) -> Option<String> {
        let removed: Vec<_> = removed.iter().map(|it| it.parse().unwrap()).collect();
        let key_at: Option<Pointer> = key_at.map(|it| it.parse().unwrap());
        let payload = JsonPayload::read(json.as_bytes()).unwrap();
        payload.edited(&removed, key_at.as_ref().map(|at| (at, "k\"1"))).ok()
    }

    #[test]
    fn a_form_keeps_every_digit_and_the_order_of_the_payload() {
        let json =
            "\u{feff} {\"z\": 12345678901234567890123, \"a\": 500.00, \"n\": null, \"e\": []}\r\n";
        assert_eq!(form(json).unwrap(), "z=12345678901234567890123&a=500&n=");
    }

    #[test]
    fn what_has_no_one_reading_as_a_form_is_refused_with_its_cause() {
        let deep = format!("{{\"a\":{}1{}}}", "[".repeat(100_000), "]".repeat(100_000));
        let fields = |count| format!("{{\"a\":[{}]}}", vec!["1"; count].join(","));
        assert!(form(&fields(MAX_FORM_FIELDS)).is_ok());
        for (json, cause) in [
            ("[1]", "this is an array"),
            ("\"a=1\"", "must be a JSON object"),
            ("{\"a\":", "not JSON"),
            (r#"{"m":{"a":1,"a":2}}"#, "m[a] twice"),
            (r#"{"a":"\ud800"}"#, "surrogate"),
            (r#"{"":1}"#, "empty"),
            (&deep, "over 256 bytes"),
            (&fields(MAX_FORM_FIELDS + 1), "at most 10000 fields"),
        ] {
            assert!(form(json).unwrap_err().contains(cause), "{cause}");
        }
    }

    #[test]
    fn an_edit_leaves_other_values_as_they_were_written() {
        let json = r#"{"a": 1, "m": {"b": 2, "c": 1.10}, "l": [{"d": 3}, 4], "k": null}"#;
        assert_eq!(
            edited(json, &["/a", "/m/b", "/l/0/d", "/l/1", "/absent/x"], Some("/k")).unwrap(),
            r#"{"m":{"c":1.10},"l":[{},4],"k":"k\"1"}"#
        );
        assert_eq!(edited(r#"{"m":{}}"#, &[], Some("/m/k")).unwrap(), r#"{"m":{"k":"k\"1"}}"#);
    }

    #[test]
    fn a_key_needs_an_object_to_hold_it() {
        for (json, at) in [("[]", "/k"), ("{}", "/m/k"), (r#"{"m":1}"#, "/m/k")] {
            assert_eq!(edited(json, &[], Some(at)), None, "{json}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_stays_one_value_of_one_field(name in "[^\\[\\]]{1,20}", text in "(?s).{0,40}") {
            let form = form(&json!({ &name: text }).to_string()).unwrap();
            let read: Vec<_> = url::form_urlencoded::parse(form.as_bytes()).into_owned().collect();
            prop_assert_eq!(read, [(name, text)]);
        }

        #[test]
        fn an_edit_agrees_with_the_same_edit_of_a_tree(
            members in prop::collection::btree_map("[abk\"]{1,2}", "(?s).{0,5}", 0..6),
        ) {
            let mut tree = json!(members);
            let edited = edited(&format!("{tree:#}"), &["/a"], Some("/k")).unwrap();
            tree.as_object_mut().unwrap().remove("a");
            tree["k"] = "k\"1".into();
            prop_assert_eq!(edited.parse::<Value>().unwrap(), tree);
        }
    }
}
