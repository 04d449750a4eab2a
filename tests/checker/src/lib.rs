//! The one judge of Semel's promises, for the simulation and for real processes alike.
//!
//! What happened is taken from the receivers' own logs. What clients were told, and what the ledger
//! says at the end, are only claims to be held against those. Times are on any one clock.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::fmt;

/// One thing that is to happen once.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Intent {
    /// The route, destination or source that it goes through.
    pub door: &'static str,
    pub caller: String,
    pub key: String,
}

/// A line of a receiver's log.
#[derive(Debug, Clone, Hash)]
pub struct Effect {
    /// What the receiver answers for it. No other effect has the same.
    pub receipt: String,
    /// The client's number for the request that caused it, if the receiver got one.
    pub request: Option<u64>,
    pub at: u64,
}

/// What a client was told.
#[derive(Debug, Clone, Hash)]
pub enum Word {
    /// With the answer, if one was given.
    Done(Option<String>),
    /// It has not happened, and this request will not make it happen. `at` is when that was sent.
    NotDone { request: u64, at: u64 },
    /// It has not happened and never will: rejected or void.
    Never,
    /// It is stored, and will be delivered or get a case.
    Taken,
}

impl Word {
    /// For the `Semel-Outcome` of an answer to `request`, which was sent `at` that time. `None` if it
    /// promises nothing.
    pub fn of_outcome(
        outcome: &str,
        answer: Option<String>,
        request: u64,
        at: u64,
    ) -> Option<Self> {
        match outcome {
            "done" => Some(Self::Done(answer)),
            "not-done" => Some(Self::NotDone { request, at }),
            "rejected" | "void" => Some(Self::Never),
            _ => None,
        }
    }
}

/// A record in the ledger once the faults have stopped.
#[derive(Debug, Clone, Hash)]
pub struct Ending {
    pub state: String,
    pub has_case: bool,
}

#[derive(Debug, Clone, Default, Hash)]
pub struct Story {
    pub effects: Vec<Effect>,
    pub words: Vec<Word>,
    /// `None` if the ledger has no record.
    pub ending: Option<Ending>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    HappenedTwice,
    /// A client or the ledger has a success that no receiver has.
    FalseSuccess,
    /// A client or the ledger has it that an effect did not happen, and it did.
    FalseNotDone,
    /// Something that was acknowledged is not in the ledger.
    Forgotten,
    UnequalReplay,
    /// A client got the answer to another caller's request.
    CallersMixed,
    /// It has no outcome, and no case.
    Unsettled,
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

#[derive(Debug, Default, Hash)]
pub struct Evidence(pub BTreeMap<Intent, Story>);

impl Evidence {
    pub fn of(&mut self, intent: &Intent) -> &mut Story {
        self.0.entry(intent.clone()).or_default()
    }

    pub fn judge(&self) -> Vec<Finding<'_>> {
        let mut owners = HashMap::new();
        for (intent, story) in &self.0 {
            owners.extend(story.effects.iter().map(|it| (it.receipt.as_str(), &intent.caller)));
        }
        let mut findings = Vec::new();
        for (intent, story) in &self.0 {
            let is_anothers =
                |answer: &str| owners.get(answer).is_some_and(|it| **it != intent.caller);
            let twice = (story.effects.len() > 1).then_some(Breach::HappenedTwice);
            let told = story.words.iter().filter_map(|word| story.judge_word(word, is_anothers));
            let mut breaches: Vec<_> = told.chain(twice).chain(story.judge_ending()).collect();
            breaches.sort();
            breaches.dedup();
            findings.extend(breaches.into_iter().map(|breach| Finding { breach, intent, story }));
        }
        findings
    }
}

impl Story {
    fn judge_word(&self, word: &Word, is_anothers: impl Fn(&str) -> bool) -> Option<Breach> {
        match (word, self.effects.first()) {
            (Word::Done(Some(answer)), _) if is_anothers(answer) => Some(Breach::CallersMixed),
            (Word::Done(_), None) => Some(Breach::FalseSuccess),
            (Word::Done(Some(answer)), Some(effect)) if *answer != effect.receipt => {
                Some(Breach::UnequalReplay)
            }
            (Word::Done(_) | Word::Taken, _) => self.ending.is_none().then_some(Breach::Forgotten),
            (Word::NotDone { request, at }, _) => {
                let belies = |effect: &Effect| effect.at < *at || effect.request == Some(*request);
                self.effects.iter().any(belies).then_some(Breach::FalseNotDone)
            }
            (Word::Never, effect) => effect.map(|_| Breach::FalseNotDone),
        }
    }

    fn judge_ending(&self) -> Option<Breach> {
        let (state, has_case) =
            self.ending.as_ref().map_or(("not-done", false), |it| (&*it.state, it.has_case));
        match (state, !self.effects.is_empty()) {
            ("done", happened) => (!happened).then_some(Breach::FalseSuccess),
            ("not-done" | "rejected" | "void" | "failed", true) => Some(Breach::FalseNotDone),
            ("not-done" | "rejected" | "void", false) => None,
            _ => (!has_case).then_some(Breach::Unsettled),
        }
    }
}
