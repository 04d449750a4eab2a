//! A source, checked and made ready: its provider's forms, each with the user's own settings over it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytes::Bytes;
use http::Response;
use http::header::CONTENT_ENCODING;

use super::acknowledgement::{Answer, respond};
use super::check::certificate::Certificate;
use super::check::choice::{for_form, verifier_for};
use super::check::verifier::Verifier;
use super::event::{Event, Verified};
use super::event_types::{EventTypes, require_single};
use super::handshake::Challenge;
use super::layout::{Layout, Place};
use super::posting::WebhookRequest;
use super::refusal::Refusal;
use super::secret::Secret;
use super::source::{Handshake, Source};
use crate::identity::fingerprint::Fingerprint;
use crate::settings::{Checked, InvalidSettings, require};
use crate::text::Invalid;
use crate::time::Moment;

static BUILT_IN: LazyLock<BTreeMap<String, Vec<Source>>> = LazyLock::new(|| {
    toml::from_str(include_str!("providers.toml")).expect("the tests read every provider")
});

/// These providers send events of up to 25 MB, and do not send one again that was refused.
const SENDS_LARGE_EVENTS: [&str; 2] = ["github", "gitlab"];

pub struct Provider {
    /// The forms that the provider's requests can have. There is always at least one.
    forms: Vec<Form>,
    types: EventTypes,
    challenge: Option<Challenge>,
    verify_tokens: Vec<Secret>,
    sends_large_events: bool,
}

struct Form {
    verifier: Box<dyn Verifier>,
    layout: Layout,
    handshake: Option<Handshake>,
    answer: Option<Answer>,
}

impl Provider {
    pub fn new(source: &Source) -> Checked<Self> {
        let name = source.provider.as_ref().map(|name| name.trim().to_ascii_lowercase());
        let own = [Source::default()];
        let bases = match (&name, &source.scheme) {
            (None, Some(_)) => &own[..],
            (Some(name), None) if BUILT_IN.contains_key(name) => &BUILT_IN[name],
            (Some(_), Some(_)) => {
                return Err(InvalidSettings::new("scheme", "give provider or scheme, not both"));
            }
            _ => {
                let names = BUILT_IN.keys().cloned().collect::<Vec<_>>().join(", ");
                let expected = format!("expected one of {names}; or else describe a scheme");
                return Err(InvalidSettings::new("provider", expected));
            }
        };
        let name = name.unwrap_or_default();
        let used = bases.iter().filter_map(|base| Some((base, for_form(&name, base, source)?)));
        let used: Vec<_> = used.collect();
        let forms: Vec<_> =
            used.iter().map(|(base, own)| Form::new(&name, base, own)).collect::<Checked<_>>()?;
        for (key, list) in [("headers", &source.headers), ("query", &source.query)] {
            require_single(list).map_err(|why| InvalidSettings::new(key, why))?;
        }
        let is_typed = forms.iter().all(|form| form.layout.is_typed());
        for (key, is_set) in [
            ("types", !source.types.is_empty()),
            ("deliver_to", source.subscriptions().iter().any(|it| !it.types.is_empty())),
            ("handshake", source.handshake.as_ref().is_some_and(|it| !it.is_get())),
        ] {
            require(is_typed || !is_set, key, "needs `type`, to say where an event's type is")?;
        }
        let challenge = used.first().filter(|_| name == "standard").and_then(|(base, own)| {
            let scheme = base.scheme.as_ref().filter(|it| !it.has_public_keys())?;
            Some(scheme.keys(&own.secret).map(Challenge))
        });
        Ok(Self {
            forms,
            types: EventTypes::new(&source.types)
                .map_err(|why| InvalidSettings::new("types", why))?,
            challenge: challenge.transpose()?,
            verify_tokens: source.verify_token.clone(),
            sends_large_events: SENDS_LARGE_EVENTS.contains(&name.as_str()),
        })
    }

    pub fn sends_large_events(&self) -> bool {
        self.sends_large_events
    }

    /// Whether some requests need the app's own reply.
    pub fn has_live_requests(&self) -> bool {
        self.forms.iter().any(|form| form.layout.has_live_requests())
    }

    /// Whether requests are verified with certificates that have to be fetched.
    pub fn fetches_certificates(&self) -> bool {
        self.forms.iter().any(|form| form.verifier.fetches_certificates())
    }

    /// The URL of the certificate that [`Self::verify_with`] needs for this request, if it needs one. A
    /// request that names a URL which the settings do not allow is refused.
    pub fn certificate_url(&self, posting: &WebhookRequest) -> Result<Option<String>, Refusal> {
        self.form(posting).verifier.certificate_url(posting)
    }

    /// Gives the response to a `GET`, or `None` if the provider has no such handshake.
    pub fn respond_to_get(
        &self,
        request: &WebhookRequest,
    ) -> Option<Result<Response<Bytes>, Refusal>> {
        let handshake = self.forms[0].handshake.as_ref().filter(|it| it.is_get())?;
        Some(handshake.respond_to_get(request, &self.verify_tokens))
    }

    /// Refuses a source whose repeats could only be guessed at.
    pub fn require_repeats(&self) -> Checked {
        require(
            self.forms.iter().all(|form| form.layout.knows_repeats()),
            "repeats",
            "is needed, since this source has no `id`. If each event has an id of its own, set `id` \
             to where it is. Otherwise say what equal bytes mean: `repeats = \"drop\"` if they are \
             always a resend, as when each event holds its own time, or `repeats = \"deliver\"` if \
             they can be a new event, as when the sender posts only a payment's id at each change",
        )
    }

    /// Whether some events are expected to have no id, and so to go by a digest of what is kept of them.
    pub fn may_lack_ids(&self) -> bool {
        self.forms.iter().any(|form| form.layout.may_lack_ids())
    }

    /// The fingerprint of the one event in a stored posting, which has been verified before.
    pub fn fingerprint_of(&self, posting: &WebhookRequest) -> Option<Fingerprint> {
        let form = self.form(posting);
        Some(form.layout.events(posting, &*form.verifier).ok()?.pop()?.fingerprint)
    }

    pub fn verify(&self, posting: &WebhookRequest, now: Moment) -> Result<Verified, Refusal> {
        self.verify_with(None, posting, now)
    }

    pub fn verify_with(
        &self,
        certificate: Option<&Certificate>,
        posting: &WebhookRequest,
        now: Moment,
    ) -> Result<Verified, Refusal> {
        let only_respond = |answer| {
            Ok(Verified { events: Vec::new(), answer, ignored: Vec::new(), drops_query: false })
        };
        if let Some(answer) = self.challenge.as_ref().and_then(|it| it.respond(&posting.headers)) {
            return only_respond(answer);
        }
        if posting.headers.get(CONTENT_ENCODING).is_some_and(|it| it != "identity") {
            return Err(Refusal::Malformed("the body is compressed".into()));
        }
        let form = self.verified_form(certificate, posting, now)?;
        let events = form.layout.events(posting, &*form.verifier)?;
        if let Some(answer) = form.handshake.as_ref().and_then(|it| it.respond_to_event(&events)) {
            return only_respond(answer?);
        }

        let is_kept = |event: &Event| self.types.keeps(event.kind());
        let (events, ignored) = events.into_iter().partition(is_kept);
        let drops_query = form.layout.allow_list.drops_query(posting, &*form.verifier);
        Ok(Verified { events, answer: form.acknowledgement(), ignored, drops_query })
    }

    /// Signs as the provider would now. Without its private key, that is to leave a signature out.
    pub fn sign(&self, posting: &mut WebhookRequest, now: Moment) -> Result<(), Invalid> {
        self.form(posting).verifier.sign(posting, now)
    }

    /// Whether [`Self::sign`] needs a private key, and has none.
    pub fn lacks_private_key(&self) -> bool {
        self.forms[0].verifier.lacks_private_key()
    }

    /// Takes the private key, as PKCS #8, of a pair that stands in for the provider's.
    pub fn use_private_key(&mut self, der: &[u8]) -> Result<(), Invalid> {
        self.forms[0].verifier.use_private_key(der)
    }

    /// Where an event has its id and its type, for making one up.
    pub fn place(&self) -> Place<'_> {
        self.forms[0].layout.place()
    }

    /// Forms that share a header hold signatures of different kinds in it, and any one of those will do.
    fn verified_form(
        &self,
        certificate: Option<&Certificate>,
        posting: &WebhookRequest,
        now: Moment,
    ) -> Result<&Form, Refusal> {
        let header = self.form(posting).verifier.header();
        for form in self.forms.iter().filter(|form| form.verifier.header() == header) {
            let verdict = match certificate {
                Some(certificate) => form.verifier.verify_with(certificate, posting, now),
                None => form.verifier.verify(posting, now),
            };
            if verdict != Err(Refusal::Mismatch) {
                return verdict.map(|()| form);
            }
        }
        Err(Refusal::Mismatch)
    }

    fn form(&self, posting: &WebhookRequest) -> &Form {
        let is_used = |form: &&Form| {
            form.verifier.header().is_some_and(|it| posting.headers.contains_key(it))
        };
        self.forms.iter().find(is_used).unwrap_or(&self.forms[0])
    }
}

impl Form {
    fn new(provider: &str, base: &Source, source: &Source) -> Checked<Self> {
        let verifier = verifier_for(provider, base, source)?;
        let handshake = source.handshake.as_ref().or(base.handshake.as_ref());
        Handshake::check(handshake, &source.verify_token)?;
        Ok(Self {
            layout: Layout::new(provider, base, source, &*verifier)?,
            handshake: handshake.cloned(),
            answer: source.answer.as_ref().or(base.answer.as_ref()).cloned(),
            verifier,
        })
    }

    fn acknowledgement(&self) -> Response<Bytes> {
        let Some(Answer { content_type, body }) = self.answer.clone() else {
            return Response::default();
        };
        respond(content_type, body)
    }
}
