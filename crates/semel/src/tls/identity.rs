//! The certificate with which Semel proves who it is to a server.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::InconsistentKeys;
use rustls::client::ResolvesClientCert;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::{Error, PemObject};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use super::client as tls;

/// The PEM files of a client certificate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Identity {
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
}

impl Identity {
    pub(crate) fn load(&self) -> tls::Result<Arc<dyn ResolvesClientCert>> {
        let file = self.key.display();
        let key = PrivateKeyDer::from_pem_file(&self.key).map_err(|error| match error {
            Error::Io(error) => format!("cannot read {file}: {error}"),
            // The parser's own error can quote the key.
            _ => format!("{file} must hold a PEM private key that is not encrypted"),
        })?;
        let key = tls::provider().key_provider.load_private_key(key)?;
        // The server judges the certificate. rustls would refuse one of version 1, which `openssl x509 -req` makes.
        let certified = CertifiedKey::new(tls::certificates(&self.certificate)?, key);
        if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err(format!("{file} is not the key of {}", self.certificate.display()).into());
        }
        Ok(Arc::new(SingleCertAndKey::from(certified)))
    }
}
