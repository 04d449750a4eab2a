//! Keeping an access token for as long as it works, and fetching one at a time.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::HeaderValue;
use parking_lot::Mutex;
use semel_core::UrlTemplate;
use tokio::time::Instant;

use super::credential::Credential;
use super::oauth2::OAuth2;
use super::token_endpoint::{TokenError, TokenRequest};
use crate::http::client::{Network, Sender};
use crate::policy::settings::{Checked, InvalidSettings, require};
use crate::relay::deadline::before;

/// A token is replaced a tenth of its lifetime before it expires, or this long if that is less.
const MAX_MARGIN: Duration = Duration::from_secs(60);
/// A receiver that refuses this many tokens in a row takes none of this client's.
const MAX_REFUSED_TOKENS: u32 = 3;

/// The caches that are in use. Destinations with the same client share one, across reloads too, since
/// some issuers revoke a client's token when it asks for the next.
static CACHES: Mutex<Vec<Weak<Cache>>> = Mutex::new(Vec::new());

pub(in crate::relay) struct AccessToken {
    secret: Credential,
    /// Which of the cache's fetches gave this token.
    serial: u64,
    renew_at: Option<Instant>,
    is_refused: AtomicBool,
}

/// What it means that a receiver has refused a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::relay) enum Refusal {
    /// The token has expired or was revoked, and the next may work.
    Stale,
    /// New tokens are refused too.
    Persistent,
}

struct Cache {
    request: TokenRequest,
    /// How many fetches have ended.
    fetches: AtomicU64,
    /// Whoever fetches a token holds this lock meanwhile.
    latest: tokio::sync::Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    result: Option<Result<Arc<AccessToken>, TokenError>>,
    secret_in_form: bool,
}

/// Where one destination gets its tokens.
pub(in crate::relay) struct TokenSource {
    cache: Arc<Cache>,
    sender: Sender,
    refused: Mutex<RefusedTokens>,
}

#[derive(Default)]
struct RefusedTokens {
    in_a_row: u32,
    latest_serial: u64,
}

impl AccessToken {
    pub(in crate::relay) fn expose(&self) -> &str {
        self.secret.expose()
    }

    pub(in crate::relay) fn to_header(&self) -> HeaderValue {
        self.secret.to_header(Some("Bearer"))
    }

    fn is_usable(&self) -> bool {
        !self.is_refused.load(Relaxed) && self.renew_at.is_none_or(|at| Instant::now() < at)
    }
}

impl TokenSource {
    /// `default_url` is the provider's token endpoint, if it has one.
    pub(in crate::relay) fn new(
        settings: &OAuth2,
        default_url: Option<UrlTemplate>,
        network: &Network<'_>,
    ) -> Checked<Self> {
        let OAuth2 { token_url, client_id, client_secret, scope, audience } = settings;
        let wrong_url = |why: &dyn std::fmt::Display| InvalidSettings::new("token_url", why);
        let url = token_url.clone().or(default_url);
        let url = url.ok_or_else(|| wrong_url(&"add the URL that tokens come from"))?;
        let url = url.fill(|_| None).map_err(|_| wrong_url(&"takes no placeholders"))?;
        require(!client_id.trim().is_empty(), "client_id", "cannot be empty")?;
        let sender = Sender::over(&url, network).map_err(|why| wrong_url(&why))?;
        let scopes: Vec<_> = scope.iter().flat_map(|it| it.split_whitespace()).collect();
        let cache = Cache::shared(TokenRequest {
            url,
            client_id: client_id.trim().into(),
            client_secret: client_secret.clone(),
            scope: scopes.join(" "),
            audience: audience.as_deref().unwrap_or_default().trim().into(),
        });
        Ok(Self { cache, sender, refused: Mutex::default() })
    }

    /// Gives a token before `deadline`. All who wait during a fetch share its result.
    pub(in crate::relay) async fn token(
        &self,
        deadline: Instant,
    ) -> Result<Arc<AccessToken>, TokenError> {
        // The future is boxed, since a fetch is large and would add to the size of every attempt.
        let getting = Box::pin(async { Ok(self.cache.token(&self.sender).await) });
        before(deadline, "waiting for one", getting).await.map_err(TokenError::unavailable)?
    }

    pub(in crate::relay) fn note_accepted(&self) {
        self.refused.lock().in_a_row = 0;
    }

    /// Drops a token that the receiver has refused. Each token counts once, however many calls had it.
    pub(in crate::relay) fn note_refused(&self, token: &AccessToken) -> Refusal {
        token.is_refused.store(true, Relaxed);
        let mut refused = self.refused.lock();
        if token.serial > refused.latest_serial {
            *refused =
                RefusedTokens { in_a_row: refused.in_a_row + 1, latest_serial: token.serial };
        }
        if refused.in_a_row < MAX_REFUSED_TOKENS {
            return Refusal::Stale;
        }
        // A destination that is resumed starts afresh.
        refused.in_a_row = 0;
        Refusal::Persistent
    }
}

impl Cache {
    fn shared(request: TokenRequest) -> Arc<Self> {
        let mut caches = CACHES.lock();
        caches.retain(|it| it.strong_count() > 0);
        let found = caches.iter().filter_map(Weak::upgrade).find(|it| it.request == request);
        found.unwrap_or_else(|| {
            let cache = Arc::new(Self { request, fetches: 0.into(), latest: Default::default() });
            caches.push(Arc::downgrade(&cache));
            cache
        })
    }

    async fn token(&self, sender: &Sender) -> Result<Arc<AccessToken>, TokenError> {
        let seen = self.fetches.load(Relaxed);
        let mut latest = self.latest.lock().await;
        let fetches = self.fetches.load(Relaxed);
        match &latest.result {
            Some(Ok(token)) if token.is_usable() => return Ok(token.clone()),
            Some(Err(error)) if fetches > seen => return Err(error.clone()),
            _ => {}
        }
        let (asked_at, serial) = (Instant::now(), fetches + 1);
        let issued = self.request.send(sender, &mut latest.secret_in_form).await;
        let result = issued.map(|(secret, lifetime)| {
            let usable_for =
                lifetime.filter(|it| !it.is_zero()).map(|it| it - MAX_MARGIN.min(it / 10));
            let renew_at = usable_for.and_then(|it| asked_at.checked_add(it));
            Arc::new(AccessToken { secret, serial, renew_at, is_refused: false.into() })
        });
        self.fetches.store(serial, Relaxed);
        latest.result.insert(result).clone()
    }
}
