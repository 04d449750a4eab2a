//! Whether the messages of each ordering group had their effects in order, and one at a time.

use std::collections::HashMap;

use crate::{Breach, Effect, Evidence, Handover, Intent, Story};

const SETTLED: [&str; 3] = ["done", "rejected", "void"];

/// The messages of each group, by its destination and its name.
pub(crate) struct Groups<'a>(HashMap<(&'a str, &'a str), Vec<(&'a Intent, &'a Story)>>);

impl<'a> Groups<'a> {
    pub(crate) fn of(evidence: &'a Evidence) -> Self {
        let mut groups = HashMap::<_, Vec<_>>::new();
        for (intent, story) in &evidence.0 {
            if let Some(Handover { group, .. }) = &story.handover {
                groups.entry((intent.entry_point, &**group)).or_default().push((intent, story));
            }
        }
        Self(groups)
    }

    pub(crate) fn judge(&self, intent: &'a Intent, story: &'a Story) -> [Option<Breach>; 2] {
        let (Some(own), Some(effect)) = (&story.handover, story.effects.first()) else {
            return [None; 2];
        };
        let members = self.0[&(intent.entry_point, &*own.group)].iter();
        let mut others = members.filter(|(other, _)| *other != intent).map(|(_, story)| *story);
        let is_earlier = |other: &&Story| {
            let committed_at = other.handover.as_ref().and_then(|it| it.committed_at);
            committed_at.is_some_and(|at| at < own.began_at)
        };
        let was_overtaken = |earlier: &Story| {
            earlier.effects.iter().any(|it| it.at > effect.at)
                || earlier.ending.as_ref().is_some_and(|it| !SETTLED.contains(&&*it.state))
        };
        [
            others.clone().filter(is_earlier).any(was_overtaken).then_some(Breach::OutOfOrder),
            others
                .any(|other| other.effects.iter().any(|it| overlap(it, effect)))
                .then_some(Breach::SideBySide),
        ]
    }
}

fn overlap(one: &Effect, other: &Effect) -> bool {
    let begins_before_end = |a: &Effect, b: &Effect| a.since.is_some_and(|since| since < b.at);
    begins_before_end(one, other) && begins_before_end(other, one)
}
