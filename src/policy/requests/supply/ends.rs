//! What is expected to come free on one agent, and when.

use std::time::{Duration, Instant};

use smallvec::SmallVec;

use crate::agent::{AgentIndex, Contents, Origin, RequestId};
use crate::policy::draft::Draft;
use crate::policy::placement::Room;
use crate::policy::requests::earmarks::{Earmark, Earmarks};

/// A task that overruns is first given this much longer. Each time that passes, its overrun doubles.
const FIRST_OVERRUN: Duration = Duration::from_secs(60);

/// When a task that should end at `declared` is expected to.
fn expected_end(declared: Instant, now: Instant) -> Option<Instant> {
    if now < declared {
        return Some(declared);
    }
    let periods = (now - declared).as_secs() / FIRST_OVERRUN.as_secs();
    let periods = u32::try_from((periods + 1).next_power_of_two()).ok()?;
    declared.checked_add(FIRST_OVERRUN * periods)
}

/// How far an end can be counted on, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    /// That of an open offer.
    IfDeclined,
    /// That of a requested offer, which may be launched at any later time.
    IfLaunchedNow,
    Declared,
}

#[derive(Debug)]
pub(crate) struct End {
    pub(crate) at: Instant,
    pub(crate) room: Room,
    certainty: Certainty,
}

/// One agent's future, as one request sees it.
#[derive(Debug)]
pub(crate) struct Ends {
    free: Room,
    /// What evictions have earmarked. Nobody knows when that will be free again.
    kept: Room,
    /// The earliest is first. Work without a duration is not among them.
    pub(crate) ends: SmallVec<[End; 1]>,
}

/// When a requested offer or grant would end.
fn end_of_copies(
    contents: &Contents,
    lender: Origin,
    now: Instant,
) -> Option<(Instant, Certainty)> {
    if contents.copies.iter().all(|copy| copy.origin == lender) {
        return Some((now, Certainty::Declared));
    }
    let mut longest = Duration::ZERO;
    for copy in &contents.copies {
        longest = longest.max(copy.request.rank.duration?);
    }
    match contents.launch_by() {
        Some(latest) => Some((latest.checked_add(longest)?.max(now), Certainty::Declared)),
        None => Some((now.checked_add(longest)?, Certainty::IfLaunchedNow)),
    }
}

impl Ends {
    /// What has borrowed from `request` ends whenever that needs it to.
    pub(crate) fn on(
        agent: AgentIndex,
        request: RequestId,
        earmarks: &Earmarks,
        draft: &Draft<'_>,
    ) -> Self {
        let view = &draft.views[agent];
        let now = draft.now;
        let lender = Origin::Borrowed(request.serial);
        let mut ends = SmallVec::<[End; 1]>::new();
        for (_, held) in view.holds() {
            let declared = || view.started(held, now).checked_add(held.duration()?);
            let at = match held.preemptible().is_some_and(|task| task.origin == lender) {
                true => Some(now),
                false => declared().and_then(|declared| expected_end(declared, now)),
            };
            let certainty = Certainty::Declared;
            ends.extend(at.map(|at| End {
                at,
                room: Room::of_hold(held),
                certainty,
            }));
        }
        let offers = view
            .offers
            .iter()
            .filter(|offer| !draft.has_taken(agent, offer.key));
        let offers = offers.map(|offer| (&offer.contents, Room::of_offer(offer)));
        let grants = draft
            .grants_on(agent)
            .iter()
            .map(|grant| (&grant.contents, grant.room()));
        for (contents, room) in offers.chain(grants) {
            let end = match contents
                .as_ref()
                .filter(|contents| !contents.copies.is_empty())
            {
                Some(contents) => end_of_copies(contents, lender, now),
                None => Some((now, Certainty::IfDeclined)),
            };
            ends.extend(end.map(|(at, certainty)| End {
                at,
                room,
                certainty,
            }));
        }
        // On an agent that has shrunk, an end need not free anything.
        if !ends.is_empty() && !view.holds_its_tasks() {
            ends.clear();
        }
        ends.sort_by_key(|end| end.at);
        Self {
            free: draft.room(agent),
            kept: earmarks.wanted(agent, Earmark::is_for_eviction),
            ends,
        }
    }

    /// The room that there is now, and after each end.
    pub(crate) fn rooms(&self, now: Instant) -> impl Iterator<Item = (Instant, Room)> {
        let mut room = self.free.clone();
        let later = self.ends.iter().map(move |end| {
            room.give_back(&end.room);
            (end.at, room.missing_from(&self.kept))
        });
        std::iter::once((now, self.free.missing_from(&self.kept))).chain(later)
    }

    /// What comes free by `time`, and is at least this certain to.
    pub(crate) fn ending_by(&self, time: Instant, least: Certainty) -> Room {
        let mut ending = Room::default();
        let in_time = self.ends.iter().take_while(|end| end.at <= time);
        in_time
            .filter(|end| end.certainty >= least)
            .for_each(|end| ending.join(&end.room));
        ending
    }

    /// That together with what is free now.
    pub(crate) fn room_at(&self, time: Instant, least: Certainty) -> Room {
        let mut room = self.free.clone();
        room.give_back(&self.ending_by(time, least));
        room.missing_from(&self.kept)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_that_overruns_is_expected_to_end_ever_less_soon() {
        let origin = Instant::now();
        let at = |seconds| origin + Duration::from_secs(seconds);
        for (now, expected) in [
            (0, 100),
            (99, 100),
            (100, 160),
            (159, 160),
            (160, 220),
            (220, 340),
            (340, 580),
        ] {
            assert_eq!(expected_end(at(100), at(now)), Some(at(expected)));
        }
    }
}
