//! The `[gateway]` table.

use anyhow::{Result, bail};
use semel::gateway::{CallerSource, Settings};
use semel::similar::Similar;
use semel_core::one_or_many;
use serde::Deserialize;

use super::document::Document;
use super::{Address, Network, Origin};
use crate::proxy::Upstream;

pub(crate) struct GatewayConfig {
    pub(crate) upstream: Upstream,
    pub(crate) trusted_proxies: Vec<Network>,
    pub(crate) guard: Settings,
}

/// The keys of `[gateway]` that belong to the proxy. The rest are the guard's [`Settings`].
#[derive(Deserialize, Default)]
#[serde(default)]
struct ProxyKeys {
    upstream: Option<Origin>,
    keep_host: Option<bool>,
    #[serde(deserialize_with = "one_or_many")]
    trusted_proxies: Vec<Network>,
}

const PROXY_KEYS: [&str; 3] = ["upstream", "keep_host", "trusted_proxies"];

impl GatewayConfig {
    /// `None` if neither `upstream`, which is the flag, nor the file names an app.
    pub(super) fn read(
        document: &Document,
        upstream: Option<Origin>,
        listen: Address,
        similar: &[Similar],
    ) -> Result<Option<Self>> {
        let (proxy, mut guard): (ProxyKeys, Settings) = document.split("gateway", &PROXY_KEYS)?;
        guard.similar = similar.to_vec();
        let mut files = vec![&mut guard.page, &mut guard.ca_file];
        if let Some(CallerSource::Jwt(jwt)) = &mut guard.caller {
            files.push(&mut jwt.public_key_file);
        }
        for file in files.into_iter().flatten() {
            *file = document.folder().join(&file);
        }
        let fault = |key: &str, message: &str| document.fault(&format!("gateway.{key}"), message);
        guard.check().map_err(|wrong| fault(wrong.key(), wrong.message()))?;

        let Some(origin) = upstream.or(proxy.upstream) else { return Ok(None) };
        if origin.is_served_by(listen) {
            bail!("the upstream is {listen}, where Semel itself listens; choose another --listen");
        }
        let upstream =
            Upstream::new(origin, guard.ca_file.as_deref(), proxy.keep_host.unwrap_or(true));
        let upstream = upstream.map_err(|wrong| fault("ca_file", &wrong.to_string()))?;
        Ok(Some(Self { upstream, trusted_proxies: proxy.trusted_proxies, guard }))
    }
}
