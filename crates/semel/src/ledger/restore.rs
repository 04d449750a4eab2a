//! A ledger that has gone back to an earlier state, and so has forgotten effects that the world has not.
//!
//! Any message that it has as waiting may have been sent, and any key that it has as free may have run. So a
//! restore pauses every destination, and closes the ledger to new keys. A person resumes each destination, and
//! reopens the ledger, in whichever order suits them.

use futures_util::future::try_join_all;
use semel_core::ledger::Cause;
use semel_core::time::Moment;

use super::cases::WHOLE_LEDGER;
use super::gap::lost_in;
use super::handle::Ledger;
use super::kv::Kv;
use super::loss::MARK_AT_ONCE;
use crate::store::kv::{LOST, RESTORE_PENDING, RESTORE_UNTIL};
use crate::store::{Effect, Purpose, Result};

const SUMMARY: &str = "The ledger was restored from a backup, and has forgotten what happened since. \
                       It takes no new key until someone runs `semel restore --reopen`";
const WHY_PAUSED: &str = "the ledger was restored, so its messages may have been sent already";

impl Ledger {
    /// Tells the ledger that it has been restored.
    pub(crate) async fn declare_restore(&self, by: String) -> Result<()> {
        let pending = Effect::Put { key: RESTORE_PENDING.into(), value: String::new() };
        self.kv(Purpose::Background).write(vec![pending]).await?;
        self.stop_everything(Some(by)).await
    }

    /// Reads what the ledger has forgotten, and acts on a restore or a loss that is pending. Each process does this
    /// before any other work. It says whether every node has looked for its writes.
    pub(super) async fn notice_gap(&self, kv: Kv<'_>) -> Result<bool> {
        let (entries, have_all_looked) = self.reread_with_roll_call(&kv).await?;
        if entries.contains_key(RESTORE_PENDING) {
            self.stop_everything(None).await?;
        }
        self.act_on_loss(&entries).await?;
        Ok(have_all_looked)
    }

    /// Lets the keys that were refused run. It gives `false` if none was.
    pub(crate) async fn reopen(&self, by: String, why: &str) -> Result<bool> {
        let kv = self.kv(Purpose::Background);
        let entries = self.gap.reread(&kv).await?;
        // No list of lost records may be removed before it has been acted on.
        self.act_on_loss(&entries).await?;
        for ids in Vec::from_iter(lost_in(&entries)).chunks(MARK_AT_ONCE) {
            try_join_all(ids.iter().map(|id| self.mark_if_staged_again(*id))).await?;
        }
        let mut keys = self.absent_nodes().await;
        keys.extend(entries.into_keys().filter(|key| key.starts_with(LOST)));
        let was_closed = self.awaits_reopening() || !keys.is_empty();
        if was_closed {
            kv.update_number(RESTORE_UNTIL, |_, now| now.unix_millis()).await?;
            kv.write(keys.into_iter().map(|key| Effect::Delete { key }).collect()).await?;
        }
        for cause in [Cause::Restored, Cause::LostWrites] {
            let (open, now) = self.open_cases(cause, None).await?;
            for case in open {
                let detail = format!("The ledger takes new keys again ({why})");
                self.close_case(case, now, Some(by.clone()), detail).await?;
            }
        }
        self.gap.reread(&kv).await.map(|_| was_closed)
    }

    #[cfg(feature = "relay")]
    pub(super) async fn pause_after_restore(&self, name: &str) -> Result<()> {
        self.pause_anew(name, None, WHY_PAUSED).await
    }

    /// Each step is safe to repeat, and the restore is pending until the last. So after a crash, the next process
    /// to open the ledger does it all again.
    async fn stop_everything(&self, by: Option<String>) -> Result<()> {
        let kv = self.kv(Purpose::Background);
        let value = Moment::NEVER.unix_millis().to_string();
        kv.write(vec![Effect::Put { key: RESTORE_UNTIL.into(), value }]).await?;
        self.gap.set_end(Some(Moment::NEVER));
        self.pause_all(by.clone(), WHY_PAUSED).await?;
        self.open_case(WHOLE_LEDGER, Cause::Restored, by, SUMMARY.into()).await?;
        kv.write(vec![Effect::Delete { key: RESTORE_PENDING.into() }]).await
    }
}
