//! The routes under `/.semel/`, by which a client learns what became of a key, gives it up, or appeals.

mod appeals;
mod events;
mod inquiry;
mod throttle;

use std::sync::Arc;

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
use super::upload::read_json;
use crate::Body;

pub(crate) const PREFIX: &str = "/.semel/";
const MAX_BODY: usize = 8 * 1024;
const MAX_STREAM_KEYS: usize = 32;
/// Of all streams together. Each is read from the store twice a second.
const MAX_WATCHED_KEYS: usize = 4096;

/// What these routes' requests share.
pub(super) struct Clients {
    throttle: Throttle,
    watched: Arc<Semaphore>,
    pub(super) closing: CancellationToken,
}

impl Default for Clients {
    fn default() -> Self {
        Self {
            throttle: Throttle::default(),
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
    let (head, body) = request.into_parts();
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
            let Abandoning { key, request } = read_json(&head, body, MAX_BODY).await?;
            let keys = keys(vec![key], 1)?;
            let inquiry = inquiry(gateway, &head, request.as_slice()).await?;
            outcome(&inquiry, &keys[0], inquiry.abandon(&keys[0]).await?).await
        }
        "appeals" => {
            Problem::unless_method(&head, Method::POST)?;
            let appeal = read_json(&head, body, MAX_BODY).await?;
            appeals::file(&inquiry(gateway, &head, &requests(&head)?).await?, appeal).await
        }
        route => {
            let id = route.strip_prefix("appeals/").ok_or_else(Problem::route_missing)?;
            Problem::unless_method(&head, Method::GET)?;
            appeals::read(&inquiry(gateway, &head, &requests(&head)?).await?, id).await
        }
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
    Ok((keys(values(head, "query:key")?, most)?, requests(head)?))
}

fn requests(head: &Parts) -> Result<Vec<String>, Problem> {
    values(head, "query:request")
}

fn values(head: &Parts, selector: &str) -> Result<Vec<String>, Problem> {
    let query = Content::request(&head.headers, head.uri.query().unwrap_or_default(), None);
    Ok(selector.parse().map_or(Ok(Vec::new()), |selector| query.values(&selector))?)
}

/// At least one, read as the guard reads them.
fn keys(texts: Vec<String>, most: usize) -> Result<Vec<Key>, Problem> {
    if texts.is_empty() {
        return Err(Problem::new(Code::KeyMissing, "Name the key, as in ?key=…"));
    } else if texts.len() > most {
        return Err(Problem::new(Code::RequestInvalid, format!("Name no more keys than {most}.")));
    }
    let invalid = |fault| Problem::refused(Code::KeyInvalid, fault);
    texts.iter().map(|text| text.parse().map_err(invalid)).collect()
}
