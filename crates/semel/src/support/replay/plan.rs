//! Finding the replay that a person asks for, or counting what a new one would send.

use semel_core::time::Moment;
use semel_core::webhook::EventTypes;
use semel_core::{Invalid, Scope};

use super::entry::{Replay, ReplayCounts};
use super::replayer::Replayer;
use super::scan::{Stretch, survey};
use crate::support::error::SupportError;
use crate::support::handle::Support;
use crate::support::note::parse_reason;

/// Which events to deliver again, by when they arrived. `since` is inside the period, and `until` is not.
#[derive(Debug, Clone)]
pub struct ReplayRequest {
    pub source: String,
    pub since: Moment,
    pub until: Option<Moment>,
    /// The types to choose, in which `*` matches any text. With none, all are chosen.
    pub types: Vec<String>,
    pub destination: Option<String>,
    /// The number of an earlier replay. What that and those before it have sent is sent once more, on purpose.
    pub again: Option<u32>,
    /// When the person was shown the count, if they were. Nothing that has come since is sent.
    pub counted_at: Option<Moment>,
    pub by: String,
    pub note: String,
}

/// What a request comes to. Nothing has been written yet.
#[derive(Debug)]
pub struct ReplayPlan {
    pub replay: Replay,
    /// A replay that has begun already has no stretches here.
    stretches: Option<Vec<Stretch>>,
}

impl ReplayPlan {
    /// Whether no earlier request has begun this replay.
    pub fn is_new(&self) -> bool {
        self.stretches.is_some()
    }
}

impl Support {
    pub async fn plan_replay(&self, request: &ReplayRequest) -> Result<ReplayPlan, SupportError> {
        let source = source_name(&request.source)?;
        let (entries, now) = self.0.replays(Some(source)).await?;
        let earlier = entries.iter().map(|it| Replay::decode(it)).collect::<Result<Vec<_>, _>>()?;
        let number = earlier.last().map_or(1, |last| last.number + 1);
        let mut replay = request.as_replay(source, number, now)?;
        if let Some(destination) = &replay.destination {
            self.destination(destination).await?;
        }
        if let Some(begun) = find(&earlier, &replay)? {
            return Ok(ReplayPlan { replay: begun.clone(), stretches: None });
        }
        let repeated = earlier.iter().find(|it| Some(it.number) == replay.again);
        if let Some(repeated) = repeated.filter(|it| it.selects_as(&replay)) {
            replay.end = repeated.end;
        }
        let overlapped = earlier.iter().filter(|it| it.overlaps(&replay));
        if let Some(Replay { number, .. }) = overlapped.clone().find(|it| !it.is_finished) {
            return Err(SupportError::UnfinishedReplay(*number));
        }
        replay.overlapped =
            overlapped.map(|it| it.number).filter(|it| Some(*it) > replay.again).collect();
        let (counts, stretches) = survey(&self.0, &replay).await?;
        replay.counts = counts;
        Ok(ReplayPlan { replay, stretches: Some(stretches) })
    }

    /// Begins a replay, or resumes it. One that has nothing to send is finished at once, and is not kept.
    pub async fn begin_replay(&self, plan: ReplayPlan) -> Result<Replayer, SupportError> {
        let ReplayPlan { mut replay, mut stretches } = plan;
        if stretches.is_some() && replay.counts.events == 0 {
            replay.is_finished = true;
        } else if stretches.is_some() {
            let (source, number) = (replay.source.as_str(), replay.number);
            if self.0.replace_replay((source, number), None, replay.encode()?).await? {
                let (by, events) = (&replay.by, replay.counts.events);
                tracing::info!(source, number, by, events, "a replay began");
            } else {
                // The same request was sent twice at once, or another took the number.
                let other = self.replay(source, number).await?;
                if !other.selects_as(&replay) || other.again != replay.again {
                    return Err(SupportError::Unfit("another replay has just begun; ask again"));
                }
                (replay, stretches) = (other, None);
            }
        }
        Ok(Replayer::new(self.0.clone(), replay, stretches))
    }

    pub async fn resume_replay(&self, source: &str, number: u32) -> Result<Replayer, SupportError> {
        Ok(Replayer::new(self.0.clone(), self.replay(source, number).await?, None))
    }

    pub async fn replay(&self, source: &str, number: u32) -> Result<Replay, SupportError> {
        let entry = self.0.replay(source_name(source)?, number).await?;
        Ok(Replay::decode(&entry.ok_or(SupportError::NoReplay)?)?)
    }

    /// Gives the latest replays of all sources, the newest first.
    pub async fn replays(&self, limit: usize) -> Result<Vec<Replay>, SupportError> {
        let (entries, _) = self.0.replays(None).await?;
        let mut all = entries.iter().map(|it| Replay::decode(it)).collect::<Result<Vec<_>, _>>()?;
        all.sort_by_key(|it| std::cmp::Reverse(it.began_at));
        all.truncate(limit);
        Ok(all)
    }
}

impl ReplayRequest {
    fn as_replay(&self, source: &str, number: u32, now: Moment) -> Result<Replay, Invalid> {
        let Self { since, until, again, .. } = *self;
        let counted_at = self.counted_at.map_or(now, |it| it.min(now));
        if until.unwrap_or(since) > now {
            return Err(Invalid::new("the period is not over; give times that have passed"));
        } else if until.is_some_and(|until| until <= since) {
            return Err(Invalid::new("the period must end after it begins"));
        }
        // People list types with commas, and no type has one.
        let types = self.types.iter().flat_map(|it| it.split(',')).map(str::to_owned);
        let types = EventTypes::new(&types.collect::<Vec<_>>());
        Ok(Replay {
            source: source.into(),
            number,
            since,
            until,
            end: until.unwrap_or(counted_at),
            types: types.map_err(|_| Invalid::new("a type cannot be empty"))?,
            destination: self.destination.as_ref().map(|it| it.trim().into()),
            again,
            overlapped: Vec::new(),
            counted_at,
            by: self.by.clone(),
            note: parse_reason(&self.note)?,
            began_at: now,
            counts: ReplayCounts::default(),
            queued: 0,
            expired: 0,
            is_finished: false,
            reached: None,
        })
    }
}

fn source_name(text: &str) -> Result<&str, Invalid> {
    let name = text.trim();
    let invalid = |rule| Invalid::new(format!("the source is not valid: {rule}"));
    Scope::source(name).map(|_| name).map_err(invalid)
}

/// Gives the replay that has begun for this request, if one has.
fn find<'a>(earlier: &'a [Replay], asked: &Replay) -> Result<Option<&'a Replay>, SupportError> {
    let mut alike = earlier.iter().filter(|it| it.selects_as(asked));
    let Some(number) = asked.again else { return Ok(alike.next_back()) };
    match earlier.iter().find(|it| it.number == number) {
        None => Err(SupportError::Unfit("that is not the number of a replay of this source")),
        Some(repeated) if !repeated.is_finished => Err(SupportError::UnfinishedReplay(number)),
        Some(_) => Ok(alike.find(|it| it.again == asked.again)),
    }
}
