//! The way to a server: whom to trust, which certificate to show, and which proxy to go through.

use std::path::Path;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::client::ResolvesClientCert;

use super::proxy::Proxy;
use crate::tls;

#[derive(Default)]
pub(crate) struct Network<'a> {
    /// The certificates to trust besides the system's.
    pub(crate) ca_file: Option<&'a Path>,
    pub(crate) client_certificate: Option<Arc<dyn ResolvesClientCert>>,
    pub(crate) proxy: Option<&'a Proxy>,
}

impl<'a> Network<'a> {
    pub(crate) fn direct(ca_file: Option<&'a Path>) -> Self {
        Self { ca_file, ..Self::default() }
    }

    pub(crate) fn tls(&self) -> tls::Result<ClientConfig> {
        let mut config = tls::client(tls::system_verifier(self.ca_file)?)?;
        if let Some(certificate) = &self.client_certificate {
            config.client_auth_cert_resolver = certificate.clone();
        }
        Ok(config)
    }
}
