//! The app that hands over messages, some of them in ordering groups, and cancels a few.

use std::ops::Range;
use std::sync::Arc;

use futures_util::future::join;
use semel_checker::{Handover, Intent, Word};
use semel_core::ledger::{Cancellation, Enqueue, Event};

use super::clients::{PATIENCE, on_a_node};
use super::faults::Situation;
use super::node::Endpoint;
use super::settings::{DESTINATIONS, has_order_by, name_of};
use super::world::{TICK, TIMEOUT, linger, token, with};
use super::{FAULTS_END, mail};
use crate::ledger::Messages;
use crate::store::StoredBody;

pub(super) struct Message {
    pub(super) intent: Intent,
    payload: String,
    group: Option<String>,
    /// Whether the app names the group. Otherwise the destination's `order_by` finds it.
    names_group: bool,
    /// The app first hands the message over within this time.
    sent_within: Range<u64>,
}

pub(super) fn plan() -> Vec<Message> {
    let intent = |entry_point, key| Intent { entry_point, caller: String::new(), key };
    let plain = |(intent, payload)| Message {
        intent,
        payload,
        group: None,
        names_group: false,
        sent_within: 0..FAULTS_END / 2,
    };
    // Every destination uses each key.
    let calls = DESTINATIONS.into_iter().flat_map(|entry_point| {
        (0..2).map(move |number| (intent(entry_point, number.to_string()), "{}".to_owned()))
    });
    let ordered = with(|world| world.random.choice(DESTINATIONS)).unwrap();
    // The messages of one group come close together, so that their commits overlap.
    let step = |number: u64| Message {
        intent: intent(ordered, format!("step-{number}")),
        payload: format!(r#"{{"order":{}}}"#, number % 2),
        group: Some((number % 2).to_string()),
        names_group: !has_order_by(ordered) || number % 4 >= 2,
        sent_within: if number.is_multiple_of(2) {
            TIMEOUT..TIMEOUT + 8 * TICK
        } else {
            0..FAULTS_END / 2
        },
    };
    calls.chain(mail::messages()).map(plain).chain((0..7).map(step)).collect()
}

impl Message {
    /// The message is handed over twice, as by an app that is unsure of the first time.
    pub(super) async fn act(self) {
        linger(self.sent_within.clone()).await;
        let is_slow = self.group.is_some() && with(|world| world.random.bool());
        self.hand_over(is_slow).await;
        let again = async {
            linger(0..FAULTS_END / 2).await;
            self.hand_over(false).await;
        };
        join(again, self.maybe_cancel()).await;
    }

    async fn hand_over(&self, commits_late: bool) {
        let Self { intent, group, .. } = self;
        with(|world| {
            let began_at = world.now;
            let handover =
                group.clone().map(|group| Handover { group, began_at, committed_at: None });
            let story = world.evidence.of(intent);
            story.handover = story.handover.take().or(handover);
        });
        if commits_late {
            with(|world| world.store.begin_transaction(name_of(intent).id()));
            linger(0..TIMEOUT).await;
        }
        let enqueue = Enqueue::new(name_of(intent), intent.entry_point, token().unwrap());
        let (id, group) = (enqueue.name.id(), group.clone().filter(|_| self.names_group));
        let (event, payload) =
            (Event::Enqueue(Enqueue { group, ..enqueue }), StoredBody::json(self.payload.clone()));
        let store =
            async move |node: Endpoint| node.ledger.apply(id, Arc::new(event), Some(payload)).await;
        if let Some(Ok(_)) = on_a_node(PATIENCE, store).await {
            with(|world| {
                let (now, story) = (world.now, world.evidence.of(intent));
                story.replies.push(Word::Taken.into());
                story.handover.iter_mut().for_each(|it| _ = it.committed_at.get_or_insert(now));
            });
        }
    }

    async fn maybe_cancel(&self) {
        if with(|world| world.random.u8(..6) > 0) {
            return;
        }
        linger(0..TIMEOUT / 2).await;
        let Intent { entry_point, key, .. } = self.intent.clone();
        let cancel =
            async move |node: Endpoint| Messages(node.ledger).cancel(entry_point, &key).await;
        match on_a_node(PATIENCE, cancel).await {
            Some(Ok((Cancellation::Cancelled, _))) => with(|world| {
                world.comes_to(Situation::MessageCancelled);
                world.evidence.of(&self.intent).replies.push(Word::Cancelled.into());
            }),
            Some(Ok((Cancellation::TooLate, _))) => {
                with(|world| world.comes_to(Situation::CancelCameTooLate));
            }
            _ => {}
        }
    }
}
