//! Calls to providers: presets, encodings, tokens, client certificates and proxies.

mod network;
mod oauth2;
mod presets;
pub(crate) mod stand_ins;

use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, SupportedProtocolVersion};
use semel_tests::Relays;
use tempfile::NamedTempFile;

use self::stand_ins::{API_KEY, CLIENT_SECRET};

const HOSTS: [&str; 4] = [
    "https://api.stripe.com",
    "https://api-m.paypal.com",
    "https://checkout-test.adyen.com",
    "https://connect.squareup.com",
];

/// Points an example of the manual at a stand-in, and makes its last destination retry soon. It fails
/// if any other host is left.
fn pointed_at(url: &str, example: &str) -> String {
    let settings = HOSTS.iter().fold(example.to_owned(), |text, host| text.replace(host, "HOST"));
    assert!(!settings.contains("://"), "{settings}");
    settings.replace("HOST", url) + "retry.first = '20ms'\n"
}

/// Starts one relay, with the variables that the manual's examples read.
async fn relay(settings: &str, more: &[(&str, &str)]) -> Relays {
    let env = [
        ("STRIPE_KEY", API_KEY),
        ("ADYEN_KEY", API_KEY),
        ("SQUARE_TOKEN", API_KEY),
        ("PAYPAL_CLIENT_ID", "shop"),
        ("PAYPAL_SECRET", CLIENT_SECRET),
    ];
    Relays::alone(settings, &[&env, more].concat()).await
}

/// A self-signed certificate for 127.0.0.1.
struct Certificate {
    issued: rcgen::CertifiedKey<rcgen::KeyPair>,
    /// This holds the certificate and then its key.
    file: NamedTempFile,
}

impl Certificate {
    fn new() -> Self {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, issued.cert.pem() + &issued.signing_key.serialize_pem()).unwrap();
        Self { issued, file }
    }

    /// The settings of a server that has this certificate, and that requires `client` if there is one.
    fn server(
        &self,
        version: &'static SupportedProtocolVersion,
        client: Option<&Self>,
    ) -> Option<ServerConfig> {
        let provider = std::sync::Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = client.map_or_else(WebPkiClientVerifier::no_client_auth, |client| {
            let mut roots = RootCertStore::empty();
            roots.add(client.issued.cert.der().clone()).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()
                .unwrap()
        });
        let key = PrivateKeyDer::Pkcs8(self.issued.signing_key.serialize_der().into());
        let server =
            ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]);
        let server = server.unwrap().with_client_cert_verifier(verifier);
        Some(server.with_single_cert(vec![self.issued.cert.der().clone()], key).unwrap())
    }
}
