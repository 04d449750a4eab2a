//! What the ledger does when its database has lost writes that it had acknowledged.
//!
//! The node that finds a loss writes down the ids of the records. Every node then refuses those keys, and one pauses
//! the destinations. A node that has met a promoted standby starts nothing until the others have looked too. If one
//! never does, every new key is refused.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use semel_core::Id;
use semel_core::ledger::{Cause, Event};
use semel_core::time::Moment;
use tokio::time::sleep_until;

use super::cases::WHOLE_LEDGER;
use super::gap::lost_in;
use super::handle::Ledger;
use super::kv::{Entries, Kv};
use super::roll::Attendance;
use crate::store::kv::{LOSS_PENDING, RESTORE_UNTIL};
use crate::store::{CALL_TIMEOUT, Effect, Purpose, Result, unique_text};

#[cfg(any(feature = "gateway", feature = "relay"))]
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A node that is not yet on the roll has this long to meet a new primary.
const TIME_TO_LOOK: Duration = Duration::from_secs(5);
/// This many records are told of a loss at a time.
pub(super) const MARK_AT_ONCE: usize = 256;

const SUMMARY: &str = "The database has lost writes that it had acknowledged, or may have. Their keys are refused, or \
                       every new key if the nodes cannot tell which, until someone runs `semel restore --reopen`";
const WHY_PAUSED: &str = "the database lost commits, so its messages may have been sent already, or still be on their way";

impl Ledger {
    /// Acts on any restore or loss of writes, for as long as it is polled.
    #[cfg(any(feature = "gateway", feature = "relay"))]
    pub(crate) async fn keep_watching(&self) {
        if self.engine.acknowledged().is_some() {
            self.roll.lock().await.join();
            _ = self.watch().await;
        }
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            _ = self.watch().await;
        }
    }

    /// Fails while this node waits to hear whether writes were lost.
    pub(super) async fn require_no_doubt(&self) -> Result<()> {
        let Some(acknowledged) = self.engine.acknowledged() else { return Ok(()) };
        // A process with no gateway or relay has nothing else that would end the doubt.
        if acknowledged.doubted_at().is_some()
            && self.roll.try_lock().is_ok_and(|it| !it.has_joined())
        {
            self.watch().await?;
        }
        acknowledged.require_no_doubt()
    }

    async fn watch(&self) -> Result<()> {
        let doubt = self.engine.acknowledged().and_then(|it| Some((it, it.doubted_at()?)));
        let doubt = doubt.filter(|(_, began_at)| began_at.elapsed() >= TIME_TO_LOOK);
        let have_all_looked = self.notice_gap(self.kv(Purpose::Background)).await?;
        if let Some((acknowledged, began_at)) = doubt.filter(|_| have_all_looked) {
            // A claim that set out before the news must have given up.
            if let Some(grew_at) = self.gap.grew_at() {
                sleep_until(grew_at + CALL_TIMEOUT).await;
            }
            acknowledged.end_doubt(began_at);
        }
        Ok(())
    }

    /// Gives what [`Gap::reread`](super::gap::Gap::reread) does, and whether every node has looked for its writes.
    /// Until they have, this process starts nothing.
    pub(super) async fn reread_with_roll_call(&self, kv: &Kv<'_>) -> Result<(Entries, bool)> {
        let Some(acknowledged) = self.engine.acknowledged() else {
            return Ok((self.gap.reread(kv).await?, true));
        };
        let mut roll = self.roll.lock().await;
        let entries = self.gap.reread(kv).await?;
        let Some(lineage) = acknowledged.lineage() else { return Ok((entries, true)) };
        match roll.call(kv, entries.clone(), &lineage).await? {
            Attendance::Complete => return Ok((entries, true)),
            Attendance::Awaited if acknowledged.doubted_at().is_some() => {}
            Attendance::Awaited => {
                tracing::warn!(
                    "a standby has been promoted, and a node has yet to look for its writes"
                );
                acknowledged.doubt();
            }
            Attendance::Missing(nodes) => {
                tracing::error!(
                    nodes = nodes.len(),
                    "the failover may have lost writes of nodes that are gone"
                );
                let never = Moment::NEVER.unix_millis().to_string();
                let puts = [(RESTORE_UNTIL, never), (LOSS_PENDING, unique_text()?)]
                    .map(|(key, value)| Effect::Put { key: key.into(), value });
                let removals = nodes.into_iter().map(|key| Effect::Delete { key });
                kv.write(removals.chain(puts).collect()).await?;
            }
        }
        Ok((entries, false))
    }

    /// Gives the roll's keys for the nodes that have yet to look for their writes.
    pub(super) async fn absent_nodes(&self) -> Vec<String> {
        match self.engine.acknowledged().and_then(|it| it.lineage()) {
            Some(lineage) => self.roll.lock().await.absent(&lineage).collect(),
            None => Vec::new(),
        }
    }

    pub(super) async fn leave_roll(&self) {
        let leave = async { self.roll.lock().await.leave(&self.kv(Purpose::Background)).await };
        // An entry that stays is removed by the other nodes.
        _ = tokio::time::timeout(CALL_TIMEOUT, leave).await;
    }

    /// An app whose transaction was lost runs it again, and so hands over a message that may have been sent. No node sees
    /// that happen. A message that has been told of the loss has a history, and is left to a person's decision.
    pub(super) async fn mark_if_staged_again(&self, id: Id) -> Result<()> {
        let record = self.read(id).await?.record;
        if record.is_some_and(|it| it.delivery.is_some() && it.steps == 0) {
            self.apply(id, Arc::new(Event::LostWrite), None).await?;
        }
        Ok(())
    }

    /// Acts on the loss that these entries report, if it is pending. Each step is safe to repeat, and the loss is
    /// pending until the last. It stays so if another node has reported more meanwhile.
    pub(super) async fn act_on_loss(&self, entries: &Entries) -> Result<()> {
        let Some(report) = entries.get(LOSS_PENDING) else { return Ok(()) };
        let kv = self.kv(Purpose::Background);
        // A node that has stopped cannot say what it lost, so no older key is called unsent.
        kv.update_number(RESTORE_UNTIL, |until, now| until.max(now.unix_millis())).await?;
        self.pause_all(None, WHY_PAUSED).await?;
        let event = Arc::new(Event::LostWrite);
        for ids in Vec::from_iter(lost_in(entries)).chunks(MARK_AT_ONCE) {
            try_join_all(ids.iter().map(|id| self.apply(*id, event.clone(), None))).await?;
        }
        self.open_case(WHOLE_LEDGER, Cause::LostWrites, None, SUMMARY.into()).await?;
        let unchanged = vec![(LOSS_PENDING.into(), Some(report.clone()))];
        kv.write_if(unchanged, vec![Effect::Delete { key: LOSS_PENDING.into() }]).await.map(drop)
    }
}

#[cfg(all(test, feature = "sqlite", feature = "gateway"))]
mod tests {
    use crate::store::new_token;
    use semel_core::ledger::{Enqueue, State};

    use super::*;
    use crate::ledger::StoredBody;
    use crate::ledger::handover::message_name;
    use crate::store::kv::LOST;
    use crate::testing::orders::Shop;

    /// Queues a message, and reports as a store does that a write to it was lost.
    async fn lose_delivery(ledger: &Ledger, key: &str) -> Id {
        let name = message_name("app", key).unwrap();
        let (id, enqueue) = (name.id(), Enqueue::new(name, "app", new_token().unwrap()));
        let payload = Some(StoredBody::json("{}"));
        ledger.apply(id, Arc::new(Event::Enqueue(enqueue)), payload).await.unwrap();
        let report = [(format!("{LOST}{key}"), id.to_string()), (LOSS_PENDING.into(), key.into())];
        let puts = report.map(|(key, value)| Effect::Put { key, value });
        ledger.kv(Purpose::Background).write(puts.into()).await.unwrap();
        id
    }

    #[tokio::test]
    async fn a_loss_that_is_reported_while_a_node_acts_on_another_is_acted_on_too() {
        let shop = Shop::open().await;
        let (ledger, kv) = (&shop.ledger, shop.ledger.kv(Purpose::Background));
        let first = lose_delivery(ledger, "first").await;
        let entries = ledger.gap.reread(&kv).await.unwrap();
        let second = lose_delivery(ledger, "second").await;
        ledger.act_on_loss(&entries).await.unwrap();

        ledger.watch().await.unwrap();
        for id in [first, second] {
            assert_eq!(ledger.read(id).await.unwrap().record.unwrap().state, State::Unknown);
        }
        assert_eq!(kv.get(LOSS_PENDING).await.unwrap().0, None);
    }

    #[tokio::test]
    async fn reopening_acts_on_a_loss_that_no_node_has_read_yet() {
        let shop = Shop::open().await;
        let id = lose_delivery(&shop.ledger, "sent").await;
        assert!(shop.ledger.reopen("support".into(), "checked").await.unwrap());
        assert_eq!(shop.ledger.read(id).await.unwrap().record.unwrap().state, State::Unknown);
        assert_eq!(shop.ledger.kv(Purpose::Background).get(LOSS_PENDING).await.unwrap().0, None);
    }
}
