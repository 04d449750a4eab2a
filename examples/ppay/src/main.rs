use std::net::SocketAddr;

use anyhow::Context;
use clap::Parser;
use http::Uri;
use ppay_sandbox::Sandbox;

/// A stand-in for PPay's slip check that counts its charges and fails on request.
#[derive(Parser)]
struct Args {
    /// The address to serve on.
    #[arg(long, default_value = "127.0.0.1:3100")]
    listen: SocketAddr,
    /// The bearer token that checks and polls must carry.
    #[arg(long, env = "PPAY_TOKEN", hide_env_values = true)]
    token: String,
    /// A plain HTTP URL to which each job is posted when it closes.
    #[arg(long)]
    webhook: Option<Uri>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Args { listen, token, webhook } = Args::parse();
    let sandbox = Sandbox::start(listen, &token).await;
    let sandbox = sandbox.with_context(|| format!("cannot listen on {listen}"))?;
    if let Some(url) = webhook {
        sandbox.set_webhook(url);
    }
    println!("PPay sandbox at {}", sandbox.url());
    std::future::pending().await
}
