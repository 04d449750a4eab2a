//! A plain shared token, in a header or the query.

use http::HeaderName;
use http::header::AUTHORIZATION;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::headers::set;
use super::verifier::Verifier;
use crate::request::selector::{Selector, ValueLocation};
use crate::settings::{Checked, InvalidSettings};
use crate::text::Invalid;
use crate::time::Moment;
use crate::webhook::posting::WebhookRequest;
use crate::webhook::refusal::Refusal;
use crate::webhook::secret::{Secret, check_token};
use crate::webhook::source::Source;

pub(super) struct SharedToken {
    place: Selector,
    secrets: Vec<Secret>,
}

impl SharedToken {
    pub(super) fn new(base: &Source, source: &Source) -> Checked<Self> {
        let place = source.token.as_ref().or(base.token.as_ref()).cloned();
        let place = place.or_else(|| format!("header:{AUTHORIZATION}").parse().ok());
        let place = place.filter(|place| !place.location().is_body());
        let stored = "must be a header or a query parameter, since a body is stored";
        let place = place.ok_or_else(|| InvalidSettings::new("token", stored))?;
        Ok(Self { place, secrets: source.secret.clone() })
    }
}

impl Verifier for SharedToken {
    fn verify(&self, posting: &WebhookRequest, _: Moment) -> Result<(), Refusal> {
        check_token(posting, &self.place, &self.secrets)
    }

    fn sign(&self, posting: &mut WebhookRequest, _: Moment) -> Result<(), Invalid> {
        let token = self.secrets.first().map_or("", |Secret(token)| token);
        match self.place.location() {
            ValueLocation::Header(name) => set(&mut posting.headers, name, token)?,
            ValueLocation::Query(name) => {
                let [name, token] =
                    [name, token].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
                posting.add_to_query(&format!("{name}={token}"));
            }
            ValueLocation::Form(_) | ValueLocation::Json(_) => {}
        }
        Ok(())
    }

    fn header(&self) -> Option<&HeaderName> {
        if let ValueLocation::Header(name) = self.place.location() { Some(name) } else { None }
    }

    fn is_in(&self, place: &ValueLocation) -> bool {
        place == self.place.location()
    }
}
