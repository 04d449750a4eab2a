//! The one judge of Semel's promises, for the simulation and for real processes alike.
//!
//! What happened is taken from the receivers' own logs. What clients were told, and what the ledger
//! says at the end, are only claims to be held against those. Times are on any one clock.

mod evidence;
mod groups;
mod outcomes;
mod replays;
mod similar;
#[cfg(test)]
mod tests;

use std::fmt;

pub use evidence::{
    Compared, Effect, Ending, Evidence, Handover, Intent, Order, Reply, Response, Said, Sent,
    Story, Word,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// A request had its effect twice, or another had one under its key with no invitation.
    HappenedTwice,
    /// A client or the ledger has a success that no receiver has.
    FalseSuccess,
    /// A client or the ledger has it that an effect did not happen, and it did.
    FalseNotDone,
    /// A key is only answered, although one of its requests was a success.
    WeakOutcome,
    /// Something that was acknowledged is not in the ledger.
    Forgotten,
    /// A client got a response that is not its own request's.
    UnequalReplay,
    /// A client got the response to another caller's or visitor's request.
    CallersMixed,
    /// A key has neither an outcome nor a case.
    Unsettled,
    /// A question or a case is about orders that are not alike, or are not one visitor's.
    FalseMatch,
    /// Two orders that are alike both ran, and nobody was asked.
    MissedMatch,
    /// A message had its effect before one of its group that was committed before it was handed over, or while
    /// that one was unsettled.
    OutOfOrder,
    /// A receiver was at work on two messages of one group at once.
    SideBySide,
    /// A message had an effect, or can still be sent, although the app was told that it is cancelled.
    CancelBroken,
}

pub struct Finding<'a> {
    pub breach: Breach,
    pub intent: &'a Intent,
    pub story: &'a Story,
}

impl fmt::Debug for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {:?}: {:?}", self.breach, self.intent, self.story)
    }
}

impl Evidence {
    pub fn judge(&self) -> Vec<Finding<'_>> {
        let (owners, orders) = (replays::Owners::of(self), similar::Orders::of(self));
        let groups = groups::Groups::of(self);
        let mut findings = Vec::new();
        for (intent, story) in &self.0 {
            let told = story.replies.iter().filter_map(|reply| {
                let mixed = owners.judge(intent, reply);
                mixed.or_else(|| story.judge_word(reply)).or_else(|| story.judge_response(reply))
            });
            let whole = [
                story.judge_effects(),
                story.judge_ending(),
                story.judge_matches(),
                orders.judge(intent),
            ];
            let whole = whole.into_iter().chain(groups.judge(intent, story)).flatten();
            let mut breaches: Vec<_> = told.chain(whole).collect();
            breaches.sort();
            breaches.dedup();
            findings.extend(breaches.into_iter().map(|breach| Finding { breach, intent, story }));
        }
        findings
    }
}
