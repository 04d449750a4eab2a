//! Everyone who calls Semel in one round.

use std::time::Duration;

use futures_util::future::{join_all, join3};
use semel_checker::Intent;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::customers::{VISITORS, order};
use super::messages::{self, Message};
use super::node::Endpoint;
use super::settings::{COMPARED_ROUTES, ROUTES};
use super::world::{SETTLE_AFTER, TIMEOUT, with};
use super::{NODES, people};

pub(super) const PATIENCE: u64 = 3 * (TIMEOUT + SETTLE_AFTER);

pub(super) async fn act() {
    // Each round leaves some routes out, which keeps it short.
    let is_used = |_: &&str| with(|world| world.random.bool());
    let key = |entry_point, caller: &str, number| Intent {
        entry_point,
        caller: caller.into(),
        key: format!("{entry_point}-{number}"),
    };
    let (mut orders, messages) = (Vec::new(), messages::plan());
    for entry_point in ROUTES.into_iter().filter(is_used) {
        // Both callers use each key.
        orders.extend(
            (0..2).flat_map(|number| VISITORS.map(|caller| key(entry_point, caller, number))),
        );
    }
    for entry_point in COMPARED_ROUTES.into_iter().filter(is_used) {
        orders.extend((0..3).map(|number| key(entry_point, "", number)));
    }

    for intent in orders.iter().chain(messages.iter().map(|message| &message.intent)) {
        with(|world| world.expect(intent));
    }
    let (orders, messages) =
        (orders.into_iter().map(order), messages.into_iter().map(Message::act));
    join3(join_all(orders), join_all(messages), people::work()).await;
}

/// Runs `call` on any node. `None` if that is down, crashes, or takes longer than `patience`.
pub(super) async fn on_a_node<F>(
    patience: u64,
    call: impl FnOnce(Endpoint) -> F,
) -> Option<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let entry_point = with(|world| world.endpoints[world.random.usize(..NODES)].clone())?;
    let task = AbortOnDropHandle::new(entry_point.runtime.clone().spawn(call(entry_point)));
    let ended = timeout(Duration::from_millis(patience), task).await.ok()?;
    ended.inspect_err(|error| assert!(error.is_cancelled(), "{error}")).ok()
}
