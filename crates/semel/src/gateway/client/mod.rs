//! The routes under `/.semel/`, by which a client learns what became of a key, or gives it up.

mod events;
mod inquiry;
mod throttle;

use std::sync::Arc;
use std::time::Duration;

use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response};
use semel_core::{Content, Key, OUTCOME_HEADER};
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::inquiry::Inquiry;
use self::throttle::Throttle;
use super::Gateway;
use super::problem::{Code, Problem};
use super::upload::{Uploads, discard};
use crate::Body;

pub(crate) const PREFIX: &str = "/.semel/";
const MAX_BODY: usize = 4096;
const MAX_BODY_TIME: Duration = Duration::from_secs(10);
const MAX_STREAM_KEYS: usize = 32;
/// Of all streams together. Each is read from the store twice a second.
const MAX_WATCHED_KEYS: usize = 4096;

/// What these routes' requests share.
pub(super) struct Clients {
    throttle: Throttle,
    uploads: Uploads,
    watched: Arc<Semaphore>,
    pub(super) closing: CancellationToken,
}

impl Default for Clients {
    fn default() -> Self {
        Self {
            throttle: Throttle::default(),
            uploads: Uploads::new(MAX_BODY, MAX_BODY_TIME, MAX_BODY),
            watched: Semaphore::new(MAX_WATCHED_KEYS).into(),
            closing: CancellationToken::new(),
        }
    }
}

#[derive(Deserialize)]
struct Abandoning {
    key: String,
    request: Option<String>,
}

pub(super) async fn serve(
    gateway: &Arc<Gateway>,
    request: Request<Body>,
) -> Result<Response<Body>, Problem> {
    let (head, mut body) = request.into_parts();
    let read = gateway.clients.uploads.read(&head, &mut body).await;
    let body = read.inspect_err(|_| discard(&head, body))?;

    match head.uri.path().strip_prefix(PREFIX).unwrap_or_default() {
        "outcome" => {
            Problem::unless_method(&head, Method::GET)?;
            let (keys, requests) = in_query(&head, 1)?;
            let inquiry = inquiry(gateway, &head, &requests).await?;
            outcome(&inquiry, &keys[0], inquiry.read(&keys[0]).await?).await
        }
        "events" => {
            Problem::unless_method(&head, Method::GET)?;
            let (keys, requests) = in_query(&head, MAX_STREAM_KEYS)?;
            events::stream(inquiry(gateway, &head, &requests).await?, keys).await
        }
        "abandon" => {
            Problem::unless_method(&head, Method::POST)?;
            // Another site's form cannot declare this type, and its script must pass a preflight to.
            let is_json = Content::request(&head.headers, "", None).is_declared_json();
            let asked = serde_json::from_slice(&body).ok().filter(|_| is_json);
            let expected = r#"Send {"key": "…"} as application/json."#;
            let Abandoning { key, request } =
                asked.ok_or_else(|| Problem::new(Code::RequestInvalid, expected))?;
            let keys = keys(vec![key], 1)?;
            let inquiry = inquiry(gateway, &head, request.as_slice()).await?;
            outcome(&inquiry, &keys[0], inquiry.abandon(&keys[0]).await?).await
        }
        _ => Err(Problem::route_missing()),
    }
}

async fn inquiry(
    gateway: &Arc<Gateway>,
    head: &Parts,
    requests: &[String],
) -> Result<Inquiry, Problem> {
    let inquiry = Inquiry::new(gateway.clone(), head, requests).await?;
    if !gateway.clients.throttle.admits(inquiry.asker()) {
        return Err(Problem::new(Code::RateLimited, "Ask about keys less often."));
    }
    Ok(inquiry)
}

async fn outcome(
    inquiry: &Inquiry,
    key: &Key,
    found: inquiry::Found,
) -> Result<Response<Body>, Problem> {
    let state = found.state();
    let mut response = respond("application/json", inquiry.show(key, found).await?.into());
    response.headers_mut().insert(OUTCOME_HEADER, HeaderValue::from_static(state.as_str()));
    Ok(response)
}

fn respond(media_type: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// The keys, and the requests that they were sent with.
fn in_query(head: &Parts, most: usize) -> Result<(Vec<Key>, Vec<String>), Problem> {
    let query = Content::request(&head.headers, head.uri.query().unwrap_or_default(), None);
    let values = |selector: &str| selector.parse().map_or(Ok(Vec::new()), |it| query.values(&it));
    Ok((keys(values("query:key")?, most)?, values("query:request")?))
}

/// At least one, read as the guard reads them.
fn keys(texts: Vec<String>, most: usize) -> Result<Vec<Key>, Problem> {
    if texts.is_empty() {
        return Err(Problem::new(Code::KeyMissing, "Name the key, as in ?key=…"));
    } else if texts.len() > most {
        return Err(Problem::new(Code::RequestInvalid, format!("Name no more keys than {most}.")));
    }
    let invalid = |fault| Problem::new(Code::KeyInvalid, format!("Refused: {fault}."));
    texts.iter().map(|text| text.parse().map_err(invalid)).collect()
}
