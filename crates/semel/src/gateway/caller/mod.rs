//! Who is asking: a verified caller where there is one, and otherwise whoever holds the credentials.

mod ask;
mod credential;
#[cfg(feature = "jwt")]
mod jwks;
#[cfg(feature = "jwt")]
mod jwt;

use http::request::Parts;
use http::{HeaderMap, HeaderName, Uri, header};
use semel_core::similar::Customer;
use semel_core::{CREDENTIAL_HEADERS, Caller, Id, Owner, deserialize_parsed};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

pub use credential::Credential;
#[cfg(feature = "jwt")]
pub use jwt::Jwt;

use super::problem::{Code, Problem};
use super::{CALLER_HEADER, Settings};
use crate::InvalidSettings;
use crate::sender::ID_HEADER;

/// Where a request's verified user id comes from. It must survive a new login, so it is never a
/// cookie's value, a token or a field of the body.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "{ header = … }, { jwt = { … } } or { ask = … }")]
#[non_exhaustive]
pub enum CallerSource {
    /// A header that an authenticating proxy sets. That proxy must replace any that a client sends.
    Header(#[serde(deserialize_with = "deserialize_parsed")] HeaderName),
    /// A claim of a JSON Web Token that Semel verifies.
    #[cfg(feature = "jwt")]
    Jwt(Box<Jwt>),
    /// A URL that is asked with the request's credentials, and answers 2xx with a `Semel-Caller`
    /// header if it knows them.
    Ask(#[serde(deserialize_with = "http_url")] Uri),
    /// A [`Caller`] that the app's own middleware, outside the guard, put in the request's extensions.
    #[serde(skip)]
    Extension,
}

fn http_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Uri, D::Error> {
    semel_core::parse_http_url(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

/// Why a request has no caller.
enum Unidentified {
    /// It does not prove one. The words are for the client.
    Stranger(String),
    /// Semel could not find out. The words are for the log.
    Unavailable(String),
}

pub(super) enum Visitor {
    /// Has keys of its own.
    Caller(Caller),
    /// Uses the shared keys. Where the visitor is known, that decides who may see an answer.
    Shared(Option<Caller>),
}

impl Visitor {
    pub(super) fn key_space(&self) -> Option<Caller> {
        match self {
            Self::Caller(caller) => Some(caller.clone()),
            Self::Shared(_) => None,
        }
    }
}

pub(super) struct Callers {
    source: Option<Source>,
    credentials: Vec<Credential>,
}

enum Source {
    Header(HeaderName),
    #[cfg(feature = "jwt")]
    Jwt(Box<jwt::Verifier>),
    Ask(ask::Asker),
    Extension,
}

impl Callers {
    pub(super) fn new(settings: &Settings) -> Result<Self, InvalidSettings> {
        let ca_file = settings.ca_file.as_deref();
        let source = settings.caller.as_ref().map(|source| match source {
            CallerSource::Header(name) => {
                let changes = Credential::defaults().iter().any(|it| it.header() == name);
                if changes || [ID_HEADER, CALLER_HEADER].contains(name) {
                    return Err(format!(
                        "{name} is not a verified user id that survives a new login"
                    ));
                }
                Ok(Source::Header(name.clone()))
            }
            #[cfg(feature = "jwt")]
            CallerSource::Jwt(jwt) => {
                jwt::Verifier::new(jwt, ca_file).map(|it| Source::Jwt(it.into()))
            }
            CallerSource::Ask(url) => ask::Asker::new(url, ca_file).map(Source::Ask),
            CallerSource::Extension => Ok(Source::Extension),
        });
        let source =
            source.transpose().map_err(|message| InvalidSettings::new("caller", message))?;
        Ok(Self { source, credentials: settings.credentials.clone() })
    }

    /// The headers that can carry a credential, in either direction.
    pub(super) fn secret_headers(&self) -> Vec<HeaderName> {
        let mut credentials = self.credentials.clone();
        #[cfg(feature = "jwt")]
        if let Some(Source::Jwt(verifier)) = &self.source {
            credentials.push(verifier.credential().clone());
        }
        let headers = credentials.iter().map(|credential| credential.header().clone());
        headers.chain(CREDENTIAL_HEADERS.clone()).chain([header::SET_COOKIE]).collect()
    }

    pub(super) async fn identify(&self, head: &Parts, anonymous: bool) -> Result<Visitor, Problem> {
        let found = match &self.source {
            None => return Ok(Visitor::Shared(None)),
            Some(Source::Header(name)) => caller_in(&head.headers, name),
            #[cfg(feature = "jwt")]
            Some(Source::Jwt(verifier)) => Box::pin(verifier.identify(&head.headers)).await,
            Some(Source::Ask(asker)) => Box::pin(asker.identify(head, &self.credentials)).await,
            Some(Source::Extension) => {
                let caller = head.extensions.get::<Caller>().cloned();
                caller.ok_or_else(|| Unidentified::Stranger("it is not signed in".into()))
            }
        };
        match found {
            // A visitor who logs in or out between two tries must meet the same record both times.
            Ok(caller) if anonymous => Ok(Visitor::Shared(Some(caller))),
            Ok(caller) => Ok(Visitor::Caller(caller)),
            Err(Unidentified::Stranger(_)) if anonymous => Ok(Visitor::Shared(None)),
            Err(Unidentified::Stranger(why)) => {
                let detail = format!("This request was not sent, since it has no caller: {why}.");
                Err(Problem::new(Code::CallerMissing, detail))
            }
            Err(Unidentified::Unavailable(error)) => {
                tracing::error!(error, "cannot find out who is calling");
                Err(Problem::upstream_unavailable())
            }
        }
    }

    /// Has neither part for a visitor with no caller and no credentials.
    pub(super) fn customer(&self, visitor: &Visitor, headers: &HeaderMap) -> Customer {
        let (Visitor::Caller(caller) | Visitor::Shared(Some(caller))) = visitor else {
            let digest = |headers: &HeaderMap| self.owner(visitor, Id([0; 16]), headers);
            let credentials = digest(headers).filter(|it| Some(*it) != digest(&HeaderMap::new()));
            return Customer { caller: None, credentials };
        };
        Customer { caller: Some(caller.clone()), credentials: None }
    }

    pub(super) fn owner(&self, visitor: &Visitor, id: Id, headers: &HeaderMap) -> Option<Owner> {
        match visitor {
            Visitor::Caller(_) => None,
            Visitor::Shared(Some(caller)) => Some(Owner::of_caller(id, caller)),
            Visitor::Shared(None) => {
                let shown =
                    self.credentials.iter().flat_map(|credential| credential.shown(headers));
                Some(Owner::of_credentials(id, shown.collect()))
            }
        }
    }
}

fn caller_in(headers: &HeaderMap, name: &HeaderName) -> Result<Caller, Unidentified> {
    let mut values = headers.get_all(name).iter();
    let caller = match (values.next(), values.next()) {
        (None, _) => Err("it is not signed in".into()),
        (Some(_), Some(_)) => Err("it names more than one".into()),
        (Some(value), None) => match std::str::from_utf8(value.as_bytes()) {
            Ok(id) => Caller::new(id).map_err(|error| error.to_string()),
            Err(_) => Err("its id is not UTF-8".into()),
        },
    };
    caller.map_err(Unidentified::Stranger)
}
