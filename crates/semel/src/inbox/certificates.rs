//! Fetching and remembering the certificates that a provider signs with.
//!
//! Only URLs that the source's settings allow come here, and no redirect is followed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, Limited};
use parking_lot::Mutex;
use semel_core::parse_http_url;
use semel_core::webhook::Certificate;
use tokio::time::{Instant, sleep_until, timeout};
use tower::BoxError;

use crate::http::client::Sender;
use crate::http::code::Code;
use crate::http::problem::Problem;

const MAX_KEPT: usize = 16;
const MAX_LEN: usize = 64 * 1024;
/// A request waits this long for its certificate, its turn included.
const PATIENCE: Duration = Duration::from_secs(10);
/// A stranger can make up any number of names, so fetches begin at least this far apart.
const GAP: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Certificates {
    kept: Mutex<HashMap<String, Arc<Certificate>>>,
    /// One fetch is under way at a time. This holds when the last began.
    turn: tokio::sync::Mutex<Option<Instant>>,
}

impl Certificates {
    /// The provider sends the event again after a failure here, since the problem's status is 503.
    pub(super) async fn get(&self, url: &str) -> Result<Arc<Certificate>, Problem> {
        if let Some(known) = self.known(url) {
            return Ok(known);
        }
        let fetched = timeout(PATIENCE, self.fetch_in_turn(url)).await;
        fetched.unwrap_or_else(|_| Err("it took too long".into())).map_err(|why| {
            let detail = format!("The certificate at {url} could not be fetched: {why}.");
            Problem::new(Code::UpstreamUnavailable, detail)
        })
    }

    /// An expired certificate is fetched again, since a new one may have taken its place.
    fn known(&self, url: &str) -> Option<Arc<Certificate>> {
        self.kept.lock().get(url).filter(|it| it.is_valid_at(SystemTime::now().into())).cloned()
    }

    async fn fetch_in_turn(&self, url: &str) -> Result<Arc<Certificate>, BoxError> {
        let mut last = self.turn.lock().await;
        if let Some(known) = self.known(url) {
            return Ok(known);
        }
        if let Some(last) = *last {
            sleep_until(last + GAP).await;
        }
        *last = Some(Instant::now());
        let certificate = Arc::new(fetch(url).await?);
        let mut kept = self.kept.lock();
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        kept.insert(url.into(), certificate.clone());
        Ok(certificate)
    }
}

async fn fetch(url: &str) -> Result<Certificate, BoxError> {
    let url = parse_http_url(url)?;
    let response = Sender::new(&url, None)?.get(url, HeaderMap::new()).await?;
    if response.status() != StatusCode::OK {
        return Err(format!("the server answered {}", response.status().as_u16()).into());
    }
    let pem = Limited::new(response.into_body(), MAX_LEN).collect().await?.to_bytes();
    Ok(Certificate::from_pem(str::from_utf8(&pem)?).ok_or("it is no RSA certificate in PEM")?)
}
