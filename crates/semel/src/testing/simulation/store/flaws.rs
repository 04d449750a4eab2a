//! The flaws that lie in how the ledger decides an event.

use std::time::Duration;

use semel_core::ledger::{Decision, Event, Options, Record, State, decide};
use semel_core::time::Moment;
use semel_core::{Judgement, Verdict};

use crate::testing::simulation::faults::Flaw;
use crate::testing::simulation::world::with;

/// Without a flaw, this is [`decide`].
pub(super) fn decide_with_flaw(
    mut record: Option<&Record>,
    event: &Event,
    now: Moment,
    options: &Options,
) -> Decision {
    let (flaw, wall) = with(|world| {
        if let Event::Claim(claim) = event {
            world.store.note_claim(claim.name.id(), now);
        }
        (world.store.flaw, world.store.wall(world.now))
    });
    let now = if flaw == Some(Flaw::ClockIsBelieved) { wall } else { now };
    let mut event = event.clone();
    match (flaw, &mut event, record) {
        (Some(Flaw::NoAttemptToken), Event::Finish(finish), Some(it)) => {
            finish.token = it.attempt.token
        }
        (Some(Flaw::RerunAfterDeadline), Event::Claim(_), Some(it))
            if it.state_at(now) == State::Unknown =>
        {
            record = None;
        }
        (Some(Flaw::RefusalFreesKey), Event::Finish(finish), _)
            if finish.judgement.verdict == Verdict::Rejected && finish.follow_up.is_some() =>
        {
            (finish.judgement, finish.follow_up) = (Judgement::by_default(Verdict::NotDone), None);
        }
        _ => {}
    }
    if let (Some(Flaw::CancelIgnoresAttempt), Event::Cancel, Some(it)) = (flaw, &event, record)
        && it.state.is_open()
    {
        return decide(Some(&Record { state: State::Queued, ..it.clone() }), &event, now, options);
    }
    let mut decision = decide(record, &event, now, options);
    if let (Some(Flaw::CancelFreesKey), Event::Cancel, Decision::Write(change)) =
        (flaw, &event, &mut decision)
    {
        change.record.expires_at = Some(now + Duration::from_millis(1));
    }
    if let (Some(Flaw::CorrectionForgetsRequest), Decision::Write(change)) = (flaw, &mut decision) {
        let handled = &mut change.record.details.handled;
        handled.drain(..handled.len().saturating_sub(1));
    }
    decision
}
