//! `semel webhook send`: playing a source's provider, to try a set-up before it goes live.

use std::io::{Write, stdout};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use http::{Method, Request, Uri};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use semel::http::Sender;
use semel::inbox::Inbox;
use semel_core::parse_http_url;
use semel_core::webhook::{Provider, Verified, WebhookRequest};

use super::sample::{self, SampleOptions};
use crate::cli::exchange::{self, TIMEOUT};
use crate::config::{Address, SourceConfig};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Sign a sample event as a source's provider would, and send it
    Send(SendArgs),
}

#[derive(clap::Args)]
pub(crate) struct SendArgs {
    /// The NAME of a [source.NAME] in the settings file
    source: String,
    /// The settings file
    #[arg(long, short, env = "SEMEL_CONFIG", value_name = "FILE")]
    config: PathBuf,
    /// How many copies to send at once
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    times: u32,
    /// The event's id [default: a new one]
    #[arg(long)]
    id: Option<String>,
    /// The event's type [default: one that the source keeps]
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// A file to send in place of the sample. --id and --type then set only headers
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// Where Semel listens [default: as in the settings file]
    #[arg(long, env = "SEMEL_LISTEN", value_name = "ADDR")]
    listen: Option<Address>,
    /// A whole URL to send to instead, such as the app's own handler
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// For a provider that signs with a key of its own: the PEM of a test pair's private key
    #[arg(long, value_name = "FILE")]
    private_key: Option<PathBuf>,
}

impl Command {
    pub(crate) async fn run(self) -> Result<()> {
        let Self::Send(send) = self;
        let SourceConfig { listen, source, mut provider } =
            SourceConfig::load(&send.config, &send.source)?;
        send.give_key(&mut provider)?;
        let read = |path: &PathBuf| {
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let body = send.body.as_ref().map(read).transpose()?.map(Into::into);
        let now = SystemTime::now();
        let new_id = format!("evt_{:x}", now.duration_since(SystemTime::UNIX_EPOCH)?.as_nanos());
        let options =
            SampleOptions { id: send.id.clone().unwrap_or(new_id), kind: send.kind.clone(), body };
        let mut posting = sample::make(&source, &provider.place(), options)?;

        let own = format!(
            "http://{}{}",
            reachable(send.listen.unwrap_or(listen)),
            Inbox::path(&send.source, &source)
        );
        let url = send.url.as_deref().unwrap_or(&own).trim();
        let url = url.split_once('?').map_or(url, |(url, query)| {
            posting.query = query.into();
            url
        });
        provider.sign(&mut posting, now.into()).context("the event cannot be signed")?;
        let mut out = stdout();
        if let Ok(Verified { events, ignored, .. }) = provider.verify(&posting, now.into()) {
            for (events, fate) in [(events, ""), (ignored, ", which `types` leaves out")] {
                for event in events {
                    let kind = event.kind().unwrap_or("no type");
                    writeln!(out, "event {} ({kind}){fate}", event.key)?;
                }
            }
        }

        let mark = if posting.query.is_empty() { "" } else { "?" };
        let url = parse_http_url(&format!("{url}{mark}{}", posting.query)).context("--url")?;
        let sender = Sender::new(&url, None)?;
        let copies = exchange::at_once(send.times as usize, || post(&sender, &url, &posting));
        let tally = exchange::tally(copies.await);
        for ((_, words), count) in &tally {
            writeln!(out, "{count} x {words}")?;
        }
        ensure!(tally.keys().all(|(is_taken, _)| *is_taken), "not every copy was acknowledged");
        Ok(())
    }
}

impl SendArgs {
    fn give_key(&self, provider: &mut Provider) -> Result<()> {
        if let Some(path) = &self.private_key {
            let unread = |_| anyhow!("cannot read a private key in PEM from {}", path.display());
            let key = PrivateKeyDer::from_pem_file(path).map_err(unread)?;
            provider.use_private_key(key.secret_der()).context("--private-key")?;
        }
        ensure!(
            !provider.lacks_private_key(),
            "only the provider has this source's private key. To try the set-up, make a pair of \
             its kind, as with `openssl ecparam -name prime256v1 -genkey -out test.pem` or `openssl \
             genpkey -algorithm ed25519 -out test.pem`, add what `openssl pkey -in test.pem -pubout` \
             prints to `secret`, and pass --private-key test.pem. For PayPal, make an RSA pair with \
             `openssl req -x509`, and set `certificate`"
        );
        Ok(())
    }
}

fn reachable(Address(address): Address) -> SocketAddr {
    if address.ip().is_unspecified() {
        (Ipv4Addr::LOCALHOST, address.port()).into()
    } else {
        address
    }
}

/// Sends one copy. Gives whether it was acknowledged, and what happened in words.
async fn post(sender: &Sender, url: &Uri, posting: &WebhookRequest) -> (bool, String) {
    let mut request = Request::new(posting.body.clone().into());
    (*request.method_mut(), *request.uri_mut()) = (Method::POST, url.clone());
    request.headers_mut().clone_from(&posting.headers);
    match exchange::send(sender, request, TIMEOUT).await {
        Ok(response) => {
            let detail = response.problem("detail").map(|it| format!(": {}", it.escape_debug()));
            let words = format!("{}{}", response.status, detail.unwrap_or_default());
            (response.status.is_success(), words)
        }
        Err(error) => (false, error.to_string()),
    }
}
