//! Choosing where a gang with `same` or `near` goes: the narrowest level that holds it, and a domain there.
//!
//! Quotes are dear, so each agent first gets a **capacity**: the most copies that it could hold of the part
//! that has most. That rules most domains out, and says which of the rest are large.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{Outcome, Placement, Shortfall};
use crate::agent::AgentIndex;
use crate::policy::placement::Room;
use crate::policy::requests::supply::Values;
use crate::policy::requests::turn::Turn;

/// Once a domain fits, others are compared with it until they have this many agents together.
const MOST_COMPARED: usize = 256;

/// Which of the domains that fit is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// That with the least capacity in what is free now.
    Tightest,
    Cheapest,
}

#[derive(Debug, Clone, Copy)]
struct Candidate {
    agent: AgentIndex,
    /// Its place among the caller's agents. That of the running gang's own is `None`.
    place: Option<u32>,
    capacity: u32,
}

#[derive(Debug, Default)]
struct Domain {
    /// In the caller's order.
    candidates: Vec<Candidate>,
    capacity: u64,
}

impl Domain {
    fn push(&mut self, candidate: Candidate) {
        self.capacity += u64::from(candidate.capacity);
        self.candidates.push(candidate);
    }

    fn agents(&self) -> impl Iterator<Item = AgentIndex> {
        let given = self
            .candidates
            .iter()
            .filter(|candidate| candidate.place.is_some());
        given.map(|candidate| candidate.agent)
    }

    fn has_running_task(&self) -> bool {
        self.candidates
            .last()
            .is_some_and(|candidate| candidate.place.is_none())
    }

    /// By value, in the order in which the values first come. The agents without one are returned apart.
    fn split(&self, values: &Values) -> (Vec<Self>, Self) {
        let mut domains: Vec<Self> = Vec::new();
        let mut without = Self::default();
        let mut places = HashMap::default();
        for &candidate in &self.candidates {
            let Some(value) = values.of(candidate.agent) else {
                without.push(candidate);
                continue;
            };
            let at = *places.entry(value).or_insert(domains.len());
            if at == domains.len() {
                domains.push(Self::default());
            }
            domains[at].push(candidate);
        }
        (domains, without)
    }

    /// Lists its agents so that `needed` copies, placed in that order, lie in few of the `narrower` domains: the
    /// largest, and then the smallest that holds the rest. Returns how many agents those have.
    fn list_closely(
        &self,
        narrower: &[&Values],
        mut needed: u64,
        agents: &mut Vec<AgentIndex>,
    ) -> usize {
        let Some((widest, narrower)) = narrower.split_last() else {
            agents.extend(self.agents());
            return agents.len();
        };
        let (mut domains, without) = self.split(widest);
        domains.sort_by_key(|domain| Reverse(domain.capacity));
        let holding_the_rest = |domains: &[Self], needed| {
            let large_enough = domains
                .iter()
                .enumerate()
                .take_while(|(_, domain)| domain.capacity >= needed);
            large_enough
                .min_by_key(|(_, domain)| domain.capacity)
                .map(|(at, _)| at)
        };
        let mut enough = None;
        for next in 0..domains.len() {
            if enough.is_none()
                && let Some(at) = holding_the_rest(&domains[next..], needed)
            {
                domains[next..=next + at].rotate_right(1);
                enough = Some(domains[next].list_closely(narrower, needed, agents));
                continue;
            }
            domains[next].list_closely(narrower, needed, agents);
            needed = needed.saturating_sub(domains[next].capacity);
        }
        agents.extend(without.agents());
        enough.unwrap_or(agents.len())
    }
}

/// `attempt` places the request on some agents.
pub(super) fn choose<Cost: Ord + Copy>(
    turn: &Turn<'_>,
    agents: &[AgentIndex],
    order: Order,
    mut attempt: impl FnMut(&[AgentIndex]) -> Outcome<Cost>,
) -> Outcome<Cost> {
    let near: Vec<&Values> = turn.near().collect();
    let needed = u64::from(turn.most_numerous_part().count);
    let mut attempt_in = |domain: &Domain, narrower: &[&Values]| {
        let mut agents = Vec::new();
        let enough = domain.list_closely(narrower, needed, &mut agents);
        match attempt(&agents[..enough]) {
            Err(_) if enough < agents.len() => attempt(&agents),
            outcome => outcome,
        }
    };
    let mut shortfall = Shortfall::default();
    for (level, mut domains) in levels(turn, agents, order, &near).into_iter().enumerate() {
        let is_widest = level == near.len();
        // Where none is large enough, the largest still tells how near the gang came.
        let largest = domains
            .iter()
            .map(|domain| domain.capacity)
            .max()
            .unwrap_or(0);
        if is_widest && largest < needed {
            domains.retain(|domain| domain.capacity == largest);
            domains.truncate(1);
        } else {
            domains.retain(|domain| domain.capacity >= needed);
        }
        if !is_widest && turn.is_growing() {
            domains.retain(Domain::has_running_task);
        }
        domains.sort_by_key(|domain| {
            let capacity = (order == Order::Tightest).then_some(domain.capacity);
            (capacity, domain.candidates.first().map(|first| first.place))
        });
        match best_of(&domains, order, |domain| attempt_in(domain, &near[..level])) {
            Ok(placement) => return Ok(placement),
            Err(short) => shortfall = short,
        }
    }
    Err(shortfall)
}

/// The domains of each level of `near`, from the narrowest on. Last come those of `same`, or all agents as one.
fn levels(
    turn: &Turn<'_>,
    agents: &[AgentIndex],
    order: Order,
    near: &[&Values],
) -> Vec<Vec<Domain>> {
    let part = turn.most_numerous_part();
    let most = if turn.apart().is_some() { 1 } else { u32::MAX };
    let mut all = Domain::default();
    for (place, &agent) in (0..).zip(agents) {
        let view = &turn.draft.views[agent];
        let room = match order {
            Order::Tightest => turn.room_now(agent, turn.may_borrow()),
            Order::Cheapest => Room::all_of(view),
        };
        let is_suited = !turn.has_parts() || part.shape.suits(view);
        let capacity = if is_suited {
            part.copies_in(&room).min(most)
        } else {
            0
        };
        all.push(Candidate {
            agent,
            place: Some(place),
            capacity,
        });
    }
    for &agent in turn.agents_of_running_gang() {
        all.push(Candidate {
            agent,
            place: None,
            capacity: 0,
        });
    }
    let mut levels = vec![match turn.same() {
        Some(same) => all.split(same).0,
        None => vec![all],
    }];
    for values in near.iter().rev() {
        let narrower = levels[0]
            .iter()
            .flat_map(|domain| domain.split(values).0)
            .collect();
        levels.insert(0, narrower);
    }
    levels
}

fn best_of<Cost: Ord + Copy>(
    domains: &[Domain],
    order: Order,
    mut attempt: impl FnMut(&Domain) -> Outcome<Cost>,
) -> Outcome<Cost> {
    let rank = |placement: &Placement<Cost>| (placement.cost, placement.trial.victims.len());
    let mut best: Outcome<Cost> = Err(Shortfall::default());
    let mut compared = 0;
    for domain in domains {
        let placed = attempt(domain);
        let is_better = match (&placed, &best) {
            (Ok(new), Ok(old)) => rank(new) < rank(old),
            (Err(new), Err(old)) => new > old,
            (new, _) => new.is_ok(),
        };
        if is_better {
            best = placed;
        }
        if best.is_ok() {
            compared += domain.candidates.len();
            if order == Order::Tightest || compared >= MOST_COMPARED {
                break;
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_domains_come_first_and_then_the_smallest_that_holds_the_rest() {
        let racks = ["a", "b", "b", "c", "c", "c", "d", "d", "d", "d"];
        let mut values = Values::default();
        let mut all = Domain::default();
        for (place, rack) in (0..).zip(racks.map(Some).into_iter().chain([None])) {
            let agent = AgentIndex(place);
            values.set(agent, rack);
            all.push(Candidate {
                agent,
                place: Some(place),
                capacity: 1,
            });
        }
        let mut agents = Vec::new();
        assert_eq!(all.list_closely(&[&values], 6, &mut agents), 6);
        assert_eq!(agents, [6, 7, 8, 9, 1, 2, 3, 4, 5, 0, 10].map(AgentIndex));
    }
}
