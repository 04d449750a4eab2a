//! Choosing the secret of a form that came with no marker, so that a double click shares one.

use std::time::Duration;

use semel_core::ledger::State;
use semel_core::{Name, Scope};
use tokio::time::sleep;

use super::latest::{Click, Finding, JOIN_WITHIN, Latest, Share};
use super::secret::{Secret, keyed_digest};
use super::sender::CredentialDigest;
use crate::ledger::{Ledger, Result};

/// The news that a first click has hung up may come this much later than the second click.
const HANG_UP_WAITS: [Duration; 3] =
    [Duration::from_millis(10), Duration::from_millis(40), Duration::from_millis(150)];
/// A browser whose cookies do not change gets this many secrets that all nodes agree on, for one form.
const SHARED_SECRETS: u8 = 4;
/// This covers the rounding of the store's times, and a small step of its clock.
const MARGIN: Duration = Duration::from_millis(50);

pub(super) async fn join_or_begin(
    ledger: &Ledger,
    latest: &Latest,
    click: &Click<'_>,
    credentials: &CredentialDigest,
) -> Result<Share> {
    let mut waits = HANG_UP_WAITS.into_iter();
    let quiet_for = loop {
        match (latest.find(click), waits.next()) {
            (Finding::Joined(share), _) => return Ok(share),
            (Finding::Twin, Some(wait)) => sleep(wait).await,
            (Finding::Twin, None) => break Duration::ZERO,
            (Finding::Nothing(quiet_for), _) => break quiet_for,
        }
    };
    let shared = shared_secret(ledger, click, credentials, quiet_for).await?;
    Ok(latest.begin(click, shared.map_or_else(Secret::random, Ok)?))
}

/// Gives a secret that another node would choose too, if it got the other click. Only a name that nobody can
/// guess may be its source.
async fn shared_secret(
    ledger: &Ledger,
    Click { sender, cookies, print, arrived_at }: &Click<'_>,
    credentials: &CredentialDigest,
    quiet_for: Duration,
) -> Result<Option<Secret>> {
    let Some(name) = sender.name() else { return Ok(None) };
    let last = cookies.last.as_deref().unwrap_or_default().as_bytes();
    for round in 0..SHARED_SECRETS {
        let parts = [last, credentials, &print.0, &[round]];
        let secret = Secret::of_digest(keyed_digest(name.as_bytes(), "secret", &parts));
        let seen = ledger
            .read(Name { scope: Scope::Gateway, caller: None, key: secret.key() }.id())
            .await?;
        let Some(record) = &seen.record else { return Ok(Some(secret)) };
        let is_recent = seen.state() == State::Running
            || seen.now.since(record.changed_at) <= JOIN_WITHIN + arrived_at.elapsed();
        // This node knows better about a write that began before the browser was last here.
        if is_recent && seen.now.since(record.started_at) + MARGIN < quiet_for {
            return Ok(Some(secret));
        }
    }
    Ok(None)
}
