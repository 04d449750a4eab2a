//! Whether each effect happened once, and whether what was said of it is true.

use crate::{Breach, Effect, Reply, Said, Story, Word};

impl Story {
    pub(crate) fn judge_effects(&self) -> Option<Breach> {
        let forbids = |earlier: &Effect, later: &Effect| {
            !earlier.invites_change || earlier.cause.request == later.cause.request
        };
        let mut effects = self.effects.iter().enumerate();
        effects
            .any(|(count, later)| self.effects[..count].iter().any(|it| forbids(it, later)))
            .then_some(Breach::HappenedTwice)
    }

    pub(crate) fn judge_word(&self, Reply { to, sent_at, word, .. }: &Reply) -> Option<Breach> {
        // A reply cannot know of what another try did while it was on its way.
        let known = self.effects.iter().filter(|effect| {
            effect.at < *sent_at || (to.number.is_some() && effect.cause.number == to.number)
        });
        let is_own = |effect: &Effect| effect.cause.request == to.request;
        let untrue = match word {
            Word::Done => self.effects.is_empty().then_some(Breach::FalseSuccess),
            Word::Declined if self.effects.iter().any(is_own) => Some(Breach::FalseNotDone),
            Word::Answered => at_most(Some(Said::Nothing), known),
            Word::Rejected | Word::Declined => at_most(Some(Said::RefusalReason), known),
            Word::NotDone => return at_most(None, known),
            Word::Never => return at_most(None, &self.effects),
            Word::Cancelled => {
                let is_void = self.ending.as_ref().is_some_and(|it| it.state == "void");
                return (!is_void || !self.effects.is_empty()).then_some(Breach::CancelBroken);
            }
            Word::Taken => None,
            Word::Open => return None,
        };
        untrue.or(self.ending.is_none().then_some(Breach::Forgotten))
    }

    pub(crate) fn judge_ending(&self) -> Option<Breach> {
        let Some(ending) = &self.ending else { return at_most(None, &self.effects) };
        let unsettled = (!ending.has_case).then_some(Breach::Unsettled);
        match &*ending.state {
            "done" => self.effects.is_empty().then_some(Breach::FalseSuccess),
            "answered" => at_most(Some(Said::Nothing), &self.effects),
            "rejected" if !ending.is_stated => at_most(Some(Said::RefusalReason), &self.effects),
            "not-done" | "rejected" | "void" => at_most(None, &self.effects),
            "failed" => at_most(None, &self.effects).or(unsettled),
            _ => unsettled,
        }
    }
}

/// A key's outcome is the strongest of its requests'. So it rules out every effect whose response said
/// more than `claimed`, and `None` rules out all effects.
fn at_most<'a>(
    claimed: Option<Said>,
    effects: impl IntoIterator<Item = &'a Effect>,
) -> Option<Breach> {
    let is_belied = effects.into_iter().any(|effect| Some(effect.said) > claimed);
    is_belied.then_some(match claimed {
        Some(Said::Nothing) => Breach::WeakOutcome,
        _ => Breach::FalseNotDone,
    })
}
