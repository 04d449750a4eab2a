//! Signing in, and what a request of a signed-in person brings.
//!
//! A session is its cookie: when it ends, signed by the person's token. So any node can serve it, and
//! changing the token ends it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use askama::Template;
use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, CookieBuilder, SameSite};
use http::header::{COOKIE, ORIGIN, SET_COOKIE};
use http::request::Parts;
use http::{Method, StatusCode};
use jiff::tz::TimeZone;
use semel::Body;
use semel::internal::{Code, Desk, read_small};
use semel_core::time::Moment;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::frame::{Fault, Frame, render};
use super::{Console, HOME, Page, link, local};
use crate::admin::refusal::Refusal;
use crate::admin::{MAX_INPUT, Role, Token};

const COOKIE_NAME: &str = "semel_session";
const LOGIN: &str = "/console/login";
const LIFE: Duration = Duration::from_secs(12 * 60 * 60);

pub(super) struct Visit {
    pub(super) desk: Desk,
    pub(super) zone: TimeZone,
    pub(super) token: Arc<Token>,
    /// Each form carries it, and another site cannot read it.
    pub(super) proof: String,
    /// The page's path and query.
    pub(super) here: String,
}

impl FromRequestParts<Console> for Visit {
    type Rejection = Response;

    async fn from_request_parts(head: &mut Parts, console: &Console) -> Result<Self, Response> {
        let here = head.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
        let now = Moment::from(SystemTime::now()).unix_millis();
        let session = |cookie: Cookie<'_>| {
            let (end, signature) =
                cookie.value().split_once('.').filter(|_| cookie.name() == COOKIE_NAME)?;
            let end = end.parse::<i64>().ok().filter(|end| *end > now)?;
            let is_signer = |token: &Token| token.has_signed(&format!("session {end}"), signature);
            Some((console.tokens.find(|token| token.may(Role::Support) && is_signer(token))?, end))
        };
        let lines = head
            .headers
            .get_all(COOKIE)
            .iter()
            .map(|line| String::from_utf8_lossy(line.as_bytes()));
        let Some((token, end)) = lines.flat_map(Cookie::split_parse).flatten().find_map(session)
        else {
            let next = if head.method == Method::GET && here != HOME { &here } else { "" };
            return Err(Redirect::to(&link(LOGIN, &[("next", next)])).into_response());
        };
        let proof = token.sign(&format!("form {end}"));
        Ok(Self { desk: console.desk.clone(), zone: console.zone.clone(), token, proof, here })
    }
}

/// The fields of a page's query.
pub(super) struct Asked<T>(pub(super) T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Asked<T> {
    type Rejection = Fault;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Fault> {
        fields(head.uri.query().unwrap_or_default().as_bytes()).map(Self)
    }
}

/// A form that this person's own page has sent.
pub(super) struct Posted<T>(pub(super) Visit, pub(super) T);

impl<T: DeserializeOwned> FromRequest<Console> for Posted<T> {
    type Rejection = Response;

    async fn from_request(request: Request, console: &Console) -> Result<Self, Response> {
        #[derive(Deserialize)]
        struct Proven {
            #[serde(default)]
            proof: String,
        }

        let (mut head, form) = read(request).await.map_err(Fault::into_response)?;
        let visit = Visit::from_request_parts(&mut head, console).await?;
        let posted = fields(&form).and_then(|Proven { proof }| {
            if subtle::ConstantTimeEq::ct_eq(proof.as_bytes(), visit.proof.as_bytes()).into() {
                return fields(&form);
            }
            let detail = "Nothing was changed. Go back, reload the page, and send it again.";
            Err(Fault::new(StatusCode::FORBIDDEN, "This form is from another sign-in", detail))
        });
        Ok(Self(visit, posted.map_err(Fault::into_response)?))
    }
}

async fn read(request: Request) -> Result<(Parts, bytes::Bytes), Fault> {
    let (head, body) = request.map(Body::new).into_parts();
    let form = read_small(&head, body, MAX_INPUT).await?;
    Ok((head, form))
}

fn fields<T: DeserializeOwned>(form: &[u8]) -> Result<T, Fault> {
    Ok(serde_html_form::from_bytes(form).map_err(Refusal::invalid)?)
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Login {
    token: String,
    next: String,
}

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage {
    frame: Frame,
    next: String,
    is_closed: bool,
    refusal: Option<&'static str>,
}

fn login_page(console: &Console, next: String, refusal: Option<&'static str>) -> Page {
    let is_closed = console.tokens.find(|token| token.may(Role::Support)).is_none();
    render(LoginPage { frame: Frame::outside("Sign in"), next, is_closed, refusal })
}

pub(super) async fn ask(State(console): State<Console>, Asked(login): Asked<Login>) -> Page {
    login_page(&console, login.next, None)
}

pub(super) async fn log_in(State(console): State<Console>, request: Request) -> Page {
    let (head, form) = read(request).await?;
    let Login { token: value, next } = fields(&form)?;
    let (code, refusal) = match console.tokens.find(|token| token.is(&value)) {
        Some(token) if token.may(Role::Support) => {
            tracing::info!(by = token.name, "a person signed in to the console");
            let end = (Moment::from(SystemTime::now()) + LIFE).unix_millis();
            let is_https =
                head.headers.get(ORIGIN).is_some_and(|it| it.as_bytes().starts_with(b"https:"));
            let cookie =
                cookie(format!("{end}.{}", token.sign(&format!("session {end}")))).secure(is_https);
            return Ok(
                ([(SET_COOKIE, cookie.to_string())], Redirect::to(local(&next))).into_response()
            );
        }
        Some(_) => (
            Code::RoleInsufficient,
            "That token is an app's. The console needs the role support or admin.",
        ),
        None => (Code::TokenInvalid, "That is not one of this Semel's tokens."),
    };
    tracing::warn!(reason = code.as_str(), "a sign-in to the console was refused");
    Ok((StatusCode::FORBIDDEN, login_page(&console, next, Some(refusal))?).into_response())
}

pub(super) async fn log_out(_: Posted<serde::de::IgnoredAny>) -> Response {
    ([(SET_COOKIE, cookie(String::new()).removal().to_string())], Redirect::to(LOGIN))
        .into_response()
}

/// `Lax`, so that a link in a mail opens signed in. No link changes anything.
fn cookie(value: String) -> CookieBuilder<'static> {
    Cookie::build((COOKIE_NAME, value)).path(HOME).http_only(true).same_site(SameSite::Lax)
}
